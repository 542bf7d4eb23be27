#include "tahr/formats/calls.h"

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/graph/op_types.h"
#include "tahr/nn/layers/attention.h"
#include "tahr/nn/layers/images/scene.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/layers/recurrent_cells.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

using Kind = OpParameter::Kind;
using Refer = std::function<Config(const Tensor&)>;

/// MultiHeadAttention takes its inputs, and their masks, as separate arguments.
constexpr const char* kAttentionInputs[] = {"query", "value", "key"};

void append(Tensors& all, const Tensors& more) { all.insert(all.end(), more.begin(), more.end()); }

Config tensor_to_config(const Tensor& tensor, const Refer& refer, bool may_be_number = true) {
  if (!tensor.defined()) return {};
  if (tensor.is_symbolic()) return refer(tensor);
  const Config numbers = array_to_config(tensor.array());
  if (tensor.rank() == 0 && may_be_number) return numbers;
  return Config::dict({{"class_name", "__numpy__"},
                       {"config", Config::dict({{"value", numbers}, {"dtype", to_string(tensor.dtype())}})}});
}

Config::List tensors_to_config(const Tensors& tensors, const Refer& refer) {
  Config::List items;
  for (const Tensor& tensor : tensors) items.push_back(tensor_to_config(tensor, refer));
  return items;
}

/// As a layer takes them: one alone, several in a list, or in a dictionary for a model that has keys.
Config packed(const Config::List& items, const LayerCall& call) {
  auto keys = is_model(call.layer) ? Model(call.layer).impl().options().input_keys : std::vector<std::string>();
  if (items.size() > 1 && dynamic_cast<const ImageLayerBase*>(&call.layer.impl()))
    keys = ImageLayerBase::keys_of(call.inputs);
  if (keys.size() != items.size()) return items.size() == 1 ? items[0] : Config::list(items);
  Config named;
  for (size_t i = 0; i < keys.size(); ++i) named.set(keys[i], items[i]);
  return named;
}

/// Keras takes the states of stacked cells in a list for each.
Config by_cell(const Config::List& states, const Layer& layer) {
  Config nested;
  auto next = states.begin();
  for (const size_t count : state_groups(layer)) {
    nested.push_back(Config::list({next, next + static_cast<ptrdiff_t>(count)}));
    next += static_cast<ptrdiff_t>(count);
  }
  return nested.is_null() ? Config::list(states) : nested;
}

bool has_open_size(const Tree& tree) {
  bool found = false;
  tree.map([&](const Tree& leaf) { return found |= leaf.is_open_size(); });
  return found;
}

/// An op's arguments as Keras's class takes them; none if that can't. Of a Reshape's sizes, one may be open.
std::optional<Tree::List> keras_arguments(const OpDeclaration& op, const LayerCall& call) {
  Tree::List arguments = op_arguments(call.layer, call.inputs);
  const Shape shape = call.outputs().front().shape();
  if (op.name == "reshape" && has_open_size(arguments[1]) && std::ranges::count(shape, kAnySize) <= 1)
    arguments[1] = Tree::list_of(shape);
  if (op.name == "gaussian_blur" && arguments[2].is_number()) arguments[2] = Tree::list({arguments[2], arguments[2]});
  for (size_t i = 0; i < arguments.size(); ++i) {
    bool has_tensor = false;
    arguments[i].visit_tensors([&](const Tensor&) { has_tensor = true; });
    if (has_open_size(arguments[i]) || (has_tensor && !op.parameters[i].in_call)) return std::nullopt;
  }
  return op.is_in_keras ? std::optional(arguments) : std::nullopt;
}

Config op_call_to_config(const OpDeclaration& op, const LayerCall& call, const Refer& refer) {
  const std::optional<Tree::List> arguments = keras_arguments(op, call);
  Config::List args = arguments ? Config::List() : tensors_to_config(call.inputs, refer);
  Config kwargs = Config::dict();
  for (size_t i = 0; arguments && i < arguments->size(); ++i) {
    const OpParameter& parameter = op.parameters[i];
    if (!parameter.in_call) continue;
    const Config value =
        (*arguments)[i].to_config([&](const Tensor& tensor) { return tensor_to_config(tensor, refer); });
    if (parameter.kind == Kind::Pack) {
      args.insert(args.end(), value.as_list().begin(), value.as_list().end());
    } else if (parameter.kind == Kind::Keywords) {
      for (const auto& [key, entry] : value.is_null() ? Config::Dict() : value.as_dict()) kwargs.set(key, entry);
    } else if (!parameter.default_value) {
      args.push_back(value);
    } else {
      kwargs.set(parameter.name, value);
    }
  }
  return Config::dict({{"args", Config::list(args)}, {"kwargs", kwargs}});
}

