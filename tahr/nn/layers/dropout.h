#pragma once

#include "tahr/nn/fields.h"
#include "tahr/nn/layer.h"

// Layers that regularize. The random ones act only in training.
namespace tahr {

struct DropoutOptions {
  double rate = 0;
  /// The mask's shape, batch axis included, which broadcasts over the input. kAnySize stands for the input's own size.
  std::optional<Shape> noise_shape;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Zeroes a share `rate` of its input, and scales the rest to keep the mean.
struct Dropout : Layer {
  explicit Dropout(double rate, const DropoutOptions& options = {});
};

/// A dropout that keeps the mean and variance of "selu" activations.
struct AlphaDropout : Layer {
  explicit AlphaDropout(double rate, const DropoutOptions& options = {});
};

struct SpatialDropoutOptions {
  double rate = 0;
  /// Not for SpatialDropout1D, whose channels are last.
  std::string data_format = "channels_last";
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Drops whole channels.
struct SpatialDropout1D : Layer {
  explicit SpatialDropout1D(double rate, const SpatialDropoutOptions& options = {});
};

/// Drops whole channels of an image.
struct SpatialDropout2D : Layer {
  explicit SpatialDropout2D(double rate, const SpatialDropoutOptions& options = {});
};

/// Drops whole channels of a volume.
struct SpatialDropout3D : Layer {
  explicit SpatialDropout3D(double rate, const SpatialDropoutOptions& options = {});
};

struct GaussianDropoutOptions {
  double rate = 0;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Multiplies by normal noise of mean 1 and variance `rate / (1 - rate)`.
struct GaussianDropout : Layer {
  explicit GaussianDropout(double rate, const GaussianDropoutOptions& options = {});
};

struct GaussianNoiseOptions {
  double stddev = 0;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Adds normal noise.
struct GaussianNoise : Layer {
  explicit GaussianNoise(double stddev, const GaussianNoiseOptions& options = {});
};

struct ActivityRegularizationOptions {
  double l1 = 0;
  double l2 = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Passes its input on, and adds a penalty on it to the loss.
struct ActivityRegularization : Layer {
  explicit ActivityRegularization(const ActivityRegularizationOptions& options = {});
};

}  // namespace tahr
