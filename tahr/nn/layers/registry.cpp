#include "tahr/nn/layers/registry.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/nn/layers/configured.h"

namespace tahr {

// Each file of layers defines one of these.
void register_activation_layers(Registry<Layer>& registry);
void register_additions(Registry<Layer>& registry);
void register_attention(Registry<Layer>& registry);
void register_convolutions(Registry<Layer>& registry);
void register_dense(Registry<Layer>& registry);
void register_dropout(Registry<Layer>& registry);
void register_einsum_dense(Registry<Layer>& registry);
void register_embedding(Registry<Layer>& registry);
void register_input(Registry<Layer>& registry);
void register_merging(Registry<Layer>& registry);
void register_normalization(Registry<Layer>& registry);
void register_pooling(Registry<Layer>& registry);
void register_preprocessing(Registry<Layer>& registry);
void register_recurrent(Registry<Layer>& registry);
void register_reshaping(Registry<Layer>& registry);
void register_resizing(Registry<Layer>& registry);
void register_time_distributed(Registry<Layer>& registry);

namespace {

const Registry<Layer>& built_in_layers() {
  static const Registry<Layer> instance = [] {
    Registry<Layer> registry("layer");
    register_activation_layers(registry);
    register_additions(registry);
    register_attention(registry);
    register_convolutions(registry);
    register_dense(registry);
    register_dropout(registry);
    register_einsum_dense(registry);
    register_embedding(registry);
    register_input(registry);
    register_merging(registry);
    register_normalization(registry);
    register_pooling(registry);
    register_preprocessing(registry);
    register_recurrent(registry);
    register_reshaping(registry);
    register_resizing(registry);
    register_time_distributed(registry);
    return registry;
  }();
  return instance;
}

const Config& policy_name(const Config& dtype) { return dtype.is_dict() ? dtype["config"]["name"] : dtype; }

}  // namespace

Registry<Layer>& layer_registry() {
  static Registry<Layer> instance = built_in_layers();
  return instance;
}

bool is_built_in_layer(std::string_view class_name) { return built_in_layers().contains(class_name); }

void require_float_policy(const std::string& layer, const Config& dtype) {
  constexpr const char* kHonoured[] = {"float32", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16"};
  const Config& policy = policy_name(dtype);
  if (dtype.is_null() || std::ranges::any_of(kHonoured, [&](const char* name) { return policy == name; })) return;
  const std::string subject = layer.empty() ? "A layer" : sprint("The layer '{}'", layer);
  if (!policy.is_string() || policy.as_string().find("_from_") != std::string::npos) {
    fail("{} has the dtype policy {}. tahr doesn't run quantized layers: save the model in float32.", subject, dtype);
  }
  fail("{} has the dtype {}, and tahr's layers compute in float32. Expected one of {}. Make the layer without a dtype.",
       subject, policy, join(std::vector<std::string>(std::begin(kHonoured), std::end(kHonoured))));
}

void describe_layer(Fields& fields, std::string& name, bool& trainable) {
  if (!fields.has("activity_regularizer")) fields.absent({"activity_regularizer"});
  fields("name", name);
  fields("trainable", trainable);
  fields.ignored("autocast");
  if (fields.has("dtype")) return;
  Config dtype;
  fields("dtype", dtype);
  require_float_policy(name, dtype);
}

Config options_to_keep(const Config& given) {
  Config kept;
  const Config& policy = policy_name(given["dtype"]);
  if (policy.is_string() && policy != "float32") kept.set("dtype", policy);
  if (given["autocast"] == Config(false)) kept.set("autocast", false);
  if (given["synchronized"] == Config(true)) kept.set("synchronized", true);
  return kept;
}

Arguments with_kept_options(Arguments arguments, const Config& kept) {
  if (kept.is_null()) return arguments;
  for (const auto& [option, value] : kept.as_dict()) {
    if (!arguments.config.contains(option)) arguments.config.set(option, value);
  }
  return arguments;
}

}  // namespace tahr
