// Layers' configs, from any version to Keras 3's.

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"

namespace tahr::legacy {
namespace {

using Names = std::initializer_list<std::string_view>;

bool among(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

void rename(Config& config, std::string_view from, std::string_view to) {
  if (!config.contains(from)) return;
  config.set(to, config[from]);
  config.erase(from);
}

void drop(Config& config, Names keys) {
  for (const std::string_view key : keys) config.erase(key);
}

/// Options that some version writes, with the value at which they do nothing.
void drop_idle_options(Config& config) {
  static const Config idle = Config::parse(R"({
    "time_major": false, "sparse": false, "ragged": false, "optional": false, "num_constants": 0,
    "renorm": false, "virtual_batch_size": null, "adjustment": null, "rms_scaling": false,
    "use_gate": false, "sliding_window": null, "quantization_config": null, "lora_rank": null, "lora_alpha": null,
    "activity_regularizer": null, "noise_shape": null, "seed": null, "dtype": null, "weights": null})");
  for (const auto& [key, value] : idle.as_dict()) {
    if (config[key] == value) config.erase(key);
  }
  if (!config.contains("renorm")) drop(config, {"renorm_clipping", "renorm_momentum"});
  // These only chose a kernel, or told the first layer its input's shape.
  drop(config, {"implementation", "fused", "dynamic", "rank", "batch_input_shape", "input_length", "input_shape",
                "input_dtype", "query_shape", "key_shape", "value_shape"});
}

Config upgrade_initializer(const Config& initializer) {
  if (!initializer.is_dict() || !initializer["config"].is_dict()) return initializer;
  Config config = initializer["config"];
  config.erase("dtype");
  if (initializer["class_name"] == "VarianceScaling" && config["distribution"] == "normal") {
    config.set("distribution", "truncated_normal");
  }
  std::string name = bare_name(initializer["class_name"]);
  if (among(name, {"OrthogonalInitializer", "IdentityInitializer"})) name.resize(name.find("Initializer"));
  return Config::dict({{"class_name", name}, {"config", config}});
}

Config old_hard_sigmoid_as_layers() {
  static const Config layers = Config::parse(R"({"module": "keras", "class_name": "Sequential", "config": {
    "name": "hard_sigmoid_keras2", "layers": [
      {"module": "keras.layers", "class_name": "Rescaling", "config": {"scale": 0.2, "offset": 0.5}},
      {"module": "keras.layers", "class_name": "ReLU", "config": {"max_value": 1.0}}]}})");
  return layers;
}

bool is_old_hard_sigmoid(const Config& activation) {
  return activation.is_dict() && activation["class_name"] == "Sequential" &&
         activation["config"]["name"] == kOldHardSigmoid;
}

Config upgrade_activation(Config activation, const FileOrigin& origin) {
  if (is_old_hard_sigmoid(activation)) return kOldHardSigmoid;
  if (activation.is_dict() && activation["class_name"] == "function") activation = activation["config"];
  if (activation.is_dict()) return upgrade_layer(activation, origin);
  if (activation == "softmax_v2") return "softmax";
  return activation == "hard_sigmoid" && origin.before(3) ? kOldHardSigmoid : activation;
}

/// The name of a dtype or of a policy.
void upgrade_dtype(Config& config) {
  if (!config["dtype"].is_dict()) return;
  const Config policy = config["dtype"];
  if (policy["config"].contains("mode") || !policy["config"]["name"].is_string()) {
    fail("It is quantized, which tahr doesn't support. Save the model before quantize().");
  }
  config.set("dtype", policy["config"]["name"]);
}

/// The Merge layer of Keras 2.0 and 2.1 chose its operation with an option.
std::string upgrade_merge(Config& config) {
  static const Config classes = Config::parse(
      R"({"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum", "concat": "Concatenate"})");
  const Config old = config;
  if (!old["mode"].is_string() || !classes.contains(old["mode"].as_string()) || old.contains("layers")) return "Merge";
  config = Config::dict({{"name", old["name"]}});
  if (old["mode"] == "concat") config.set("axis", old["concat_axis"]);
  return classes[old["mode"].as_string()].as_string();
}

std::string upgrade_class(const std::string& name, Config& config) {
  if (name == "Merge") return upgrade_merge(config);
  if (name == "CuDNNLSTM" || name == "CuDNNGRU") {
    config.set("activation", "tanh").set("recurrent_activation", "sigmoid");
    if (name == "CuDNNGRU") config.set("reset_after", true);
    return name.substr(5);
  }
  if (name == "ThresholdedReLU") {
    rename(config, "theta", "threshold");
    return "ReLU";
  }
  return among(name, {"BatchNormalizationV1", "SyncBatchNormalization"}) ? "BatchNormalization" : name;
}

