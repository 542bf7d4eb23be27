#include "tahr/graph/ops/building.h"

namespace tahr {

/// [SortOrder] Int32: the positions along the last axis in that order, as many as the result has room for. Equal
/// elements keep their order, and NaN is above all.
TAHR_PRIMITIVE(ArgSort){
    Family::Reduction,
    nullptr,
    [](const Node& node) { return shared_axes(node, node.type().shape.rank() - 1); },
};

Tensor sorted_positions(const Tensor& x, SortOrder order, int64_t count) {
  if (count < 0 || count > x.size(-1)) fail("Can't take the first {} of an axis of {} elements.", count, x.size(-1));
  const Tensor keys = ops::cast(x, x.dtype() == DType::Bool ? DType::Int32 : widened(x.dtype()));
  return make_op(Op::ArgSort, {keys}, {DType::Int32, x.shape().with(-1, count)}, order);
}

namespace ops::definitions {

/// Int32. Equal elements keep their order, and NaN comes last.
TAHR_OP()
Tensor argsort(const Tensor& x, std::optional<int> axis = -1) {
  const auto [source, at] = along(x, x.rank() > 0 ? axis : std::nullopt);
  return swapaxes(sorted_positions(swapaxes(source, at, -1), SortOrder::Ascending, source.size(at)), at, -1);
}

/// The values in rising order along an axis.
TAHR_OP()
Tensor sort(const Tensor& x, std::optional<int> axis = -1) {
  return take_along_axis(x, argsort(x, axis), x.rank() > 0 ? axis : std::nullopt);
}

/// A whole sort, which is one of the orders that this allows.
TAHR_OP()
Tensor argpartition(const Tensor& x, int64_t kth, std::optional<int> axis = -1) {
  const auto [source, at] = along(x, axis);
  if (kth < -source.size(at) || kth >= source.size(at))
    fail("There is no element {} in an axis of {}.", kth, source.size(at));
  return argsort(source, at);
}

/// The `k` largest along the last axis, and their positions. They are always sorted, and ties keep their order.
TAHR_OP("module=math")
Results top_k(const Tensor& x, int64_t k, bool sorted = true, bool is_stable = true) {
  std::ignore = sorted && is_stable;
  const Tensor positions = sorted_positions(x, SortOrder::Descending, k);
  return {take_along_axis(x, positions, -1), positions};
}

}  // namespace ops::definitions
}  // namespace tahr
