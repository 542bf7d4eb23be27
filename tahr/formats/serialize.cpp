#include "tahr/formats/serialize.h"

#include "tahr/core/text.h"
#include "tahr/formats/calls.h"
#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/formats/deserialize.h"
#include "tahr/formats/kept_parts.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/legacy/keras_bert.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/legacy/merge_masks.h"
#include "tahr/nn/layers/attention.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/images/scene.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

Config sizes_of(const Shape& shape) {
  Config sizes = Config::list();
  for (const int64_t size : shape) sizes.push_back(size == kAnySize ? Config() : Config(size));
  return sizes;
}

bool is_addition(const Layer& layer) { return layer.class_name() == "AddLoss" || layer.class_name() == "AddMetric"; }

/// Inputs and ops hold nothing, so each model gets its own.
bool is_shareable(const Layer& layer) { return layer.class_name() != "InputLayer" && !op_of(layer); }

bool takes_one_tensor(const Layer& layer, const Config& entry) {
  const auto& [positional, keywords] = layer.impl().built_for();
  return !entry["config"].contains("tahr_calls") && (keywords.is_none() || keywords.as_dict().empty()) &&
         (positional.is_none() || (positional.as_list().size() == 1 && positional.as_list()[0].is_tensor()));
}

/// The shapes that Keras builds a layer with when it opens a file. Null where calling the layer has to do that.
Config build_config_of(const Layer& layer, const Config& entry) {
  if (const std::optional<Config> own = layer.impl().build_config()) return *own;
  const auto of_input = [](const Config& shape) { return Config::dict({{"input_shape", shape}}); };
  if (entry["class_name"] == "Functional") return of_input({});
  const ModelGraph* graph = is_described(layer) ? Model(layer).impl().graph() : nullptr;
  if (graph) return layer.layers().empty() ? Config() : of_input(sizes_of(graph->inputs[0].shape()));
  if (!layer.built() || layer.impl().built_shapes()->empty()) return {};
  Config::List shapes;
  for (const Shape& shape : *layer.impl().built_shapes()) shapes.push_back(sizes_of(shape));
  // Keras builds these when it calls them.
  if (dynamic_cast<const ImageLayerBase*>(&layer.impl()) && shapes.size() > 1) return {};
  if (is_model(layer)) return of_input(shapes.size() == 1 ? shapes[0] : Config::list(shapes));
  // Only a layer of the user's knows how its arguments are nested.
  if (!is_tahrs_own(layer))
    return shapes.size() == 1 && takes_one_tensor(layer, entry) ? of_input(shapes[0]) : Config();
  if (!has_attention_heads(layer)) return of_input(shapes.size() == 1 ? shapes[0] : Config::list(shapes));
  Config named = Config::dict({{"query_shape", shapes[0]}, {"value_shape", shapes[shapes.size() > 1 ? 1 : 0]}});
  if (shapes.size() > 2) named.set("key_shape", shapes[2]);
  return Config::dict({{"shapes_dict", named}});
}

/// Adds the options that Keras writes and that have no effect in tahr. Those that later versions of Keras 3 brought are
/// left out at their defaults, because the earlier ones refuse them.
void add_idle_options(const Layer& layer, Config& config) {
  const auto add = [&](const char* option, const Config& value) {
    if (!config.contains(option)) config.set(option, value);
  };
  add("dtype", "float32");
  if (layer.class_name() == "InputLayer") add("sparse", false);
  if (layer.class_name() == "BatchNormalization") add("synchronized", false);
}

/// Nobody could ask for it by name.
bool is_anonymous(const Config& function) {
  const Config& name = function.is_dict() ? function["config"] : function;
  return name == "<unnamed>" || name == "<lambda>";
}

/// A model of the ops that one of a layer's activations applies. Undefined if there can be none.
Layer ops_of(const ActivationFunction& activation, const Layer& layer) {
  Layer ops;
  refusal([&] {
    const int rank = layer.config().contains("return_sequences") ? 2 : layer.impl().outputs()[0].rank();
    const Lambda lambda([activation](const Tensor& x) { return activation(x); },
                        {.name = layer.name() + "_activation"});
    lambda(Input(Shape(std::vector<int64_t>(rank - 1, kAnySize))));
    ops = trace_lambda(lambda).model;
  });
  return ops;
}

