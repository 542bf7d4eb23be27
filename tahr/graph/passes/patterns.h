#pragma once

// Finds composites that were written out in plain ops. Autodiff asks before it differentiates a node, so that the
// composite's own gradient is used, and the first pass then puts the composite into the program.

#include <optional>
#include <vector>

#include "tahr/graph/graph.h"

namespace tahr {

struct Match {
  /// One new node, on tensors that the pattern starts from.
  Tensor composite;
  /// The nodes between those and the one that was matched.
  std::vector<const Node*> inner;
};

/// Nothing matches if TAHR_PATTERNS is 0.
std::optional<Match> match_pattern(const Node& node);

}  // namespace tahr
