#pragma once

#include "tahr/nn/layers/images/options.h"

// Layers that bring images to one size.
namespace tahr {

struct ResizingOptions {
  int64_t height = 0;
  int64_t width = 0;
  /// "bilinear", "nearest", "bicubic", "lanczos3" or "lanczos5".
  std::string interpolation = "bilinear";
  bool crop_to_aspect_ratio = false;
  bool pad_to_aspect_ratio = false;
  double fill_value = 0;
  bool antialias = false;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Scales images to a height and a width.
struct Resizing : Layer {
  Resizing(int64_t height, int64_t width, const ResizingOptions& options = {});
};

struct CenterCropOptions {
  int64_t height = 0;
  int64_t width = 0;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Keeps the middle of each image. One that is too small is cut to the same proportions, and enlarged.
struct CenterCrop : Layer {
  CenterCrop(int64_t height, int64_t width, const CenterCropOptions& options = {});
};

struct RandomCropOptions {
  int64_t height = 0;
  int64_t width = 0;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// In training, cuts all images of a batch at one random place. Otherwise, and if they are too small, it keeps the
/// largest middle part that has the same proportions, and scales that.
struct RandomCrop : Layer {
  RandomCrop(int64_t height, int64_t width, const RandomCropOptions& options = {});
};

}  // namespace tahr
