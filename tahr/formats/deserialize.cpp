#include "tahr/formats/deserialize.h"

#include "tahr/core/text.h"
#include "tahr/formats/calls.h"
#include "tahr/formats/carried/members.h"
#include "tahr/formats/kept_parts.h"
#include "tahr/formats/legacy/keras_bert.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/legacy/merge_masks.h"
#include "tahr/formats/legacy/tf_ops.h"
#include "tahr/nn/activations.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using legacy::history_of;
using legacy::rewritten;

constexpr const char* kSharedId = "shared_object_id";

std::vector<std::string> strings_of(const Config& list) {
  std::vector<std::string> strings;
  for (const Config& item : list.as_list()) strings.push_back(item.as_string());
  return strings;
}

std::string name_of(const Config& entry) {
  const Config& name = entry.contains("name") || !entry["config"].is_dict() ? entry["name"] : entry["config"]["name"];
  return name.is_string() ? name.as_string() : "";
}

bool is_model_entry(const Config& entry) {
  if (entry["class_name"] == "Sequential" || entry["config"].contains("input_layers")) return true;
  // A subclass of Sequential.
  if (!entry["config"].contains("layers")) return false;
  const Config& layers = entry["config"]["layers"];
  return layers.is_list() && !layers.as_list().empty() && layers.at(0).contains("class_name") &&
         layers.at(0)["class_name"] == "InputLayer";
}

/// Whether an option holds a layer that another is made from, as Bidirectional's `layer` does.
bool is_inner_layer(const std::string& option, const Config& value) {
  if (option.ends_with("activation")) return value.contains("class_name") && value["class_name"] == "Functional";
  return value.contains("class_name") && (option.ends_with("layer") || option == "cell" ||
                                          value["config"].contains("trainable") || is_model_entry(value));
}

/// Refuses an activation, a regularizer or the like of the author's own that is named as one of tahr's is.
void refuse_lookalike_option(const std::string& option, const Config& value, const FileOrigin& origin) {
  if (!value.contains("class_name")) return;
  const auto refuse = [&](const NameIndex& known) { legacy::refuse_lookalike(value, known, origin); };
  if (option.ends_with("activation") && value["class_name"] == "function") refuse(ActivationKind::registry());
  if (option.ends_with("activation") && value["class_name"] != Config("function")) refuse(layer_registry());
  if (option.ends_with("_regularizer")) refuse(RegularizerKind::registry());
  if (option.ends_with("_constraint")) refuse(ConstraintKind::registry());
}

/// Stored weights make an initializer moot, so one that tahr can't make is an error only if a weight needs it. `stored`
/// are the layer's options as the file has them.
void defer_unknown_initializers(Arguments& arguments, const Config& stored, const FileOrigin& origin) {
  const Config options = arguments.config;
  for (const auto& [option, value] : options.as_dict()) {
    if (!option.ends_with("_initializer")) continue;
    const Config original = stored.contains(option) ? legacy::plain(stored[option]) : value;
    try {
      legacy::refuse_lookalike(original, InitializerKind::registry(), origin);
      Initializer::from_config(value);
    } catch (const InputError& error) {
      const std::string message =
          sprint("The layer {} can't make fresh weights, because tahr lacks its {}. Load or set its weights first. {}",
                 options["name"], option, error.what());
      arguments.config.erase(option);
      arguments.objects.entry(option) =
          Initializer(original, [message](const Shape&, uint32_t) -> Array { throw FileError(message); });
    }
  }
}

/// Gives a model the keys of its stored form that tahr doesn't use.
void keep_unused_keys(const Model& model, Config entry, bool is_nested, const FileOrigin& origin) {
  if (origin.before(3)) return;
  Config options = entry["config"];
  for (const char* key : {"name", "trainable", "layers", "input_layers", "output_layers", "build_input_shape"}) {
    options.erase(key);
  }
  policy_of(model.name(), options["dtype"]);
  if (options["dtype"].is_dict()) options.set("dtype", Config(options["dtype"]["config"]["name"]));
  // The further options of the author's class mean nothing to a plain model.
  if (entry["class_name"] == "Functional" || entry["class_name"] == "Sequential") model.impl().kept_options = options;
  for (const char* key :
       {"module", "class_name", "config", "registered_name", "build_config", "name", "inbound_nodes", "keras_version",
        "backend", kSharedId, legacy::kAdditions, legacy::kAddedWeights, legacy::kAttachments, legacy::kOwnCompile}) {
    entry.erase(key);
  }
  if (!is_nested) entry.erase("compile_config");
  model.impl().kept_parts = std::make_shared<const KeptParts>(KeptParts{.entry = entry});
}

