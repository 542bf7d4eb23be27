#include "tahr/nn/layers/convolutions.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/ops/convolutions.h"

namespace tahr {
namespace {

/// What all convolutions share: the layout, the window, the bias and the activation.
template <class Options>
class Convolution : public Configured<Options> {
 public:
  Convolution(const std::string& class_name, const Options& options)
      : Configured<Options>(class_name, options), layout_(class_name, options_.data_format) {
    if (options_.kernel_size.empty()) fail("{} needs the option 'kernel_size'.", class_name);
  }

  void build(const Shape& input) final {
    layout_.expect(input);
    channels_ = known_size(input, layout_.channel_axis());
    const int64_t filters = add_kernels();
    if (!options_.use_bias) return;
    bias_ = this->add_weight("bias", {filters},
                             {options_.bias_initializer, options_.bias_regularizer, options_.bias_constraint});
  }

  Tensor call(const Tensor& x, const Call& /*call*/) final {
    const Tensor image = layout_.to_channels_last(x);
    expect_size(x.shape(), layout_.channel_axis(), channels_);
    const Tensor sums = convolve(image);
    return options_.activation(layout_.from_channels_last(bias_.defined() ? sums + bias_ : sums));
  }

 protected:
  using Configured<Options>::options_;

  /// Gives the number of output channels.
  virtual int64_t add_kernels() = 0;
  virtual Tensor convolve(const Tensor& image) const = 0;

  Shape kernel_shape(int64_t rows, int64_t columns) const { return Shape(options_.kernel_size) + Shape{rows, columns}; }

  /// A convolution with the layer's window, whose `kernel` may have any shape with the right elements.
  Tensor slide(const Tensor& image, const Tensor& kernel, int64_t groups) const {
    require_room(image, options_.padding, options_.kernel_size, options_.dilation_rate);
    const bool is_causal = options_.padding == "causal";
    const int64_t before = (options_.kernel_size[0] - 1) * options_.dilation_rate[0];
    return ops::conv(is_causal ? ops::pad(image, {{0, 0}, {before, 0}, {0, 0}}) : image,
                     ops::reshape(kernel, kernel_shape(channels_ / groups, -1)), options_.strides,
                     is_causal ? "valid" : options_.padding.c_str(), {}, options_.dilation_rate);
  }

  ImageLayout layout_;
  int64_t channels_ = 0;

 private:
  Variable bias_;
};

class ConvLayer : public Convolution<ConvOptions> {
 public:
  ConvLayer(const std::string& class_name, const ConvOptions& options) : Convolution(class_name, options) {
    refuse_strides_with_dilation(class_name, options_.strides, options_.dilation_rate);
    if (options_.filters % options_.groups == 0) return;
    fail("{}'s {} filters don't divide into {} groups. Make 'filters' a multiple of 'groups'.", class_name,
         options_.filters, options_.groups);
  }

