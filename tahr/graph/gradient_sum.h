#pragma once

#include <map>

#include "tahr/graph/tensor.h"

namespace tahr {

/// Adds up the shares of one tensor's gradient. The share of a slice is padded to the tensor's size, so a loop over
/// its rows would take quadratic time. Such shares are joined instead.
class GradientSum {
 public:
  void add(const Tensor& share);

  /// Undefined if there were no shares.
  Tensor total();

 private:
  void add_whole(const Tensor& share);

  Tensor sum_;
  /// The shares that are padded along one axis: by that axis, and by their start.
  std::map<int, std::multimap<int64_t, Tensor>> padded_;
};

}  // namespace tahr
