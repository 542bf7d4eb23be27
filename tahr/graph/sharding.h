#pragma once

#include <vector>

namespace tahr {

/// How devices share out one axis of a tensor, which is cut into equal parts.
struct AxisShare {
  int parts = 1;
  /// How many neighbouring devices hold the same part.
  int stride = 1;

  int part_on(int device) const { return device / stride % parts; }
  bool operator==(const AxisShare&) const = default;
};

/// One for each axis of a tensor that is split. Empty for one that every device has whole.
using Sharding = std::vector<AxisShare>;

}  // namespace tahr
