#pragma once

#include "tahr/nn/layers/registry.h"

// Layers that rearrange their input. Shapes and axes leave out the batch.
namespace tahr {

struct FlattenOptions {
  /// With "channels_first", the channels move last before the flattening.
  std::string data_format = "channels_last";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Makes one axis of all but the batch's.
struct Flatten : Layer {
  explicit Flatten(const FlattenOptions& options = {});
};

struct ReshapeOptions {
  Ints target_shape;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// One size may be -1, for whatever is left.
struct Reshape : Layer {
  explicit Reshape(const Shape& target_shape, const ReshapeOptions& options = {});
};

struct PermuteOptions {
  Ints dims;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Reorders the axes, which count from 1: `Permute({2, 1})` swaps steps and features.
struct Permute : Layer {
  explicit Permute(const std::vector<int64_t>& dims, const PermuteOptions& options = {});
};

struct RepeatVectorOptions {
  int64_t n = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Makes (batch, features) into (batch, n, features).
struct RepeatVector : Layer {
  explicit RepeatVector(int64_t n, const RepeatVectorOptions& options = {});
};

/// Gives its input unchanged.
struct Identity : Layer {
  explicit Identity(const LayerOptions& options = {});
};

}  // namespace tahr
