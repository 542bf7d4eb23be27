// Each type through the same programs. The samples are of 32 bits, and are cast.

#include "tahr/conformance/cases/list.h"
#include "tahr/core/text.h"
#include "tahr/ops/control.h"

namespace tahr::conformance {
namespace {

using namespace ops;

/// What any type of number can do, on two matrices of (7, 19).
Tensors moved_and_compared(const Tensor& a, const Tensor& b) {
  const Tensor ids = mod(arange(9) * 3, 7);
  return {a < b,
          a == b,
          where(a <= b, a, b),
          maximum(a, b),
          minimum(a, b),
          max(a, 0),
          min(a, 1),
          argmax(a, 1),
          transpose(a),
          flip(a, 1),
          concatenate({a, b}, 1),
          pad(a, {{1, 0}, {2, 3}}, 1),
          slice_axis(a, 1, 1, 18, 3),
          broadcast_to(slice_axis(a, 0, 2, 3), {3, 19}),
          take(a, ids, 0),
          sort(a),
          argsort(b, 0),
          slice_update(a, stack({argmin(ravel(b)), Tensor(2)}), slice_axis(slice_axis(b, 0, 0, 2), 1, 0, 5))};
}

Tensors integer_arithmetic(const Tensor& a, const Tensor& b) {
  const Tensor places = cast(bitwise_and(b, 7), a.dtype());
  Tensors results{a + b,
                  a - b,
                  a * b,
                  -a,
                  abs(a),
                  sign(a),
                  (a + b) * a - b,
                  floor_divide(a, b),
                  mod(a, b),
                  fmod(a, b),
                  bitwise_and(a, b),
                  bitwise_or(a, b),
                  bitwise_xor(a, b),
                  bitwise_invert(a),
                  left_shift(a, places),
                  right_shift(a, places),
                  sum(a, 0),
                  cumsum(a, 1),
                  prod(a, 0),
                  matmul(a, transpose(b)),
                  cast(a, DType::Float32),
                  cast(a, DType::Int8),
                  cast(a, DType::UInt32),
                  cast(a, DType::Bool),
                  fori_loop(0, 3, [&](const Tensor&, In state) { return Tensors{state[0] * b + a}; }, {a})[0]};
  std::ranges::copy(moved_and_compared(a, b), std::back_inserter(results));
  return results;
}

Tensors float_arithmetic(const Tensor& a, const Tensor& b) {
  const Tensor image = reshape(a, {1, 7, 19, 1});
  const Window window{.size = {2, 3}};
  const auto step = [&](In state, In row) { return ScanResult{{tanh(state[0] + row[0])}, {state[0]}}; };
  return {a + b,
          a * b,
          a / (square(b) + 1),
          tanh(a) * exp(-square(b)),
          log1p(square(a)),
          erf(a),
          sigmoid(a),
          sum(a, 0),
          mean(a, 1),
          cumsum(a, 1),
          matmul(a, transpose(b)),
          softmax(a),
          layer_norm(a, mean(b, 0), max(b, 0), 0.1),
          conv(image, reshape(slice_axis(ravel(b), 0, 0, 12), {2, 3, 1, 2}), window),
          average_pool(image, window),
          scan(step, {mean(b, 0)}, {a}).outputs[0]};
}

using Binary = Tensors (*)(const Tensor&, const Tensor&);

void add_typed(CaseList& list, const std::string& name, DType dtype, const Samples& samples, Binary function,
               const Checks& checks) {
  const auto typed = [=](In x) { return function(cast(x[0], dtype), cast(x[1], dtype)); };
  list.cases.push_back({sprint("{}_in_{}", name, dtype), samples, typed, checks});
}

}  // namespace

void add_type_cases(CaseList& list) {
  const Shape shape{7, 19};
  const Samples integers{whole(shape, -40000, 40000), whole(shape, -130, 130)};
  for (const DType dtype : {DType::Int8, DType::UInt8, DType::Int16, DType::UInt16, DType::Int32, DType::UInt32,
                            DType::Int64, DType::UInt64}) {
    add_typed(list, "arithmetic", dtype, integers, integer_arithmetic, kValues);
  }
  const Samples floats{normal(shape), normal(shape)};
  // Some units in the last place: a backend needn't round between the steps of a chain.
  for (const auto& [dtype, tolerance] :
       {std::pair{DType::Float16, 8 * 0x1p-11}, {DType::BFloat16, 8 * 0x1p-8}, {DType::Float64, 1e-12}}) {
    add_typed(list, "arithmetic", dtype, floats, float_arithmetic, {Gradient::None, tolerance});
    add_typed(list, "gradients", dtype, floats, float_arithmetic, {Gradient::Compared, std::max(tolerance, 1e-6)});
    add_typed(list, "movement", dtype, floats, moved_and_compared, {Gradient::None, 0});
  }
  list.add("casts_round_and_saturate",
           {listed({16}, {0.1, -0.9, 1.5, 127.9, 128, -129, 255.5, 300, 32768, -40000, 65519, 65520, 1e10, -1e20, kNan,
                          kInf})},
           [](In x) {
             Tensors results;
             for (const DType dtype : {DType::Int8, DType::UInt8, DType::Int16, DType::UInt16, DType::Int64,
                                       DType::Float16, DType::BFloat16, DType::Float64}) {
               results.push_back(cast(x[0], dtype));
             }
             return results;
           },
           {Gradient::None, 0});
  list.add("compare_what_a_compiler_folds", {whole({3}, -9, 9)},
           [](In x) { return Tensors{subtract(x[0], x[0]) <= -1, subtract(x[0], x[0]) > -1, arange(1) < -1}; });
  list.add(
      "bytes_as_arguments", {whole({5, 67}, 0, 255, DType::UInt8), whole({5, 67}, -128, 127, DType::Int8)},
      [](In x) { return Tensors{x[0] / 255.0, x[0] + x[1], x[0] + x[0], sum(x[0], 1)}; }, kValues);
  list.add(
      "int64_keeps_every_bit", {whole({9}, INT32_MAX - 99, INT32_MAX)},
      [](In x) {
        const Tensor large = square(cast(x[0], DType::Int64)) + 1;
        return Tensors{large,      floor_divide(large, 3), mod(large, 1000003), right_shift(large, 3), sort(large),
                       max(large), large == large - 1};
      },
      kValues);
}

}  // namespace tahr::conformance
