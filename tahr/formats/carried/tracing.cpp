#include "tahr/formats/carried/tracing.h"

#include <algorithm>
#include <unordered_set>

#include "tahr/core/text.h"
#include "tahr/formats/carried/cargo.h"
#include "tahr/formats/carried/inputs.h"
#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/layout.h"
#include "tahr/nn/activations.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/layers/registry.h"

namespace tahr::carried {
namespace {

using portable::Point;

/// Whether an option holds a function or an object that `known` has only by the user's doing, if at all.
bool is_users(const Config& option, const NameIndex& known) {
  if (option.is_string()) return !known.contains(option.as_string()) || !known.has_field_table(option.as_string());
  if (!option.contains("class_name")) return false;
  const bool is_kerass = option["module"].is_string() && option["module"].as_string().starts_with("keras");
  return !is_kerass || is_users(option[option["class_name"] == "function" ? "config" : "class_name"], known);
}

bool has_users_option(const Layer& layer) {
  const Config config = layer.config();
  return std::ranges::any_of(config.as_dict(), [](const Config::Entry& entry) {
    const auto& [option, value] = entry;
    if (option.ends_with("activation"))
      return is_users(value, ActivationKind::registry()) && (value.is_string() || is_users(value, layer_registry()));
    return (option.ends_with("_regularizer") && is_users(value, RegularizerKind::registry())) ||
           (option.ends_with("_constraint") && is_users(value, ConstraintKind::registry()));
  });
}

bool is_plain_model(const Layer& layer) {
  return is_described(layer) && Model(layer).impl().class_with_own_call().empty();
}

bool has_class(const Layer& layer) {
  if (StandIn::of(layer)) return false;
  if (layer.class_name() == "Lambda") return trace_lambda(layer).model.defined();
  return is_plain_model(layer) || op_of(layer) || is_tahrs_own(layer);
}

void find_parts(const Layer& layer, const std::string& path, std::vector<Part>& parts, Layers& others) {
  if (is_plain_model(layer)) {
    for (const Layer& inner : Layout().layers(layer))
      find_parts(inner, path.empty() ? inner.name() : path + "/" + inner.name(), parts, others);
    return;
  }
  if (!needs_code(layer)) return others.push_back(layer);
  const auto known = std::ranges::find(parts, layer, &Part::layer);
  (known == parts.end() ? parts.emplace_back(layer) : *known).paths.push_back(path);
}

/// One call of a layer, as it was seen at each of some points.
struct Use {
  CallOptions options;
  std::vector<bool> is_masked;
  /// Of the inputs and then the masks, with kAnySize where they may vary.
  std::vector<TensorType> types;
  std::vector<Point> examples;
};

class UseWatch : CallWatch {
 public:
  explicit UseWatch(const std::vector<Part>& parts) {
    for (const Part& part : parts) uses[&part.layer.impl()];
  }

  void watch(const ModelInputs& inputs, const Point& point) {
    const Scoped<CallWatch*> watching(TraceContext::current().call_watch, this);
    turns_.clear();
    portable::Sample::of(inputs.predict, portable::with_shapes(inputs.types, point), {});
  }

  std::unordered_map<const LayerImpl*, std::vector<Use>> uses;

 private:
  void note(LayerImpl& layer, const Tensors& inputs, const CallOptions& options) override {
    if (!uses.contains(&layer)) return;
    Use use{options, {}, types_of(inputs)};
    use.options.mask.clear();
    for (const Tensor& input : inputs) {
      use.is_masked.push_back(input.mask().defined());
      if (input.mask().defined()) use.types.push_back(input.mask().type());
    }
    const size_t turn = turns_[&layer]++;
    Use& known = turn < uses[&layer].size() ? uses[&layer][turn] : uses[&layer].emplace_back(use);
    const Point& point = known.examples.emplace_back(portable::shapes_of(use.types));
    if (!std::ranges::equal(point, known.examples[0], {}, &Shape::rank, &Shape::rank))
      throw Entangled("Its calls vary.");
    for (size_t i = 0; i < point.size(); ++i) {
      for (size_t axis = 0; axis < point[i].size(); ++axis) {
        if (point[i][axis] != known.examples[0][i][axis]) known.types[i].shape[axis] = kAnySize;
      }
    }
  }

