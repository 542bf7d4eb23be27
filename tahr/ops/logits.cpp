#include "tahr/ops/logits.h"

#include "tahr/graph/node.h"
#include "tahr/graph/ops.h"

namespace tahr {
namespace {

/// The axis of `source` that a reshape turns into `axis` of `result`; none if it is split or merged.
std::optional<int> axis_before_reshape(const Shape& source, const Shape& result, int axis) {
  for (int at = source.rank() - 1; at >= 0; --at) {
    if (source[at] == result[axis] && source.from(at).elements() == result.from(axis).elements()) return at;
  }
  return std::nullopt;
}

Tensor clipped(const Tensor& probabilities) { return ops::clip(probabilities, kKerasEpsilon, 1 - kKerasEpsilon); }

}  // namespace

Tensor logits_behind(const Tensor& y, Op activation, std::optional<int> axis) {
  const Node& node = y.node();
  if (node.op == activation) return !axis || *axis == y.rank() - 1 ? node.inputs.front() : Tensor();
  // A mixed policy's cast lies between an activation and its loss.
  if (node.op == Op::Convert && is_float(node.inputs[0].dtype()) && is_float(y.dtype())) {
    const Tensor logits = logits_behind(node.inputs[0], activation, axis);
    return logits.defined() ? ops::cast(logits, y.dtype()) : logits;
  }
  if (node.op != Op::Identity && node.op != Op::Reshape && node.op != Op::Transpose) return {};
  if (axis && node.op == Op::Transpose) axis = node.as<AxisList>()[*axis];
  if (axis && node.op == Op::Reshape) {
    axis = axis_before_reshape(node.inputs.front().shape(), y.shape(), *axis);
    if (!axis) return {};
  }
  const Tensor logits = logits_behind(node.inputs.front(), activation, axis);
  return logits.defined() ? clone(node, {logits}).front() : logits;
}

Tensor binary_terms(const Tensor& targets, const Tensor& y_pred, const Tensor& logits) {
  if (!logits.defined()) {
    const Tensor chance = clipped(y_pred);
    return -(targets * ops::log(chance) + (1 - targets) * ops::log(1 - chance));
  }
  // The large terms cancel before the small one is added.
  const Tensor negative = logits < 0;
  return (ops::where(negative, 0, logits) - logits * targets) +
         ops::log1p(ops::exp(ops::where(negative, logits, -logits)));
}

Tensor log_probabilities(const Tensor& y_pred, const Tensor& logits, int axis) {
  return logits.defined() ? ops::log_softmax(logits, axis) : ops::log(clipped(y_pred / ops::sum(y_pred, axis, true)));
}

Tensor categorical_terms(const Tensor& targets, const Tensor& y_pred, const Tensor& logits, int axis) {
  if (!logits.defined() || logits.is_symbolic())
    return -ops::sum(targets * log_probabilities(y_pred, logits, axis), axis);
  return ops::softmax_cross_entropy(ops::moveaxis(logits, axis, -1), ops::moveaxis(targets, axis, -1));
}

}  // namespace tahr
