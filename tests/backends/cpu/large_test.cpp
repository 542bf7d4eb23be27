// Sizes at which loops have many blocks, work is shared among threads, and the faster methods are chosen.

#include <gtest/gtest.h>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/conformance/check.h"
#include "tahr/core/text.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops.h"
#include "tahr/ops/control.h"
#include "tests/backends/cpu/running.h"

namespace tahr {
namespace {

using namespace ops;
using conformance::Case;
using conformance::normal;
using conformance::whole;

/// On three threads, which share few things evenly.
void expect_right(Case op_case) {
  if (op_case.checks.gradient == conformance::Gradient::Smooth)
    op_case.checks.gradient = conformance::Gradient::Compared;
  EXPECT_EQ(conformance::check(op_case, *cpu::make_backend(3)), "");
}

TEST(CpuLarge, ReductionsAlongEveryKindOfAxis) {
  const std::vector<std::pair<Shape, std::vector<int>>> reductions{
      {{70001}, {0}},       {{9001, 7}, {0}},     {{9001, 7}, {1}},        {{37, 2051}, {0}},
      {{37, 2051}, {1}},    {{13, 4099}, {1}},    {{3, 5003, 5}, {1}},     {{3, 11, 2063}, {1}},
      {{211, 3, 101}, {1}}, {{2111, 35}, {0, 1}}, {{19, 23, 171}, {0, 2}}, {{1100, 67}, {0}}};
  for (const auto& [shape, axes] : reductions) {
    expect_right({sprint("reduce {} from axis {}", shape, axes[0]),
                  {normal(shape), whole(shape, -9, 9)},
                  [&](const Tensors& in) {
                    return Tensors{sum(tanh(in[0]), axes), max(in[0], axes),       min(in[1], axes),
                                   sum(in[1] * 3, axes),   argmax(in[0], axes[0]), cumsum(in[1], axes[0])};
                  }});
  }
}

TEST(CpuLarge, Normalizations) {
  for (const Shape& shape : std::vector<Shape>{{23, 9, 9, 37}, {33, 2100}, {70001, 1}, {1100, 64}}) {
    const Shape channels{shape.back()};
    expect_right(
        {sprint("normalize {}", shape), {normal(shape, 1), normal(channels), normal(channels)}, [](const Tensors& in) {
           const Tensor x = elu(in[0] + in[2]);
           return Tensors{silu(normalize_channels(x, channel_moments(x), in[1], in[2], 1e-3)),
                          layer_norm(in[0], in[1], in[2], 1), softmax(in[0])};
         }});
  }
}

TEST(CpuLarge, Movement) {
  expect_right({"views", {normal({17, 67, 71}), normal({17, 71}), normal({67, 1})}, [](const Tensors& in) {
                  const Tensor x = in[0] * expand_dims(in[1], 1) + in[2];
                  const Tensor mask = x > 0;
                  return Tensors{transpose(x, {2, 0, 1}) * 2,
                                 transpose(x, {1, 0, 2}),
                                 concatenate({exp(x), flip(x, 1), slice_axis(x, 2, 3, 40)}, 2),
                                 pad(x, {{1, 0}, {2, 3}, {0, 1}}, 7),
                                 concatenate({mask, !mask}, 1),
                                 transpose(mask)};
                }});
  expect_right({"rows", {normal({301, 37}), whole({2003}, 0, 300)}, [](const Tensors& in) {
                  return Tensors{take(in[0], in[1], 0)};
                }});
  expect_right({"pools", {normal({5, 29, 31, 19})}, [](const Tensors& in) {
                  return Tensors{max_pool(in[0], {{2, 2}, {2, 2}}), average_pool(in[0], {{3, 2}, {1, 2}}),
                                 max_pool(in[0], Window{{3, 3}, {2, 2}}.padded_same({29, 31}))};
                }});
}

TEST(CpuLarge, Dropout) {
  expect_right({"dropout", {normal({2003, 37}), whole({2}, 0, 1000, DType::UInt32)}, [](const Tensors& in) {
                  const Tensor kept = where(random_bits(in[1], in[0].shape()) < 3000000000U, in[0] * 2, 0);
                  return Tensors{kept, sum(kept, 0)};
                }});
}

TEST(CpuLarge, Products) {
  for (const Shape& sizes : std::vector<Shape>{{1, 517, 1301}, {401, 75, 81}, {7, 300, 600}, {1301, 517, 1}}) {
    expect_right({sprint("product {}", sizes),
                  {normal({sizes[0], sizes[1] + 3}), normal({sizes[1], sizes[2]})},
                  [&](const Tensors& in) { return Tensors{matmul(slice_axis(in[0], 1, 2, sizes[1] + 2), in[1])}; }});
  }
  expect_right({"attention", {normal({2, 37, 5, 24}), normal({2, 41, 5, 24})}, [](const Tensors& in) {
                  return Tensors{einsum("bqhd,bkhd->bhqk", in)};
                }});
}

TEST(CpuLarge, ProductsInSeveralBlocks) {
  for (const Shape& sizes : std::vector<Shape>{{299, 263, 141}, {19, 270, 1700}, {2311, 37, 45}, {131, 133, 583}}) {
    expect_right({sprint("product {}", sizes),
                  {normal({sizes[0], sizes[1]}), normal({sizes[1], sizes[2]})},
                  [](const Tensors& in) { return Tensors{matmul(in[0], in[1])}; }});
  }
  expect_right({"strided branches",
                {normal({3, 13, 11, 17}), normal({1, 1, 17, 9}), normal({1, 1, 17, 70})},
                [](const Tensors& in) {
                  const Window window{.strides = {2, 3}};
                  return Tensors{conv(in[0], in[1], window), conv(in[0], in[2], window), conv(in[0], in[1], {})};
                }});
}

// Thin bands in several blocks of each kind, and a transposed operand in strips, with every kind of remainder.
TEST(CpuLarge, WideProducts) {
  const std::vector<std::pair<Shape, int>> cases{{{101, 531, 459}, 1}, {{133, 205, 901}, 1}, {{296, 135, 395}, 2}};
  for (const auto& [sizes, threads] : cases) {
    const Case products{sprint("product {}", sizes),
                        {normal({sizes[0], sizes[1]}), normal({sizes[1], sizes[2]}, 0, 0.1)},
                        [](const Tensors& in) {
                          const Tensor turned = transpose(in[0]) * 2;
                          return Tensors{matmul(in[0], in[1]), einsum("km,kn->mn", {turned, in[1]})};
                        },
                        {conformance::Gradient::None}};
    EXPECT_EQ(conformance::check(products, *cpu::make_backend(threads)), "");
  }
}

// Whole blocks run as machine code and the last doesn't, with a value in registers on each side of each op.
TEST(CpuLarge, MachineCode) {
  const Shape shape{1511, 48};
  const Case formulas{
      "formulas", {normal(shape), normal(shape), normal({48}), whole(shape, -3, 3)}, [](const Tensors& in) {
        const Tensor& b = in[1];
        const Tensor a = in[0] + in[2];
        const Tensor mask = cast(in[3], DType::Float32) * 2 == 2;
        return Tensors{b - a * a,
                       a * 3 - b,
                       b / (a * a + 1),
                       (a - 1) / (b * b + 1),
                       a * 5 < b,
                       b < a * 6,
                       a * 7 <= b,
                       b <= a * 8,
                       maximum(-a, b),
                       minimum(b, a * 9),
                       minimum(sqrt(abs(a) + 1), b),
                       mask,
                       where(mask, a * 10, b),
                       where(mask, b, a * 11),
                       where(a * 12 > 1, a, b),
                       in[3] * in[3] + 1,
                       sum(exp(a) * b, 0),
                       max(a, 0),
                       sum(a * b, 1)};
      }};
  expect_right(formulas);
  const Case both_ways = formulas.with_gradients();
  EXPECT_TRUE(testing::results_of(both_ways) == testing::results_without("TAHR_MACHINE_CODE", both_ways));
}

TEST(CpuLarge, PoolingAfterActivations) {
  const std::vector<std::function<Tensor(const Tensor&)>> activations{
      [](const Tensor& x) { return relu(x); }, [](const Tensor& x) { return elu(x, 0.7); },
      [](const Tensor& x) { return leaky_relu(x, 0.2); }, [](const Tensor& x) { return leaky_relu(x, -0.5); }};
  for (const auto& activation : activations) {
    for (const Window& window : {Window{{2, 2}, {2, 2}}, Window{{3, 3}, {2, 2}}.padded_same({10, 8})}) {
      expect_right({"pooled", {normal({3, 10, 8, 19}), normal({19})}, [&](const Tensors& in) {
                      return Tensors{max_pool(activation(in[0] + in[1]), window)};
                    }});
      expect_right({"heat map",
                    {normal({3, 10, 8, 19}), normal({19})},
                    [&](const Tensors& in) {
                      const Tensor features = activation(in[0] + in[1]);
                      const Tensor gradient = grad(sum(square(max_pool(features, window) + 1)), features);
                      return Tensors{gradient * 2, mean(gradient, {1, 2})};
                    },
                    {conformance::Gradient::None}});
    }
  }
}

TEST(CpuLarge, Recurrence) {
  expect_right({"gates", {normal({37, 9, 132}), normal({33, 132}, 0, 0.2), normal({37, 33})}, [](const Tensors& in) {
                  const auto cell = [&](const Tensors& state, const Tensors& row) {
                    const Tensors z = split(row[0] + matmul(state[0], in[1]), 4, -1);
                    const Tensor c = sigmoid(z[1]) * state[1] + sigmoid(z[0]) * tanh(z[2]);
                    const Tensor h = sigmoid(z[3]) * tanh(c);
                    return ScanResult{{h, c}, {h}};
                  };
                  const ScanResult result = scan(cell, {in[2], in[2]}, {swapaxes(in[0], 0, 1)});
                  return Tensors{swapaxes(result.outputs[0], 0, 1), result.carries[1]};
                }});
}

}  // namespace
}  // namespace tahr