Config added_weights_of(const Layer& model) {
  Config weights;
  for (const Variable& weight : model.impl().own_weights()) {
    weights.push_back(Config::dict({{"name", weight.name()},
                                    {"shape", Config::list_of(weight.shape())},
                                    {"dtype", to_string(weight.dtype())},
                                    {"trainable", weight.trainable()}}));
  }
  return weights;
}

class Serializer {
 public:
  explicit Serializer(bool keras_shares) : keras_shares_(keras_shares) {}

  Serialized serialize(const Model& model) {
    count_uses(model);
    Config config = entry_of(model);
    if (entry_count_ > kMostLayers) fail("It has more than {} layers, which is the limit.", with_commas(kMostLayers));
    if (calls_in(model) > kMostCalls) {
      fail("It calls layers more than {} times, which is the limit.", with_commas(kMostCalls));
    }
    return {config, caveats_};
  }

 private:
  void count_uses(const Layer& layer) {
    if (!is_shareable(layer) || ++uses_[&layer.impl()] > 1) return;
    if (is_described(layer)) {
      for (const Layer& inner : layers_to_store(Model(layer))) count_uses(inner);
    }
    for (const Layer& inner : constructed_from(layer)) count_uses(inner);
  }

  /// The calls of layers in one run of this one, counted only up to just past the limit.
  size_t calls_in(const Layer& layer) {
    if (const auto known = calls_.find(&layer.impl()); known != calls_.end()) return known->second;
    const Layer traced = trace_lambda(layer).model;
    if (traced.defined()) return calls_in(traced);
    const ModelGraph* graph = is_described(layer) ? Model(layer).impl().graph() : nullptr;
    size_t calls = 1;
    for (const LayerCall* call : graph ? graph->calls : std::vector<const LayerCall*>()) calls += calls_in(call->layer);
    for (const Layer& inner : graph ? Layers() : layer.layers()) calls += calls_in(inner);
    return calls_[&layer.impl()] = std::min(calls, kMostCalls + 1);
  }

  void caveat(const std::string& sentence) {
    if (std::ranges::count(caveats_, sentence) == 0) caveats_.push_back(sentence);
  }

  Config entry_of(const Layer& layer) {
    ++entry_count_;
    if (const auto known = shared_.find(&layer.impl()); known != shared_.end()) return known->second;
    carried::StandIn* stand_in = carried::StandIn::of(layer);
    Config entry = stand_in ? stand_in->present_entry() : own_entry(layer);
    if (uses_[&layer.impl()] > 1) shared_[&layer.impl()] = entry.set("shared_object_id", shared_.size() + 1);
    return entry;
  }

  Config own_entry(const Layer& layer) {
    const std::string class_name = class_to_store(layer);
    Config entry = keras_object("layers", class_name, {});
    // Keras looks up a class of the user's by this name, and accepts it on its own classes too.
    if (!is_tahrs_own(layer) && class_name != "Sequential") entry.set("registered_name", class_name);
    // Without this mark, it would open as the built-in layer of that name.
    if (!is_tahrs_own(layer) && is_built_in_layer(class_name)) entry.set("module", {});
    if (is_tahrs_own(layer) && class_name == "LayerScale")
      entry.set("module", "keras.src.applications.convnext").set("registered_name", class_name);
    const Layer traced = trace_lambda(layer).model;
    if (!is_described(layer) && !traced.defined()) {
      Config config = config_of(layer);
      if (config.contains(legacy::kKeras2Masks)) {
        caveat("Its merge layers combine masks as Keras 2 did, so Keras 3 may give other numbers for padded rows.");
        entry.set(legacy::kKeras2Masks, true);
        config.erase(legacy::kKeras2Masks);
      }
      entry.set("config", config);
      if (is_tahrs_own(layer)) entry = legacy::without_newer_defaults(entry);
    } else if (class_name == "Sequential") {
      entry.set("module", "keras").set("config", sequential_config(Model(layer)));
    } else {
      entry.set("module", "keras.src.models.functional");
      add_functional_config(Model(traced.defined() ? traced : layer), entry);
    }
    if (const std::string own = class_name_to_store(layer); own != class_name)
      entry.set("module", {}).set("class_name", own).set("registered_name", own);
    if (const std::string own = is_described(layer) ? Model(layer).impl().class_with_own_steps() : ""; !own.empty())
      entry.set(legacy::kOwnSteps, own);
    if (const Config build = build_config_of(layer, entry); !build.is_null()) entry.set("build_config", build);
    if (is_described(layer) || traced.defined()) entry.set("compile_config", Config::dict());
    if (is_described(layer) && !layer.impl().own_weights().empty())
      entry.set(legacy::kAddedWeights, added_weights_of(layer));
    if (is_model(layer) && Model(layer).impl().kept_parts) {
      for (const auto& [key, value] : Model(layer).impl().kept_parts->entry.as_dict()) entry.set(key, value);
    }
    return entry;
  }