  std::unordered_map<const LayerImpl*, size_t> turns_;
};

StepFunction call_of(const Layer& layer, const Use& use, bool training) {
  return [=](const Tensors& arguments) {
    Tensors inputs = part(arguments, 0, use.is_masked.size());
    for (size_t i = 0, next = inputs.size(); i < inputs.size(); ++i) {
      if (use.is_masked[i]) inputs[i] = inputs[i].with_mask(arguments[next++]);
    }
    CallOptions options = use.options;
    options.training = training;
    Logs results;
    for (const Tensor& output : layer.call(inputs, options)) {
      results.emplace_back(kOutput, output);
      if (output.mask().defined()) results.emplace_back(kMask, output.mask());
    }
    for (const Tensor& loss : layer.impl().added_losses()) results.emplace_back(kLoss, loss);
    for (const auto& [name, value] : layer.impl().added_metrics())
      results.emplace_back(std::string(kMetric) + name, value);
    layer.impl().clear_additions();
    return results;
  };
}

std::vector<bool> flags_of(const auto& layers) {
  std::vector<bool> flags;
  for (const auto* layer : layers) flags.push_back(layer->trainable_flag().peek());
  return flags;
}

/// Traces one part's calls.
class PartTracer {
 public:
  PartTracer(const Model& model, Part& part) : cargo_(Cargo::of(model)), part_(part), options_{part.layer.name()} {
    for (const Layer& layer : Layout().flatten(part.layer)) {
      if (layer.class_name() != "InputLayer") layers_.push_back(&layer.impl());
    }
    part.code.is_built_in = has_class(part.layer);
  }

  void trace(const std::vector<Use>& uses) {
    Code& code = part_.code;
    std::vector<Use> traced;
    for (const Use& use : uses) {
      Call call{plain_arguments(use.options), use.is_masked};
      const auto serves = [&](const Call& other) {
        return other.arguments == call.arguments && other.is_masked == call.is_masked &&
               std::ranges::all_of(use.examples, [&](const Point& point) { return other.inference.takes(point); });
      };
      if (std::ranges::any_of(code.calls, serves)) continue;
      call.inference = opened(sprint("inference {}", traced.size()), call_of(part_.layer, use, false), use);
      note_recurrent_states(call.inference.variants.front());
      note_keywords(use.options, call.arguments);
      code.calls.push_back(call);
      traced.push_back(use);
    }
    choose_deciding(traced);
    for (size_t i = 0; i < traced.size(); ++i) trace_training(code.calls[i], traced[i], i);
  }

  OpenFunction opened(const std::string& purpose, const StepFunction& function, const Use& use) {
    OpenFunction& known = cargo_.traced[sprint("{}: {}", part_.paths.front(), purpose)];
    const auto is_taken = [&](const Point& point) { return known.takes(point); };
    if (known.variants.empty() || !std::ranges::all_of(use.examples, is_taken) ||
        !portable::computes_the_same(function, known, options_)) {
      known = portable::generalize(function, use.types, use.examples, options_);
    }
    return known;
  }

 private:
  /// They are the floats that are no weights, and that even a prediction changes.
  void note_recurrent_states(const portable::Variant& inference) {
    const Variables weights = part_.layer.weights();
    for (const int updated : inference.updates) {
      const Variable& state = inference.variables[updated];
      if (is_float(state.dtype()) && std::ranges::count(weights, state) == 0)
        part_.code.recurrent_states.push_back(state);
    }
  }

  void note_keywords(const CallOptions& options, const Config& plain) {
    std::vector<std::string>& known = part_.code.keywords;
    for (const auto& [key, value] : options.keywords.is_none() ? Tree::Dict() : options.keywords.as_dict()) {
      value.visit_tensors([](const Tensor& tensor) {
        if (tensor.defined()) throw Entangled("A tensor is among its keywords.");
      });
      known.push_back(key);
    }
    for (const char* key : {"use_causal_mask", "return_attention_scores"}) {
      if (plain.contains(key)) known.emplace_back(key);
    }
  }

