#pragma once

#include "tahr/nn/layers/images/options.h"

// Random layers that combine the others.
namespace tahr {

struct RandomColorJitterOptions {
  Span value_range = {0, 255};
  std::optional<Span> brightness_factor;
  std::optional<Span> contrast_factor;
  std::optional<Span> saturation_factor;
  std::optional<Span> hue_factor;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// RandomBrightness, RandomContrast, RandomSaturation and RandomHue in turn, each if it has a factor.
struct RandomColorJitter : Layer {
  explicit RandomColorJitter(const RandomColorJitterOptions& options = {});
};

struct RandAugmentOptions {
  Span value_range = {0, 255};
  int64_t num_ops = 2;
  /// Their strength. One number `f` is from 0 to `f`.
  Span factor = 0.5;
  std::string interpolation = "bilinear";
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Applies a few of eleven changes, which are chosen anew for each batch (Cubuk and others, 2020).
struct RandAugment : Layer {
  explicit RandAugment(const RandAugmentOptions& options = {});
};

struct AugMixOptions {
  Span value_range = {0, 255};
  int64_t num_chains = 3;
  int64_t chain_depth = 3;
  /// The strength of the changes. One number `f` is from 0 to `f`.
  Span factor = 0.3;
  double alpha = 1;
  /// Whether brightness, greyness, contrast and sharpness are among them.
  bool all_ops = true;
  std::string interpolation = "bilinear";
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Blends images with several copies that each went through a chain of random changes (Hendrycks and others, 2020).
struct AugMix : Layer {
  explicit AugMix(const AugMixOptions& options = {});
};

}  // namespace tahr
