#include "tahr/backends/pjrt/stablehlo/marks.h"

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

Values Marks::with_gathered_weights(const Node& node, Values in) {
  int64_t largest = node.type().shape.elements();
  for (const Value& operand : in) {
    if (!weights_.contains(operand.name)) largest = std::max(largest, operand.type.shape.elements());
  }
  for (Value& operand : in) {
    const auto found = weights_.find(operand.name);
    if (found == weights_.end() || operand.type.shape.elements() >= largest) continue;
    const auto& [source, kept, steps] = found->second;
    // A loop may update the weight, and its body decides for itself.
    if (is_control(node.op) && steps.empty()) continue;
    operand = constrained(source, kept);
    for (const Node* step : steps)
      operand = step->op == Op::Convert ? elementwise(out_, *step, {operand}) : movement(out_, *step, {operand});
  }
  return in;
}

}  // namespace tahr::stablehlo
