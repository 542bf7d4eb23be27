#pragma once

#include <string>

#include "tahr/core/array.h"

namespace tahr {

/// Larger images are refused before any of their pixels is read.
inline constexpr int64_t kMostImagePixels = 150'000'000;

/// A JPEG, PNG, BMP or GIF file, whatever its name, as uint8 (height, width, channels). Of an animation it gives the
/// first frame. `color_mode` is "grayscale", "rgb" or "rgba". As in Keras, 16 bits are cut to 8, alpha that isn't
/// wanted is dropped, and colour profiles and EXIF rotation are ignored.
Array read_image(const std::string& path, const std::string& color_mode = "rgb");

/// 1, 3 or 4. Throws for a mode that `read_image` doesn't know.
int64_t channel_count(const std::string& color_mode);

}  // namespace tahr