void upgrade_options(const std::string& name, Config& config, const FileOrigin& origin) {
  if (name == "LeakyReLU") rename(config, "alpha", "negative_slope");
  if (among(name, {"GRU", "GRUCell"}) && origin.before(3) && !config.contains("reset_after")) {
    config.set("reset_after", false);
  }
  if (name == "BatchNormalization" && config["axis"].is_list() && config["axis"].as_list().size() == 1) {
    config.set("axis", config["axis"].at(0));
  }
  // These inherited options that they never used.
  if (name.starts_with("SeparableConv") || name.starts_with("DepthwiseConv")) {
    drop(config, {"kernel_initializer", "kernel_regularizer", "kernel_constraint"});
  }
  if (!among(name, {"Conv1D", "Conv2D", "Conv3D"}) && config["groups"] == Config(1)) config.erase("groups");
  // Keras 2 noted the type of a layer's first input there, and cast only to floats.
  const std::string dtype = config["dtype"].is_string() ? config["dtype"].as_string() : "float32";
  if (origin.before(3) && name != "InputLayer" && dtype.find("float") == std::string::npos) config.erase("dtype");
  if (name == "UpSampling2D" && config["interpolation"] == "bilinear" && origin.is_standalone) {
    fail("Before Keras 2.4, bilinear upsampling aligned pixels by their corners, so today's would give other numbers.");
  }
}

}  // namespace

Config plain(const Config& value) {
  Config::List items;
  if (value.is_list()) {
    for (const Config& item : value.as_list()) items.push_back(plain(item));
    return Config::list(std::move(items));
  }
  if (!value.is_dict()) return value;
  const Config& kind = value["class_name"];
  if ((kind == "__tuple__" || kind == "TensorShape") && value.contains("items")) return plain(value["items"]);
  if (kind == "__tuple__" || kind == "__numpy__" || kind == "__tensor__") return plain(value["config"]["value"]);
  if (value["type"] == "ndarray") return value["value"];
  // What is inside a layer is left to that layer.
  if (value.contains("config") && value["config"].contains("layers")) return value;
  Config::Dict entries;
  for (const auto& [key, item] : value.as_dict()) entries.emplace_back(key, plain(item));
  return Config::dict(std::move(entries));
}

std::string bare_name(const Config& registered_name) {
  const std::string& name = registered_name.as_string();
  return name.substr(name.rfind('>') + 1);
}

bool is_keras_op(const Config& entry, const FileOrigin& origin) {
  if (entry["module"].is_string()) {
    // The ops behind `keras.activations.relu` and `mish` lie beside those functions.
    const std::string& module = entry["module"].as_string();
    return module.find(".ops") != std::string::npos || module == "keras.src.activations.activations";
  }
  // An .h5 file doesn't name modules, but nearly every layer has `trainable`.
  const bool is_bare_layer = among(entry["class_name"].as_string(), {"InputLayer", "Discretization", "HashedCrossing"});
  return !origin.before(3) && entry.contains("inbound_nodes") && !is_bare_layer &&
         !entry["config"].contains("trainable") && !entry["config"].contains("layers");
}

bool is_custom(const Config& entry, const FileOrigin& origin) {
  if (entry.contains("module")) {
    if (!entry["module"].is_string()) return true;
    const std::string& module = entry["module"].as_string();
    return !among(module.substr(0, module.find('.')), {"keras", "tf_keras", "tensorflow", "keras_core", "tahr"});
  }
  // An .h5 file doesn't name modules, but Keras can't have written a class before it had it.
  const std::string& name = entry.at("class_name").as_string();
  if (among(name, {"LayerNormalization", "Attention", "AdditiveAttention", "Normalization"})) {
    return origin.is_standalone;
  }
  if (among(name, {"MultiHeadAttention", "GroupNormalization"})) return origin.before(2, 4);
  return name.find('>') != std::string::npos;
}

Config upgrade_layer(const Config& entry, const FileOrigin& origin) {
  Config config = plain(entry.at("config"));
  const std::string name = upgrade_class(bare_name(entry.at("class_name")), config);
  if (name == "InputLayer") rename(config, "batch_input_shape", "batch_shape");
  upgrade_dtype(config);
  drop_idle_options(config);
  upgrade_options(name, config, origin);
  Config::Dict options = config.as_dict();
  for (auto& [key, value] : options) {
    if (key.ends_with("_initializer")) value = upgrade_initializer(value);
    if (key.ends_with("activation")) value = upgrade_activation(value, origin);
  }
  return Config::dict({{"class_name", name}, {"config", Config::dict(std::move(options))}});
}

Config upgrade_op(const Config& entry) {
  Config config = plain(entry.at("config"));
  // Some versions gave every op a dtype policy, where others have an option of that name.
  if (config["dtype"].is_dict()) config.erase("dtype");
  return Config::dict(
      {{"module", entry["module"]}, {"class_name", bare_name(entry.at("class_name"))}, {"config", config}});
}

Config spell_for_keras3(const std::string& class_name, Config layer_config) {
  // Their constructors take no other keywords.
  if (class_name == "Pipeline") drop(layer_config, {"trainable", "dtype"});
  if (class_name == "Discretization") layer_config.erase("trainable");
  if (class_name == "StringLookup") layer_config.erase("oov_method");
  for (const char* key : {"activation", "recurrent_activation"}) {
    if (layer_config[key] == kOldHardSigmoid) layer_config.set(key, old_hard_sigmoid_as_layers());
  }
  return layer_config;
}

}  // namespace tahr::legacy