void add_stored_weights(const Model& model, const Config& entry) {
  if (!entry.contains(legacy::kAddedWeights)) return;
  for (const Config& weight : entry[legacy::kAddedWeights].as_list()) {
    model.impl().add_weight(weight.at("name").as_string(), Shape(weight.at("shape").as_ints()),
                            {.initializer = "zeros",
                             .trainable = weight.at("trainable").as_bool(),
                             .dtype = parse_dtype(weight.at("dtype").as_string())});
  }
}

ActivationFunction activation_of(const Layer& ops, const Config& stored) {
  if (!ops.weights().empty()) fail("Its activation has weights. Make that a layer of its own.");
  return {stored, [ops](const Tensor& x) -> Tensor { return ops(x); }};
}

/// One of a model's layers. An op has no `layer`, because each of its calls makes its own.
struct Member {
  Config entry;
  Layer layer;
  /// The outputs of each call, once it is made.
  Config::List results;
};

/// Makes a Functional's calls, each after those that it depends on.
class Wiring {
 public:
  explicit Wiring(std::vector<Member>& members) : members_(members) {
    for (Member& member : members) {
      if (!by_name_.emplace(name_of(member.entry), &member).second) {
        fail("It has two layers named '{}'.", name_of(member.entry));
      }
      const bool is_input = member.layer.defined() && member.layer.class_name() == "InputLayer";
      member.results.resize(member.entry["inbound_nodes"].as_list().size());
      if (is_input) member.results = {values_.tokens({input_tensor(member.layer)})};
    }
  }

  void make_calls() {
    std::map<Place, std::vector<Place>> dependents;
    std::map<Place, size_t> awaited;
    std::vector<Place> ready;
    for (Member& member : members_) {
      for (size_t index = 0; index < member.results.size(); ++index) {
        if (!member.results[index].is_null()) continue;
        const Place place{&member, index};
        awaited[place] = 0;
        rewritten(member.entry["inbound_nodes"].at(index), [&](Config& value) {
          if (history_of(value).is_null()) return false;
          const Place source = place_of(history_of(value));
          if (source.first->results[source.second].is_null()) {
            dependents[source].push_back(place);
            ++awaited[place];
          }
          return true;
        });
        if (awaited[place] == 0) ready.push_back(place);
      }
    }
    for (size_t i = 0; i < ready.size(); ++i) {
      const Place place = ready[i];
      make_call(*place.first, place.second);
      for (const Place& dependent : dependents[place]) {
        if (--awaited[dependent] == 0) ready.push_back(dependent);
      }
    }
    for (const auto& [place, count] : awaited) {
      if (count > 0) fail("Its layers form a cycle, which '{}' depends on.", name_of(place.first->entry));
    }
  }

  Tensors tensors(const Config& references) const { return values_.tensors(resolved(references)); }

  /// What the calls of a layer were given.
  Tensors inputs_of(const Member& member) const {
    Tensors inputs;
    for (const Config& results : member.results)
      inputs.push_back(LayerCall::of(values_.tensor(results.at(0))).inputs[0]);
    return inputs;
  }

 private:
  using Place = std::pair<Member*, size_t>;

  Place place_of(const Config& history) const {
    const auto found = by_name_.find(history.at(0).as_string());
    const auto call = static_cast<size_t>(history.at(1).as_int());
    if (found == by_name_.end() || call >= found->second->results.size()) {
      fail("It uses call {} of the layer {}, and has no such call.", history.at(1), history.at(0));
    }
    return {found->second, call};
  }

