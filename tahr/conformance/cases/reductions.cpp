#include "tahr/conformance/cases/list.h"

namespace tahr::conformance {
namespace {

using namespace ops;

/// A reduction over every choice of axes of a tensor of rank 3.
void add_over_all_axes(CaseList& list, const std::string& name, Tensor (*reduce)(const Tensor&, const Axes&, bool),
                       const Sample& sample) {
  const auto function = [reduce](In x) {
    Tensors results{reduce(x[0], {}, false), reduce(x[0], 1, true)};
    for (const Axes& axes : {Axes(0), Axes(-1), Axes{0, 1}, Axes{1, 2}, Axes{0, 2}}) {
      results.push_back(reduce(x[0], axes, false));
    }
    return results;
  };
  list.cases.push_back({name, {sample}, function});
}

Tensors extremes(In x) {
  return {max(x[0], 0), max(x[0], 1),    max(x[0]),    min(x[0], 0),
          min(x[0], 1), argmax(x[0], 0), argmax(x[0]), argmin(x[0])};
}

Tensors totals(In x) { return {sum(x[0], 0), sum(x[0], 1), sum(x[0]), prod(x[0], 0), prod(x[0], 1), cumsum(x[0], 1)}; }

Tensors along_rows(In x) {
  Tensors results;
  for (const Tensor& input : x) results.insert(results.end(), {sum(input, -1), max(input, -1), argmax(input)});
  return results;
}

Tensors down_columns(In x) {
  Tensors results;
  for (const Tensor& input : x) results.insert(results.end(), {sum(input, 0), min(input, 0)});
  return results;
}

}  // namespace

void add_reduction_cases(CaseList& list) {
  const Shape shape{3, 5, 19};
  add_over_all_axes(list, "sum", sum, normal(shape));
  add_over_all_axes(list, "mean", mean, normal(shape));
  add_over_all_axes(list, "var", var, normal(shape));
  add_over_all_axes(
      list, "max", [](const Tensor& x, const Axes& axes, bool keep) { return max(x, axes, keep); }, normal(shape, -9));
  add_over_all_axes(
      list, "min", [](const Tensor& x, const Axes& axes, bool keep) { return min(x, axes, keep); }, normal(shape, 9));
  add_over_all_axes(
      list, "prod", [](const Tensor& x, const Axes& axes, bool keep) { return prod(x, axes, keep); },
      uniform({2, 3, 5}, 0.6, 1.5));
  add_over_all_axes(list, "logsumexp", logsumexp, normal(shape));
  list.add("any_all", {flags({19, 3})},
           [](In x) { return Tensors{any(x[0], 1), all(x[0], 1), any(x[0]), all(x[0], 0, true), mean(x[0])}; });
  list.add("sum_alternate_axes", {normal({2, 3, 4, 5, 3})},
           [](In x) { return Tensors{sum(x[0], {0, 2, 4}), sum(x[0], {1, 3})}; });
  list.add("argmax_argmin", {normal({4, 1, 5, 37})}, [](In x) {
    return Tensors{argmax(x[0], 0), argmax(x[0], 1), argmax(x[0], 2), argmax(x[0]), argmin(x[0], 2), argmin(x[0])};
  });
  list.add("cumsum", {normal({3, 5, 19, 1})},
           [](In x) { return Tensors{cumsum(x[0], 0), cumsum(x[0], 1), cumsum(x[0], 2), cumsum(x[0], -1)}; });

  Samples widths;
  for (const int64_t size : {2, 7, 8, 9, 16, 17, 33, 64, 65}) widths.push_back(normal({3, size}, -2));
  list.add("rows_around_vector_widths", widths, along_rows);
  list.add("columns_around_vector_widths", widths, down_columns);
  const Samples large{normal({70001}, 0.1), normal({5, 4099}, 0.1), normal({4099, 5}, 0.1), normal({257, 129}, 0.1)};
  list.add("rows_large", large, along_rows, kCompared);
  list.add("columns_large", large, down_columns, kCompared);
  // A single running float32 total would be off by a part in a thousand.
  list.add("sum_keeps_precision", {listed({300000}, {0.1})}, [](In x) { return sum(x[0]); }, kValues);
  list.add("reduce_inside_a_chain", {normal({7, 21}), normal({21})}, [](In x) {
    const Tensor y = tanh(x[0] * x[1]);
    const Tensor centered = y - mean(y, -1, true);
    return Tensors{centered / sqrt(sum(square(centered), 0) + 1), y, sum(y)};
  });
  list.add("reduce_a_broadcast", {normal({5}), normal({})},
           [](In x) { return Tensors{sum(broadcast_to(x[0], {7, 5}), 0), sum(broadcast_to(x[1], {3, 9}))}; });

  list.add("extremes_with_ties", {whole({7, 37}, -2, 2, DType::Float32)}, extremes, kCompared);
  // A compiler may fuse the product with the sum in one place, and round it in another.
  const Samples terms{normal({2, 67}), normal({3, 2, 67})};
  list.add("max_of_a_multiply_add", terms, [](In x) { return max(x[0] * 0.7 + x[1], 0); }, kCompared);
  list.add("min_of_a_multiply_add", terms, [](In x) { return min(x[0] * 0.7 + x[1], {0, 1}); }, kCompared);
  list.add("extremes_with_nan",
           {listed({5, 19}, {1,    4, -kInf, 2,    kInf, 3, 0, kInf, 7, -2, 5, 1, 8, -kInf, 3, 9, 2, 6, 0, 4, 1,
                             kNan, 3, 7,     kNan, -1,   2, 5, 0,    3, 8,  1, 4, 6, 2,     9, 0, 5, 7, 3, 1})},
           extremes, kValues);
  list.add("extremes_all_infinite", {listed({2, 19}, {-kInf})}, extremes, kValues);
  list.add("extremes_int32", {whole({5, 19}, INT32_MIN, INT32_MIN + 40)}, extremes);
  list.add("extremes_uint32", {whole({5, 19}, INT32_MAX - 20, int64_t{INT32_MAX} + 20, DType::UInt32)}, extremes);
  list.add("extremes_bools", {flags({19, 3})}, extremes);
  list.add("totals_int32", {whole({5, 19}, INT32_MIN, INT32_MAX)}, totals);
  list.add("totals_uint32", {whole({5, 19}, 0, UINT32_MAX, DType::UInt32)}, totals);
  list.add("totals_with_nan", {listed({4, 3}, {1, 2, 3, kInf, 1, 2, 4, kNan, 1, -kInf, 0, kInf})}, totals, kValues);
  list.add("totals_of_nothing", {normal({0, 3})}, totals);
  list.add("prod_with_zeros", {listed({3, 3}, {2, 0, 3, 0, 0, 5, -1, 2, 4})}, totals, kCompared);
  list.add(
      "logsumexp_extremes", {listed({4, 2}, {1000, 999, -1000, -1001, -kInf, 2, -kInf, -kInf})},
      [](In x) { return logsumexp(x[0], -1); }, kEachValue);
}

}  // namespace tahr::conformance