 private:
  int64_t add_kernels() override {
    if (channels_ % options_.groups != 0) {
      fail("Expected a number of channels that divides into {} groups, and got {}. Change 'groups'.", options_.groups,
           channels_);
    }
    kernel_ = add_weight("kernel", kernel_shape(channels_ / options_.groups, options_.filters),
                         {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
    return options_.filters;
  }

  Tensor convolve(const Tensor& image) const override { return slide(image, kernel_, options_.groups); }

  Variable kernel_;
};

class ConvTransposeLayer : public Convolution<ConvTransposeOptions> {
 public:
  ConvTransposeLayer(const std::string& class_name, const Options& options) : Convolution(class_name, options) {
    refuse_strides_with_dilation(class_name, options_.strides, options_.dilation_rate);
    for (size_t axis = 0; axis < options_.output_padding.size(); ++axis) {
      if (options_.output_padding[axis] < options_.strides[axis]) continue;
      fail("{}'s option 'output_padding': Expected less than the stride, which is {}, and got {}.", class_name,
           options_.strides[axis], options_.output_padding[axis]);
    }
  }

 private:
  int64_t add_kernels() override {
    kernel_ = add_weight("kernel", kernel_shape(options_.filters, channels_),
                         {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
    return options_.filters;
  }

  Tensor convolve(const Tensor& image) const override {
    return ops::conv_transpose(image, kernel_, options_.strides, options_.padding, options_.output_padding, {},
                               options_.dilation_rate);
  }

  Variable kernel_;
};

class DepthwiseConvLayer : public Convolution<DepthwiseConvOptions> {
 public:
  using Convolution::Convolution;

 private:
  int64_t add_kernels() override {
    kernel_ =
        add_weight("kernel", kernel_shape(channels_, options_.depth_multiplier),
                   {options_.depthwise_initializer, options_.depthwise_regularizer, options_.depthwise_constraint});
    return channels_ * options_.depth_multiplier;
  }

  Tensor convolve(const Tensor& image) const override { return slide(image, kernel_, channels_); }

  Variable kernel_;
};

class SeparableConvLayer : public Convolution<SeparableConvOptions> {
 public:
  using Convolution::Convolution;

 private:
  int64_t add_kernels() override {
    depthwise_ =
        add_weight("depthwise_kernel", kernel_shape(channels_, options_.depth_multiplier),
                   {options_.depthwise_initializer, options_.depthwise_regularizer, options_.depthwise_constraint});
    const Shape ones(static_cast<size_t>(layout_.rank()), 1);
    pointwise_ =
        add_weight("pointwise_kernel", ones + Shape{channels_ * options_.depth_multiplier, options_.filters},
                   {options_.pointwise_initializer, options_.pointwise_regularizer, options_.pointwise_constraint});
    return options_.filters;
  }

  Tensor convolve(const Tensor& image) const override {
    return ops::conv(slide(image, depthwise_, channels_), pointwise_);
  }

  Variable depthwise_;
  Variable pointwise_;
};

void describe_window(Fields& fields, Ints& kernel_size, Ints& strides, std::string& padding) {
  const int rank = spatial_rank(fields.owner());
  fields.sizes("kernel_size", kernel_size, rank).required().between(1, kMostWindowSize);
  describe_steps(fields, "strides", strides);
  std::vector<std::string> paddings{"valid", "same"};
  if (fields.owner() == "Conv1D") paddings.emplace_back("causal");
  describe_choice(fields, "padding", padding, paddings);
}

void describe_spacing(Fields& fields, std::string& data_format, Ints& dilation_rate) {
  describe_data_format(fields, data_format);
  describe_steps(fields, "dilation_rate", dilation_rate);
}

template <class Impl>
Layer make(const char* class_name, int64_t filters, const Ints& kernel_size, typename Impl::Options options) {
  options.filters = filters;
  options.kernel_size = kernel_size;
  return make_layer<Impl>(class_name, options);
}

}  // namespace

void ConvOptions::describe(Fields& fields) {
  fields("filters", filters).required().at_least(1);
  describe_window(fields, kernel_size, strides, padding);
  describe_spacing(fields, data_format, dilation_rate);
  fields("groups", groups).at_least(1);
  describe_kernel_and_bias(fields, *this);
  fields.absent({"lora_rank", "lora_alpha"});
}

void ConvTransposeOptions::describe(Fields& fields) {
  fields("filters", filters).required().at_least(1);
  describe_window(fields, kernel_size, strides, padding);
  fields.sizes("output_padding", output_padding, spatial_rank(fields.owner())).at_least(0);
  describe_spacing(fields, data_format, dilation_rate);
  describe_kernel_and_bias(fields, *this);
}

void DepthwiseConvOptions::describe(Fields& fields) {
  describe_window(fields, kernel_size, strides, padding);
  fields("depth_multiplier", depth_multiplier).between(1, kMostWindowSize);
  describe_spacing(fields, data_format, dilation_rate);
  fields("activation", activation);
  fields("use_bias", use_bias);
  fields("depthwise_initializer", depthwise_initializer);
  fields("bias_initializer", bias_initializer);
  fields("depthwise_regularizer", depthwise_regularizer);
  fields("bias_regularizer", bias_regularizer);
  fields("activity_regularizer", activity_regularizer);
  fields("depthwise_constraint", depthwise_constraint);
  fields("bias_constraint", bias_constraint);
}

void SeparableConvOptions::describe(Fields& fields) {
  fields("filters", filters).required().at_least(1);
  describe_window(fields, kernel_size, strides, padding);
  describe_spacing(fields, data_format, dilation_rate);
  fields("depth_multiplier", depth_multiplier).between(1, kMostWindowSize);
  fields("activation", activation);
  fields("use_bias", use_bias);
  fields("depthwise_initializer", depthwise_initializer);
  fields("pointwise_initializer", pointwise_initializer);
  fields("bias_initializer", bias_initializer);
  fields("depthwise_regularizer", depthwise_regularizer);
  fields("pointwise_regularizer", pointwise_regularizer);
  fields("bias_regularizer", bias_regularizer);
  fields("activity_regularizer", activity_regularizer);
  fields("depthwise_constraint", depthwise_constraint);
  fields("pointwise_constraint", pointwise_constraint);
  fields("bias_constraint", bias_constraint);
}

Conv1D::Conv1D(int64_t filters, const Ints& kernel_size, const ConvOptions& options)
    : Layer(make<ConvLayer>("Conv1D", filters, kernel_size, options)) {}

Conv1DTranspose::Conv1DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options)
    : Layer(make<ConvTransposeLayer>("Conv1DTranspose", filters, kernel_size, options)) {}

SeparableConv1D::SeparableConv1D(int64_t filters, const Ints& kernel_size, const SeparableConvOptions& options)
    : Layer(make<SeparableConvLayer>("SeparableConv1D", filters, kernel_size, options)) {}

DepthwiseConv1D::DepthwiseConv1D(const Ints& kernel_size, const DepthwiseConvOptions& options)
    : Layer(make_layer<DepthwiseConvLayer>("DepthwiseConv1D",
                                           with(options, &DepthwiseConvOptions::kernel_size, kernel_size))) {}

Conv2D::Conv2D(int64_t filters, const Ints& kernel_size, const ConvOptions& options)
    : Layer(make<ConvLayer>("Conv2D", filters, kernel_size, options)) {}

Conv2DTranspose::Conv2DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options)
    : Layer(make<ConvTransposeLayer>("Conv2DTranspose", filters, kernel_size, options)) {}

SeparableConv2D::SeparableConv2D(int64_t filters, const Ints& kernel_size, const SeparableConvOptions& options)
    : Layer(make<SeparableConvLayer>("SeparableConv2D", filters, kernel_size, options)) {}

DepthwiseConv2D::DepthwiseConv2D(const Ints& kernel_size, const DepthwiseConvOptions& options)
    : Layer(make_layer<DepthwiseConvLayer>("DepthwiseConv2D",
                                           with(options, &DepthwiseConvOptions::kernel_size, kernel_size))) {}

Conv3D::Conv3D(int64_t filters, const Ints& kernel_size, const ConvOptions& options)
    : Layer(make<ConvLayer>("Conv3D", filters, kernel_size, options)) {}

Conv3DTranspose::Conv3DTranspose(int64_t filters, const Ints& kernel_size, const ConvTransposeOptions& options)
    : Layer(make<ConvTransposeLayer>("Conv3DTranspose", filters, kernel_size, options)) {}

void register_convolutions(Registry<Layer>& registry) {
  register_layer<ConvLayer>(registry, {"Conv1D", "Conv2D", "Conv3D"});
  register_layer<ConvTransposeLayer>(registry, {"Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"});
  register_layer<DepthwiseConvLayer>(registry, {"DepthwiseConv1D", "DepthwiseConv2D"});
  register_layer<SeparableConvLayer>(registry, {"SeparableConv1D", "SeparableConv2D"});
  for (const char* rank : {"1D", "2D", "3D"}) {
    registry.alias(sprint("Convolution{}", rank), sprint("Conv{}", rank));
    registry.alias(sprint("Convolution{}Transpose", rank), sprint("Conv{}Transpose", rank));
    if (*rank != '3') registry.alias(sprint("SeparableConvolution{}", rank), sprint("SeparableConv{}", rank));
  }
}

}  // namespace tahr
