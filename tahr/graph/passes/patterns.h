#pragma once

// Finds composites that were written out in plain ops. Autodiff asks before it differentiates a node, so that the
// composite's own gradient is used, and the first pass then puts the composite into the program.

#include <functional>
#include <optional>
#include <vector>

#include "tahr/graph/graph.h"

namespace tahr {

struct Match {
  /// The tensors that the pattern starts from, and a node of its own for each.
  Tensors sources;
  Tensors operands;
  /// The matched node's value, by way of a composite on the `operands`.
  Tensor result;
  /// The nodes between the sources and the one that was matched.
  std::vector<const Node*> inner;

  /// Adds a source, and gives its operand.
  Tensor take(const Tensor& source);
};

std::optional<Match> match_pattern(const Node& node);

/// What `x` is the softmax of along its last axis, as the composite or in plain ops. Undefined if it is none.
Tensor softmax_logits(const Tensor& x, std::vector<const Node*>& inner);

/// False if TAHR_PATTERNS is 0. Nothing matches then.
bool patterns_are_enabled();

/// Whether `x` comes from this op, and `matches` its two operands in one order or the other.
bool either_way(const Tensor& x, Op op, const std::function<bool(const Tensor&, const Tensor&)>& matches);

/// If `x` repeats one value along its last axis: those values, with any reshapes before looked through. The nodes on
/// the way are added to `inner`.
Tensor repeated_along_rows(const Tensor& x, std::vector<const Node*>* inner = nullptr);

/// As `uniform_value`, but none for a variable's value, which may want a gradient.
std::optional<double> literal_value(const Tensor& x);

}  // namespace tahr
