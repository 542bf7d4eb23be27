#include "tahr/formats/carried/stand_ins.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/shape_probe.h"

namespace tahr::carried {
namespace {

bool takes_inputs(const Call& call, const Tensors& inputs) {
  const std::vector<TensorType> types = call.inference.argument_types();
  for (size_t i = 0; i < inputs.size() && inputs.size() == call.is_masked.size(); ++i) {
    if (!types[i].shape.admits(inputs[i].shape())) return false;
  }
  return inputs.size() == call.is_masked.size();
}

/// A call that had masks takes inputs without them too.
const Call& choose_call(const Code& code, const Tensors& inputs, const CallOptions& options) {
  const Config arguments = plain_arguments(options);
  const Call* usable = nullptr;
  std::vector<std::string> known;
  for (const Call& call : code.calls) {
    const bool has_masks = std::ranges::count(call.is_masked, true) > 0;
    known.push_back(call.inference.str() + (has_masks ? ", masks included" : ", with no mask") +
                    (call.arguments.as_dict().empty() ? "" : sprint(" and with {}", call.arguments)));
    if (call.arguments != arguments || !takes_inputs(call, inputs)) continue;
    const auto has_mask = [](const Tensor& input) { return input.mask().defined(); };
    if (std::ranges::equal(call.is_masked, inputs, {}, {}, has_mask)) return call;
    if (std::ranges::equal(call.is_masked, inputs, std::greater_equal(), {}, has_mask)) usable = &call;
  }
  if (!usable) fail("Its saved graph takes {}. Any other call needs its code.", join(known, "; or "));
  return *usable;
}

Tensors with_masks(const Call& call, const Tensors& inputs) {
  const std::vector<TensorType> types = call.inference.argument_types();
  Tensors arguments = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.is_masked[i]) continue;
    const int rank = std::min(types[arguments.size()].shape.rank(), inputs[i].rank());
    arguments.push_back(inputs[i].mask().defined() ? inputs[i].mask()
                                                   : ops::ones(inputs[i].shape().sub(0, rank), DType::Bool));
  }
  return arguments;
}

const OpenFunction& training_function(const Code& code, const Call& call) {
  std::vector<bool> trainable;
  std::vector<std::string> names;
  for (const LayerImpl* layer : code.deciding) {
    trainable.push_back(layer->trainable());
    if (names.size() < 3) names.push_back(sprint("'{}'", layer->name()));
  }
  const auto found = std::ranges::find(call.training, trainable, &Call::Training::trainable);
  if (found != call.training.end()) return found->function;
  if (code.deciding.empty()) fail("It has no saved graph for training. Training it needs its code.");
  fail(
      "What it computes depends on which of its layers are frozen, such as {}. Its saved graphs are for all of them "
      "frozen, none, and those that were when it was saved. Any other choice needs its code.",
      join(names));
}

/// Shapes are inferred at sizes that only stand in for real ones, and may be past its limits.
Logs placeholders(const OpenFunction& function, const Tensors& arguments) {
  const portable::Variant& variant = function.variants.front();
  const std::vector<Shape> shapes = portable::shapes_of(types_of(arguments));
  if (!std::ranges::equal(shapes, variant.example, {}, &Shape::rank, &Shape::rank)) return function(arguments);
  const portable::Sizes sizes(variant.terms, shapes);
  Logs results;
  for (const portable::OpenType& type : variant.output_types())
    results.emplace_back(variant.output_names[results.size()], parameter(sizes(type)));
  return results;
}

template <class Base>
class StandInFor : public Base, public StandIn {
 public:
  template <class... Args>
  explicit StandInFor(const Args&... args) : Base(args...) {
    // Its graphs do their own casting.
    this->autocast = false;
    this->dtype_policy_ = {};
  }

  Tensors call(const Tensors& inputs, const tahr::Call& context) override {
    if (!code)
      fail("It is a part of a saved graph, and can't be called on its own. Call what holds it, or load its class.");
    const Call& call = choose_call(*code, inputs, context.options);
    const Tensors arguments = with_masks(call, inputs);
    if (is_probing()) return outputs_among(placeholders(call.inference, arguments));
    return outputs_among((context.training ? training_function(*code, call) : call.inference)(arguments));
  }

  bool takes_positional() const override { return true; }
  bool takes_keyword(std::string_view name) const override {
    return code && std::ranges::count(code->keywords, name) > 0;
  }

  Config config() const override { return entry["config"].is_dict() ? entry["config"] : Config::dict(); }
  Named<Layer> sublayers() const override { return inside; }
  Named<Layer> sublayers_by_key() const override { return inside_by_key; }

  void reset_own_states() const override {
    for (const Variable& state : code ? code->recurrent_states : Variables())
      state.assign(Array::zeros(state.shape(), state.dtype()));
  }

  std::optional<Named<Array>> save_own_variables() const override {
    if (weight_keys.empty()) return {};
    Named<Array> store;
    for (const Variable& weight : this->own_weights()) store.emplace_back(weight_keys[store.size()], weight.array());
    return store;
  }

  bool loads_own_variables() const override { return !weight_keys.empty(); }

  void load_own_variables(const Named<Array>& stored) override {
    for (size_t i = 0; const Variable& weight : this->own_weights()) weight.assign(stored[weight_keys[i++]]);
  }

