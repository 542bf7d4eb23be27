#include "tahr/nn/score_kind.h"

#include "tahr/core/text.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

/// The activation that makes a model's output; empty if that isn't known.
std::string last_activation(const Tensor& output) {
  const LayerCall& call = LayerCall::of(output);
  const std::string kind = lowercase(call.layer.class_name());
  if (is_model(call.layer)) {
    const Model inner(call.layer);
    return inner.impl().graph() && inner.outputs().size() == 1 ? last_activation(inner.output()) : "";
  }
  if (kind == "flatten" || kind == "reshape" || kind == "squeeze" || kind == "identity") {
    return last_activation(call.inputs.front());
  }
  if (kind == "sigmoid" || kind == "softmax" || kind == "tanh") return kind;
  if (kind != "dense" && kind != "activation" && kind != "einsumdense") return "";
  const Config config = call.layer.config();
  return config["activation"].is_string() ? config["activation"].as_string() : "";
}

}  // namespace

Loss compiled_loss(const Model& model, size_t output) {
  if (!model.compiled()) return {};
  const PerOutput<Loss>& losses = model.compile_options().loss;
  if (losses.size() == 1 && losses[0].output.empty()) return losses[0].value;
  const std::vector<std::string> names = model.impl().graph() ? model.output_names() : std::vector<std::string>();
  for (size_t i = 0; i < losses.size(); ++i) {
    if (losses[i].output.empty() ? i == output : output < names.size() && losses[i].output == names[output]) {
      return losses[i].value;
    }
  }
  return {};
}

ScoreKind score_kind(const Model& model, size_t output) {
  const std::string activation = model.impl().graph() ? last_activation(model.outputs().at(output)) : "";
  const Loss loss = compiled_loss(model, output);
  const Config& config = loss.to_config();
  const Config& spelled = config.is_dict() ? config["class_name"] : config;
  const std::string name = spelled.is_string() ? snake_case(spelled.as_string()) : "";
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  const bool is_binary = has("binary") || name == "bce" || (has("hinge") && !has("categorical"));
  const bool is_known = is_binary || has("categorical") || has("mean_") || name == "mse" || name == "mae";
  const bool from_logits = config.is_dict() && config["config"].is_dict() && config["config"]["from_logits"] == true;

  ScoreKind kind{.is_multi_label =
                     activation != "softmax" && (is_binary || (!loss.defined() && activation == "sigmoid"))};
  if (activation.ends_with("sigmoid") && activation != "log_sigmoid") {
    kind.threshold = 0.5;
  } else if (from_logits || has("hinge")) {
    kind.threshold = 0;
  } else if (is_known) {
    // It was trained towards 0 and 1.
    kind.threshold = 0.5;
  } else if (activation == "linear" || activation == "tanh") {
    kind.threshold = 0;
  }
  return kind;
}

}  // namespace tahr
