#pragma once

#include <optional>
#include <vector>

#include "tahr/graph/node.h"

namespace tahr {

/// Where a tensor holds a batch's rows: one axis runs through (any number, `rows`, `inner`). So an axis stays split
/// when it is merged with its neighbours, or when two batches are joined along it.
struct Split {
  int axis = 0;
  int64_t rows = 0;
  int64_t inner = 1;

  int64_t block() const { return rows * inner; }
  Split on(int other_axis) const { return {other_axis, rows, inner}; }
  bool operator==(const Split&) const = default;
};

/// In an AxisRule: every share needs all of this operand, or gives all of this result.
inline constexpr int kWhole = -1;
/// In an AxisRule: this result is the sum of what the shares give.
inline constexpr int kSummed = -2;

/// One axis along which an op can be computed in independent shares: its place in each operand and each result.
struct AxisRule {
  std::vector<int> operands;
  std::vector<int> results;
  /// The op cuts or joins this axis at multiples of this number.
  int64_t grain = 0;

  bool allows(const Split& split) const { return grain % split.block() == 0; }
};

using AxisRules = std::vector<AxisRule>;

/// An axis that has no rule is one whose elements the op mixes. Reshape and Scan have none here.
AxisRules axis_rules(const Node& node);

/// The rule under which the node keeps this split of an operand, if any.
std::optional<AxisRule> rule_for_operand(const Node& node, size_t index, const Split& split);

/// The same for a split of its first result.
std::optional<AxisRule> rule_for_result(const Node& node, const Split& split);

/// For an op whose operands and results all have their first `count` axes in common, but for those in `mixed`.
AxisRules shared_axes(const Node& node, int count, const AxisList& mixed = {});

/// Where `axis` is among `axes`, or kWhole.
int position_in(const AxisList& axes, int axis);

/// The same rows after a reshape, if they lie along one axis there.
std::optional<Split> reshaped(const Split& split, const Shape& from, const Shape& to);

}  // namespace tahr
