#pragma once

#include "tahr/nn/activations.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/registry.h"

namespace tahr {

/// Lists the fields that every Keras layer has.
void describe_layer(Fields& fields, std::string& name, bool& trainable);

/// Gives a new layer those of its `given` options that every layer has, and that no struct of options holds.
void take_layer_options(const Layer& layer, const Config& given);

/// `arguments` with those of the `kept` options that it lacks.
Arguments with_kept_options(Arguments arguments, const Config& kept);

/// Gives the functions themselves, where a config has only their names.
class HasActivations {
 public:
  virtual ~HasActivations() = default;
  virtual Named<ActivationFunction> activations() const = 0;
};

/// The base of a built-in layer: it validates its options, keeps them, and gives them back as its config. `Options`
/// has a `describe`, and the members `name` and `trainable`, which `describe` leaves out.
template <class OptionsType, class Base = UnaryLayer>
class Configured : public Base, public BuiltInLayer, public HasActivations {
 public:
  using Options = OptionsType;

  Configured(const std::string& class_name, Options options)
      : Base(class_name, options.name, options.trainable), options_(std::move(options)) {
    Fields::write(class_name, options_);
    if constexpr (requires { options_.activity_regularizer; })
      this->activity_regularizer = options_.activity_regularizer;
  }

  Config config() const override { return arguments().config; }

  Arguments arguments() const override {
    Options copy = options_;
    return with_kept_options(Fields::write(this->class_name(), copy), this->kept_options);
  }

  Named<ActivationFunction> activations() const override {
    Named<ActivationFunction> found;
    if constexpr (requires { options_.activation; }) found.emplace_back("activation", options_.activation);
    if constexpr (requires { options_.recurrent_activation; })
      found.emplace_back("recurrent_activation", options_.recurrent_activation);
    return found;
  }

 protected:
  Options options_;
};

template <class Options>
struct WithLayerFields : Options {
  void describe(Fields& fields) {
    Options::describe(fields);
    describe_layer(fields, this->name, this->trainable);
  }
};

/// Registers a `Configured` layer under each of its class names.
template <class Impl>
void register_layer(Registry<Layer>& registry, std::initializer_list<const char*> class_names) {
  using Options = WithLayerFields<typename Impl::Options>;
  for (const char* class_name : class_names) {
    const auto make = [class_name](const Arguments& arguments) {
      const typename Impl::Options options = Fields::read<Options>(class_name, arguments);
      const Layer layer = make_layer<Impl>(class_name, options);
      take_layer_options(layer, arguments.config);
      return layer;
    };
    registry.add_factory(class_name, make, Fields::signature<Options>);
  }
}

/// Lists the run of options, from `activation` to `bias_constraint`, that Dense and the convolutions share.
template <class Options>
void describe_kernel_and_bias(Fields& fields, Options& options) {
  fields("activation", options.activation);
  fields("use_bias", options.use_bias);
  fields("kernel_initializer", options.kernel_initializer);
  fields("bias_initializer", options.bias_initializer);
  fields("kernel_regularizer", options.kernel_regularizer);
  fields("bias_regularizer", options.bias_regularizer);
  fields("activity_regularizer", options.activity_regularizer);
  fields("kernel_constraint", options.kernel_constraint);
  fields("bias_constraint", options.bias_constraint);
}

/// `options` with one member set: for the arguments that a handle's constructor takes by position.
template <class Options, class Member, class Value>
Options with(Options options, Member Options::* member, Value value) {
  options.*member = std::move(value);
  return options;
}

}  // namespace tahr
