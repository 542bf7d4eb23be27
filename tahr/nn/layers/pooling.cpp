#include "tahr/nn/layers/pooling.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/ops/convolutions.h"

namespace tahr {
namespace {

class PoolingLayer : public Configured<PoolingOptions> {
 public:
  PoolingLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    if (options_.pool_size.empty()) fail("{} needs the option 'pool_size'.", class_name);
    if (options_.strides.empty()) options_.strides = options_.pool_size;
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const ImageLayout layout(class_name(), options_.data_format);
    const Tensor image = layout.to_channels_last(x);
    require_room(image, options_.padding, options_.pool_size);
    return layout.from_channels_last(
        class_name().starts_with("Max")
            ? ops::max_pool(image, options_.pool_size, options_.strides, options_.padding)
            : ops::average_pool(image, options_.pool_size, options_.strides, options_.padding));
  }
};

class AdaptivePoolingLayer : public Configured<AdaptivePoolingOptions> {
 public:
  using Configured::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    ImageLayout(class_name(), options_.data_format).expect(x.shape());
    return class_name().starts_with("AdaptiveMax")
               ? ops::adaptive_max_pool(x, options_.output_size, options_.data_format)
               : ops::adaptive_average_pool(x, options_.output_size, options_.data_format);
  }
};

class GlobalPoolingLayer : public Configured<GlobalPoolingOptions> {
 public:
  using Configured::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const ImageLayout layout(class_name(), options_.data_format);
    layout.expect(x.shape());
    const std::vector<int> axes = layout.spatial_axes();
    if (class_name().starts_with("GlobalMax")) return ops::max(x, axes, options_.keepdims);
    if (layout.rank() > 1 || !x.mask().defined()) return ops::mean(x, axes, options_.keepdims);
    const Tensor kept = ops::expand_dims(x.mask(), layout.channel_axis());
    const Tensor sums = ops::sum(ops::where(kept, x, 0), axes, options_.keepdims);
    // A row of nothing but padding gives zeros, where Keras's NaN would spoil the whole step.
    return sums / ops::maximum(ops::sum(ops::cast(kept, x.dtype()), axes, options_.keepdims), 1);
  }
};

Layer adaptive(const char* class_name, const Ints& output_size, const AdaptivePoolingOptions& options) {
  return make_layer<AdaptivePoolingLayer>(class_name, with(options, &AdaptivePoolingOptions::output_size, output_size));
}

}  // namespace

void AdaptivePoolingOptions::describe(Fields& fields) {
  fields.sizes("output_size", output_size, spatial_rank(fields.owner())).required().between(1, kMostWindowSize);
  describe_data_format(fields, data_format);
}

void PoolingOptions::describe(Fields& fields) {
  const int rank = spatial_rank(fields.owner());
  fields.sizes("pool_size", pool_size, rank).between(1, kMostWindowSize);
  fields.sizes("strides", strides, rank).between(1, kMostWindowSize);
  describe_choice(fields, "padding", padding, {"valid", "same"});
  describe_data_format(fields, data_format);
}

void GlobalPoolingOptions::describe(Fields& fields) {
  describe_data_format(fields, data_format);
  fields("keepdims", keepdims);
}

MaxPooling1D::MaxPooling1D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("MaxPooling1D", with(options, &PoolingOptions::pool_size, pool_size))) {}

MaxPooling2D::MaxPooling2D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("MaxPooling2D", with(options, &PoolingOptions::pool_size, pool_size))) {}

AveragePooling1D::AveragePooling1D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("AveragePooling1D", with(options, &PoolingOptions::pool_size, pool_size))) {}

AveragePooling2D::AveragePooling2D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("AveragePooling2D", with(options, &PoolingOptions::pool_size, pool_size))) {}

GlobalMaxPooling1D::GlobalMaxPooling1D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalMaxPooling1D", options)) {}

GlobalMaxPooling2D::GlobalMaxPooling2D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalMaxPooling2D", options)) {}

GlobalAveragePooling1D::GlobalAveragePooling1D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalAveragePooling1D", options)) {}

GlobalAveragePooling2D::GlobalAveragePooling2D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalAveragePooling2D", options)) {}

MaxPooling3D::MaxPooling3D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("MaxPooling3D", with(options, &PoolingOptions::pool_size, pool_size))) {}

GlobalMaxPooling3D::GlobalMaxPooling3D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalMaxPooling3D", options)) {}

AveragePooling3D::AveragePooling3D(const Ints& pool_size, const PoolingOptions& options)
    : Layer(make_layer<PoolingLayer>("AveragePooling3D", with(options, &PoolingOptions::pool_size, pool_size))) {}

GlobalAveragePooling3D::GlobalAveragePooling3D(const GlobalPoolingOptions& options)
    : Layer(make_layer<GlobalPoolingLayer>("GlobalAveragePooling3D", options)) {}

AdaptiveMaxPooling1D::AdaptiveMaxPooling1D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveMaxPooling1D", output_size, options)) {}

AdaptiveMaxPooling2D::AdaptiveMaxPooling2D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveMaxPooling2D", output_size, options)) {}

AdaptiveMaxPooling3D::AdaptiveMaxPooling3D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveMaxPooling3D", output_size, options)) {}

AdaptiveAveragePooling1D::AdaptiveAveragePooling1D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveAveragePooling1D", output_size, options)) {}

AdaptiveAveragePooling2D::AdaptiveAveragePooling2D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveAveragePooling2D", output_size, options)) {}

AdaptiveAveragePooling3D::AdaptiveAveragePooling3D(const Ints& output_size, const AdaptivePoolingOptions& options)
    : Layer(adaptive("AdaptiveAveragePooling3D", output_size, options)) {}

void register_pooling(Registry<Layer>& registry) {
  register_layer<PoolingLayer>(registry, {"MaxPooling1D", "MaxPooling2D", "MaxPooling3D", "AveragePooling1D",
                                          "AveragePooling2D", "AveragePooling3D"});
  register_layer<GlobalPoolingLayer>(
      registry, {"GlobalMaxPooling1D", "GlobalMaxPooling2D", "GlobalMaxPooling3D", "GlobalAveragePooling1D",
                 "GlobalAveragePooling2D", "GlobalAveragePooling3D"});
  register_layer<AdaptivePoolingLayer>(
      registry, {"AdaptiveMaxPooling1D", "AdaptiveMaxPooling2D", "AdaptiveMaxPooling3D", "AdaptiveAveragePooling1D",
                 "AdaptiveAveragePooling2D", "AdaptiveAveragePooling3D"});
  for (const char* extent : {"", "Global"}) {
    for (const char* rank : {"1D", "2D", "3D"}) {
      registry.alias(sprint("{}MaxPool{}", extent, rank), sprint("{}MaxPooling{}", extent, rank));
      registry.alias(sprint("{}AvgPool{}", extent, rank), sprint("{}AveragePooling{}", extent, rank));
    }
  }
}

}  // namespace tahr
