// Convolutions and poolings of one to three dimensions, all on the two-dimensional primitives.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// How a window slides along each axis of (batch, positions..., channels).
struct Sliding {
  Shape sizes;
  Shape strides;
  Shape dilations;
  Widths padding;

  int64_t extent(int axis) const { return (sizes[axis] - 1) * dilations[axis] + 1; }

  void pad_for(const Shape& shape, std::string_view mode) {
    for (int axis = 0; axis < sizes.rank(); ++axis)
      padding.push_back(padding_for(mode, shape[axis + 1], extent(axis), strides[axis]));
  }

  /// Over these two of its axes. -1 stands for one of size one.
  Window window(int first, int second) const {
    Window result;
    for (const auto& [to, from] : {std::pair(0, first), std::pair(1, second)}) {
      if (from < 0) continue;
      result.size[to] = sizes[from];
      result.strides[to] = strides[from];
      result.dilation[to] = dilations[from];
      std::tie(result.pad_low[to], result.pad_high[to]) = padding[from];
    }
    return result;
  }
};

int dimensions_of(const Tensor& inputs) {
  if (inputs.rank() < 3 || inputs.rank() > 5)
    fail("Expected a batch, one to three axes of positions, and channels, and got the shape {}.", inputs.shape());
  return inputs.rank() - 2;
}

Sliding sliding_of(const Tensor& inputs, const Tensor& kernel, const Ints& strides, const Ints& dilation_rate) {
  const int count = dimensions_of(inputs);
  if (kernel.rank() != inputs.rank())
    fail("An input of the shape {} needs a kernel of its rank, and got {}.", inputs.shape(), kernel.shape());
  return {kernel.shape().sub(0, count), for_each_axis(strides, count, "strides"),
          for_each_axis(dilation_rate, count, "dilation_rate")};
}

/// Applies `function` to the images that are the last three axes.
Tensor on_images(const Tensor& x, const std::function<Tensor(const Tensor&)>& function) {
  const Shape leading = x.shape().sub(0, -3);
  const Tensor result = function(reshape(x, Shape{leading.elements()} + x.shape().from(-3)));
  return reshape(result, leading + result.shape().from(1));
}

/// In three dimensions, it is the sum over the kernel's planes.
Tensor convolved(const Tensor& x, const Tensor& kernel, const Sliding& sliding) {
  const int count = sliding.sizes.rank();
  Window window = sliding.window(count - 2, count - 1);
  window.groups = std::max<int64_t>(x.size(-1) / std::max<int64_t>(kernel.size(-2), 1), 1);
  if (count == 1) return squeeze(ops::conv(expand_dims(x, 1), expand_dims(kernel, 0), window), 1);
  if (count == 2) return ops::conv(x, kernel, window);
  const Tensor padded = pad_axis(x, 1, sliding.padding[0].first, sliding.padding[0].second);
  const int64_t room = padded.size(1) - sliding.extent(0) + 1;
  if (room < 1) fail("A window that is {} deep doesn't fit in a depth of {}.", sliding.extent(0), x.size(1));
  Tensor total;
  for (int64_t plane = 0; plane < kernel.size(0); ++plane) {
    const int64_t first = plane * sliding.dilations[0];
    const Tensor part =
        on_images(slice_axis(padded, 1, first, first + room, sliding.strides[0]),
                  [&](const Tensor& images) { return ops::conv(images, get_item(kernel, {plane}), window); });
    total = total.defined() ? total + part : part;
  }
  return total;
}

/// In three dimensions, it pools each plane, and then across them.
Tensor pooled(const Tensor& inputs, const Ints& pool_size, const Ints& strides, std::string_view padding,
              DataFormat format, Tensor (*pool)(const Tensor&, const Window&)) {
  const int count = dimensions_of(inputs);
  const ChannelsLast input(inputs, count, format);
  Sliding sliding{for_each_axis(pool_size, count, "pool_size"),
                  for_each_axis(strides.empty() ? pool_size : strides, count, "strides"), Shape(count, 1)};
  sliding.pad_for(input.x.shape(), padding);
  const auto in_planes = [&](const Tensor& images) { return pool(images, sliding.window(count - 2, count - 1)); };
  if (count == 1) return input.restored(squeeze(in_planes(expand_dims(input.x, 1)), 1));
  const Tensor planes = on_images(input.x, in_planes);
  if (count == 2) return input.restored(planes);
  const Shape& shape = planes.shape();
  const Tensor across =
      pool(reshape(planes, {shape[0], shape[1], shape[2] * shape[3], shape[4]}), sliding.window(0, -1));
  return input.restored(reshape(across, shape.with(1, across.size(1))));
}

/// One axis after another. Window i runs from floor(i * size / count) up to ceil((i + 1) * size / count).
Tensor pooled_adaptively(const Tensor& inputs, const Ints& output_size, DataFormat format, bool averages) {
  const ChannelsLast input(inputs, dimensions_of(inputs), format);
  const Shape counts = for_each_axis(output_size, inputs.rank() - 2, "output_size");
  Tensor x = as_float(input.x);
  for (int axis = 1; axis <= counts.rank(); ++axis) {
    const int64_t count = counts[axis - 1];
    const int64_t size = x.size(axis);
    const Shape grid{count, size / count + (size % count == 0 ? 0 : 2)};
    const Tensor places = floor_divide(iota(grid, 0) * size, count) + iota(grid, 1);
    const Tensor is_inside = reshape(places * count < (iota(grid, 0) + 1) * size, grid + Shape(x.rank() - axis - 1, 1));
    const Tensor windows = where(is_inside, take(x, places, axis), averages ? 0 : -INFINITY);
    x = averages ? sum(windows, axis + 1) / sum(is_inside, 1) : max(windows, axis + 1);
  }
  return input.restored(x);
}

}  // namespace