  Config resolved(const Config& arguments) const {
    return rewritten(arguments, [&](Config& value) {
      const Config history = history_of(value);
      if (history.is_null()) return false;
      const auto [member, call] = place_of(history);
      const auto output = static_cast<size_t>(history.at(2).as_int());
      if (output >= member->results[call].as_list().size()) {
        fail("It uses output {} of the layer {}, which has no such output.", history.at(2), history.at(0));
      }
      value = member->results[call].at(output);
      return true;
    });
  }

  void make_call(Member& member, size_t index) {
    const Config& entry = member.entry;
    try {
      const Config node = resolved(entry["inbound_nodes"].at(index));
      const Config& args = node["args"];
      const Config& kwargs = node["kwargs"];
      if (member.layer.defined()) {
        member.results[index] = values_.tokens(call_layer(member.layer, args, kwargs, values_));
      } else if (legacy::is_tf_op_layer(entry)) {
        member.results[index] = legacy::apply_tf_op(entry, args, kwargs, values_);
      } else {
        Config op = legacy::upgrade_op(entry);
        if (index > 0) op.set("config", Config(op["config"]).set("name", {}));
        member.results[index] = values_.tokens(call_op(op, args, kwargs, values_));
      }
    } catch (Error& error) {
      error.locate(sprint("In '{}' ({})", name_of(entry), entry["class_name"].as_string()));
      throw;
    }
  }

  std::vector<Member>& members_;
  std::unordered_map<std::string, Member*> by_name_;
  CallValues values_;
};

class Builder {
 public:
  Builder(const FileOrigin& origin, const Replacements& replacements, bool may_guess, carried::MemberReader* graphs)
      : origin_(origin), replacements_(replacements), may_guess_(may_guess), graphs_(graphs) {}

  Deserialized build(const Config& entry) {
    strips_masks_ = legacy::attention_strips_masks(entry, origin_);
    has_keras2_masks_ = origin_.before(3) && legacy::has_masks(entry);
    const Layer top = make(entry, "");
    if (!problems_.empty()) refuse_layers();
    if (!is_model(top)) fail("It holds a {}, not a model.", top.class_name());
    const Model model(top);
    if (!model.built()) build_from(entry["build_config"], model);
    for (const auto& [layer, key] : reused_) {
      if (layer.weights().empty()) continue;
      fail(
          "The replacement for '{}' stands for several layers with weights. Give a function that makes a new one each "
          "time.",
          key);
    }
    if (output_names_.empty())
      output_names_ = model.impl().graph() ? model.output_names() : std::vector<std::string>{""};
    return {model, layout_, output_names_, has_guessed_};
  }

 private:
  struct Problem {
    std::string path;
    std::string name;
    std::string class_name;
    std::string cause;
  };

  [[noreturn]] void refuse_layers() const {
    std::string lines;
    for (const Problem& problem : problems_)
      lines += sprint("  '{}' ({}): {}\n", problem.path, problem.class_name, problem.cause);
    const Problem& first = problems_.front();
    fail(
        "It has {} that tahr can't make:\n{}Supply a replacement for each, by its name or by its class. It gets the "
        "stored weights.\n"
        "  C++:    load_model(path, {{.replacements = {{{{{}, my_layer}}}}}})\n"
        "  Python: tahr.load_model(path, replacements={{{}: my_layer}})\n"
        "A function from the stored config to a new layer will do as well, and serves a whole class such as {}.",
        count_of(problems_.size(), "layer"), lines, Config(first.name), Config(first.name), Config(first.class_name));
  }

  static void build_from(const Config& build_config, const Model& model) {
    const Config stored = legacy::plain(build_config["input_shape"]);
    if (!stored.is_list() || stored.as_list().empty()) return;
    std::vector<Shape> shapes;
    for (const Config& sizes : stored.at(0).is_list() ? stored.as_list() : Config::List{stored}) {
      Shape& shape = shapes.emplace_back();
      for (const Config& size : sizes.as_list()) shape.push_back(size.is_null() ? kAnySize : size.as_int());
    }
    model.build(shapes);
  }

