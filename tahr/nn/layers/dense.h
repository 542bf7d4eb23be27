#pragma once

#include "tahr/nn/activations.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct DenseOptions {
  int64_t units = 0;
  ActivationFunction activation;
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint bias_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A fully connected layer: `activation(x @ kernel + bias)`, along the last axis.
struct Dense : Layer {
  explicit Dense(int64_t units, const DenseOptions& options = {});
};

struct TernaryDenseOptions {
  int64_t units = 0;
  /// Smaller weights count as zero. Without one, it is half of their mean size, which then also scales the output.
  std::optional<double> threshold;
  ActivationFunction activation;
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint bias_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A Dense layer that computes with its weights rounded to -1, 0 and 1. Gradients pass as if they weren't.
struct TernaryDense : Layer {
  explicit TernaryDense(int64_t units, const TernaryDenseOptions& options = {});
};

}  // namespace tahr
