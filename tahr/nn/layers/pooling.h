#pragma once

#include "tahr/nn/fields.h"
#include "tahr/nn/layer.h"

namespace tahr {

struct PoolingOptions {
  Ints pool_size = 2;
  /// With none, the pool's size.
  Ints strides;
  /// "valid" or "same".
  std::string padding = "valid";
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The largest value of each window of a sequence.
struct MaxPooling1D : Layer {
  explicit MaxPooling1D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

/// The largest value of each window of an image.
struct MaxPooling2D : Layer {
  explicit MaxPooling2D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

/// The largest value of each window of a volume.
struct MaxPooling3D : Layer {
  explicit MaxPooling3D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

/// Padding doesn't count in an average.
struct AveragePooling1D : Layer {
  explicit AveragePooling1D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

/// The mean of each window of an image.
struct AveragePooling2D : Layer {
  explicit AveragePooling2D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

/// The mean of each window of a volume.
struct AveragePooling3D : Layer {
  explicit AveragePooling3D(const Ints& pool_size = 2, const PoolingOptions& options = {});
};

struct GlobalPoolingOptions {
  std::string data_format = "channels_last";
  bool keepdims = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The largest value of each channel of a sequence.
struct GlobalMaxPooling1D : Layer {
  explicit GlobalMaxPooling1D(const GlobalPoolingOptions& options = {});
};

/// The largest value of each channel of an image.
struct GlobalMaxPooling2D : Layer {
  explicit GlobalMaxPooling2D(const GlobalPoolingOptions& options = {});
};

/// The largest value of each channel of a volume.
struct GlobalMaxPooling3D : Layer {
  explicit GlobalMaxPooling3D(const GlobalPoolingOptions& options = {});
};

/// The mean over the steps that aren't masked.
struct GlobalAveragePooling1D : Layer {
  explicit GlobalAveragePooling1D(const GlobalPoolingOptions& options = {});
};

/// The mean of each channel of an image.
struct GlobalAveragePooling2D : Layer {
  explicit GlobalAveragePooling2D(const GlobalPoolingOptions& options = {});
};

/// The mean of each channel of a volume.
struct GlobalAveragePooling3D : Layer {
  explicit GlobalAveragePooling3D(const GlobalPoolingOptions& options = {});
};

struct AdaptivePoolingOptions {
  Ints output_size;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The adaptive layers choose their windows so that the output has `output_size`, whatever the input's size.
struct AdaptiveMaxPooling1D : Layer {
  explicit AdaptiveMaxPooling1D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

/// Shrinks an image to `output_size`, by the largest value of each part.
struct AdaptiveMaxPooling2D : Layer {
  explicit AdaptiveMaxPooling2D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

/// Shrinks a volume to `output_size`, by the largest value of each part.
struct AdaptiveMaxPooling3D : Layer {
  explicit AdaptiveMaxPooling3D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

/// Shrinks a sequence to `output_size`, by the mean of each part.
struct AdaptiveAveragePooling1D : Layer {
  explicit AdaptiveAveragePooling1D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

/// Shrinks an image to `output_size`, by the mean of each part.
struct AdaptiveAveragePooling2D : Layer {
  explicit AdaptiveAveragePooling2D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

/// Shrinks a volume to `output_size`, by the mean of each part.
struct AdaptiveAveragePooling3D : Layer {
  explicit AdaptiveAveragePooling3D(const Ints& output_size, const AdaptivePoolingOptions& options = {});
};

using MaxPool1D = MaxPooling1D;
using MaxPool2D = MaxPooling2D;
using MaxPool3D = MaxPooling3D;
using AvgPool1D = AveragePooling1D;
using AvgPool2D = AveragePooling2D;
using AvgPool3D = AveragePooling3D;

}  // namespace tahr