TAHR_KERAS_MODULE("nn")

/// The kernel is (positions..., channels / groups, filters). The padding is "valid" or "same".
TAHR_OP()
Tensor conv(const Tensor& inputs, const Tensor& kernel, const Ints& strides = 1, std::string_view padding = "valid",
            DataFormat data_format = {}, const Ints& dilation_rate = 1) {
  Sliding sliding = sliding_of(inputs, kernel, strides, dilation_rate);
  const ChannelsLast input(inputs, sliding.sizes.rank(), data_format);
  sliding.pad_for(input.x.shape(), padding);
  return input.restored(convolved(input.x, kernel, sliding));
}

/// The kernel is (positions..., channels, multiplier).
TAHR_OP()
Tensor depthwise_conv(const Tensor& inputs, const Tensor& kernel, const Ints& strides = 1,
                      std::string_view padding = "valid", DataFormat data_format = {}, const Ints& dilation_rate = 1) {
  const int64_t channels = ChannelsLast(inputs, dimensions_of(inputs), data_format).x.size(-1);
  if (kernel.size(-2) != channels)
    fail("A kernel of the shape {} doesn't fit an input of {} channels.", kernel.shape(), channels);
  return conv(inputs, reshape(kernel, kernel.shape().sub(0, -2) + Shape{1, channels * kernel.size(-1)}), strides,
              padding, data_format, dilation_rate);
}

/// Convolves each channel by itself, and then mixes the channels.
TAHR_OP()
Tensor separable_conv(const Tensor& inputs, const Tensor& depthwise_kernel, const Tensor& pointwise_kernel,
                      const Ints& strides = 1, std::string_view padding = "valid", DataFormat data_format = {},
                      const Ints& dilation_rate = 1) {
  return conv(depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate), pointwise_kernel,
              1, "valid", data_format);
}

/// The kernel is (positions..., filters, channels).
TAHR_OP()
Tensor conv_transpose(const Tensor& inputs, const Tensor& kernel, const Ints& strides = 1,
                      std::string_view padding = "valid", const Ints& output_padding = {}, DataFormat data_format = {},
                      const Ints& dilation_rate = 1) {
  require_one_of("padding", lowercase(padding), {"valid", "same"});
  Sliding sliding = sliding_of(inputs, kernel, strides, dilation_rate);
  const int count = sliding.sizes.rank();
  const Tensors alike = promote_to_floats({inputs, kernel});
  const ChannelsLast input(alike[0], count, data_format);
  Shape shape = input.x.shape().with(-1, kernel.size(-2));
  for (int axis = 0; axis < count; ++axis) {
    const int64_t extent = sliding.extent(axis);
    const int64_t stride = sliding.strides[axis];
    const std::optional<int64_t> extra =
        output_padding.empty() ? std::nullopt
                               : std::optional(for_each_axis(output_padding, count, "output_padding", 0)[axis]);
    if (extra >= stride) fail("The output_padding must be less than the stride, {}, and is {}.", stride, *extra);
    // What is cut from the ends of all that the windows reach.
    const int64_t cut = lowercase(padding) == "valid" ? -extra.value_or(std::max<int64_t>(stride - extent, 0))
                        : extra                       ? extent - extent % 2 - *extra
                                                      : extent - stride;
    const int64_t before = std::max<int64_t>(cut, 0) / 2;
    shape[axis + 1] = (shape[axis + 1] - 1) * stride + extent - cut;
    sliding.padding.emplace_back(before, std::max<int64_t>(cut - before, 0));
  }
  return input.restored(adjoint([&](const Tensor& x) { return convolved(x, alike[1], sliding); }, shape, input.x));
}

/// The largest value of each window.
TAHR_OP()
Tensor max_pool(const Tensor& inputs, const Ints& pool_size, const Ints& strides = {},
                std::string_view padding = "valid", DataFormat data_format = {}) {
  return cast(pooled(inputs, pool_size, strides, padding, data_format, ops::max_pool), inputs.dtype());
}

/// Padding doesn't count in the average.
TAHR_OP()
Tensor average_pool(const Tensor& inputs, const Ints& pool_size, const Ints& strides = {},
                    std::string_view padding = "valid", DataFormat data_format = {}) {
  return pooled(inputs, pool_size, strides, padding, data_format, ops::average_pool);
}

/// Shrinks to a size, by the largest value of each part.
TAHR_OP()
Tensor adaptive_max_pool(const Tensor& inputs, const Ints& output_size, DataFormat data_format = {}) {
  return pooled_adaptively(inputs, output_size, data_format, false);
}
/// Shrinks to a size, by the mean of each part.
TAHR_OP()
Tensor adaptive_average_pool(const Tensor& inputs, const Ints& output_size, DataFormat data_format = {}) {
  return pooled_adaptively(inputs, output_size, data_format, true);
}

}  // namespace tahr::ops::definitions
