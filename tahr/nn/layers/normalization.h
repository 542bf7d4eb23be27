#pragma once

#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct BatchNormalizationOptions {
  int axis = -1;
  double momentum = 0.99;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  Initializer moving_mean_initializer = "zeros";
  Initializer moving_variance_initializer = "ones";
  Regularizer beta_regularizer;
  Regularizer gamma_regularizer;
  Constraint beta_constraint;
  Constraint gamma_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Normalizes each channel: in training by the statistics of the whole batch, on however many devices, and otherwise
/// by their moving averages. A frozen one always uses the averages, and doesn't change them.
struct BatchNormalization : Layer {
  explicit BatchNormalization(const BatchNormalizationOptions& options = {});
};

struct LayerNormalizationOptions {
  Ints axis = -1;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  Regularizer beta_regularizer;
  Regularizer gamma_regularizer;
  Constraint beta_constraint;
  Constraint gamma_constraint;
  /// Divides by the standard deviation, with no mean taken off and no offset. New models use RMSNormalization.
  bool rms_scaling = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Normalizes each sample over `axis`.
struct LayerNormalization : Layer {
  explicit LayerNormalization(const LayerNormalizationOptions& options = {});
};

struct GroupNormalizationOptions {
  /// -1 gives each channel a group of its own, which is instance normalization.
  int64_t groups = 32;
  int axis = -1;
  double epsilon = 1e-3;
  bool center = true;
  bool scale = true;
  Initializer beta_initializer = "zeros";
  Initializer gamma_initializer = "ones";
  Regularizer beta_regularizer;
  Regularizer gamma_regularizer;
  Constraint beta_constraint;
  Constraint gamma_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Normalizes each group of channels of each sample.
struct GroupNormalization : Layer {
  explicit GroupNormalization(const GroupNormalizationOptions& options = {});
};

struct UnitNormalizationOptions {
  Ints axis = -1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Scales each sample to a length of 1 along `axis`.
struct UnitNormalization : Layer {
  explicit UnitNormalization(const UnitNormalizationOptions& options = {});
};

struct RMSNormalizationOptions {
  Ints axis = -1;
  double epsilon = 1e-6;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Divides each sample by its root mean square over `axis`, and multiplies by a learned scale.
struct RMSNormalization : Layer {
  explicit RMSNormalization(const RMSNormalizationOptions& options = {});
};

struct LayerScaleOptions {
  double init_values = 1;
  int64_t projection_dim = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A trained factor for each of `projection_dim` channels, as in ConvNeXt.
struct LayerScale : Layer {
  LayerScale(double init_values, int64_t projection_dim, const LayerScaleOptions& options = {});
};

}  // namespace tahr