  Config config_of(const Layer& layer) {
    Config config = layer.config();
    if (layer.class_name() == "InputLayer") config.erase("trainable");
    config = with_kept_options(config, layer.impl().kept_options).config;
    if (is_tahrs_own(layer)) add_idle_options(layer, config);
    config = legacy::spell_for_keras3(is_tahrs_own(layer) ? layer.class_name() : "", config);
    if (layer.class_name() == "Lambda") {
      caveat(sprint("The Lambda '{}' can't be saved as op layers, so Keras needs a replacement for it. {}",
                    layer.name(), trace_lambda(layer).obstacle));
    }
    if (legacy::keras_bert_layers().contains(layer.class_name())) {
      caveat("Keras 3 doesn't have keras-bert's layers, so only tahr opens the file.");
    }
    const auto* holder = dynamic_cast<const HasActivations*>(&layer.impl());
    for (const auto& [option, activation] : holder ? holder->activations() : Named<ActivationFunction>()) {
      const Layer ops = is_anonymous(activation.to_config()) ? ops_of(activation, layer) : Layer();
      if (ops.defined()) config.set(option, entry_of(ops).set(legacy::kFunction, activation.to_config()));
    }
    for (const auto& [option, value] : config.as_dict()) {
      if (!is_anonymous(value) || option.ends_with("_initializer")) continue;
      caveat(
          sprint("The {} of '{}' is a function without a name, so Keras needs a replacement for that layer. Give it "
                 "a name, with `def` in Python or `define` in C++.",
                 option, layer.name()));
    }
    for (const auto& [option, object] : layer.impl().arguments().objects) {
      if (const auto* inner = std::any_cast<Layer>(&object); inner && inner->defined())
        config.set(option, entry_of(*inner));
      const auto* list = std::any_cast<Layers>(&object);
      if (!list) continue;
      Config entries = Config::list();
      for (const Layer& inner : *list) entries.push_back(entry_of(inner));
      config.set(option, entries);
    }
    return config;
  }

  static Config model_config(const Model& model) {
    Config config = Config::dict({{"name", model.name()}, {"trainable", model.impl().trainable_flag().peek()}});
    const Config& kept = model.impl().kept_options;
    for (const auto& [option, value] : kept.is_dict() ? kept.as_dict() : Config::Dict()) config.set(option, value);
    return config;
  }

  /// Counts the calls that Keras makes when it builds the Sequentials that have waited since `first`.
  void build_waiting(size_t first) {
    for (size_t i = first; i < waiting_.size(); ++i) ++keras_calls_[waiting_[i]];
    waiting_.resize(first);
  }

  Config sequential_config(const Model& model) {
    Config entries = Config::list();
    const ModelGraph* graph = model.impl().graph();
    if (graph) entries.push_back(entry_of(LayerCall::of(graph->inputs[0]).layer));
    ++open_sequentials_;
    for (const Layer& layer : layers_to_store(model)) {
      entries.push_back(entry_of(layer));
    }
    for (const Layer& layer : graph ? layers_to_store(model) : Layers()) waiting_.push_back(&layer.impl());
    if (--open_sequentials_ == 0) build_waiting(0);
    Config config = model_config(model);
    if (!config.contains("dtype")) config.set("dtype", model.dtype_policy().name());
    return config.set("layers", entries);
  }

