#pragma once

#include "tahr/nn/layers/images/options.h"

// Layers that spread the values of each channel of each image over the whole range.
namespace tahr {

struct AutoContrastOptions {
  Span value_range = {0, 255};
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Stretches the values from the darkest to the lightest.
struct AutoContrast : Layer {
  explicit AutoContrast(const AutoContrastOptions& options = {});
};

struct EqualizationOptions {
  Span value_range = {0, 255};
  int64_t bins = 256;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Makes all levels equally common. As in Keras, it does so in training alone.
struct Equalization : Layer {
  explicit Equalization(const EqualizationOptions& options = {});
};

struct AdaptiveEqualizationOptions {
  Span value_range = {0, 255};
  /// How many times its even share a level may count for. 0 is no limit.
  double clip_limit = 4;
  Ints tile_grid_size = {8, 8};
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Equalizes each tile of a grid, and blends neighbouring tiles.
struct ContrastLimitedAdaptiveHistogramEqualization : Layer {
  explicit ContrastLimitedAdaptiveHistogramEqualization(const AdaptiveEqualizationOptions& options = {});
};

}  // namespace tahr
