#include "tahr/graph/passes/patterns.h"

#include "tahr/core/log.h"

namespace tahr {
namespace {

/// If `tensor` repeats one value along its last axis: those values, with any reshapes before looked through.
Tensor repeated_along_rows(const Tensor& tensor, std::vector<const Node*>& inner) {
  const Node& node = tensor.node();
  if (node.op != Op::Broadcast || std::ranges::count(node.as<AxisList>(), tensor.rank() - 1) > 0 ||
      node.inputs[0].shape().elements() != tensor.shape().sub(0, -1).elements()) {
    return {};
  }
  inner.push_back(&node);
  Tensor values = node.inputs[0];
  for (; values.node().op == Op::Reshape; values = Tensor(values.node().inputs[0])) inner.push_back(&values.node());
  return values;
}

/// exp(x - shift) / sum(exp(x - shift)) along the last axis, with or without the shift.
std::optional<Match> match_softmax(const Node& node) {
  if (node.op != Op::Div || node.inputs[0].node().op != Op::Exp) return std::nullopt;
  const Tensor& weights = node.inputs[0];
  std::vector<const Node*> inner{&weights.node()};
  const Tensor total = repeated_along_rows(node.inputs[1], inner);
  if (!total.defined() || total.node().op != Op::ReduceSum || !total.node().inputs[0].same_as(weights) ||
      total.node().as<AxisList>() != AxisList{weights.rank() - 1}) {
    return std::nullopt;
  }
  inner.push_back(&total.node());
  Tensor logits = weights.node().inputs[0];
  if (const Node& shifted = logits.node();
      shifted.op == Op::Sub && repeated_along_rows(shifted.inputs[1], inner).defined()) {
    inner.push_back(&shifted);
    logits = Tensor(shifted.inputs[0]);
  }
  const OriginScope scope(node.origin);
  return Match{make_op(Op::Softmax, {logits}, node.type()), inner};
}

}  // namespace

std::optional<Match> match_pattern(const Node& node) {
  static const bool is_enabled = environment("TAHR_PATTERNS") != "0";
  for (const auto pattern : {match_softmax}) {
    if (std::optional<Match> match = is_enabled ? pattern(node) : std::nullopt) return match;
  }
  return std::nullopt;
}

}  // namespace tahr