  /// The layers as they are, all thawed and all frozen, each for as long as `action` runs.
  void for_each_freezing(const std::function<void()>& action) const {
    const std::vector<bool> present = flags_of(layers_);
    const auto set = [&](const std::vector<bool>& flags) {
      for (size_t i = 0; i < layers_.size(); ++i) layers_[i]->trainable_flag().set(flags[i]);
    };
    action();
    const std::shared_ptr<void> restore(nullptr, [&](void*) { set(present); });
    for (const bool trainable : {true, false}) {
      if (present == std::vector(present.size(), trainable)) continue;
      set(std::vector(present.size(), trainable));
      action();
    }
  }

  void choose_deciding(const std::vector<Use>& uses) {
    std::vector<const LayerImpl*> with_state;
    std::ranges::copy_if(layers_, std::back_inserter(with_state), [](const LayerImpl* layer) {
      return !std::ranges::all_of(layer->own_weights(), &Variable::trainable);
    });
    std::vector<std::pair<std::vector<bool>, std::vector<portable::Outline>>> seen;
    for_each_freezing([&] {
      seen.emplace_back().first = flags_of(with_state);
      for (size_t i = 0; i < uses.size(); ++i) {
        const OpenFunction& inference = part_.code.calls[i].inference;
        const StepFunction function = call_of(part_.layer, uses[i], true);
        portable::Samples samples(function, inference.argument_types(), options_);
        if (const portable::Sample* sample = samples.at(inference.variants[0].example))
          seen.back().second.push_back(sample->outline);
      }
    });
    for (const auto& [flags, outlines] : seen) {
      for (const auto& [other_flags, others] : seen) {
        if (outlines == others || part_.code.deciding == layers_) continue;
        part_.code.deciding = flags == other_flags ? layers_ : with_state;
      }
    }
  }

  void trace_training(Call& call, const Use& use, size_t number) {
    const StepFunction function = call_of(part_.layer, use, true);
    for_each_freezing([&] {
      const std::vector<bool> flags = flags_of(part_.code.deciding);
      if (std::ranges::count(call.training, flags, &Call::Training::trainable) > 0) return;
      if (portable::computes_the_same(function, call.inference, options_))
        return call.training.push_back({flags, call.inference});
      portable::Samples samples(function, use.types, options_);
      // Some code only predicts.
      if (!samples.at(call.inference.variants[0].example)) return;
      call.training.push_back({flags, opened(sprint("training {} {}", number, call.training.size()), function, use)});
    });
  }

