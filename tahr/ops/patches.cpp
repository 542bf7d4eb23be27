// Cutting images and volumes into patches and blocks, and putting them together again.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// From (batch, positions..., channels) to (batch, grid..., patch..., channels).
Tensor patches_of(Tensor x, const Shape& sizes, const Shape& strides, const Shape& dilations, const Widths& padding) {
  const int count = sizes.rank();
  AxisList order(2 * count + 2, 0);
  for (int axis = count - 1; axis >= 0; --axis) {
    const Tensor padded = pad_axis(x, axis + 1, padding[axis].first, padding[axis].second);
    x = windows_along(padded, axis + 1, sizes[axis], strides[axis], dilations[axis]);
    order[1 + axis] = 1 + 2 * axis;
    order[1 + count + axis] = 2 + 2 * axis;
  }
  order.back() = 2 * count + 1;
  return transpose(x, order);
}

/// Each patch as one vector.
Tensor flat_patches(const Tensor& x, const Shape& sizes, const Shape& strides, const Shape& dilations,
                    std::string_view mode) {
  Widths padding;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    padding.push_back(padding_for(mode, x.size(axis + 1), (sizes[axis] - 1) * dilations[axis] + 1, strides[axis]));
  }
  const Tensor patches = patches_of(x, sizes, strides, dilations, padding);
  return reshape(patches, patches.shape().sub(0, 1 + sizes.rank()) + Shape{sizes.elements() * x.size(-1)});
}

Tensor extracted(const Tensor& given, int count, const Ints& size, const Ints& strides, const Ints& dilation_rate,
                 std::string_view padding, DataFormat format) {
  const ChannelsLast input(given, count, format);
  return input.restored(flat_patches(input.x, for_each_axis(size, count, "size"),
                                     for_each_axis(strides.empty() ? size : strides, count, "strides"),
                                     for_each_axis(dilation_rate, count, "dilation_rate"), padding));
}

int64_t block_of(int64_t block_size) { return for_each_axis(block_size, 1, "block_size")[0]; }

}  // namespace

TAHR_KERAS_MODULE("nn")

/// From (batch, channels, height, width) to (batch, channels times a window's positions, windows).
TAHR_OP()
Tensor unfold(const Tensor& x, const Ints& kernel_size, const Ints& dilation = 1, const Ints& padding = 0,
              const Ints& stride = 1) {
  if (x.rank() != 4) fail("Expected (batch, channels, height, width), and got the shape {}.", x.shape());
  const Shape margins = for_each_axis(padding, 2, "padding", 0);
  const Tensor patches =
      patches_of(moveaxis(x, 1, -1), for_each_axis(kernel_size, 2, "kernel_size"), for_each_axis(stride, 2, "stride"),
                 for_each_axis(dilation, 2, "dilation"), {{margins[0], margins[0]}, {margins[1], margins[1]}});
  return reshape(transpose(patches, {0, 5, 3, 4, 1, 2}),
                 {x.size(0), patches.shape().from(3).elements(), patches.size(1) * patches.size(2)});
}

/// The other way, with overlaps added up.
TAHR_OP()
Tensor fold(const Tensor& x, const Ints& output_size, const Ints& kernel_size, const Ints& dilation = 1,
            const Ints& padding = 0, const Ints& stride = 1) {
  const Shape shape = Shape{x.size(0), x.size(1) / for_each_axis(kernel_size, 2, "kernel_size").elements()} +
                      for_each_axis(output_size, 2, "output_size");
  return cast(adjoint([&](const Tensor& images) { return unfold(images, kernel_size, dilation, padding, stride); },
                      shape, as_float(x)),
              x.dtype());
}

