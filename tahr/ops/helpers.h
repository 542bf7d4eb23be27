#pragma once

// What the definitions in this room share.

#include <cmath>
#include <numbers>

#include "tahr/graph/ops/building.h"
#include "tahr/ops/all.h"

namespace tahr {

/// `x[..., index]`.
Tensor last_axis_at(const Tensor& x, int64_t index);

/// Throws unless `value` is one of `known`. `kind` is what it names: "interpolation".
void require_one_of(std::string_view kind, std::string_view value, const std::vector<std::string>& known);

/// One positive number for each of `count` axes, from that many or from one for all.
Shape for_each_axis(const Ints& given, int count, std::string_view name, int64_t least = 1);

/// Padding along one axis.
Tensor pad_axis(const Tensor& x, int axis, int64_t before, int64_t after, const Tensor& fill = 0);

/// The windows along an axis: that axis counts them, and a new one after it runs through each.
Tensor windows_along(const Tensor& x, int axis, int64_t size, int64_t stride, int64_t dilation = 1);

/// The transpose of a linear function that takes this shape, applied to `y`.
Tensor adjoint(const std::function<Tensor(const Tensor&)>& linear, const Shape& shape, const Tensor& y);

/// What Keras's "same" or "valid" adds before and after an axis.
std::pair<int64_t, int64_t> padding_for(std::string_view padding, int64_t size, int64_t extent, int64_t stride);

/// Images or volumes as (batch, positions..., channels), whatever their format and whether or not they had a batch.
class ChannelsLast {
 public:
  ChannelsLast(const Tensor& given, int dimensions, DataFormat format);

  /// A result in the form that was given.
  Tensor restored(const Tensor& result) const;

  Tensor x;
  bool was_batched;

 private:
  bool was_first_;
};

/// Each pixel from the row and the column that are given for it, as (batch, height, width).
Tensor warped(const Tensor& images, const Tensor& rows, const Tensor& columns, std::string_view interpolation,
              std::string_view fill_mode, const Tensor& fill_value);

/// The generator that an op is to draw from.
SeedGenerator generator_for(const Seed& seed);

/// Standard normal noise.
Tensor normal_noise(const Shape& shape, const SeedGenerator& source);

}  // namespace tahr
