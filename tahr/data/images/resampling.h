#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The one rule by which images are resized, whether they come from files or flow through a layer.
namespace tahr {

/// "nearest", "bilinear", "bicubic", "lanczos3" and "lanczos5".
const std::vector<std::string>& interpolation_names();

/// How many positions on each side of its nearest one a resized pixel draws on.
int64_t interpolation_radius(std::string_view interpolation);

/// One position of a resized axis, as a weighted mean of neighbouring positions of the image.
struct Blend {
  int64_t first = 0;
  /// They add up to 1, and none lies outside the image.
  std::vector<double> weights;
};

/// For an axis that goes from `size` to `resized`. As in Keras, pixels are aligned by their centres, and there is no
/// antialiasing.
Blend blend_at(int64_t position, int64_t size, int64_t resized, std::string_view interpolation);

}  // namespace tahr
