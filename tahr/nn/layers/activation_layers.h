#pragma once

#include "tahr/nn/activations.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct ActivationOptions {
  ActivationFunction activation;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// An activation function as a layer: `Activation("relu")`.
struct Activation : Layer {
  explicit Activation(const ActivationFunction& activation, const ActivationOptions& options = {});
};

struct ReLUOptions {
  std::optional<double> max_value;
  double negative_slope = 0;
  double threshold = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// `x`, up to `max_value`, where it is above `threshold`, and `negative_slope * (x - threshold)` elsewhere.
struct ReLU : Layer {
  explicit ReLU(const ReLUOptions& options = {});
};

struct ThresholdedReLUOptions {
  double theta = 1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Keras 3 has dropped this class, so it makes the `ReLU` with that threshold, which is the same function.
struct ThresholdedReLU : Layer {
  explicit ThresholdedReLU(double theta = 1, const ThresholdedReLUOptions& options = {});
};

struct LeakyReLUOptions {
  double negative_slope = 0.3;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A ReLU with a slope below zero.
struct LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.3, const LeakyReLUOptions& options = {});
};

struct PReLUOptions {
  Initializer alpha_initializer = "zeros";
  Regularizer alpha_regularizer;
  Constraint alpha_constraint;
  /// Axes along which one slope serves all positions: {1, 2} for one slope for each channel of an image.
  std::optional<Ints> shared_axes;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A leaky ReLU that learns its slopes.
struct PReLU : Layer {
  explicit PReLU(const PReLUOptions& options = {});
};

struct ELUOptions {
  double alpha = 1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// `x` above zero, and `alpha * (exp(x) - 1)` below.
struct ELU : Layer {
  explicit ELU(double alpha = 1, const ELUOptions& options = {});
};

struct SoftmaxOptions {
  Ints axis = -1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A softmax over one or more axes, in which masked positions get nothing.
struct Softmax : Layer {
  explicit Softmax(const SoftmaxOptions& options = {});
};

}  // namespace tahr
