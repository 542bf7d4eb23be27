#include "tahr/backends/pjrt/stablehlo/marks.h"

#include <algorithm>

#include "tahr/backends/pjrt/stablehlo/lowerings.h"
#include "tahr/core/text.h"

namespace tahr::stablehlo {

Sharding split_along(int axis, const Shape& shape, AxisShare share) {
  Sharding sharding(shape.size());
  sharding[axis] = share;
  return sharding;
}

std::string Marks::mesh() const { return sprint("sdy.mesh @mesh = <[\"devices\"={}]>", devices_); }

std::string Marks::text(const Shape& shape, const Sharding& sharding) const {
  std::vector<std::string> axes(shape.size(), "{}");
  for (size_t axis = 0; axis < sharding.size(); ++axis) {
    const auto [parts, stride] = sharding[axis];
    const std::string factor = parts == devices_ ? "" : sprint(":({}){}", devices_ / parts / stride, parts);
    if (parts > 1) axes[axis] = sprint("{{\"devices\"{}}}", factor);
  }
  return sprint("#sdy.sharding<@mesh, [{}]>", join(axes));
}

Value Marks::constrained(const Value& x, const Sharding& sharding) {
  return out_.op("sdy.sharding_constraint", {x}, x.type, "sharding = " + text(x.type.shape, sharding));
}

Value Marks::shared_out(const Value& x, int axis) {
  return constrained(x, split_along(axis, x.type.shape, {devices_ / devices_per_row_, devices_per_row_}));
}

Value Marks::shared_among_all(const Value& x, int axis) {
  return constrained(x, split_along(axis, x.type.shape, {devices_, 1}));
}

Value Marks::shared_along(const Value& x, const AxisRules& rules, std::vector<int> AxisRule::* side, size_t index) {
  std::vector<std::string> axes(x.type.shape.rank(), "{}");
  for (const AxisRule& rule : rules) {
    if (const int axis = (rule.*side)[index]; axis >= 0 && x.type.shape[axis] > 1) axes[axis] = "{?}";
  }
  return out_.op("sdy.sharding_constraint", {x}, x.type, sprint("sharding = #sdy.sharding<@mesh, [{}]>", join(axes)));
}

void Marks::note_weight(const Value& weight, const Sharding& sharding) {
  Sharding kept = sharding;
  for (AxisShare& share : kept) {
    if (share.parts * share.stride > devices_per_row_) share = {};
  }
  if (kept != sharding) weights_[weight.name] = {weight, kept};
}

void Marks::note_same(const Value& inner, const Value& outer) {
  const auto found = weights_.find(outer.name);
  if (found != weights_.end() && found->second.steps.empty() && inner.type == outer.type)
    weights_[inner.name] = {inner, found->second.kept};
}

void Marks::note_result(const Node& node, const Values& in, const Values& results) {
  const Op op = node.op;
  if (op != Op::Reshape && op != Op::Transpose && op != Op::Slice && op != Op::Convert) return;
  const auto found = weights_.find(in[0].name);
  if (found == weights_.end() || results[0].name == in[0].name || node.type().shape.elements() == 0) return;
  Weight derived = found->second;
  derived.steps.push_back(&node);
  weights_[results[0].name] = std::move(derived);
}

Value Marks::gathered(const Weight& weight) {
  Value value = constrained(weight.source, weight.kept);
  for (const Node* step : weight.steps)
    value = step->op == Op::Convert ? elementwise(out_, *step, {value}) : movement(out_, *step, {value});
  return value;
}

Values Marks::around_weights(const Node& node, Values in, const std::function<Values(const Values&)>& write) {
  const auto is_weight = [&](const Value& operand) { return weights_.contains(operand.name); };
  if (std::ranges::none_of(in, is_weight)) return write(in);
  int64_t largest = node.type().shape.elements();
  for (const Value& operand : in) largest = std::max(largest, is_weight(operand) ? 0 : operand.type.shape.elements());
  for (Value& operand : in) {
    if (!is_weight(operand) || operand.type.shape.elements() >= largest) continue;
    // A loop may update the weight, and its body decides for itself.
    if (const Weight& weight = weights_.at(operand.name); !is_control(node.op) || !weight.steps.empty())
      operand = gathered(weight);
  }
  const auto weight = std::ranges::find_if(in, is_weight) - in.begin();
  if ((node.op != Op::Dot && node.op != Op::Gather) || std::ranges::count_if(in, is_weight) != 1) {
    const Values results = write(in);
    note_result(node, in, results);
    return results;
  }
  AxisRules rules = axis_rules(node);
  std::erase_if(rules, [&](const AxisRule& rule) { return rule.operands[weight] == kWhole; });
  in[1 - weight] = shared_along(in[1 - weight], rules, &AxisRule::operands, 1 - weight);
  return {shared_along(write(in).front(), rules, &AxisRule::results, 0)};
}

}  // namespace tahr::stablehlo
