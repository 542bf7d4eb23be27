#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tahr/backends/pjrt/stablehlo/writer.h"
#include "tahr/graph/axis_rules.h"
#include "tahr/graph/sharding.h"

namespace tahr::stablehlo {

/// Tells Shardy, XLA's partitioner, how values lie on the devices. Its mesh is the devices in a row, and the axes of a
/// user's mesh are factors of that.
class Marks {
 public:
  Marks(Writer& out, int devices, int devices_per_row)
      : out_(out), devices_(devices), devices_per_row_(devices_per_row) {}

  std::string mesh() const;
  std::string text(const Shape& shape, const Sharding& sharding) const;

  /// `x`, with the rows along this axis shared out.
  Value shared_out(const Value& x, int axis);

  /// The same, but no two devices have the same rows, whatever the mesh.
  Value shared_among_all(const Value& x, int axis);

  /// `x`, which is an operand or a result of an op. The devices may share only those of its axes that have one of these
  /// rules of that op.
  Value shared_along(const Value& x, const AxisRules& rules, std::vector<int> AxisRule::* side, size_t index);

  void note_weight(const Value& weight, const Sharding& sharding);

  /// If `outer` is a weight, so is what stands for it in a loop's body.
  void note_same(const Value& inner, const Value& outer);

  /// Writes the node through `write`. A weight may be split among devices that also share out the rows. Either it or
  /// the rows must then travel, and left to itself, Shardy often moves the larger. This gathers the smaller.
  Values around_weights(const Node& node, Values in, const std::function<Values(const Values&)>& write);

 private:
  struct Weight {
    Value source;
    /// What is left of its sharding once it is gathered.
    Sharding kept;
    /// The ops that lead from the source to this value.
    std::vector<const Node*> steps;
  };

  Value constrained(const Value& x, const Sharding& sharding);
  Value gathered(const Weight& weight);

  /// If the node only rearranges or casts a weight, its result counts as that weight.
  void note_result(const Node& node, const Values& in, const Values& results);

  Writer& out_;
  int devices_;
  int devices_per_row_;
  /// By the value's name.
  std::unordered_map<std::string, Weight> weights_;
};

/// A tensor of this shape with one axis split.
Sharding split_along(int axis, const Shape& shape, AxisShare share);

}  // namespace tahr::stablehlo
