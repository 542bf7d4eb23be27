#pragma once

#include "tahr/nn/layers/images/options.h"
#include "tahr/nn/layers/preprocessing.h"

// Random layers that cover parts of images. Those that mix images also mix their one-hot labels, if a call has them.
namespace tahr {

struct RandomErasingOptions {
  /// The chance for each image. One number `f` is from 0 to `f`.
  Span factor = 1;
  /// The box's share of the area.
  Span scale = {0.02, 0.33};
  /// One value, or one for each channel. Without it, the box is noise.
  std::optional<Numbers> fill_value;
  Span value_range = {0, 255};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Covers a box of some images.
struct RandomErasing : Layer {
  explicit RandomErasing(const RandomErasingOptions& options = {});
};

struct MixUpOptions {
  /// Of the beta distribution that the shares follow.
  double alpha = 0.2;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Blends each image with another of the batch: `MixUp().call({images, labels})`.
struct MixUp : Layer {
  explicit MixUp(const MixUpOptions& options = {});
};

struct CutMixOptions {
  /// The range of the beta distribution's alpha. One number `f` is from 0 to `f`.
  Span factor = 1;
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Puts a box of another image of the batch into each.
struct CutMix : Layer {
  explicit CutMix(const CutMixOptions& options = {});
};

struct MosaicOptions {
  /// Where they meet, as shares of the sides.
  Span offset = {0.25, 0.75};
  std::optional<int64_t> seed;
  TAHR_IMAGE_LAYER_OPTIONS;
};

/// Joins the corners of four images of the batch.
struct Mosaic : Layer {
  explicit Mosaic(const MosaicOptions& options = {});
};

}  // namespace tahr