  /// Undefined for an op, and for a layer that is among the problems. `path` is empty for the whole model.
  Layer make(const Config& entry, const std::string& path) {
    if (++layer_count_ > kMostLayers) fail("It has more than {} layers, which is the limit.", with_commas(kMostLayers));
    if (const Layer shared = find_shared(entry); shared.defined()) return shared;
    const std::string class_name = legacy::bare_name(entry.at("class_name"));
    const std::string name = name_of(entry);
    std::vector<std::string> keys{name, class_name, entry["class_name"].as_string()};
    // Only the outermost model's steps run.
    if (path.empty() && entry.contains(legacy::kOwnSteps)) keys.push_back(entry[legacy::kOwnSteps].as_string());
    const bool is_given =
        std::ranges::any_of(keys, [&](const std::string& key) { return replacements_.contains(key); });
    const size_t known_problems = problems_.size();
    const size_t known_replaced = replaced_.size();
    const bool has_graph = graphs_ && !is_given && graphs_->has(path);
    Layer layer = replace(entry, keys);
    if (has_graph && !graphs_->is_built_in(path) && !is_users_class(entry) && !names_replaced_layer(entry)) {
      layer = graphs_->stand_in(path, entry);
    } else if (!layer.defined() && is_model_entry(entry)) {
      if (is_authors_model(entry) && !is_given) {
        problems_.push_back({path.empty() ? name : path, name, class_name,
                             "Its class is the author's own, and may have its own call or train_step. To open it as a "
                             "plain model, give None, or Layer() in C++, as its replacement."});
      }
      layer = make_model(entry, path);
    } else if (!layer.defined()) {
      const Named<Layers> inner = make_inner_layers(entry, path);
      try {
        layer = make_plain(entry, inner);
      } catch (const InputError& error) {
        problems_.push_back({path.empty() ? name : path, name, class_name, error.what()});
      }
    }
    // A graph would pass over a replacement inside it.
    if (has_graph && problems_.size() > known_problems && replaced_.size() == known_replaced) {
      problems_.resize(known_problems);
      layer = graphs_->stand_in(path, entry);
    }
    if (!layer.defined()) return layer;
    if (entry["build_config"].is_dict()) layer.impl().build_from_config(legacy::plain(entry["build_config"]));
    layout_.note_class(layer, class_name == "Model" ? "Functional" : class_name);
    if (entry.contains(kSharedId)) shared_[entry[kSharedId].dump()] = layer;
    if (!entry.contains(kSharedId) && may_guess_) unmarked_[name] = {entry, layer};
    return layer;
  }

  /// Whether the program has registered a class of its own for it.
  static bool is_users_class(const Config& entry) {
    const std::string class_name = legacy::bare_name(entry["class_name"]);
    return layer_registry().contains(class_name) && !is_built_in_layer(class_name);
  }

  bool names_replaced_layer(const Config& entry) const {
    bool found = false;
    rewritten(entry["config"], [&](const Config& value) {
      if (!value.contains("class_name") || !value["class_name"].is_string()) return found;
      return found = found || replacements_.contains(name_of(value)) ||
                     replacements_.contains(legacy::bare_name(value["class_name"]));
    });
    return found;
  }

  bool is_authors_model(const Config& entry) const {
    const Config& name = entry["class_name"];
    if (name == "Functional") return false;
    return (name != Config("Sequential") && name != Config("Model")) || legacy::is_custom(entry, origin_);
  }

  /// Keras loses the mark on a shared layer's first appearance if that is in a nested model, so a marked layer is
  /// also the same as an earlier one with its very config.
  Layer find_shared(const Config& entry) {
    if (!entry.contains(kSharedId)) return {};
    const std::string id = entry[kSharedId].dump();
    if (shared_.contains(id)) return shared_[id];
    const auto earlier = unmarked_.find(name_of(entry));
    if (earlier == unmarked_.end() || entry["class_name"] == "InputLayer") return {};
    const auto unmarked = [](const Config& of) {
      return rewritten(of["config"], [](Config& value) {
        value.erase(kSharedId);
        return false;
      });
    };
    if (unmarked(entry) != unmarked(earlier->second.first)) return {};
    has_guessed_ = true;
    return shared_[id] = earlier->second.second;
  }