  Config present_entry() override {
    std::unordered_map<std::string, bool> trainable;
    for (const Layer& layer : this->handle().flatten()) trainable[layer.name()] = layer.impl().trainable_flag().peek();
    return legacy::rewritten(entry, [&](Config& value) {
      if (value.contains("trainable") && value["name"].is_string() && trainable.contains(value["name"].as_string()))
        value.set("trainable", trainable[value["name"].as_string()]);
      return false;
    });
  }

 private:
  Tensors outputs_among(const Logs& results) {
    Tensors outputs;
    for (const auto& [role, tensor] : results) {
      if (role == kOutput) outputs.push_back(tensor);
      if (role == kMask && !outputs.empty()) outputs.back() = outputs.back().with_mask(tensor);
      if (role == kLoss) this->add_loss(tensor);
      if (role.starts_with(kMetric)) this->add_metric(tensor, role.substr(kMetric.size()));
    }
    return outputs;
  }
};

class ModelStandIn : public StandInFor<ModelImpl> {
 public:
  using StandInFor::StandInFor;

  /// A description with its inputs and outputs, so that they have names and shapes as any model's do.
  void set_code(Code given) override {
    code = std::move(given);
    const Ends& ends = *code->ends;
    const OpenFunction& function = code->calls.front().inference;
    Tensors inputs;
    for (const auto& [dtype, shape] : function.argument_types()) {
      if (inputs.size() == ends.inputs.size() || shape.empty()) fail("A model's graph has other inputs than it names.");
      const auto rows = shape[0] == kAnySize ? std::nullopt : std::optional(shape[0]);
      inputs.push_back(Input(shape.from(1), {rows, std::string(to_string(dtype)), ends.inputs[inputs.size()]}));
    }
    Tensors outputs;
    const OpenFunction& giver = ends.predict ? *ends.predict : function;
    for (size_t i = 0; const TensorType& type : giver.output_types()) {
      if (giver.variants[0].output_names[i++] != kOutput) continue;
      if (outputs.size() == ends.outputs.size()) fail("A model's graph has more outputs than it names.");
      const Layer end = make_stand_in("Output", ends.outputs[outputs.size()], nullptr);
      outputs.push_back(LayerCall::record(end, inputs, {}, {type}).front());
    }
    if (inputs.size() != ends.inputs.size() || outputs.size() != ends.outputs.size() || inputs.empty())
      fail("A model's graph has fewer inputs or outputs than it names.");
    graph_.emplace(name(), inputs, outputs);
  }

  const ModelGraph* graph() const override { return graph_ ? &*graph_ : nullptr; }
  bool has_own_steps() const override { return code->ends->has_own_steps; }

  Tensors call(const Tensors& inputs, const tahr::Call& context) override {
    return StandInFor::call(conformed(inputs), context);
  }

  Tensors predict_step(const Tensors& x) override {
    if (!code->ends->predict) return ModelImpl::predict_step(x);
    const OriginScope scope(name());
    Tensors outputs;
    for (const auto& output : (*code->ends->predict)(conformed(x))) outputs.push_back(output.second);
    return outputs;
  }

 private:
  /// As any model does, it adds or drops a last axis of size one.
  Tensors conformed(Tensors inputs) const {
    for (size_t i = 0; i < std::min(inputs.size(), graph_->inputs.size()); ++i) {
      const Shape& wanted = graph_->inputs[i].shape();
      if (inputs[i].rank() == wanted.rank() + 1 && inputs[i].size(-1) == 1) inputs[i] = ops::squeeze(inputs[i], -1);
      if (inputs[i].rank() + 1 == wanted.rank() && wanted.back() == 1) inputs[i] = ops::expand_dims(inputs[i], -1);
    }
    return inputs;
  }

  std::optional<ModelGraph> graph_;
};

}  // namespace

Config plain_arguments(const CallOptions& options) {
  Config plain = Config::dict();
  const auto note = [&](const std::string& key, const Tree& tree) {
    Config values;
    tree.map([&](const Tree& leaf) {
      if (leaf.is_open_size()) throw Entangled("It is called with a size that the model leaves open.");
      if (!leaf.is_none() && !leaf.is_tensor()) values.push_back(leaf.to_config({}));
      return leaf;
    });
    if (!values.is_null()) plain.set(key, values);
  };
  note("positional", options.positional);
  for (const auto& [key, value] : options.keywords.is_none() ? Tree::Dict() : options.keywords.as_dict())
    note(key, value);
  if (options.use_causal_mask) note("use_causal_mask", true);
  if (options.return_attention_scores) note("return_attention_scores", true);
  if (!options.initial_state.empty() || options.attention_mask.defined())
    throw Entangled("It is called with an initial_state or an attention_mask, which its saved graph doesn't take so.");
  return plain;
}

Layer make_stand_in(const std::string& class_name, const std::string& name, const Ends* ends) {
  if (!ends) return make_layer<StandInFor<LayerImpl>>(class_name, name);
  ModelOptions options{.name = name};
  if (ends->has_input_keys) options.input_keys = ends->inputs;
  if (ends->has_output_keys) options.output_keys = ends->outputs;
  return make_layer<ModelStandIn>(class_name, options);
}

}  // namespace tahr::carried
