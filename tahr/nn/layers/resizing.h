#pragma once

#include "tahr/nn/fields.h"
#include "tahr/nn/layer.h"

// Layers that make a sequence or an image larger or smaller.
namespace tahr {

/// The widths of the borders: one for all, one for each axis, or a pair for each, as in {{top, bottom}, {left, right}}.
using Margins = OneOrMany<Ints>;

struct ZeroPadding1DOptions {
  /// For both ends, or {before, after}.
  Ints padding = 1;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Adds zeros around a sequence.
struct ZeroPadding1D : Layer {
  explicit ZeroPadding1D(int64_t padding = 1, const ZeroPadding1DOptions& options = {});
  explicit ZeroPadding1D(std::initializer_list<int64_t> padding, const ZeroPadding1DOptions& options = {});
};

struct ZeroPadding2DOptions {
  Margins padding = 1;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Adds zeros around an image.
struct ZeroPadding2D : Layer {
  explicit ZeroPadding2D(int64_t padding = 1, const ZeroPadding2DOptions& options = {});
  explicit ZeroPadding2D(std::initializer_list<Ints> padding, const ZeroPadding2DOptions& options = {});
};

using ZeroPadding3DOptions = ZeroPadding2DOptions;

/// Adds zeros around a volume.
struct ZeroPadding3D : Layer {
  explicit ZeroPadding3D(int64_t padding = 1, const ZeroPadding3DOptions& options = {});
  explicit ZeroPadding3D(std::initializer_list<Ints> padding, const ZeroPadding3DOptions& options = {});
};

struct Cropping1DOptions {
  /// For both ends, or {before, after}.
  Ints cropping = 1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Cuts the borders off a sequence.
struct Cropping1D : Layer {
  explicit Cropping1D(int64_t cropping = 1, const Cropping1DOptions& options = {});
  explicit Cropping1D(std::initializer_list<int64_t> cropping, const Cropping1DOptions& options = {});
};

struct Cropping2DOptions {
  Margins cropping = 0;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Cuts the borders off an image.
struct Cropping2D : Layer {
  explicit Cropping2D(int64_t cropping = 0, const Cropping2DOptions& options = {});
  explicit Cropping2D(std::initializer_list<Ints> cropping, const Cropping2DOptions& options = {});
};

struct Cropping3DOptions {
  Margins cropping = 1;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Cuts the borders off a volume.
struct Cropping3D : Layer {
  explicit Cropping3D(int64_t cropping = 1, const Cropping3DOptions& options = {});
  explicit Cropping3D(std::initializer_list<Ints> cropping, const Cropping3DOptions& options = {});
};

struct UpSampling1DOptions {
  int64_t size = 2;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Repeats each step `size` times.
struct UpSampling1D : Layer {
  explicit UpSampling1D(int64_t size = 2, const UpSampling1DOptions& options = {});
};

struct UpSampling2DOptions {
  Ints size = 2;
  std::string data_format = "channels_last";
  /// "nearest", "bilinear", "bicubic", "lanczos3" or "lanczos5".
  std::string interpolation = "nearest";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Multiplies an image's height and width by `size`.
struct UpSampling2D : Layer {
  explicit UpSampling2D(const Ints& size = 2, const UpSampling2DOptions& options = {});
};

struct UpSampling3DOptions {
  Ints size = 2;
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Repeats each voxel `size` times along each axis.
struct UpSampling3D : Layer {
  explicit UpSampling3D(const Ints& size = 2, const UpSampling3DOptions& options = {});
};

}  // namespace tahr
