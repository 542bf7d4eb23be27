#include "tahr/nn/activations.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

using Entry = NamedFunction<ActivationKind>;

Registry<Entry> built_in() {
  const std::pair<const char*, Tensor (*)(const Tensor&)> functions[] = {
      {"linear", [](const Tensor& x) { return x; }},
      {"celu", [](const Tensor& x) { return ops::celu(x); }},
      {"elu", [](const Tensor& x) { return ops::elu(x); }},
      {"exponential", ops::exp},
      {"gelu", [](const Tensor& x) { return ops::gelu(x, false); }},
      {"glu", [](const Tensor& x) { return ops::glu(x); }},
      {"hard_shrink", [](const Tensor& x) { return ops::hard_shrink(x); }},
      {"hard_sigmoid", ops::hard_sigmoid},
      {"hard_sigmoid_keras2", [](const Tensor& x) { return ops::clip(0.2 * x + 0.5, 0, 1); }},
      {"hard_silu", ops::hard_silu},
      {"hard_tanh", ops::hard_tanh},
      {"leaky_relu", [](const Tensor& x) { return ops::leaky_relu(x); }},
      {"log_sigmoid", ops::log_sigmoid},
      {"log_softmax", [](const Tensor& x) { return ops::log_softmax(x); }},
      {"mish", ops::mish},
      {"relu", ops::relu},
      {"relu6", ops::relu6},
      {"selu", ops::selu},
      {"sigmoid", ops::sigmoid},
      {"silu", ops::silu},
      {"soft_shrink", [](const Tensor& x) { return ops::soft_shrink(x); }},
      {"softmax", [](const Tensor& x) { return ops::softmax(x); }},
      {"softplus", ops::softplus},
      {"softsign", ops::softsign},
      {"sparse_plus", ops::sparse_plus},
      {"sparse_sigmoid", ops::sparse_sigmoid},
      {"sparsemax", [](const Tensor& x) { return ops::sparsemax(x); }},
      {"squareplus", [](const Tensor& x) { return ops::squareplus(x); }},
      {"tanh", ops::tanh},
      {"tanh_shrink", ops::tanh_shrink},
  };
  Registry<Entry> registry("activation");
  for (const auto& [name, function] : functions) {
    registry.add<NoOptions>(name, [name, function](NoOptions) { return Entry(name, function); });
  }
  registry.alias("swish", "silu");
  registry.alias("hard_swish", "hard_silu");
  return registry;
}

}  // namespace

Registry<Entry>& ActivationKind::registry() {
  static Registry<Entry> instance = built_in();
  return instance;
}

Config ActivationKind::config_of(const Layer& layer) {
  if (layer.class_name() == "PReLU" || !layer.weights().empty()) {
    fail("The layer '{}' has weights, so it can't be another layer's activation. Put it after that layer.",
         layer.name());
  }
  return keras_object("layers", layer.class_name(), layer.config());
}

Entry ActivationKind::from_config(const Config& config) {
  if (config.is_dict() && config["class_name"] != Config("function")) return layer_registry().from_config(config);
  return registry().from_config(config);
}

}  // namespace tahr
