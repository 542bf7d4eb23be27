#include "tahr/conformance/cases/list.h"

#include "tahr/graph/ops/building.h"

namespace tahr::conformance {
namespace {

using namespace ops;

/// Every kind of move, on a matrix of at least 3 x 3.
Tensors moves(In x) {
  return {transpose(x[0]),
          flip(x[0], 1),
          get_item(x[0], {Index::range(1, {}), Index::range({}, {}, 2)}),
          pad(x[0], {{1, 0}, {2, 3}}, 1),
          concatenate({x[0], x[0]}, 1),
          broadcast_to(x[0], Shape{2} + x[0].shape()),
          take(x[0], 2 - arange(3))};
}

void add_creation(CaseList& list) {
  list.add(
      "filled", {normal({2, 3})},
      [](In x) {
        return Tensors{full({3, 700}, 2.5), zeros({4}, DType::Int32), ones({}, DType::Bool), zeros_like(x[0]),
                       ones_like(x[0])};
      },
      kValues);
  list.add("iota", {}, [](In) {
    return Tensors{arange(37), arange(0), iota({3, 5, 7}, 0), iota({3, 5, 7}, 1), iota({3, 50, 17}, -1)};
  });
  list.add("constants", {normal({2, 3}), normal({1500})}, [](In x) {
    return Tensors{x[0] * Array({3}, {1.5F, -2.F, 0.25F}), x[1] + Array::full({1500}, 0.1),
                   (x[0] > 0) && Array({3}, {true, false, true}), cast(x[0], DType::Int32) + Array({2, 1}, {-7, 9})};
  });
  list.add(
      "constants_not_finite", {normal({3})},
      [](In x) { return Tensors{x[0] + Array({3}, {kNan, kInf, -kInf}), maximum(x[0], -kInf), x[0] * kNan}; }, kValues);
  list.add("one_hot", {whole({3, 5}, -1, 7)},
           [](In x) { return Tensors{one_hot(x[0], 7), one_hot(x[0], 3, DType::Bool)}; });
}

void add_rearrangements(CaseList& list) {
  list.add("broadcast_to", {normal({3, 1, 5}), normal({})},
           [](In x) { return Tensors{broadcast_to(x[0], {2, 3, 4, 5}), broadcast_to(x[1], {3, 7})}; });
  list.add("reshape", {normal({3, 1, 10})}, [](In x) {
    return Tensors{reshape(x[0], {5, -1}), squeeze(x[0]), squeeze(x[0], 1), expand_dims(x[0], -2)};
  });
  list.add("reshape_between_broadcasts", {normal({6, 10}), normal({10}), normal({15})},
           [](In x) { return reshape(x[0] + x[1], {4, 15}) * x[2]; });
  list.add("transpose_matrices", {normal({17, 35}), normal({16, 32}), normal({2, 67})},
           [](In x) { return Tensors{transpose(x[0]), transpose(x[1]), transpose(x[2])}; });
  list.add("transpose_axes", {normal({2, 3, 5, 7})}, [](In x) {
    return Tensors{transpose(x[0], {0, 2, 1, 3}), transpose(x[0], {3, 0, 1, 2}), transpose(x[0]), swapaxes(x[0], 2, -1),
                   moveaxis(x[0], -1, 1)};
  });
  list.add("transpose_large", {normal({3, 131, 173})}, [](In x) { return swapaxes(x[0], 1, 2); }, kCompared);
  list.add("transpose_meets_itself", {normal({9, 9})}, [](In x) {
    const Tensor y = tanh(x[0]);
    return y * transpose(y) + flip(y);
  });
  list.add("flip", {normal({3, 4, 19})}, [](In x) { return Tensors{flip(x[0]), flip(x[0], 0), flip(x[0], {1, -1})}; });
  list.add("concatenate", {normal({2, 3, 5}), normal({2, 1, 5}), normal({2, 3, 18})}, [](In x) {
    return Tensors{concatenate({x[0], x[1], x[0]}, 1), concatenate({x[0], x[2]}, -1), concatenate({x[1], -x[1]})};
  });
  list.add("stack", {normal({3, 5}), normal({3, 5}), normal({})},
           [](In x) { return Tensors{stack({x[0], x[1]}), stack({x[0], x[1], x[0]}, -1), stack({x[2], x[2] * 2})}; });
  list.add("tile_repeat", {normal({3, 5})}, [](In x) {
    return Tensors{tile(x[0], {2, 1, 3}), tile(x[0], {2}), repeat(x[0], 3, 0), repeat(x[0], 2, -1)};
  });
  list.add("pad", {normal({2, 3, 17}), normal({1})}, [](In x) {
    return Tensors{pad(x[0], {{0, 1}, {2, 0}, {1, 3}}), pad(x[0], {{0, 0}, {1, 1}, {0, 0}}, -1.5), pad(x[1], {{4, 2}})};
  });
  list.add("move_int32", {whole({5, 19}, INT32_MIN, INT32_MAX)}, moves);
  list.add("move_uint32", {whole({4, 3}, 0, UINT32_MAX, DType::UInt32)}, moves);
  list.add("move_bools", {flags({5, 19})}, moves);
  list.add("move_nan", {listed({3, 5}, {kNan, kInf, 1, -kInf})}, moves, kValues);
  list.add("move_empty", {normal({0, 3}), normal({2, 3})}, [](In x) {
    return Tensors{transpose(x[0]),
                   flip(x[0]),
                   concatenate({x[0], x[1], x[0]}),
                   pad(x[0], {{1, 1}, {0, 2}}, 2),
                   slice_axis(x[1], 1, 2, 2),
                   broadcast_to(x[1], {0, 2, 3}),
                   repeat(x[1], 0, 1)};
  });
}

void add_indexing(CaseList& list) {
  list.add("get_item", {normal({4, 7, 19})}, [](In x) {
    return Tensors{get_item(x[0], {Index::all(), -1}), get_item(x[0], {Index::ellipsis(), 3, Index::new_axis()}),
                   get_item(x[0], {2, 0, 18}), get_item(x[0], {Index::range(1, 3)})};
  });
  list.add("slice_strided", {normal({5, 8, 37})}, [](In x) {
    return Tensors{get_item(x[0], {Index::range({}, {}, 2), Index::range(1, -1, 3), Index::range(2, 99, 5)}),
                   get_item(x[0], {Index::range({}, {}, -1), Index::range(6, 0, -2)}),
                   slice_axis(x[0], -1, -20, -1, 2)};
  });
  list.add("split_gates", {normal({3, 36})}, [](In x) {
    const Tensors gates = split(x[0], 4, -1);
    return sigmoid(gates[0]) * gates[1] + tanh(gates[2]) * gates[3];
  });
  list.add("take_rows", {normal({7, 19}), whole({3, 5}, 0, 6)}, [](In x) { return take(x[0], x[1]); });
  list.add("take_other_axes", {normal({3, 5, 4}), whole({2, 3}, -4, 3), whole({}, 0, 2)},
           [](In x) { return Tensors{take(x[0], x[1], 1), take(x[0], x[1], -1), take(x[0], x[2])}; });
  const Sample wild_ids = listed({9}, {0, 4, 5, -1, -5, -6, 4, INT32_MAX, INT32_MIN}, DType::Int32);
  list.add("take_outside", {normal({5, 3}), wild_ids},
           [](In x) { return Tensors{take(x[0], x[1]), take_or_zero(x[0], x[1])}; });
  list.add(
      "take_large", {normal({301, 33}), whole({40, 50}, 0, 300)}, [](In x) { return take(x[0], x[1]); }, kCompared);
  list.add("take_along_axis", {normal({3, 5, 7}), whole({3, 5, 2}, -7, 6), whole({1, 4, 7}, 0, 4)},
           [](In x) { return Tensors{take_along_axis(x[0], x[1], -1), take_along_axis(x[0], x[2], 1)}; });
  const CaseList::One scatter = [](In x) { return scatter_add(x[0], x[1], 5); };
  list.add("scatter_add", {normal({4, 6, 17}), whole({4, 6}, 0, 3)}, scatter);
  list.add("scatter_add_outside", {normal({9}), wild_ids}, scatter);
  list.add("scatter_add_one_row", {normal({2, 3}), whole({}, 0, 4)}, scatter);
  list.add("scatter_add_int32", {whole({31, 2}, INT32_MIN, INT32_MAX), whole({31}, 0, 4)}, scatter);
  list.add("no_ids", {normal({0, 3}), whole({0}, 0, 0), normal({4, 3})},
           [](In x) { return Tensors{scatter_add(x[0], x[1], 2), take(x[2], x[1])}; });
}

}  // namespace

void add_movement_cases(CaseList& list) {
  add_creation(list);
  add_rearrangements(list);
  add_indexing(list);
}

}  // namespace tahr::conformance
