#include "tahr/nn/layers/op_layers.h"

#include "tahr/core/text.h"
#include "tahr/graph/graph.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/ops/catalog.h"
#include "tahr/ops/seed_argument.h"
#include "tahr/runtime/random_scope.h"

namespace tahr {
namespace {

using Kind = OpParameter::Kind;

class OpLayer : public LayerImpl {
 public:
  OpLayer(const OpDeclaration& op, const Config& config)
      : LayerImpl(std::string(op.class_name), config["name"].is_null() ? "" : config["name"].as_string()), op(op) {
    autocast = false;
    dtype_policy_ = {};
    require_known_options(op, config);
    for (const OpParameter& parameter : op.parameters) {
      if (!config.is_null() && config.contains(parameter.name)) {
        options_.set(parameter.name, config[parameter.name]);
      } else if (!parameter.takes_tensors() || !parameter.in_call) {
        if (!parameter.default_value) fail("{} needs the option '{}'.", op.class_name, parameter.name);
        options_.set(parameter.name, Config::parse(parameter.default_value));
      }
    }
    if (op.is_random())
      seed_ = add_seed_generator(options_["seed"].is_null() ? std::nullopt : std::optional(options_["seed"].as_int()));
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override { return apply_op(op, arguments_for(inputs)); }
  Config config() const override { return options_; }

  Tree::List arguments_for(const Tensors& inputs) const {
    size_t taken = 0;
    const auto resolve = [&](const Config& reference) -> Tree {
      if (!reference.contains("input")) return {};
      const auto index = static_cast<size_t>(reference["input"].as_int());
      if (index >= inputs.size()) fail("Its config names the input {}, and it has {}.", index, inputs.size());
      taken = std::max(taken, index + 1);
      return reference.contains("axis") ? Tree(inputs[index].dim(Argument<int>::from(reference["axis"].as_int())))
                                        : inputs[index];
    };
    Tree::List arguments;
    size_t next = 0;
    for (const OpParameter& parameter : op.parameters) {
      if (parameter.name == "seed") {
        arguments.push_back(Argument<Seed>::to(seed_));
      } else if (options_.contains(parameter.name)) {
        arguments.push_back(Tree::from_config(options_[parameter.name], resolve));
      } else if (parameter.kind != Kind::Tensor) {
        arguments.push_back(Tree::list_of(part(inputs, std::exchange(next, inputs.size()))));
      } else if (next < inputs.size() || !parameter.default_value) {
        expect_input_count(inputs.size(), next + 1, SIZE_MAX);
        arguments.emplace_back(inputs[next++]);
      } else {
        arguments.push_back(default_of(parameter));
      }
    }
    // A random op may have one more, which only joins it to its model.
    expect_input_count(inputs.size(), 0, std::max(next, taken) + op.is_random());
    return arguments;
  }

  const OpDeclaration& op;

 private:
  Config options_ = Config::dict();
  Seed seed_;
};

/// Small constants stand in the config, as Keras has them.
Config numbers_of(const Tensor& tensor) {
  const auto number = [&](double value) {
    return tensor.dtype() == DType::Bool ? Config(value != 0)
           : is_float(tensor.dtype())    ? Config(value)
                                         : Config(static_cast<int64_t>(value));
  };
  if (tensor.rank() == 0) return number(bare_number(tensor).value_or(tensor.item()));
  Config list = Config::list();
  for (const double value : tensor.array().to_vector<double>()) list.push_back(number(value));
  return list;
}

}  // namespace

void require_known_options(const OpDeclaration& op, const Config& options) {
  std::vector<std::string> known{"name", "trainable"};
  for (const OpParameter& parameter : op.parameters) known.emplace_back(parameter.name);
  for (const auto& [name, value] : options.is_null() ? Config::Dict() : options.as_dict()) {
    if (std::ranges::count(known, name) == 0) fail_unknown(sprint("{} option", op.class_name), name, known);
  }
}

Registry<Layer>& op_registry() {
  static Registry<Layer> instance = [] {
    Registry<Layer> registry("op");
    for (const OpDeclaration* op : declared_ops()) {
      registry.add_factory(std::string(op->class_name),
                           [op](const Arguments& given) { return make_layer<OpLayer>(*op, given.config); });
      for (const std::string& other : names_in(op->other_classes)) registry.alias(other, op->class_name);
    }
    return registry;
  }();
  return instance;
}

const OpDeclaration& op_of_class(std::string_view class_name) {
  const auto found = std::ranges::find(declared_ops(), op_registry().canonical(class_name), &OpDeclaration::class_name);
  if (found == declared_ops().end()) fail("'{}' isn't one of tahr's own ops.", class_name);
  return **found;
}

const OpDeclaration* op_of(const Layer& layer) {
  const auto* op_layer = dynamic_cast<const OpLayer*>(&layer.impl());
  return op_layer ? &op_layer->op : nullptr;
}

Tree::List op_arguments(const Layer& layer, const Tensors& inputs) {
  return dynamic_cast<const OpLayer&>(layer.impl()).arguments_for(inputs);
}

Tensors call_as_layer(const OpDeclaration& op, const Tree::List& arguments, const std::string& name) {
  Tensors inputs;
  std::vector<size_t> configured;
  const bool has_one_operand = std::ranges::count_if(op.parameters, &OpParameter::takes_tensors) == 1;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const OpParameter& parameter = op.parameters[i];
    if (!parameter.takes_tensors() || !parameter.in_call || arguments[i].is_none()) {
      configured.push_back(i);
    } else if (parameter.kind == Kind::Tensor) {
      inputs.push_back(arguments[i].as_tensor());
    } else if (has_one_operand) {
      inputs = argument_from<Tensors>(parameter, arguments[i]);
    } else {
      configured.push_back(i);
    }
  }
  const auto refer = [&](const Tensor& tensor) {
    if (tensor.has_value() &&
        (tensor.rank() == 0 || (tensor.rank() == 1 && tensor.size(0) <= 64 && tensor.dtype() == DType::Int32)))
      return numbers_of(tensor);
    inputs.push_back(tensor);
    return Config::dict({{"input", inputs.size() - 1}});
  };
  Config config = Config::dict({{"name", name}});
  for (const size_t i : configured) {
    const bool is_seed = op.parameters[i].name == "seed";
    const Tree argument =
        is_seed ? Argument<Seed>::to(RandomScope::resolve(argument_from<Seed>(op.parameters[i], arguments[i])))
                : arguments[i];
    config.set(op.parameters[i].name, argument.to_config(refer));
  }
  if (!any_symbolic(inputs) && is_anchored(op)) inputs.push_back(TraceContext::current().recording.noise_anchor);
  if (!any_symbolic(inputs)) fail("It is called on no tensor of the model.");
  return make_layer<OpLayer>(op, config).call(inputs);
}

}  // namespace tahr
