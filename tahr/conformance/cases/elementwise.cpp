#include "tahr/conformance/cases/list.h"

#include "tahr/graph/ops/building.h"

namespace tahr::conformance {
namespace {

using namespace ops;
using Unary = Tensor (*)(const Tensor&);

const std::vector<double> kExtremes{kNan, kInf, -kInf, 0,  -0.0, 1,    -1,    1e-20, -1e-20, 1e-4, -1e-4, 0.5,
                                    -2.5, 9,    -9,    30, -30,  88.5, -88.5, 200,   -200,   1e30, -1e30};
const std::vector<double> kEdgeInts{0, 1, -1, 7, -7, 16777217, -16777217, INT32_MAX, INT32_MIN};
const std::vector<double> kEdgeUints{0, 1, 7, 16777217, INT32_MAX, 0x80000000, 0x80000001, UINT32_MAX};

Sample each_of(const std::vector<double>& values, DType dtype = DType::Float32) {
  return listed({std::ssize(values)}, values, dtype);
}

/// A column and a row, which broadcast to every pair of the values.
Samples pairs_of(const std::vector<double>& values, DType dtype = DType::Float32) {
  return {listed({std::ssize(values), 1}, values, dtype), each_of(values, dtype)};
}

Tensors comparisons(In x) {
  return {x[0] == x[1], x[0] != x[1], (x[0] < x[1]), x[0] <= x[1], (x[0] > x[1]), x[0] >= x[1]};
}

Tensors ring_ops(In x) {
  return {x[0] + x[1],         x[0] - x[1], x[0] * x[1], maximum(x[0], x[1]),
          minimum(x[0], x[1]), -x[0],       abs(x[0]),   sign(x[0])};
}

Tensors bit_ops(In x) { return {bitwise_and(x[0], x[1]), bitwise_or(x[0], x[1]), bitwise_xor(x[0], x[1])}; }

Tensors casts(In x) {
  return {cast(x[0], DType::Bool), cast(x[0], DType::Int32), cast(x[0], DType::UInt32), cast(x[0], DType::Float32)};
}

Tensors chains(In x) {
  Tensors results;
  for (const Tensor& input : x) results.push_back(where(input > 0, tanh(input), input * input) * 0.5 + 1);
  return results;
}

void add_unary(CaseList& list, const std::string& name, Unary function, const Sample& sample,
               const Checks& checks = {}) {
  list.cases.push_back({name, {sample}, [function](In x) { return Tensors{function(x[0])}; }, checks});
}

void add_functions(CaseList& list) {
  const Shape shape{5, 13};
  const auto add = [&](const std::string& name, Unary function, double low, double high) {
    add_unary(list, name, function, uniform(shape, low, high));
  };
  add("negative", negative, -3, 3);
  add("abs", ops::abs, -3, 3);
  add("sign", sign, -3, 3);
  add("exp", ops::exp, -3, 3);
  add("expm1", ops::expm1, -2, 2);
  add("log", ops::log, 0.2, 9);
  add("log1p", ops::log1p, -0.8, 5);
  add("sqrt", ops::sqrt, 0.2, 9);
  add("rsqrt", rsqrt, 0.2, 9);
  add("square", square, -3, 3);
  add("tanh", ops::tanh, -5, 5);
  add("sigmoid", sigmoid, -9, 9);
  add("erf", ops::erf, -4, 4);
  add("sin", ops::sin, -20, 20);
  add("cos", ops::cos, -20, 20);
  list.add("rounding", {normal(shape, 0, 4)}, [](In x) { return Tensors{floor(x[0]), ceil(x[0]), round(x[0])}; });
  list.add("rounding_halves", {each_of({0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 8388607.5, 8388609, 3e9, -3e9})},
           [](In x) { return Tensors{floor(x[0]), ceil(x[0]), round(x[0])}; },
           {.gradient = Gradient::None, .tolerance = 0});
  list.add("exact_extremes", {each_of(kExtremes)},
           [](In x) { return Tensors{-x[0], abs(x[0]), sign(x[0]), floor(x[0]), round(x[0]), isfinite(x[0])}; },
           {.gradient = Gradient::None, .tolerance = 0});
  list.add("exp_extremes", {each_of(kExtremes)}, [](In x) { return Tensors{exp(x[0]), expm1(x[0])}; }, kEachValue);
  list.add("log_extremes", {each_of(kExtremes)}, [](In x) { return Tensors{log(x[0]), log1p(x[0])}; }, kEachValue);
  list.add("root_extremes", {each_of(kExtremes)}, [](In x) { return Tensors{sqrt(x[0]), rsqrt(x[0])}; }, kEachValue);
  list.add(
      "saturating_extremes", {each_of(kExtremes)}, [](In x) { return Tensors{tanh(x[0]), sigmoid(x[0]), erf(x[0])}; },
      kEachValue);
  list.add(
      "sine_extremes", {each_of({kNan, kInf, -kInf, 0, 1e-20, 3.14159265, -1000.5, 30000, 1e6, -1e12})},
      [](In x) { return Tensors{sin(x[0]), cos(x[0])}; }, kValues);
}

void add_arithmetic(CaseList& list) {
  const Samples two{normal({3, 19}), normal({3, 19})};
  list.add("add", two, [](In x) { return x[0] + x[1]; });
  list.add("subtract", two, [](In x) { return x[0] - x[1]; });
  list.add("multiply", two, [](In x) { return x[0] * x[1]; });
  list.add("divide", {normal({3, 19}), uniform({3, 19}, 0.5, 3)}, [](In x) { return x[0] / x[1]; });
  list.add(
      "divide_no_nan", {normal({21}), listed({21}, {2, 0, -0.5})}, [](In x) { return divide_no_nan(x[0], x[1]); },
      kCompared);
  list.add("power", {uniform({3, 19}, 0.3, 3), uniform({19}, -2, 2)}, [](In x) { return power(x[0], x[1]); });
  list.add("power_by_numbers", {normal({17}), uniform({17}, 0.3, 3)}, [](In x) {
    return Tensors{power(x[0], 2), power(x[0], 3), power(x[0], 4), power(x[1], -0.5), power(0.9, x[0])};
  });
  list.add(
      "power_extremes", pairs_of({kNan, kInf, -kInf, 0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 40}),
      [](In x) { return power(x[0], x[1]); }, kEachValue);
  list.add("maximum_minimum", two, [](In x) { return Tensors{maximum(x[0], x[1]), minimum(x[0], x[1])}; });
  list.add("clip", {normal({3, 19}), uniform({19}, 0, 1)}, [](In x) { return clip(x[0], -0.5, x[1]); });
  list.add("ties", pairs_of({-1, 0, 1, 2}), ring_ops, kCompared);
  list.add("arithmetic_extremes", pairs_of(kExtremes), ring_ops, kEachValue);
  list.add("divide_extremes", pairs_of(kExtremes), [](In x) { return x[0] / x[1]; }, kEachValue);
  list.add("arithmetic_int32", pairs_of(kEdgeInts, DType::Int32), ring_ops);
  list.add("arithmetic_uint32", pairs_of(kEdgeUints, DType::UInt32), ring_ops);
  list.add("mixed_types", {normal({9}), whole({9}, 1, 9), flags({9})}, [](In x) {
    return Tensors{x[0] * x[1] + x[2], x[1] - x[2], x[1] / 2, x[1] * 0.5, x[2] + x[2], sqrt(x[1]), round(x[1])};
  });
  list.add("numbers_on_either_side", {uniform({11}, 0.5, 2)}, [](In x) {
    return Tensors{2 - x[0], x[0] - 2, 3 / x[0], x[0] / 3, x[0] * 1 + 0, x[0] * 0, maximum(1, x[0])};
  });
  list.add("stop_gradient", two, [](In x) { return x[0] * stop_gradient(x[0] + x[1]); }, kCompared);
}

void add_logic(CaseList& list) {
  list.add("compare_floats", pairs_of(kExtremes), comparisons, kValues);
  list.add("compare_int32", pairs_of(kEdgeInts, DType::Int32), comparisons);
  list.add("compare_uint32", pairs_of(kEdgeUints, DType::UInt32), comparisons);
  list.add("compare_bools", {flags({37}), flags({37})}, comparisons);
  list.add("logical", {flags({3, 23}), flags({23})},
           [](In x) { return Tensors{x[0] && x[1], x[0] || x[1], !x[0], bitwise_xor(x[0], x[1])}; });
  list.add("bitwise_int32", pairs_of(kEdgeInts, DType::Int32), bit_ops);
  list.add("bitwise_uint32", pairs_of(kEdgeUints, DType::UInt32), bit_ops);
  list.add("shifts", {whole({35}, 0, UINT32_MAX, DType::UInt32)}, [](In x) {
    return Tensors{left_shift(x[0], 0),  left_shift(x[0], 5),  left_shift(x[0], 31),
                   right_shift(x[0], 0), right_shift(x[0], 9), right_shift(x[0], 31)};
  });
  list.add("where", {flags({5, 1}), normal({5, 11}), normal({11})}, [](In x) { return where(x[0], x[1], x[2]); });
  list.add("where_on_a_scalar", {flags({}), normal({19}), normal({19})}, [](In x) { return where(x[0], x[1], x[2]); });
  list.add("where_hides_nan", {each_of(kExtremes)}, [](In x) { return where(isfinite(x[0]), x[0], 1); }, kEachValue);
  list.add("where_of_other_types", {flags({21}), whole({21}, INT32_MIN, INT32_MAX), flags({21})},
           [](In x) { return Tensors{where(x[0], x[1], -3), where(x[0], x[2], !x[2])}; });
  list.add("cast_floats",
           {each_of({kNan, kInf, -kInf, 0, -0.0, 0.9, -0.9, 2.5, -2.5, 0x1p31, -0x1p31, 3e9, -3e9, 5e9})}, casts,
           kEachValue);
  list.add("cast_int32", {each_of(kEdgeInts, DType::Int32)}, casts, kEachValue);
  list.add("cast_uint32", {each_of(kEdgeUints, DType::UInt32)}, casts, kEachValue);
  list.add("cast_bools", {flags({37})}, casts);
  list.add(
      "bitcast", {normal({19}), whole({19}, 0x3f800000, 0x3fffffff, DType::UInt32)},
      [](In x) {
        return Tensors{bitcast(x[0], DType::UInt32), bitcast(x[0], DType::Int32), bitcast(x[1], DType::Float32) - 1};
      },
      kValues);
}

void add_shapes(CaseList& list) {
  const CaseList::One mix = [](In x) { return x[0] * x[1] - x[2]; };
  list.add("broadcast_rows_and_columns", {normal({7, 1}), normal({1, 17}), normal({7, 17})}, mix);
  list.add("broadcast_inner_axes", {normal({3, 1, 5, 1}), normal({4, 1, 2}), normal({3, 4, 1, 1})}, mix);
  list.add("broadcast_channels", {normal({2, 9, 11, 3}), normal({3}), normal({})}, mix);
  list.add("scalars", {normal({}), normal({}), normal({1, 1})}, mix);
  list.add("empty_operands", {normal({0, 3}), normal({3}), normal({2, 0, 1})}, mix);
  list.add("broadcast_large", {normal({523, 131}), normal({131}), normal({523, 1})}, mix, kCompared);
  Samples widths;
  for (const int64_t size : {1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65}) widths.push_back(normal({size}));
  list.add("chain_around_vector_widths", widths, chains);
  list.add("chain_around_block_sizes", {normal({1023}), normal({1024}), normal({4097}), normal({70001})}, chains,
           kCompared);
  list.add("results_that_are_not_computed", {normal({5}), normal({2})}, [](In x) {
    const Tensor twice = x[0] * 2;
    return Tensors{x[0], twice, twice, x[0] * 2, reshape(twice, {5, 1}), full({3}, 1.5, x[0].dtype())};
  });
}

Tensors piecewise_activations(In x) {
  return {relu(x[0]),         relu6(x[0]),     leaky_relu(x[0]),  elu(x[0]),         selu(x[0]),       softplus(x[0]),
          hard_sigmoid(x[0]), hard_tanh(x[0]), hard_shrink(x[0]), soft_shrink(x[0]), sparse_plus(x[0])};
}

void add_activations(CaseList& list) {
  const auto add = [&](const std::string& name, Unary function) {
    add_unary(list, name, function, uniform({3, 22}, -7, 7));
  };
  add("relu", relu);
  add("relu6", relu6);
  add("leaky_relu", [](const Tensor& x) { return leaky_relu(x, 0.1); });
  add("elu", [](const Tensor& x) { return elu(x, 0.7); });
  add("celu", [](const Tensor& x) { return celu(x, 1.5); });
  add("selu", selu);
  add("gelu", [](const Tensor& x) { return gelu(x, false); });
  add("gelu_approximate", [](const Tensor& x) { return gelu(x); });
  add("silu", silu);
  add("mish", mish);
  add("softplus", softplus);
  add("softsign", softsign);
  add("log_sigmoid", log_sigmoid);
  add("hard_sigmoid", hard_sigmoid);
  add("hard_silu", hard_silu);
  add("hard_tanh", hard_tanh);
  add("hard_shrink", [](const Tensor& x) { return hard_shrink(x, 2); });
  add("soft_shrink", [](const Tensor& x) { return soft_shrink(x, 2); });
  add("tanh_shrink", tanh_shrink);
  add("sparse_plus", sparse_plus);
  add("sparse_sigmoid", sparse_sigmoid);
  add("squareplus", [](const Tensor& x) { return squareplus(x); });
  add("glu", [](const Tensor& x) { return glu(x); });
  list.add("activations_at_kinks", {each_of({-3, -1, -0.5, 0, 0.5, 1, 3, 6})}, piecewise_activations, kCompared);
  list.add("activations_extremes", {each_of(kExtremes)}, piecewise_activations,
           {.gradient = Gradient::None, .pointwise_floor = 1});
  list.add("activations_far_out", {each_of({-500, -100, -20, 20, 100, 500})},
           [](In x) {
             return Tensors{elu(x[0]),  softplus(x[0]), log_sigmoid(x[0]), silu(x[0]),
                            mish(x[0]), sigmoid(x[0]),  gelu(x[0])};
           },
           {.gradient = Gradient::Compared, .pointwise_floor = 1});
}

}  // namespace

void add_elementwise_cases(CaseList& list) {
  add_functions(list);
  add_arithmetic(list);
  add_logic(list);
  add_shapes(list);
  add_activations(list);
}

}  // namespace tahr::conformance
