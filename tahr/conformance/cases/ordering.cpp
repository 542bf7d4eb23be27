// Sorting, running extremes, and reads and writes at computed positions.

#include "tahr/conformance/cases/list.h"
#include "tahr/graph/ops/building.h"

namespace tahr::conformance {
namespace {

using namespace ops;

Tensors orders(In x) {
  const Results best = top_k(x[0], 3);
  return {sort(x[0]), sort(x[0], 0), argsort(x[0]), argsort(x[0], 0), best[0], best[1]};
}

Tensors scattered(In x) {
  Tensors results;
  for (const Combine combine : {Combine::Set, Combine::Min, Combine::Max}) {
    results.push_back(scatter_rows(x[0], x[1], x[2], combine));
  }
  return results;
}

Tensors at_positions(In x) {
  const Tensor changed = slice_update(x[0], x[1], x[2]);
  return {slice(x[0], x[1], {2, 3, 4}), changed, slice(changed, x[1] + 1, {1, 5, 2}), x[0] * 2};
}

}  // namespace

void add_ordering_cases(CaseList& list) {
  list.add("sort", {normal({5, 37})}, orders);
  list.add("sort_long", {normal({3, 5003})}, orders, kCompared);
  list.add("sort_with_ties", {whole({6, 41}, -2, 2, DType::Float32)}, orders, kCompared);
  list.add("sort_with_nan", {listed({4, 9}, {1, kNan, -kInf, 0, kInf, -0.0, kNan, 3, -2, 0.5, 0})}, orders, kValues);
  list.add("sort_bools", {flags({4, 9})}, orders);
  list.add("cumprod", {uniform({3, 5, 7}, 0.6, 1.4)},
           [](In x) { return Tensors{cumprod(x[0], 0), cumprod(x[0], -1)}; });
  list.add("cumprod_with_zeros", {listed({2, 7}, {2, 0, 3, -1, 0.5})}, [](In x) { return cumprod(x[0], 1); });
  list.add("cumulative_max", {normal({3, 5, 19})},
           [](In x) { return Tensors{cumulative_max(x[0], 1), cumulative_max(x[0], 2)}; });
  list.add(
      "cumulative_max_with_nan", {listed({2, 5}, {-kInf, 1, kNan, 2, 0, 3})},
      [](In x) { return cumulative_max(x[0], 1); }, kValues);

  const Samples rows{normal({7, 5}), whole({12}, -2, 8), normal({12, 5})};
  list.add("scatter_rows", rows, scattered);
  list.add("scatter_rows_of_integers", {whole({7}, -9, 9), whole({12}, -2, 8), whole({12}, -9, 9)}, scattered);
  list.add("scatter_multiplies", rows, [](In x) { return scatter_rows(x[0], x[1], x[2], Combine::Mul); }, kValues);
  list.add("scatter_spares_its_operand", rows, [](In x) {
    const Tensor table = tanh(x[0]);
    return Tensors{scatter_rows(table, x[1], x[2], Combine::Set) + table};
  });
  list.add("dynamic_boxes", {normal({4, 6, 9}), listed({3}, {1, 2, 3}, DType::Int32), normal({2, 1, 5})}, at_positions);
  list.add("dynamic_boxes_are_clamped", {normal({4, 6, 9}), listed({3}, {9, 0, 8}, DType::Int32), normal({2, 6, 5})},
           at_positions);
  list.add("dynamic_updates_in_a_row", {normal({5, 8}), listed({2}, {1, 2}, DType::Int32), normal({1, 3})}, [](In x) {
    const Tensor once = slice_update(tanh(x[0]), x[1], x[2]);
    return slice_update(once, x[1] + 1, slice(once, x[1], {2, 2}));
  });
}

}  // namespace tahr::conformance
