#pragma once

// Finds the terms that explain how a function's traces differ from size to size.

#include <optional>
#include <vector>

#include "tahr/portable/open_function.h"

namespace tahr::portable {

struct Fit {
  /// A term whose remainders by `period` may each bring out something new.
  struct Cycle {
    Size size;
    int64_t period;

    auto operator<=>(const Cycle&) const = default;
  };

  /// It has a range without limits for each of the axes that vary, in their order.
  Variant variant;
  std::vector<Cycle> cycles;
};

/// Whether two traces differ only in their sizes and constants.
bool are_alike(const Variant& a, const Variant& b);

/// One variant that gives each of the `traces`, which are alike and have no terms. `axes` are the Axis terms that vary.
/// Nothing if no simple rule explains a number. `rounds_up` decides where a quotient could round either way.
std::optional<Fit> fit(const std::vector<const Variant*>& traces, const Terms& axes, bool rounds_up);

}  // namespace tahr::portable