/// Whether a call has one argument, which is a tensor or a list of several.
bool is_flat(const Tree::List& positional) {
  if (positional.size() != 1 || !positional[0].is_list()) return positional.size() == 1 && positional[0].is_tensor();
  return positional[0].as_list().size() > 1 && std::ranges::all_of(positional[0].as_list(), &Tree::is_tensor);
}

/// Calls a layer that takes its arguments as the file has them.
Tensors call_as_stored(const Layer& layer, const Config& args, const Config& kwargs, const CallValues& values) {
  CallOptions options;
  Tree::Dict keywords;
  for (const auto& [key, value] : kwargs.as_dict()) {
    if (key == "training") {
      if (!value.is_null()) options.training = values.tree(value).as_bool();
    } else if (key == "mask" && (value.is_null() || !layer.impl().takes_keyword(key))) {
      options.mask = values.tensors(value);
    } else if (!value.is_null() || layer.impl().takes_keyword(key)) {
      keywords.emplace_back(key, values.tree(value));
    }
  }
  while (!options.mask.empty() && !options.mask.back().defined()) options.mask.pop_back();
  Tensors inputs;
  const Tree positional = values.tree(args).hollowed(inputs);
  if (!is_flat(positional.as_list()) || !keywords.empty()) {
    options.positional = positional;
    options.keywords = Tree::dict(keywords).hollowed(inputs);
  }
  if (!any_symbolic(inputs)) fail("It is called on no tensor of the model.");
  return layer.call(inputs, options);
}

}  // namespace

Tensors call_layer(const Layer& layer, const Config& args, const Config& kwargs, const CallValues& values) {
  if (layer.impl().takes_positional()) return call_as_stored(layer, args, kwargs, values);
  if (!args.as_list().empty() && args.at(0).is_dict() && args.at(0).contains("bounding_boxes") && !is_model(layer))
    fail("It is called with bounding boxes, which tahr's image layers don't move.");
  Tensors inputs = values.tensors(args);
  Tree::Dict keywords;
  for (const char* name : {"inputs", "sequences", "query", "value", "key"}) {
    if (!kwargs[name].is_null()) append(inputs, values.tensors(kwargs[name]));
  }
  while (!inputs.empty() && !inputs.back().defined()) inputs.pop_back();
  CallOptions options;
  // Keras lets a recurrent layer's state follow its input.
  if (inputs.size() > 1 && (layer.impl().config().contains("go_backwards") || layer.class_name() == "Bidirectional")) {
    options.initial_state = Tensors(inputs.begin() + 1, inputs.end());
    inputs.resize(1);
  }
  for (const auto& [key, value] : kwargs.as_dict()) {
    const auto* masked =
        std::ranges::find_if(kAttentionInputs, [&](const char* input) { return key == sprint("{}_mask", input); });
    if (value.is_null() || key == "inputs" || key == "sequences" || std::ranges::count(kAttentionInputs, key) > 0)
      continue;
    if (key == "training") {
      options.training = value.is_bool() ? value.as_bool() : value.as_int() != 0;
    } else if (key == "mask") {
      options.mask = values.tensors(value);
    } else if (masked != std::end(kAttentionInputs)) {
      const auto index = static_cast<size_t>(masked - kAttentionInputs);
      options.mask.resize(std::max(options.mask.size(), index + 1));
      options.mask[index] = values.tensor(value);
    } else if (key == "initial_state") {
      options.initial_state = values.tensors(value);
    } else if (key == "attention_mask") {
      options.attention_mask = values.tensor(value);
    } else if (key == "use_causal_mask") {
      options.use_causal_mask = value.as_bool();
    } else if (key == "return_attention_scores") {
      options.return_attention_scores = value.as_bool();
    } else if (layer.impl().takes_keyword(key)) {
      keywords.emplace_back(key, values.tree(value));
    } else {
      fail("It is called with the argument '{}', which tahr's layers don't take.", key);
    }
  }
  if (!keywords.empty()) options.keywords = Tree::dict(keywords);
  while (!options.mask.empty() && !options.mask.back().defined()) options.mask.pop_back();
  if (symbolic_operands(inputs, {}).empty()) fail("It is called on no tensor of the model.");
  return layer.call(inputs, options);
}

