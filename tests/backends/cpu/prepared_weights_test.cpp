// A weight that is kept packed or transformed gives the bits of one that isn't, and follows every update.

#include <gtest/gtest.h>

#include "tahr/graph/ops.h"
#include "tests/backends/cpu/running.h"

namespace tahr::testing {
namespace {

using Product = std::function<Tensor(const Tensor& x, const Tensor& weight)>;

void expect_results_of_a_new_weight(const Shape& x_shape, const Shape& weight_shape, const Product& product) {
  const std::shared_ptr<Backend> backend = cpu::make_backend(3);
  const Tensor x = parameter({DType::Float32, x_shape});
  const Tensor weight = parameter({DType::Float32, weight_shape});
  const auto use = backend->compile(
      {optimized_for(*backend, {{x, weight}, {product(x, weight)}}), {Placement::Whole, Placement::Variable}});
  const auto update = backend->compile({{{weight}, {weight * weight}}, {Placement::Variable}, {0}});
  const BufferPtr data = backend->upload(random_floats(x_shape, 1), Placement::Whole);
  BufferPtr kept = backend->upload(random_floats(weight_shape, 2), Placement::Variable);
  for (int updates = 0; updates < 2; ++updates) {
    const Array expected = use->run({data, backend->upload(kept->read(), Placement::Variable)})[0]->read();
    for (int run = 0; run < 5; ++run)
      EXPECT_TRUE(use->run({data, kept})[0]->read() == expected) << x_shape.str() << run;
    kept = update->run({kept})[0];
  }
}

TEST(CpuPreparedWeights, ServeProducts) {
  for (const int64_t rows : {1, 7, 60, 300}) {
    expect_results_of_a_new_weight({rows, 530}, {530, 211}, [](auto x, auto w) { return ops::matmul(x, w); });
    expect_results_of_a_new_weight({rows, 90}, {333, 90},
                                   [](auto x, auto w) { return ops::matmul(x, ops::transpose(w)); });
  }
  expect_results_of_a_new_weight({5, 100}, {100, 200}, [](auto x, auto w) {
    const Tensors halves = ops::split(w, 2, 1);
    return ops::matmul(ops::matmul(ops::matmul(x, halves[0]), halves[1]), ops::transpose(halves[0]));
  });
}

TEST(CpuPreparedWeights, ServeWinogradsMethod) {
  expect_results_of_a_new_weight({1, 40, 40, 48}, {3, 3, 48, 48},
                                 [](auto x, auto w) { return ops::conv(ops::conv(x, w, {}), w, {}); });
}

TEST(CpuVariables, KeepAnArrayOnlyIfNothingElseHasIt) {
  const std::shared_ptr<Backend> backend = cpu::make_backend(1);
  const Tensor weight = parameter({DType::Float32, {4}});
  const auto update = backend->compile({{{weight}, {weight + weight}}, {Placement::Variable}, {0}});
  const Array held = Array::full({4}, 1);
  const Array viewed = Array::view({4}, DType::Float32, held.bytes(), std::make_shared<int>());
  for (const Array& shared : {held.reshape({4}), viewed.rows(0, 4), viewed})
    EXPECT_EQ(update->run({backend->upload_split(shared, {})})[0]->read(), Array::full({4}, 2));
  EXPECT_EQ(held, Array::full({4}, 1));
  EXPECT_FALSE(Array::view({4}, DType::Float32, held.bytes(), std::make_shared<int>()).rows(0, 2).is_sole_owner());
}

}  // namespace
}  // namespace tahr::testing
