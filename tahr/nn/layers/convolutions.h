#pragma once

#include "tahr/nn/activations.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct ConvOptions {
  int64_t filters = 0;
  Ints kernel_size;
  Ints strides = 1;
  /// "valid" or "same". Conv1D also takes "causal", with which no step sees a later one.
  std::string padding = "valid";
  std::string data_format = "channels_last";
  Ints dilation_rate = 1;
  int64_t groups = 1;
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

/// A convolution over (batch, steps, channels).
struct Conv1D : Layer {
  Conv1D(int64_t filters, const Ints& kernel_size, const ConvOptions& options = {});
};

/// A convolution over (batch, height, width, channels).
struct Conv2D : Layer {
  Conv2D(int64_t filters, const Ints& kernel_size, const ConvOptions& options = {});
};

/// A convolution over (batch, depth, height, width, channels).
struct Conv3D : Layer {
  Conv3D(int64_t filters, const Ints& kernel_size, const ConvOptions& options = {});
};

struct ConvTransposeOptions {
  int64_t filters = 0;
  Ints kernel_size;
  Ints strides = 1;
  std::string padding = "valid";
  /// Extra positions at the end of each axis, fewer than the stride. With none, the size follows from `padding`.
  Ints output_padding;
  std::string data_format = "channels_last";
  Ints dilation_rate = 1;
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

/// The adjoint of a convolution: its strides enlarge the input.
struct Conv1DTranspose : Layer {
  Conv1DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options = {});
};

/// The adjoint of a convolution over an image: its strides enlarge the input.
struct Conv2DTranspose : Layer {
  Conv2DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options = {});
};

/// The adjoint of a convolution over a volume: its strides enlarge the input.
struct Conv3DTranspose : Layer {
  Conv3DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options = {});
};

struct DepthwiseConvOptions {
  Ints kernel_size;
  Ints strides = 1;
  std::string padding = "valid";
  int64_t depth_multiplier = 1;
  std::string data_format = "channels_last";
  Ints dilation_rate = 1;
  ActivationFunction activation;
  bool use_bias = true;
  Initializer depthwise_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer depthwise_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint depthwise_constraint;
  Constraint bias_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Convolves each channel by itself, with `depth_multiplier` kernels.
struct DepthwiseConv1D : Layer {
  explicit DepthwiseConv1D(const Ints& kernel_size, const DepthwiseConvOptions& options = {});
};

/// Convolves each channel of an image by itself.
struct DepthwiseConv2D : Layer {
  explicit DepthwiseConv2D(const Ints& kernel_size, const DepthwiseConvOptions& options = {});
};

struct SeparableConvOptions {
  int64_t filters = 0;
  Ints kernel_size;
  Ints strides = 1;
  std::string padding = "valid";
  std::string data_format = "channels_last";
  Ints dilation_rate = 1;
  int64_t depth_multiplier = 1;
  ActivationFunction activation;
  bool use_bias = true;
  Initializer depthwise_initializer = "glorot_uniform";
  Initializer pointwise_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer depthwise_regularizer;
  Regularizer pointwise_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint depthwise_constraint;
  Constraint pointwise_constraint;
  Constraint bias_constraint;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A depthwise convolution, and then one of size 1 that mixes the channels.
struct SeparableConv1D : Layer {
  SeparableConv1D(int64_t filters, const Ints& kernel_size, const SeparableConvOptions& options = {});
};

/// Convolves each channel of an image by itself, and then mixes the channels.
struct SeparableConv2D : Layer {
  SeparableConv2D(int64_t filters, const Ints& kernel_size, const SeparableConvOptions& options = {});
};

}  // namespace tahr
