// The structure of Sequential and Functional configs, from any version to one form.

#include <algorithm>
#include <map>
#include <set>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"

namespace tahr::legacy {
namespace {

/// [layer, call, output], which in Keras 2's calls is followed by the keyword arguments.
bool is_address(const Config& value) {
  return value.is_list() && value.as_list().size() >= 3 && value.at(0).is_string() && value.at(1).is_int();
}

Config reference_to(const Config& address) {
  return tensor_reference(address.at(0).as_string(), address.at(1).as_int(), address.at(2).as_int());
}

/// The addresses in a nest of lists and dictionaries, in Keras's order: dictionaries go by sorted key.
void flatten(const Config& nest, const std::string& key, Config::Dict& addresses) {
  if (is_address(nest)) {
    addresses.emplace_back(key, nest);
  } else if (nest.is_dict()) {
    Config::Dict entries = nest.as_dict();
    std::ranges::sort(entries, {}, &Config::Entry::first);
    for (const auto& [name, item] : entries) flatten(item, name, addresses);
  } else {
    for (const Config& item : nest.as_list()) flatten(item, "", addresses);
  }
}

Config upgrade_keras2_call(const Config& node, const std::string& class_name) {
  Config::Dict addresses;
  flatten(node, "", addresses);
  Config::List inputs;
  Config kwargs = Config::dict();
  for (const auto& [key, address] : addresses) {
    inputs.push_back(address.at(0) == "_CONSTANT_VALUE" ? address.at(2) : reference_to(address));
    if (address.as_list().size() > 3 && address.at(3).is_dict()) kwargs = address.at(3);
  }
  kwargs = rewritten(kwargs, [](Config& value) {
    if (!is_address(value)) return false;
    value = reference_to(value);
    return true;
  });
  const bool is_recurrent = class_name.ends_with("RNN") || class_name.ends_with("LSTM") ||
                            class_name.ends_with("GRU") || class_name == "Bidirectional";
  if (is_recurrent && inputs.size() > 1) {
    kwargs.set("initial_state", Config::list({inputs.begin() + 1, inputs.end()}));
    inputs.resize(1);
  }
  // An op tells a tensor from a list of one.
  const bool is_single = class_name.ends_with("OpLambda") ? is_address(node) : inputs.size() == 1;
  return Config::dict({{"args", Config::list({is_single ? inputs[0] : Config::list(inputs)})}, {"kwargs", kwargs}});
}

/// Before 3.16, Keras 3 recorded a layer's default for `training` with each call, and overrode whatever was recorded
/// with that of fit or predict.
bool means_training(const Config& node, const Config& layer, const FileOrigin& origin) {
  if (node.contains(kPinsTraining) || !origin.before(3, 16)) return true;
  // These were never a default.
  const bool is_explicit = node["kwargs"]["training"] == Config(true) || layer["config"].contains("layers") ||
                           layer["class_name"] == "BatchNormalization";
  return is_explicit && !origin.is_known;
}

Config upgrade_keras3_call(const Config& node, const Config& layer, const FileOrigin& origin) {
  Config kwargs = node["kwargs"].is_null() ? Config::dict() : node["kwargs"];
  if (!means_training(node, layer, origin)) kwargs.erase("training");
  return Config::dict({{"args", node.at("args")}, {"kwargs", kwargs}});
}

/// Versions differ in the number that they give a layer's first call: a nested model's may be 1, and calls outside
/// this model may be counted. Every call in a model is used, so the numbers in use, in order, are its calls.
Config renumber_calls(const Config& layers, const Config& graph) {
  std::map<std::string, std::set<int64_t>> used;
  rewritten(graph, [&](Config& value) {
    const Config& history = history_of(value);
    if (!history.is_null()) used[history.at(0).as_string()].insert(history.at(1).as_int());
    return !history.is_null();
  });
  std::map<std::pair<std::string, int64_t>, int64_t> numbers;
  for (const Config& layer : layers.as_list()) {
    const std::string& name = layer.at("name").as_string();
    const size_t calls = layer.at("inbound_nodes").as_list().size();
    if (calls > 1 && calls != used[name].size()) continue;
    int64_t next = 0;
    for (const int64_t number : used[name]) numbers[{name, number}] = calls > 1 ? next++ : 0;
  }
  return rewritten(graph, [&](Config& value) {
    const Config history = history_of(value);
    if (history.is_null()) return false;
    const auto found = numbers.find({history.at(0).as_string(), history.at(1).as_int()});
    if (found != numbers.end()) value = tensor_reference(found->first.first, found->second, history.at(2).as_int());
    return true;
  });
}

Config upgrade_functional(Config config, const FileOrigin& origin) {
  Config graph;
  std::set<std::string> counted_from_one;
  for (const Config& layer : config.at("layers").as_list()) {
    const std::string& class_name = layer.at("class_name").as_string();
    Config calls = Config::list();
    const Config nodes = plain(layer.at("inbound_nodes"));
    for (const Config& node : nodes.as_list()) {
      calls.push_back(node.contains("args") ? upgrade_keras3_call(node, layer, origin)
                                            : upgrade_keras2_call(node, class_name));
    }
    graph.push_back(calls);
    // Keras 3 counts a nested model's calls from 1 among the outputs, and from 0 elsewhere.
    if (!origin.before(3) && layer["config"].contains("input_layers")) {
      counted_from_one.insert(layer.at("name").as_string());
    }
  }
  Config output_names = Config::list();
  for (const std::string_view end : {"input_layers", "output_layers"}) {
    Config::Dict addresses;
    flatten(plain(config.at(end)), "", addresses);
    Config tensors = Config::list();
    Config keys = Config::list();
    for (const auto& [key, address] : addresses) {
      const std::string& layer = address.at(0).as_string();
      const int64_t call = std::max<int64_t>(address.at(1).as_int(), 0) - (counted_from_one.contains(layer) ? 1 : 0);
      tensors.push_back(tensor_reference(layer, call, address.at(2).as_int()));
      if (end == "output_layers") output_names.push_back(key.empty() ? layer : key);
      if (config[end].contains(key)) keys.push_back(key);
    }
    if (keys.as_list().size() != addresses.size()) keys = Config::list();
    config.set(end == "input_layers" ? "input_keys" : "output_keys", keys);
    graph.push_back(tensors);
  }
  graph = renumber_calls(config["layers"], graph);
  Config::List layers = config["layers"].as_list();
  for (size_t i = 0; i < layers.size(); ++i) layers[i].set("inbound_nodes", graph.at(i));
  config.set("input_layers", graph.at(layers.size())).set("output_layers", graph.at(layers.size() + 1));
  return config.set("layers", Config::list(layers)).set("output_names", output_names);
}

Config upgrade_sequential(Config config, const Config& build_config) {
  Config::List layers = config.at("layers").as_list();
  if (layers.empty() || layers[0]["class_name"] == "InputLayer") return config;
  const Config& first = layers[0]["config"];
  Config shape = first.is_dict() ? first["batch_input_shape"] : Config();
  if (shape.is_null()) shape = config["build_input_shape"];
  if (shape.is_null()) shape = build_config["input_shape"];
  // A Sequential of several inputs has a list of shapes, and no InputLayer.
  if (shape.is_null() || (shape.is_list() && std::ranges::any_of(shape.as_list(), &Config::is_list))) return config;
  Config input = Config::dict({{"batch_shape", shape}});
  if (first.contains("batch_input_shape")) input.set("dtype", first["dtype"]);
  layers.insert(layers.begin(), Config::dict({{"class_name", "InputLayer"}, {"config", input}}));
  return config.set("layers", Config::list(layers));
}

}  // namespace

Config rewritten(Config value, const std::function<bool(Config&)>& rewrite) {
  if (rewrite(value)) return value;
  if (value.is_list()) {
    Config::List items = value.as_list();
    for (Config& item : items) item = rewritten(item, rewrite);
    return Config::list(std::move(items));
  }
  if (!value.is_dict()) return value;
  Config::Dict entries = value.as_dict();
  for (auto& [key, item] : entries) item = rewritten(item, rewrite);
  return Config::dict(std::move(entries));
}

Config tensor_reference(const std::string& layer, int64_t call, int64_t output) {
  const Config config = Config::dict({{"keras_history", Config::list({layer, call, output})}});
  return Config::dict({{"class_name", "__keras_tensor__"}, {"config", config}});
}

const Config& history_of(const Config& value) {
  static const Config none;
  return value.is_dict() && value["class_name"] == "__keras_tensor__" ? value.at("config").at("keras_history") : none;
}

Config without_newer_defaults(Config stored) {
  static const Config newer = Config::parse(R"({
    "MultiHeadAttention": {"sliding_window": null, "use_gate": false},
    "ZeroPadding1D": {"data_format": "channels_last"},
    "SparseCategoricalCrossentropy": {"axis": -1, "label_smoothing": 0.0, "ignore_class": null},
    "Tversky": {"axis": null}})");
  if (!stored.contains("class_name") || !newer.contains(stored["class_name"].as_string())) return stored;
  Config config = stored["config"];
  for (const auto& [option, value] : newer[stored["class_name"].as_string()].as_dict()) {
    if (config[option] == value) config.erase(option);
  }
  return stored.set("config", config);
}

