#pragma once

#include <vector>

#include "tahr/graph/attributes.h"
#include "tahr/graph/op.h"

namespace tahr::portable {

/// A node's attribute, member by member in the order of attributes.h. Files hold this, so the order must not change.
struct AttributeNumbers {
  std::vector<int64_t> numbers;
  std::vector<double> reals;
  std::vector<GraphPtr> bodies;
};

/// Where a Window's pairs start among the numbers.
enum WindowNumber : uint8_t { kWindowSize = 0, kStrides = 2, kDilation = 4, kPadLow = 6, kPadHigh = 8, kGroups = 10 };

AttributeNumbers numbers_of(const Attribute& attribute);

/// Throws unless the parts make an attribute of that op.
Attribute attribute_of(Op op, const AttributeNumbers& parts);

}  // namespace tahr::portable
