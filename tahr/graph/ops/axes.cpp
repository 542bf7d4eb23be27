#include "tahr/graph/ops/axes.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"

namespace tahr {

AxisList other_axes(const AxisList& axes, int rank) {
  AxisList others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  }
  return others;
}

AxisList Axes::of(const Shape& shape) const {
  if (!listed_) return other_axes({}, shape.rank());
  AxisList axes;
  for (const int axis : *listed_) axes.push_back(shape.axis(axis));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) fail("The axes {} name one axis twice.", to_config());
  return axes;
}

Config Axes::to_config() const {
  if (!listed_) return {};
  return listed_->size() == 1 ? Config(listed_->front()) : Config::list_of(*listed_);
}

Axes Axes::from_config(const Config& config) {
  if (config.is_null()) return {};
  AxisList axes;
  for (const int64_t axis : config.is_list() ? config.as_ints() : std::vector{config.as_int()}) {
    axes.push_back(static_cast<int>(std::clamp<int64_t>(axis, INT32_MIN, INT32_MAX)));
  }
  return axes;
}

}  // namespace tahr
