#pragma once

#include <optional>
#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr {

/// Whole numbers that rise or fall evenly along each axis, as positions in a sequence do.
struct Ramp {
  int64_t first = 0;
  /// From one element to the next, for each axis. Zero for an axis of one.
  std::vector<int64_t> steps;
};

/// `a - b`, for tensors of one shape. Nothing unless the graph shows that both are ramps, with no rounding or overflow.
std::optional<Ramp> difference_of_ramps(const Tensor& a, const Tensor& b);

}  // namespace tahr
