#include "tahr/nn/layers/registry.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/nn/layers/tables/categories.h"

namespace tahr {

// Each file of layers defines one of these.
void register_activation_layers(Registry<Layer>& registry);
void register_additions(Registry<Layer>& registry);
void register_attention(Registry<Layer>& registry);
void register_audio(Registry<Layer>& registry);
void register_colours(Registry<Layer>& registry);
void register_convolutions(Registry<Layer>& registry);
void register_dense(Registry<Layer>& registry);
void register_dropout(Registry<Layer>& registry);
void register_einsum_dense(Registry<Layer>& registry);
void register_embedding(Registry<Layer>& registry);
void register_encodings(Registry<Layer>& registry);
void register_histograms(Registry<Layer>& registry);
void register_input(Registry<Layer>& registry);
void register_lookups(Registry<Layer>& registry);
void register_merging(Registry<Layer>& registry);
void register_mixing(Registry<Layer>& registry);
void register_normalization(Registry<Layer>& registry);
void register_policies(Registry<Layer>& registry);
void register_pooling(Registry<Layer>& registry);
void register_preprocessing(Registry<Layer>& registry);
void register_recurrent(Registry<Layer>& registry);
void register_recurrent_cells(Registry<Layer>& registry);
void register_reshaping(Registry<Layer>& registry);
void register_resizing(Registry<Layer>& registry);
void register_sizing(Registry<Layer>& registry);
void register_time_distributed(Registry<Layer>& registry);
void register_warps(Registry<Layer>& registry);
void register_wrappers(Registry<Layer>& registry);

namespace {

const Registry<Layer>& built_in_layers() {
  static const Registry<Layer> instance = [] {
    Registry<Layer> registry("layer");
    register_activation_layers(registry);
    register_additions(registry);
    register_attention(registry);
    register_audio(registry);
    register_colours(registry);
    register_convolutions(registry);
    register_dense(registry);
    register_dropout(registry);
    register_einsum_dense(registry);
    register_embedding(registry);
    register_encodings(registry);
    register_histograms(registry);
    register_input(registry);
    register_lookups(registry);
    register_merging(registry);
    register_mixing(registry);
    register_normalization(registry);
    register_policies(registry);
    register_pooling(registry);
    register_preprocessing(registry);
    register_recurrent(registry);
    register_recurrent_cells(registry);
    register_reshaping(registry);
    register_resizing(registry);
    register_sizing(registry);
    register_time_distributed(registry);
    register_warps(registry);
    register_wrappers(registry);
    return registry;
  }();
  return instance;
}

}  // namespace

Registry<Layer>& layer_registry() {
  static Registry<Layer> instance = built_in_layers();
  return instance;
}

bool is_built_in_layer(std::string_view class_name) { return built_in_layers().contains(class_name); }

DTypePolicy policy_of(const std::string& layer, const Config& dtype) try {
  return DTypePolicy::from_config(dtype);
} catch (Error& error) {
  error.locate(layer.empty() ? "A layer's dtype" : sprint("The dtype of '{}'", layer));
  throw;
}

void describe_layer(Fields& fields, std::string& name, bool& trainable) {
  if (!fields.has("activity_regularizer")) fields.absent({"activity_regularizer"});
  fields("name", name);
  fields("trainable", trainable);
  fields.ignored("autocast");
  if (fields.has("dtype")) return;
  Config dtype;
  fields("dtype", dtype);
}

void take_layer_options(const Layer& layer, const Config& given) {
  LayerImpl& impl = layer.impl();
  // An Input's dtype is that of its tensor.
  if (layer.class_name() == "InputLayer") return;
  const std::string dtype = given["dtype"].is_string() ? given["dtype"].as_string() : "";
  if (dynamic_cast<const TableLayer*>(&impl) && (dtype == "string" || dtype.starts_with("int"))) return;
  const DTypePolicy policy = policy_of(layer.name(), given["dtype"]);
  if (!is_float(policy.compute)) {
    fail("'{}' has the dtype {}, and {} computes with floats. Leave it out, and use ops.cast.", layer.name(),
         policy.name(), layer.class_name());
  }
  layer.set_dtype_policy(policy);
  if (given["autocast"] == Config(false)) impl.kept_options.set("autocast", impl.autocast = false);
  if (given["synchronized"] == Config(true)) impl.kept_options.set("synchronized", true);
}

Arguments with_kept_options(Arguments arguments, const Config& kept) {
  if (kept.is_null()) return arguments;
  for (const auto& [option, value] : kept.as_dict()) {
    if (!arguments.config.contains(option)) arguments.config.set(option, value);
  }
  return arguments;
}

}  // namespace tahr