  void add_functional_config(const Model& model, Config& entry) {
    const ModelGraph& graph = *model.impl().graph();
    const Layers layers = layers_to_store(model);
    std::unordered_map<const LayerImpl*, std::vector<const LayerCall*>> calls;
    for (const LayerCall* call : graph.calls) calls[&call->layer.impl()].push_back(call);
    Config::List entries;
    const size_t waited_before = waiting_.size();
    for (const Layer& layer : layers) {
      entry_count_ += op_of(layer) ? 1 : 0;
      entries.push_back(op_of(layer) ? op_to_config(*calls[&layer.impl()].front()) : entry_of(layer));
      if (entries.back()["module"] == kOwnOps) {
        caveat(
            sprint("Keras has no op like the {} '{}', so only tahr opens the file.", layer.class_name(), layer.name()));
      }
    }
    build_waiting(waited_before);
    std::unordered_map<const LayerCall*, int64_t> numbers;
    for (const auto& [layer, own] : calls) {
      int64_t from_zero = 0;
      int64_t& next = keras_shares_ && uses_[layer] > 1 ? keras_calls_[layer] : from_zero;
      for (const LayerCall* call : own) numbers[call] = next++;
    }
    const auto refer = [&](const Tensor& tensor) {
      const LayerCall& source = LayerCall::of(tensor);
      Config reference = legacy::tensor_reference(source.layer.name(), numbers[&source], tensor.index());
      return reference.set("config",
                           Config(reference["config"])
                               .set("shape", sizes_of(tensor.shape()))
                               .set("dtype", tensor.dtype() == kTextType ? "string" : to_string(tensor.dtype())));
    };
    Config listed = Config::list();
    Config additions;
    for (size_t i = 0; i < layers.size(); ++i) {
      Config nodes = Config::list();
      for (const LayerCall* call : calls[&layers[i].impl()]) nodes.push_back(call_to_config(*call, refer));
      entries[i].set("name", layers[i].name()).set("inbound_nodes", nodes);
      const auto is_extra = [&](const Tensor& extra) { return LayerCall::of(extra).layer == layers[i]; };
      (is_addition(layers[i]) && std::ranges::any_of(graph.extras, is_extra) ? additions : listed)
          .push_back(entries[i]);
    }
    if (!additions.is_null()) {
      entry.set(legacy::kAdditions, additions);
      caveat(sprint("Keras 3 has no add_loss or add_metric on a model, so only tahr has those of '{}'.", model.name()));
    }
    const ModelOptions& options = model.impl().options();
    entry.set("config", model_config(model)
                            .set("layers", listed)
                            .set("input_layers", ends(graph.inputs, options.input_keys, numbers))
                            .set("output_layers", ends(graph.outputs, options.output_keys, numbers)));
  }

  static Config ends(const Tensors& tensors, const std::vector<std::string>& keys,
                     std::unordered_map<const LayerCall*, int64_t>& numbers) {
    Config result;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const LayerCall& source = LayerCall::of(tensors[i]);
      // Here, and only here, Keras counts a nested Functional's calls from 1.
      const int64_t number = numbers[&source] + (class_to_store(source.layer) == "Functional" ? 1 : 0);
      const Config address = Config::list({source.layer.name(), number, tensors[i].index()});
      keys.empty() ? result.push_back(address) : void(result.set(keys[i], address));
    }
    return keys.empty() && tensors.size() == 1 ? result.at(0) : result;
  }

  bool keras_shares_;
  std::unordered_map<const LayerImpl*, int> uses_;
  std::unordered_map<const LayerImpl*, Config> shared_;
  /// How often Keras will have called each layer by this point of its loading.
  std::unordered_map<const LayerImpl*, int64_t> keras_calls_;
  /// The layers of Sequentials inside another. Keras builds those with the outermost, unless a Functional calls them.
  std::vector<const LayerImpl*> waiting_;
  int open_sequentials_ = 0;
  size_t entry_count_ = 0;
  std::unordered_map<const LayerImpl*, size_t> calls_;
  std::vector<std::string> caveats_;
};

}  // namespace

Serialized serialize_model(const Model& model, bool keras_shares) { return Serializer(keras_shares).serialize(model); }

}  // namespace tahr