  Layer replace(const Config& entry, const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      const auto found = replacements_.find(key);
      if (found == replacements_.end()) continue;
      const Layer layer = found->second.make(legacy::plain(entry["config"]));
      if (!layer.defined()) return {};
      if (entry["config"].is_dict() && entry["config"]["trainable"] == Config(false)) layer.set_trainable(false);
      if (std::ranges::count(replaced_, layer) > 0) reused_.emplace_back(layer, key);
      return replaced_.emplace_back(layer);
    }
    return {};
  }

  Named<Layers> make_inner_layers(const Config& entry, const std::string& path) {
    Named<Layers> inner;
    for (const auto& [option, value] : entry.at("config").as_dict()) {
      if (is_inner_layer(option, value)) inner.emplace_back(option, Layers{make(value, child(path, value))});
      if (!value.is_list() ||
          (entry["class_name"] != Config("Pipeline") && entry["class_name"] != Config("StackedRNNCells")))
        continue;
      Layers& list = inner.entry(option);
      for (const Config& item : value.as_list()) list.push_back(make(item, child(path, item)));
    }
    return inner;
  }

  Layer make_plain(const Config& entry, const Named<Layers>& inner) const {
    const std::string class_name = legacy::bare_name(entry["class_name"]);
    if (legacy::is_tf_op_layer(entry) || legacy::is_keras_op(entry, origin_)) {
      if (!entry.contains("inbound_nodes")) fail("An op can't be a step of a Sequential.");
      if (legacy::is_tf_op_layer(entry)) legacy::require_known_tf_op(entry);
      if (!legacy::is_tf_op_layer(entry) && !op_registry().contains(class_name)) fail("tahr doesn't have this op.");
      return {};
    }
    if (class_name == "Lambda") fail("It holds code, which tahr never runs.");
    if (legacy::keras_bert_layers().contains(class_name)) {
      return legacy::keras_bert_layers().create(class_name, legacy::upgrade_layer(entry, origin_)["config"]);
    }
    // tahr may have gained a class of that name since it saved the user's.
    const bool is_namesake = origin_.is_tahr && entry["module"] == "keras.layers" &&
                             entry["registered_name"].is_string() && is_built_in_layer(class_name) &&
                             layer_registry().has_field_table(class_name);
    if (is_namesake || (legacy::is_custom(entry, origin_) &&
                        (is_built_in_layer(class_name) || !layer_registry().contains(class_name)))) {
      fail("Its class is the author's own, and its code isn't in the file.");
    }
    const Config upgraded = legacy::upgrade_layer(entry, origin_);
    const std::string& known_as = upgraded["class_name"].as_string();
    if (!layer_registry().contains(known_as)) fail("tahr doesn't have this class.");
    for (const auto& [option, value] : entry["config"].as_dict()) refuse_lookalike_option(option, value, origin_);
    Arguments arguments(upgraded["config"]);
    if (is_built_in_layer(known_as)) defer_unknown_initializers(arguments, entry["config"], origin_);
    for (const auto& [option, layers] : inner) {
      if (!std::ranges::all_of(layers, &Layer::defined)) return {};
      const Config& stored = entry["config"][option];
      arguments.config.erase(option);
      arguments.objects.entry(option) = stored.is_list()                 ? std::any(layers)
                                        : option.ends_with("activation") ? std::any(activation_of(layers[0], stored))
                                                                         : std::any(layers[0]);
    }
    const Layer layer = layer_registry().create(known_as, arguments);
    return has_keras2_masks_ || entry.contains(legacy::kKeras2Masks) ? legacy::with_keras2_masks(layer) : layer;
  }

  static std::string child(const std::string& path, const Config& entry) {
    return path.empty() ? (name_of(entry).empty() ? "?" : name_of(entry)) : path + "/" + name_of(entry);
  }

  Layer make_model(const Config& entry, const std::string& path) {
    Config config = legacy::upgrade_model(entry, origin_);
    if (strips_masks_ && config.contains("input_layers")) config = legacy::with_masks_stripped(config);
    std::vector<Member> members;
    size_t calls = 0;
    for (const Config& item : config.at("layers").as_list()) {
      const Layer layer = members.emplace_back(item, make(item, child(path, item))).layer;
      const size_t uses = item.contains("inbound_nodes") ? item["inbound_nodes"].as_list().size() : 1;
      calls += uses * (layer.defined() ? calls_in(layer) : 1);
      if (calls > kMostCalls) fail("It calls layers more than {} times, which is the limit.", with_commas(kMostCalls));
    }
    if (!problems_.empty()) return {};
    const ModelOptions options{.name = config["name"].is_string() ? config["name"].as_string() : ""};
    const Model model =
        config.contains("input_layers") ? make_functional(config, options, members) : make_sequential(options, members);
    Layers stored;
    for (const Member& member : members) {
      const bool is_listed =
          member.layer.defined() && (config.contains("input_layers") || member.layer.class_name() != "InputLayer");
      if (is_listed) stored.push_back(member.layer);
    }
    layout_.note_layers(model, stored);
    add_stored_weights(model, entry);
    keep_unused_keys(model, entry, !path.empty(), origin_);
    calls_[&model.impl()] = calls;
    if (path.empty() && config.contains("output_names")) output_names_ = strings_of(config["output_names"]);
    // In Keras 2 a frozen model trains nothing. In Keras 3 its layers decide.
    if (config["trainable"] == Config(false)) {
      origin_.before(3) ? model.set_trainable(false) : model.impl().trainable_flag().set(false);
    }
    return model;
  }

  size_t calls_in(const Layer& layer) const {
    if (const auto known = calls_.find(&layer.impl()); known != calls_.end()) return known->second + 1;
    size_t calls = 1;
    for (const Layer& inner : layer.layers()) calls += calls_in(inner);
    return calls;
  }

  static Model make_sequential(const ModelOptions& options, const std::vector<Member>& members) {
    Layers layers;
    for (const Member& member : members) layers.push_back(member.layer);
    return Sequential(layers, options);
  }

  static Model make_functional(const Config& config, ModelOptions options, std::vector<Member>& members) {
    Wiring wiring(members);
    wiring.make_calls();
    options.input_keys = strings_of(config["input_keys"]);
    options.output_keys = strings_of(config["output_keys"]);
    options.allow_unused_inputs = true;
    const Model model(wiring.tensors(config["input_layers"]), wiring.tensors(config["output_layers"]), options);
    for (const Member& member : members) {
      const std::string class_name = member.layer.defined() ? member.layer.class_name() : "";
      if (class_name != "AddLoss" && class_name != "AddMetric") continue;
      for (const Tensor& added : wiring.inputs_of(member)) {
        class_name == "AddLoss" ? model.add_loss(added)
                                : model.add_metric(added, member.layer.config()["metric_name"].as_string());
      }
    }
    return model;
  }

  const FileOrigin& origin_;
  const Replacements& replacements_;
  bool may_guess_;
  carried::MemberReader* graphs_;
  bool has_guessed_ = false;
  bool strips_masks_ = false;
  bool has_keras2_masks_ = false;
  Layout layout_;
  std::vector<std::string> output_names_;
  std::vector<Problem> problems_;
  size_t layer_count_ = 0;
  std::unordered_map<std::string, Layer> shared_;
  std::unordered_map<std::string, std::pair<Config, Layer>> unmarked_;
  std::unordered_map<const LayerImpl*, size_t> calls_;
  Layers replaced_;
  std::vector<std::pair<Layer, std::string>> reused_;
};

}  // namespace

Deserialized deserialize_model(const Config& entry, const FileOrigin& origin, const Replacements& replacements,
                               bool may_guess, carried::MemberReader* graphs) {
  return Builder(origin, replacements, may_guess, graphs).build(legacy::upgrade_keras_bert(entry, origin));
}

}  // namespace tahr
