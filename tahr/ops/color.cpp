// Conversions between colour spaces.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

Tensors color_planes(const ChannelsLast& input) {
  if (input.x.size(-1) != 3) fail("Expected images of 3 channels, and got {}.", input.x.size(-1));
  return unstack(as_float(input.x), 3, -1);
}

ChannelsLast float_images(const Tensor& images, DataFormat format) {
  if (!is_float(images.dtype())) fail("Expected images of floats from 0 to 1, and got {}.", images.type());
  return {images, 2, format};
}

}  // namespace

TAHR_KERAS_MODULE("image")

/// One channel of brightness.
TAHR_OP("class=RGBToGrayscale")
Tensor rgb_to_grayscale(const Tensor& images, DataFormat data_format = {}) {
  const ChannelsLast input(images, 2, data_format);
  if (input.x.size(-1) == 1) return images;
  const Tensors rgb = color_planes(input);
  return input.restored(expand_dims(cast(0.2989 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2], images.dtype()), -1));
}

/// Hue, saturation and value, from red, green and blue.
TAHR_OP("class=RGBToHSV")
Tensor rgb_to_hsv(const Tensor& images, DataFormat data_format = {}) {
  const ChannelsLast input = float_images(images, data_format);
  const Tensors rgb = color_planes(input);
  const Tensor value = maximum(maximum(rgb[0], rgb[1]), rgb[2]);
  const Tensor chroma = value - minimum(minimum(rgb[0], rgb[1]), rgb[2]);
  const auto sixths = [&](int rising, int falling, double from) {
    return divide_no_nan(rgb[rising] - rgb[falling], chroma) + from;
  };
  const Tensor hue =
      where(value == rgb[0], sixths(1, 2, 0), where(value == rgb[1], sixths(2, 0, 2), sixths(0, 1, 4))) / 6;
  return input.restored(stack({where(hue < 0, hue + 1, hue), divide_no_nan(chroma, relu(value)), value}, -1));
}

/// Red, green and blue, from hue, saturation and value.
TAHR_OP("class=HSVToRGB")
Tensor hsv_to_rgb(const Tensor& images, DataFormat data_format = {}) {
  const ChannelsLast input = float_images(images, data_format);
  const Tensors hsv = color_planes(input);
  const Tensor sixths = (hsv[0] - floor(hsv[0])) * 6;
  const Tensor pure = clip(stack({abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)}, -1), 0, 1);
  return input.restored(expand_dims(hsv[2], -1) * (1 + expand_dims(hsv[1], -1) * (pure - 1)));
}

}  // namespace tahr::ops::definitions