Config spell_model_for_h5(Config entry) {
  const bool is_sequential = entry["class_name"] == Config("Sequential");
  if (!is_sequential && entry["class_name"] != Config("Functional")) return entry;
  Config config = entry["config"];
  Config::List layers = config["layers"].as_list();
  for (Config& layer : layers) layer = spell_model_for_h5(layer);
  if (is_sequential && layers.size() > 1 && layers[0]["class_name"] == Config("InputLayer")) {
    // Keras builds the model itself if a layer names no module.
    layers[0].erase("module");
    config.set("build_input_shape", layers[0]["config"]["batch_shape"]);
  }
  return entry.set("config", config.set("layers", Config::list(layers)));
}

Config upgrade_model(const Config& entry, const FileOrigin& origin) {
  if (origin.before(2)) fail("Keras 1 wrote it. Open it with Keras 2, and save it again.");
  // Before Keras 2.2.3, a Sequential's config was a bare list.
  Config config = entry.at("config").is_list() ? Config::dict({{"layers", entry["config"]}}) : entry["config"];
  if (entry.contains(kAdditions)) {
    Config layers = config["layers"];
    for (const Config& layer : entry[kAdditions].as_list()) layers.push_back(layer);
    config.set("layers", layers);
  }
  return config.contains("input_layers") ? upgrade_functional(config, origin)
                                         : upgrade_sequential(config, entry["build_config"]);
}

}  // namespace tahr::legacy
