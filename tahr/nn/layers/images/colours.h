#pragma once

#include "tahr/nn/layers/images/options.h"

// Random layers that change pixels where they are. Outside training, they change nothing.
namespace tahr {

struct RandomBrightnessOptions {
  /// A share of `value_range`. One number goes either way.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Makes each image lighter or darker.
struct RandomBrightness : Layer {
  explicit RandomBrightness(const Span& factor, const RandomBrightnessOptions& options = {});
};

struct RandomContrastOptions {
  /// `{a, b}` multiplies by `1 - a` to `1 + b`. One number is both.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Moves each channel's values away from their mean, or towards it.
struct RandomContrast : Layer {
  explicit RandomContrast(const Span& factor, const RandomContrastOptions& options = {});
};

struct RandomHueOptions {
  /// A share of half the colour circle. One number `f` is from 0 to `f`.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Turns each image's hues, either way.
struct RandomHue : Layer {
  explicit RandomHue(const Span& factor, const RandomHueOptions& options = {});
};

struct RandomSaturationOptions {
  /// 0 is grey, 0.5 changes nothing, and 1 is the strongest. One number `f` is from 0 to `f`.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Makes each image's colours weaker or stronger.
struct RandomSaturation : Layer {
  explicit RandomSaturation(const Span& factor, const RandomSaturationOptions& options = {});
};

struct RandomColorDegenerationOptions {
  /// The share of grey. One number `f` is from 0 to `f`.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Blends each image with its grey version.
struct RandomColorDegeneration : Layer {
  explicit RandomColorDegeneration(const Span& factor, const RandomColorDegenerationOptions& options = {});
};

struct RandomGrayscaleOptions {
  /// The chance for each image.
  double factor = 0.5;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Makes some images grey. They keep their three channels.
struct RandomGrayscale : Layer {
  explicit RandomGrayscale(const RandomGrayscaleOptions& options = {});
};

struct RandomInvertOptions {
  /// The chance for each image. One number `f` is from 0 to `f`.
  Span factor = 1;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Makes some images their negatives.
struct RandomInvert : Layer {
  explicit RandomInvert(const RandomInvertOptions& options = {});
};

struct RandomPosterizationOptions {
  /// How many bits: from the first number up to, but without, the second. One number starts at 1.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Keeps only the highest bits of each value.
struct RandomPosterization : Layer {
  explicit RandomPosterization(const Span& factor, const RandomPosterizationOptions& options = {});
};

struct RandomSharpnessOptions {
  /// 0 is blurred, 0.5 changes nothing, and 1 is the sharpest. One number `f` is from 0 to `f`.
  Span factor;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Blurs or sharpens each image.
struct RandomSharpness : Layer {
  explicit RandomSharpness(const Span& factor, const RandomSharpnessOptions& options = {});
};

struct RandomGaussianBlurOptions {
  /// The chance for each image. One number `f` is from 0 to `f`.
  Span factor = 1;
  Ints kernel_size = 3;
  Span sigma = 1;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Blurs some images.
struct RandomGaussianBlur : Layer {
  explicit RandomGaussianBlur(const RandomGaussianBlurOptions& options = {});
};

struct SolarizationOptions {
  /// Shares of `value_range`. One number `f` is from 0 to `f`.
  Span addition_factor = 0;
  Span threshold_factor = 0;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Adds to each image, and inverts the values that are then above a threshold.
struct Solarization : Layer {
  explicit Solarization(const SolarizationOptions& options = {});
};

}  // namespace tahr