  Cargo& cargo_;
  Part& part_;
  portable::TraceOptions options_;
  std::vector<const LayerImpl*> layers_;
};

std::vector<const OpenFunction*> functions_of(const Code& code) {
  std::vector<const OpenFunction*> functions;
  for (const Call& call : code.calls) {
    functions.push_back(&call.inference);
    for (const Call::Training& training : call.training) functions.push_back(&training.function);
  }
  return functions;
}

/// Throws unless each weight belongs to one part or to none, and each part reads only its own.
void require_apart(const Model& model, const std::vector<Part>& parts, const Layers& others) {
  std::unordered_map<const void*, const LayerImpl*> owners;
  for (const Variable& weight : model.weights()) owners[weight.identity()] = nullptr;
  for (const Part& part : parts) {
    for (const Variable& weight : part.layer.weights()) {
      const LayerImpl*& owner = owners[weight.identity()];
      if (owner && owner != &part.layer.impl()) throw Entangled("Two layers share a weight.");
      owner = &part.layer.impl();
    }
  }
  for (const Layer& other : others) {
    for (const Variable& weight : other.weights()) {
      if (owners[weight.identity()]) throw Entangled("Two layers share a weight.");
    }
  }
  for (const Part& part : parts) {
    for (const OpenFunction* function : functions_of(part.code)) {
      for (const Variable& variable : function->variants[0].variables) {
        const auto owner = owners.find(variable.identity());
        if (owner != owners.end() && owner->second != &part.layer.impl()) throw Entangled("It reads another's weight.");
      }
    }
  }
}

void trace_each(const Model& model, const ModelInputs& inputs, std::vector<Part>& parts) {
  UseWatch watch(parts);
  const std::vector<Point> points = portable::find_examples(inputs.predict, inputs.types, inputs.examples);
  for (const Point& point : points) watch.watch(inputs, point);
  for (Part& part : parts) {
    if (StandIn::of(part.layer)) continue;
    const std::vector<Use>& uses = watch.uses[&part.layer.impl()];
    PartTracer(model, part).trace(uses);
    for (const Use& use : uses) {
      const auto takes_all = [&](const Call& call) {
        return std::ranges::all_of(
            use.examples, [&](const Point& point) { return call.inference.variants[0].sizes_for(point).has_value(); });
      };
      if (std::ranges::none_of(part.code.calls, takes_all)) throw Entangled("Its inputs' sizes depend on each other.");
    }
    if (uses.empty()) throw Entangled("It is called only in training.");
  }
  for (size_t i = 0; i < inputs.promised.size(); ++i) {
    for (size_t axis = 0; axis < inputs.promised[i].size(); ++axis) {
      if (inputs.promised[i][axis] == kAnySize && points.front()[i][axis] == points.back()[i][axis])
        throw Entangled("It takes only some sizes.");
    }
  }
}

Parts trace_whole(const Model& model, const ModelInputs& inputs) {
  Part whole{model, {""}};
  PartTracer tracer(model, whole);
  const Use use{inputs.options, std::vector<bool>(inputs.types.size()), inputs.types, inputs.examples};
  tracer.trace({use});
  Call& call = whole.code.calls.front();
  call.arguments = Config::dict();

  Ends& ends = whole.code.ends.emplace(inputs.names);
  ends.has_input_keys = inputs.has_keys;
  ends.has_own_steps = model.impl().has_own_steps();
  std::vector<std::string> keys;
  const StepFunction predict = [&](const Tensors& x) {
    Logs outputs = inputs.predict(x);
    keys = outputs.names();
    for (auto& output : outputs) output.first = kOutput;
    return outputs;
  };
  const StepFunction outputs_of_call = [&](const Tensors& x) {
    Logs results = call_of(model, use, false)(x);
    std::erase_if(results, [](const auto& result) { return result.first != kOutput; });
    return results;
  };
  const std::vector<TensorType> types = portable::with_shapes(inputs.types, call.inference.variants[0].example);
  if (portable::Sample::of(predict, types, {}).outline != portable::Sample::of(outputs_of_call, types, {}).outline)
    ends.predict = tracer.opened("predict", predict, use);
  const bool is_declared = model.impl().graph() && model.outputs().size() == keys.size();
  ends.has_output_keys = is_declared ? !model.impl().options().output_keys.empty() : std::ranges::count(keys, "") == 0;
  ends.outputs = output_names(model, keys);

  if (inputs.are_open_in(call.inference)) return {{whole}};
  return {
      {whole},
      sprint("Its code does other things at each size, so without that code it takes only {}.", call.inference.str())};
}

}  // namespace

bool needs_code(const Layer& layer) {
  if (!has_class(layer)) return true;
  if (is_plain_model(layer)) return std::ranges::any_of(layer.layers(), needs_code);
  if (op_of(layer)) return false;
  // A built-in layer makes its other parts itself.
  for (const Layer& inner : constructed_from(layer)) {
    if (needs_code(inner)) return true;
  }
  return has_users_option(layer);
}

Parts trace_parts(const Model& model, bool may_trace) {
  std::vector<Part> parts;
  Layers others;
  find_parts(model, "", parts, others);
  const auto is_stand_in = [](const Part& part) { return StandIn::of(part.layer) != nullptr; };
  for (Part& part : parts) {
    if (!is_stand_in(part)) continue;
    if (!StandIn::of(part.layer)->code) fail("The layer '{}' was taken out of a saved graph.", part.layer.name());
    part.code = *StandIn::of(part.layer)->code;
  }
  if (!may_trace || !ModelInputs::are_known(model)) std::erase_if(parts, std::not_fn(is_stand_in));
  if (std::ranges::all_of(parts, is_stand_in)) return {parts};

  const ModelInputs inputs(model);
  const Scoped kept(model.impl().sample, model.impl().sample);
  if (parts.front().layer == model) return trace_whole(model, inputs);
  try {
    require_apart(model, parts, others);
    trace_each(model, inputs, parts);
    require_apart(model, parts, others);
    return {parts};
  } catch (const InputError&) {
    return trace_whole(model, inputs);
  }
}

}  // namespace tahr::carried
