#include "tahr/nn/layers/wrappers.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/layer_axes.h"

namespace tahr {
namespace {

class SpectralNormalizationLayer : public Configured<SpectralNormalizationOptions> {
 public:
  SpectralNormalizationLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    needs_full_precision = true;
    track(options_.layer, "layer");
  }

  void build(const Shape& input) override {
    options_.layer.build(input);
    for (const Variable& weight : options_.layer.impl().own_weights()) {
      if (weight.name() == "kernel" || weight.name() == "embeddings") kernel_ = weight;
    }
    if (!kernel_.defined()) {
      fail("Expected a layer with a kernel or embeddings, and '{}' ({}) has neither.", options_.layer.name(),
           options_.layer.class_name());
    }
    // Keras lists and stores it for both layers. Freezing it stays a matter of the inner one.
    const Flag inner_is_trainable = kernel_.training().layer;
    track_weight(kernel_).training().layer = inner_is_trainable;
    direction_ = add_weight("vector_u", {1, kernel_.shape().back()},
                            {.initializer = initializers::TruncatedNormal({.stddev = 0.02}), .trainable = false});
  }

  Tensor call(const Tensor& x, const Call& call) override {
    // A frozen layer's weights must stay as they are.
    if (call.training && trainable()) normalize();
    return options_.layer(x);
  }

 private:
  void normalize() const {
    const Tensor matrix = stop_gradient(ops::reshape(kernel_, {-1, kernel_.shape().back()}));
    Tensor u = direction_;
    Tensor v;
    for (int64_t i = 0; i < options_.power_iterations; ++i) {
      v = unit_length(ops::matmul(u, ops::transpose(matrix)), {1}, 1e-7);
      u = unit_length(ops::matmul(v, matrix), {1}, 1e-7);
    }
    const Tensor largest = ops::sum(ops::matmul(v, matrix) * u);
    direction_.assign(ops::where(largest > 0, u, direction_));
    kernel_.assign(ops::reshape(matrix / ops::where(largest > 0, largest, 1), kernel_.shape()));
  }

  Variable kernel_;
  Variable direction_;
};

class PipelineLayer : public Configured<PipelineOptions, LayerImpl> {
 public:
  PipelineLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    autocast = false;
    track_all(options_.layers, "_pipeline_layers");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    Tensors values = inputs;
    for (const Layer& layer : options_.layers) values = layer.call(values);
    return values;
  }
};

}  // namespace

void SpectralNormalizationOptions::describe(Fields& fields) {
  fields.object("layer", "Layer", layer).required();
  fields("power_iterations", power_iterations).between(1, 1000);
}

void PipelineOptions::describe(Fields& fields) { fields.object("layers", "Sequence[Layer]", layers).required(); }

SpectralNormalization::SpectralNormalization(const Layer& layer, const SpectralNormalizationOptions& options)
    : Layer(make_layer<SpectralNormalizationLayer>("SpectralNormalization",
                                                   with(options, &SpectralNormalizationOptions::layer, layer))) {}

Pipeline::Pipeline(const Layers& layers, const PipelineOptions& options)
    : Layer(make_layer<PipelineLayer>("Pipeline", with(options, &PipelineOptions::layers, layers))) {}

void register_wrappers(Registry<Layer>& registry) {
  register_layer<SpectralNormalizationLayer>(registry, {"SpectralNormalization"});
  register_layer<PipelineLayer>(registry, {"Pipeline"});
}

}  // namespace tahr
