#pragma once

// Finds which axes of a function's arguments can change their size, and which must change together.

#include <vector>

#include "tahr/portable/samples.h"

namespace tahr::portable {

/// Axes that have one size.
struct OpenAxis {
  struct Place {
    size_t argument;
    size_t axis;

    bool operator==(const Place&) const = default;
  };

  std::vector<Place> places;
  /// By how much the size has been seen to change.
  int64_t step = 1;

  int64_t of(const Point& point) const { return point[places[0].argument][places[0].axis]; }
  Point with(Point point, int64_t size) const;
};

struct OpenAxes {
  std::vector<OpenAxis> axes;
  /// A point that the function takes, with sizes that are unlikely to be special to it.
  Point anchor;
};

/// The arguments are those of `generalize`. Without `may_part`, axes that start equal stay so.
OpenAxes find_open_axes(Samples& samples, const std::vector<TensorType>& types, const std::vector<Point>& examples,
                        bool may_part);

}  // namespace tahr::portable
