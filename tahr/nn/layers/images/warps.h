#pragma once

#include "tahr/nn/layers/images/options.h"

// Random layers that move pixels. Outside training, they change nothing.
namespace tahr {

struct RandomFlipOptions {
  /// "horizontal", "vertical" or "horizontal_and_vertical".
  std::string mode = "horizontal_and_vertical";
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Mirrors each image with a chance of one half, for each direction by itself.
struct RandomFlip : Layer {
  explicit RandomFlip(const RandomFlipOptions& options = {});
  explicit RandomFlip(const char* mode) : RandomFlip(RandomFlipOptions{mode}) {}
};

struct RandomRotationOptions {
  /// A share of a full turn. One number goes either way.
  Span factor;
  /// What fills the corners: "reflect", "wrap", "nearest", or "constant" for `fill_value`.
  std::string fill_mode = "reflect";
  std::string interpolation = "bilinear";
  std::optional<int64_t> seed;
  double fill_value = 0;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Turns each image about its middle.
struct RandomRotation : Layer {
  explicit RandomRotation(const Span& factor, const RandomRotationOptions& options = {});
};

struct RandomZoomOptions {
  /// Below zero zooms in. One number goes either way.
  Span height_factor;
  /// Without one, the proportions stay.
  std::optional<Span> width_factor;
  std::string fill_mode = "reflect";
  std::string interpolation = "bilinear";
  std::optional<int64_t> seed;
  double fill_value = 0;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Scales each image about its middle.
struct RandomZoom : Layer {
  explicit RandomZoom(const Span& height_factor, const RandomZoomOptions& options = {});
};

struct RandomTranslationOptions {
  Span height_factor;
  Span width_factor;
  std::string fill_mode = "reflect";
  std::string interpolation = "bilinear";
  std::optional<int64_t> seed;
  double fill_value = 0;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Shifts each image by shares of its height and its width. One number goes either way.
struct RandomTranslation : Layer {
  RandomTranslation(const Span& height_factor, const Span& width_factor, const RandomTranslationOptions& options = {});
};

struct RandomShearOptions {
  /// The slopes. One number `f` is from 0 to `f`.
  Span x_factor = 0;
  Span y_factor = 0;
  std::string interpolation = "bilinear";
  std::string fill_mode = "reflect";
  double fill_value = 0;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Slants each image, in either direction.
struct RandomShear : Layer {
  explicit RandomShear(const RandomShearOptions& options = {});
};

struct RandomPerspectiveOptions {
  /// The chance for each image. One number `f` is from 0 to `f`.
  Span factor = 1;
  double scale = 1;
  std::string interpolation = "bilinear";
  double fill_value = 0;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Moves the corners of images, as if they were seen from aside.
struct RandomPerspective : Layer {
  explicit RandomPerspective(const RandomPerspectiveOptions& options = {});
};

struct RandomElasticTransformOptions {
  /// The chance for each image. One number `f` is from 0 to `f`.
  Span factor = 1;
  Span scale = 1;
  std::string interpolation = "bilinear";
  std::string fill_mode = "reflect";
  double fill_value = 0;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Moves the pixels of images by smooth noise.
struct RandomElasticTransform : Layer {
  explicit RandomElasticTransform(const RandomElasticTransformOptions& options = {});
};

}  // namespace tahr
