#include "tahr/graph/axis_rules.h"

#include <algorithm>

#include "tahr/graph/primitive.h"

namespace tahr {

int position_in(const AxisList& axes, int axis) {
  const auto found = std::ranges::find(axes, axis);
  return found == axes.end() ? kWhole : static_cast<int>(found - axes.begin());
}

AxisRules shared_axes(const Node& node, int count, const AxisList& mixed) {
  AxisRules rules;
  for (int axis = 0; axis < count; ++axis) {
    if (position_in(mixed, axis) != kWhole) continue;
    rules.push_back({std::vector(node.inputs.size(), axis), std::vector(node.types.size(), axis)});
  }
  return rules;
}

AxisRules axis_rules(const Node& node) {
  if (rules_of(node.op).axis_rules) return rules_of(node.op).axis_rules(node);
  return shared_axes(node, is_elementwise(node.op) ? node.type().shape.rank() : 0);
}

std::optional<AxisRule> rule_for_operand(const Node& node, size_t index, const Split& split) {
  for (const AxisRule& rule : axis_rules(node)) {
    if (rule.operands[index] == split.axis && rule.allows(split)) return rule;
  }
  return std::nullopt;
}

std::optional<AxisRule> rule_for_result(const Node& node, const Split& split) {
  for (const AxisRule& rule : axis_rules(node)) {
    if (rule.results[0] == split.axis && rule.allows(split)) return rule;
  }
  return std::nullopt;
}

std::optional<Split> reshaped(const Split& split, const Shape& from, const Shape& to) {
  if (from.elements() == 0) return std::nullopt;
  const int64_t row_size = split.inner * from.from(split.axis + 1).elements();
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int64_t after = to.from(axis + 1).elements();
    const Split moved{axis, split.rows, row_size / after};
    if (row_size % after == 0 && to[axis] % moved.block() == 0) return moved;
  }
  return std::nullopt;
}

}  // namespace tahr