/// Moves blocks of pixels into the channels.
TAHR_OP()
Tensor space_to_depth(const Tensor& x, int64_t block_size, std::string_view data_format = "channels_last") {
  const ChannelsLast input(x, 2, data_format);
  const int64_t block = block_of(block_size);
  const Shape& shape = input.x.shape();
  if (shape[1] % block != 0 || shape[2] % block != 0)
    fail("The shape {} isn't that of images which divide into blocks of {}.", x.shape(), block);
  const Tensor parted = reshape(input.x, {shape[0], shape[1] / block, block, shape[2] / block, block, shape[3]});
  const Tensor blocks =
      transpose(parted, data_format == "channels_first" ? AxisList{0, 1, 3, 5, 2, 4} : AxisList{0, 1, 3, 2, 4, 5});
  return input.restored(reshape(blocks, {shape[0], shape[1] / block, shape[2] / block, shape[3] * block * block}));
}

/// Spreads channels over blocks of pixels.
TAHR_OP()
Tensor depth_to_space(const Tensor& x, int64_t block_size, std::string_view data_format = "channels_last") {
  const ChannelsLast input(x, 2, data_format);
  const int64_t block = block_of(block_size);
  const Shape& shape = input.x.shape();
  if (shape[3] % (block * block) != 0)
    fail("The shape {} isn't that of images which divide into blocks of {}.", x.shape(), block);
  const int64_t channels = shape[3] / (block * block);
  const Tensor blocks =
      data_format == "channels_first"
          ? transpose(reshape(input.x, shape.sub(0, 3) + Shape{channels, block, block}), {0, 1, 4, 2, 5, 3})
          : swapaxes(reshape(input.x, shape.sub(0, 3) + Shape{block, block, channels}), 2, 3);
  return input.restored(reshape(blocks, {shape[0], shape[1] * block, shape[2] * block, channels}));
}

TAHR_KERAS_MODULE("image")

/// Each patch becomes the channels of one position. Three sizes cut volumes.
TAHR_OP()
Tensor extract_patches(const Tensor& images, const Ints& size, const Ints& strides = {}, const Ints& dilation_rate = 1,
                       std::string_view padding = "valid", DataFormat data_format = {}) {
  return extracted(images, size.size() == 3 ? 3 : 2, size, strides, dilation_rate, padding, data_format);
}

/// The windows of volumes, each as one vector.
TAHR_OP("keras=none")
Tensor extract_patches_3d(const Tensor& volumes, const Ints& size, const Ints& strides = {},
                          const Ints& dilation_rate = 1, std::string_view padding = "valid",
                          DataFormat data_format = {}) {
  return extracted(volumes, 3, size, strides, dilation_rate, padding, data_format);
}

/// The inverse of `extract_patches`. The reduction, "mean" or "sum", is of overlaps.
TAHR_OP()
Tensor reconstruct_patches(const Tensor& patches, const Ints& size, const Ints& output_size = {},
                           const Ints& strides = {}, std::string_view padding = "valid", DataFormat data_format = {},
                           std::string_view reduction = "mean") {
  require_one_of("reduction", reduction, {"mean", "sum"});
  const int count = size.size() == 3 ? 3 : 2;
  const ChannelsLast input(as_float(patches), count, data_format);
  const Shape sizes = for_each_axis(size, count, "size");
  const Shape steps = for_each_axis(strides.empty() ? size : strides, count, "strides");
  if (output_size.empty() && padding != "valid") fail("The padding '{}' needs an output_size.", padding);
  Shape shape = input.x.shape().with(-1, input.x.size(-1) / sizes.elements());
  for (int axis = 0; axis < count; ++axis) {
    shape[axis + 1] = output_size.empty() ? (shape[axis + 1] - 1) * steps[axis] + sizes[axis]
                                          : for_each_axis(output_size, count, "output_size")[axis];
  }
  const auto cut = [&](const Tensor& whole) { return flat_patches(whole, sizes, steps, Shape(count, 1), padding); };
  Tensor total = adjoint(cut, shape, input.x);
  if (reduction == "mean" && steps != sizes)
    total = total / maximum(adjoint(cut, shape.with(0, 1), ones(input.x.shape().with(0, 1), total.dtype())), 1);
  return input.restored(cast(is_float(patches.dtype()) ? total : round(total), patches.dtype()));
}

}  // namespace tahr::ops::definitions