Tensors call_op(const Config& entry, const Config& args, const Config& kwargs, const CallValues& values) {
  const OpDeclaration& op = op_of_class(entry.at("class_name").as_string());
  const Config& options = entry.at("config");
  const Config::List& positional = args.as_list();
  if (entry["module"] == Config(kOwnOps)) {
    Tensors inputs;
    for (const Config& arg : positional) inputs.push_back(values.tensor(arg));
    if (!any_symbolic(inputs)) fail("It is called on no tensor of the model.");
    return op_registry().create(op.class_name, options).call(inputs);
  }
  require_known_options(op, options);
  Config named = kwargs;
  size_t next = 0;
  Tree::List arguments;
  for (const OpParameter& parameter : op.parameters) {
    const bool is_configured = options.contains(parameter.name);
    Config value = options[parameter.name];
    if (parameter.kind == Kind::Pack) {
      value = Config::list(
          {positional.begin() + static_cast<ptrdiff_t>(std::exchange(next, positional.size())), positional.end()});
    } else if (parameter.kind == Kind::Keywords) {
      value = std::exchange(named, Config::dict());
    } else if (parameter.in_call && !is_configured && next < positional.size()) {
      value = positional[next++];
    } else if (named.contains(parameter.name)) {
      value = named[parameter.name];
      named.erase(parameter.name);
    } else if (!is_configured) {
      if (!parameter.default_value) fail("{} needs the argument '{}'.", op.class_name, parameter.name);
      value = Config::parse(parameter.default_value);
    }
    arguments.push_back(values.tree(value));
  }
  for (const auto& [key, value] : named.as_dict()) {
    if (!value.is_null()) fail("It is called with the argument '{}', which {} doesn't take.", key, op.class_name);
  }
  if (next < positional.size())
    fail("It is called with {}, and {} takes {}.", count_of(positional.size(), "argument"), op.class_name, next);
  return call_as_layer(op, arguments, options["name"].is_null() ? "" : options["name"].as_string());
}

Config call_to_config(const LayerCall& call, const Refer& refer) {
  if (const OpDeclaration* op = op_of(call.layer)) return op_call_to_config(*op, call, refer);
  const CallOptions& options = call.options;
  const bool is_separate = has_attention_heads(call.layer);
  const Config::List inputs = tensors_to_config(call.inputs, refer);
  Config::List masks = tensors_to_config(options.mask, refer);
  Config kwargs = Config::dict();
  if (!masks.empty()) masks.resize(inputs.size());
  if (!masks.empty() && !is_separate) kwargs.set("mask", packed(masks, call));
  for (size_t i = 0; is_separate && i < masks.size(); ++i) {
    if (!masks[i].is_null()) kwargs.set(sprint("{}_mask", kAttentionInputs[i]), masks[i]);
  }
  if (!options.initial_state.empty())
    kwargs.set("initial_state", by_cell(tensors_to_config(options.initial_state, refer), call.layer));
  if (options.attention_mask.defined()) kwargs.set("attention_mask", tensor_to_config(options.attention_mask, refer));
  if (options.use_causal_mask) kwargs.set("use_causal_mask", true);
  if (options.return_attention_scores) kwargs.set("return_attention_scores", true);
  if (options.training) kwargs.set("training", *options.training);
  size_t next = 0;
  const auto stored = [&](const Tree& tree) {
    if (has_open_size(tree))
      fail("'{}' is called with a size that the model leaves open, which a file can't hold. Pass the tensor.",
           call.layer.name());
    return tree.filled(call.inputs, next).to_config([&](const Tensor& tensor) {
      return tensor_to_config(tensor, refer, false);
    });
  };
  if (inputs.size() > 1 && dynamic_cast<const SequenceCell*>(&call.layer.impl()))
    return Config::dict({{"args", Config::list({inputs[0], by_cell({inputs.begin() + 1, inputs.end()}, call.layer)})},
                         {"kwargs", kwargs}});
  const Config args = !options.positional.is_none()
                          ? stored(options.positional)
                          : Config::list(is_separate ? inputs : Config::List{packed(inputs, call)});
  const Config keywords = stored(options.keywords);
  for (const auto& [key, value] : keywords.is_null() ? Config::Dict() : keywords.as_dict()) kwargs.set(key, value);
  Config node = Config::dict({{"args", args}, {"kwargs", kwargs}});
  return options.training ? node.set(legacy::kPinsTraining, true) : node;
}

Config op_to_config(const LayerCall& call) {
  const OpDeclaration& op = *op_of(call.layer);
  const std::optional<Tree::List> arguments = keras_arguments(op, call);
  Config config = arguments ? Config::dict() : call.layer.impl().config();
  for (size_t i = 0; arguments && i < arguments->size(); ++i) {
    if (!op.parameters[i].in_call) config.set(op.parameters[i].name, (*arguments)[i].to_config({}));
  }
  const bool is_op = op.module.find('.') == std::string_view::npos;
  return Config::dict({{"module", arguments ? sprint("keras.src.{}{}", is_op ? "ops." : "", op.module) : kOwnOps},
                       {"class_name", op.class_name},
                       {"config", config.set("name", call.layer.name())},
                       {"registered_name", op.class_name}});
}

}  // namespace tahr
