// Filters that treat each channel of an image alone.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

Tensor bell(int64_t size, const Tensor& sigma, DType dtype) {
  const Tensor weights =
      exp(-0.5 * square((arange(size, {}, {}, dtype) - static_cast<double>(size - 1) / 2) / cast(sigma, dtype)));
  return weights / sum(weights);
}

/// With one vector down the columns, and another along the rows.
Tensor filtered(const Tensor& images, const Tensor& down, const Tensor& across, std::string_view padding) {
  const auto pass = [&](const Tensor& x, const Tensor& weights, int axis) {
    const Shape shape = Shape{1, 1, 1, 1}.with(axis, weights.size(0));
    return depthwise_conv(x, broadcast_to(reshape(cast(weights, x.dtype()), shape), shape.with(2, x.size(-1))), 1,
                          padding);
  };
  return pass(pass(images, down, 0), across, 1);
}

}  // namespace

TAHR_KERAS_MODULE("image")

/// The sizes and the deviations are of the height and the width.
TAHR_OP()
Tensor gaussian_blur(const Tensor& images, const Ints& kernel_size = {3, 3}, const Tree& sigma = 1.0,
                     DataFormat data_format = {}) {
  const ChannelsLast input(as_float(images), 2, data_format);
  const Shape sizes = for_each_axis(kernel_size, 2, "kernel_size");
  const Tensors deviations = unstack(broadcast_to(sigma.as_tensor(), {2}));
  const DType dtype = input.x.dtype();
  return input.restored(
      filtered(input.x, bell(sizes[0], deviations[0], dtype), bell(sizes[1], deviations[1], dtype), "same"));
}

/// A further last axis holds the slopes down and across.
TAHR_OP()
Tensor sobel_edges(const Tensor& images, DataFormat data_format = {}) {
  const ChannelsLast input(as_float(images), 2, data_format);
  const Tensor slope = Array({3}, {-1, 0, 1});
  const Tensor smooth = Array({3}, {1, 2, 1});
  return stack({input.restored(filtered(input.x, slope, smooth, "same")),
                input.restored(filtered(input.x, smooth, slope, "same"))},
               -1);
}

/// The structural similarity of each pair of images.
TAHR_OP("class=SSIM")
Tensor ssim(const Tensor& image1, const Tensor& image2, double max_val = 1.0, int64_t filter_size = 11,
            double filter_sigma = 1.5, double k1 = 0.01, double k2 = 0.03, DataFormat data_format = {}) {
  const ChannelsLast first(as_full_float(image1), 2, data_format);
  const Tensor& a = first.x;
  const Tensor b = ChannelsLast(cast(image2, a.dtype()), 2, data_format).x;
  const Tensor weights = bell(filter_size, filter_sigma, a.dtype());
  const auto local_mean = [&](const Tensor& x) { return filtered(x, weights, weights, "valid"); };
  const Tensor products = local_mean(a) * local_mean(b);
  const Tensor squares = square(local_mean(a)) + square(local_mean(b));
  const double c1 = std::pow(k1 * max_val, 2);
  const double c2 = std::pow(k2 * max_val, 2);
  const Tensor luminance = (2 * products + c1) / (squares + c1);
  const Tensor structure =
      (2 * (local_mean(a * b) - products) + c2) / (local_mean(square(a) + square(b)) - squares + c2);
  const Tensor scores = cast(mean(luminance * structure, {1, 2, 3}), float_type(image1));
  return first.was_batched ? scores : squeeze(scores, 0);
}

}  // namespace tahr::ops::definitions
