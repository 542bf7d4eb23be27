// Layers and models, and the subclasses of them that are written in Python.

#include "python/binding/binding.h"
#include "python/binding/trees.h"
#include "tahr/core/text.h"
#include "tahr/graph/op_types.h"
#include "tahr/nn/diagram.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/images/scene.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/layers/preprocessing.h"
#include "tahr/nn/layers/recurrent_cells.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/summary.h"
#include "tahr/runtime/trace.h"

namespace tahr::python {
namespace {

using Text = const std::string&;
using Shapes = std::vector<Shape>;

template <class Base>
class PythonLayer : public Base, public Subclassed {
 public:
  template <class... Args>
  explicit PythonLayer(const Object& self, const Args&... args) : Base(args...), Subclassed(self) {}

  void build(const Shapes& shapes) override {
    call_method(self, "_on_build", shapes, this->built_for().first, this->built_for().second);
  }
  Tensors call(const Tensors& inputs, const Call& call) override {
    return call_method<Tensors>(self, "_on_call", inputs,
                                call.training_is_set ? std::optional(call.training) : std::nullopt,
                                call.options.positional, call.options.keywords);
  }
  bool takes_keyword(std::string_view name) const override {
    return call_method<bool>(self, "_on_takes_keyword", std::string(name));
  }
  bool takes_positional() const override { return true; }
  Tensors initial_states(const Shape& input) override {
    return call_method<Tensors>(self, "_on_initial_states", input);
  }
  Layer remade() const override { return call_method<Layer>(self, "_on_remake"); }
  Config config() const override { return call_method<Config>(self, "_on_config"); }
  Named<Layer> sublayers() const override { return call_method<Named<Layer>>(self, "_on_sublayers"); }
  Named<Layer> sublayers_by_key() const override { return call_method<Named<Layer>>(self, "_on_sublayers_by_key"); }
  std::optional<Variables> chosen_trainable_variables() const override {
    return call_method<std::optional<Variables>>(self, "_on_trainable_variables");
  }

  std::optional<Named<Array>> save_own_variables() const override {
    return call_method<std::optional<Named<Array>>>(self, "_on_save_own_variables");
  }
  bool loads_own_variables() const override { return call_method<bool>(self, "_on_loads_own_variables"); }
  void load_own_variables(const Named<Array>& stored) override { call_method(self, "_on_load_own_variables", stored); }
  std::optional<Config> build_config() const override {
    return call_method<std::optional<Config>>(self, "_on_build_config");
  }
  bool build_from_config(const Config& stored) override {
    return call_method<bool>(self, "_on_build_from_config", stored);
  }
};

class PythonModel : public PythonLayer<ModelImpl> {
 public:
  /// A subclass of a functional or Sequential model has that model as its `body`.
  PythonModel(const Object& self, Text class_name, const ModelOptions& options, Layer body)
      : PythonLayer(self, class_name, options), body_(std::move(body)) {}

  const ModelGraph* graph() const override { return body_.defined() ? Model(body_).impl().graph() : nullptr; }

  void visit_references(ReferenceVisitor& visitor) const override {
    if (!body_.defined()) return;
    // The Python object has the other handle.
    visitor.visit(body_);
    visitor.visit(body_);
  }

  Logs train_step(const TensorBatch& batch) override {
    return call_method<Logs>(self, "_on_step", std::string("train_step"), batch);
  }
  Logs test_step(const TensorBatch& batch) override {
    return call_method<Logs>(self, "_on_step", std::string("test_step"), batch);
  }
  Tensors predict_step(const Tensors& x) override {
    return call_method<Tensors>(self, "_on_predict_step", x, traced_keys().nesting, sample.positional);
  }
  void reset_metric_states() const override { call_method(self, "reset_metrics"); }
  Config own_compile_settings() const override { return call_method<Config>(self, "_on_compile_settings"); }
  std::string class_with_own_call() const override { return call_method<std::string>(self, "_on_own_call"); }
  std::string class_with_own_steps() const override { return call_method<std::string>(self, "_on_own_steps"); }
  bool has_own_steps() const override { return call_method<bool>(self, "_on_has_own_steps"); }
  std::vector<Optimizer> optimizers() const override {
    std::vector<Optimizer> all = ModelImpl::optimizers();
    for (const Optimizer& own : call_method<std::vector<Optimizer>>(self, "_on_optimizers")) {
      if (std::ranges::count(all, own) == 0) all.push_back(own);
    }
    return all;
  }

 private:
  Layer body_;
};

/// The layers among a layer's options, such as the one that a wrapper wraps.
Named<nb::object> layer_options(const Layer& layer) {
  Named<nb::object> layers;
  for (const auto& [option, object] : layer.impl().arguments().objects) {
    const auto* inner = std::any_cast<Layer>(&object);
    if (inner && inner->defined()) layers.emplace_back(option, to_python(*inner));
    if (const auto* list = std::any_cast<Layers>(&object)) layers.emplace_back(option, to_python(*list));
  }
  return layers;
}

bool takes_wide_integers(const Layer& layer) {
  return std::ranges::any_of(layer.flatten(), [](const Layer& each) { return each.impl().takes_wide_integers; });
}

/// Arrays keep the 64-bit types that the layer asks for.
Tensors inputs_for(const Layer& layer, const nb::object& inputs) {
  Tensors tensors;
  for (const nb::handle input : inputs) {
    const bool is_wide_array =
        !nb::hasattr(input, "_handle") && nb::cast<int>(nb::getattr(input, "itemsize", nb::int_(0))) == 8;
    if (is_wide_array) {
      const WideTypes wide = is_model(layer) ? Model(layer).impl().wide_types()
                                             : WideTypes{.floats = layer.dtype_policy().compute == DType::Float64,
                                                         .integers = takes_wide_integers(layer)};
      const auto array = from_python<Array>(input);
      tensors.push_back((is_float(array.dtype()) ? wide.floats : wide.integers) ? constant(array.copy())
                                                                                : from_python<Tensor>(input));
    } else {
      tensors.push_back(from_python<Tensor>(input));
    }
  }
  return tensors;
}

CallOptions call_options(const nb::object& keywords) {
  const Keywords given(keywords);
  CallOptions options;
  given.read("training", options.training);
  given.read("mask", options.mask);
  given.read("initial_state", options.initial_state);
  given.read("attention_mask", options.attention_mask);
  given.read("use_causal_mask", options.use_causal_mask);
  given.read("return_attention_scores", options.return_attention_scores);
  given.read("positional", options.positional);
  given.read("keywords", options.keywords);
  return options;
}

/// The masks of a built-in layer's outputs. Nothing that the call assigns or adds is kept.
Tensors output_masks(const Layer& layer, const Tensors& inputs) {
  Shapes shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  if (!layer.built()) layer.build(open_shapes(shapes));
  const Trace discarded;
  Tensors masks;
  for (const Tensor& output : layer.impl().call_as_part(inputs, {.training = false})) {
    masks.push_back(output.mask().defined() || !layer.impl().supports_masking ? output.mask() : inputs.at(0).mask());
  }
  return masks;
}

template <class T>
T held_or_none(const std::optional<Handle>& handle) {
  return handle ? std::any_cast<T>(handle->value) : T();
}

Variable add_weight(const Layer& layer, Text name, const Shape& shape, const nb::object& keywords) {
  const Keywords given(keywords);
  std::optional<Handle> initializer;
  std::optional<Handle> regularizer;
  std::optional<Handle> constraint;
  given.read("initializer", initializer);
  given.read("regularizer", regularizer);
  given.read("constraint", constraint);
  WeightOptions options{held_or_none<Initializer>(initializer), held_or_none<Regularizer>(regularizer),
                        held_or_none<Constraint>(constraint)};
  given.read("trainable", options.trainable);
  given.read("dtype", options.dtype);
  given.read("autocast", options.autocast);
  return layer.impl().add_weight(name, shape, options);
}

Handle make_lambda(const Lambda::Function& function, Text name, bool trainable) {
  const auto apply = [function](const Tensors& inputs) -> Tensors {
    try {
      return function(inputs);
    } catch (const nb::python_error& error) {
      // Saving traces the function on symbolic tensors. One that can't take them is saved without its ops.
      const nb::gil_scoped_acquire gil;
      if (!any_symbolic(inputs) || !error.matches(PyExc_Exception)) throw;
      throw InputError(from_python<std::string>(nb::str(error.value())));
    }
  };
  return handle_to<Layer>(Lambda(apply, {name, trainable}));
}

ModelOptions model_options(const nb::object& keywords) {
  const Keywords given(keywords);
  ModelOptions options;
  given.read("name", options.name);
  given.read("trainable", options.trainable);
  given.read("input_keys", options.input_keys);
  given.read("output_keys", options.output_keys);
  given.read("allow_unused_inputs", options.allow_unused_inputs);
  return options;
}

void bind_layer(Functions layer) {
  layer.def("subclass", [](const Object& self, Text class_name, Text name, bool trainable) {
    return handle_to(make_layer<PythonLayer<LayerImpl>>(self, class_name, name, trainable));
  });
  layer.def("of_function", make_lambda);
  layer.def("call", [](const Layer& self, const nb::object& inputs, const nb::object& options) {
    return self.call(inputs_for(self, inputs), call_options(options));
  });
  layer.def("build", [](const Layer& self, const Shapes& shapes) { self.build(shapes); });
  layer.def("call_body", [](const Layer& self, const Tensors& inputs, const nb::object& options) {
    return self.impl().call_as_part(inputs, call_options(options));
  });
  layer.def("output_masks", output_masks);
  layer.def("open_shapes", [](const Shapes& shapes) { return open_shapes(shapes); });
  layer.def("probe_shapes", [](const std::vector<Shape>& inputs, const std::function<Tensors(int64_t)>& trace) {
    std::vector<Shape> shapes;
    for (const TensorType& type : probe_types(inputs, trace)) shapes.push_back(type.shape);
    return shapes;
  });
  layer.def("is_probing", is_probing);
  layer.def("with_none_for_open", [](Text message) { return with_none_for_open(message); });
  layer.def("layer_options", layer_options);
  layer.def("flatten", &Layer::flatten);
  // A Python layer notices what was put into its lists when it is asked for its sublayers.
  layer.def("follow_parts", [](const Layer& self) { static_cast<void>(self.flatten()); });
  layer.def("built", &Layer::built);
  layer.def("built_shapes", [](const Layer& self) { return self.impl().built_shapes(); });
  layer.def("name", &Layer::name);
  layer.def("class_name", &Layer::class_name);
  layer.def("is_model", is_model);
  layer.def("config", &Layer::config);
  layer.def("trainable", &Layer::trainable);
  layer.def("set_trainable", &Layer::set_trainable);
  layer.def("set_own_trainable", [](const Layer& self, bool value) { self.impl().set_own_trainable(value); });
  layer.def("weights", &Layer::weights);
  layer.def("own_weights", [](const Layer& self) { return self.impl().own_weights(); });
  layer.def("usual_trainable_variables", [](const Layer& self) { return self.impl().usual_trainable_variables(); });
  layer.def("non_trainable_variables", &Layer::non_trainable_variables);
  layer.def("variables", &Layer::variables);
  layer.def("count_params", &Layer::count_params);
  layer.def_without_gil("get_weights", &Layer::get_weights);
  layer.def("set_weights", &Layer::set_weights);
  layer.def("reset_states", &Layer::reset_states);
  layer.def("layers", &Layer::layers);
  layer.def("sublayers", [](const Layer& self) { return self.impl().sublayers(); });
  layer.def("named", [](const Layer& self, Text name) { return self.get_layer(name); });
  layer.def("at", [](const Layer& self, int index) { return self.get_layer(index); });
  layer.def("inputs", &Layer::inputs);
  layer.def("outputs", &Layer::outputs);
  layer.def("losses", &Layer::losses);
  layer.def("add_weight", add_weight);
  layer.def("track_weight",
            [](const Layer& self, const Variable& weight) { return handle_to(self.impl().track_weight(weight)); });
  layer.def("untrack_weight", [](const Layer& self, const Variable& weight) { self.impl().untrack_weight(weight); });
  layer.def("set_companion", [](const Layer& self, const Object& companion) { self.impl().companion = companion; });
  layer.def("policy", [](const Layer& self) { return self.dtype_policy().name(); });
  layer.def("set_policy", [](const Layer& self, Text name) { self.set_dtype_policy(policy_of(self.name(), name)); });
  layer.def("autocast", [](const Layer& self) { return self.impl().autocast; });
  layer.def("set_autocast", [](const Layer& self, bool value) { self.impl().autocast = value; });
  layer.def("add_state", [](const Layer& self, const Variable& state) { self.impl().add_state(state); });
  layer.def("add_loss", [](const Layer& self, const Tensor& loss) { self.impl().add_loss(loss); });
  layer.def("add_metric",
            [](const Layer& self, const Tensor& value, Text name) { self.impl().add_metric(value, name); });
  layer.def("supports_masking", [](const Layer& self) { return self.impl().supports_masking; });
  layer.def("set_supports_masking", [](const Layer& self, bool value) { self.impl().supports_masking = value; });
  layer.def("note_late_setting", note_late_setting);
  layer.def("set_activity_regularizer", [](const Layer& self, const std::optional<Handle>& regularizer) {
    self.impl().activity_regularizer = held_or_none<Regularizer>(regularizer);
  });
  layer.def("input_tensor", input_tensor);
  layer.def("adapt", [](const Layer& self, const Array& data) { adapt(self, data); });
  layer.def("takes_wide_integers", takes_wide_integers);
  layer.def("takes_images", [](const Layer& self) { return dynamic_cast<ImageLayerBase*>(&self.impl()) != nullptr; });
  layer.def("as_list", [](const Layers& layers) { return Handle{layers}; });
  layer.def("initial_states", [](const Layer& self, const Shape& input) { return self.impl().initial_states(input); });
  layer.def("state_groups", [](const Layer& self) { return Config::list_of(state_groups(self)); });
  layer.def("reset_names", reset_layer_names);
}

void bind_model(Functions model) {
  model.def("subclass", [](const Object& self, Text class_name, const nb::object& options, const Layer& body) {
    return handle_to(make_layer<PythonModel>(self, class_name, model_options(options), body));
  });
  model.def("functional", [](const Tensors& inputs, const Tensors& outputs, const nb::object& options) {
    return handle_to<Layer>(Model(inputs, outputs, model_options(options)));
  });
  model.def("sequential",
            [](const nb::object& options) { return handle_to<Layer>(Sequential(Layers(), model_options(options))); });
  model.def("add", [](const Layer& self, const Layer& layer) { Sequential::from(self).add(layer); });
  model.def("add_input", [](const Layer& self, const Tensor& input) { Sequential::from(self).add(input); });
  model.def("pop", [](const Layer& self) { return Sequential::from(self).pop(); });
  model.def("has_graph", [](const Model& self) { return self.impl().graph() != nullptr; });
  model.def("input_keys", [](const Model& self) { return self.impl().options().input_keys; });
  model.def("output_keys", [](const Model& self) { return self.impl().options().output_keys; });
  model.def("input_names", &Model::input_names);
  model.def("output_names", &Model::output_names);
  model.def("add_loss", &Model::add_loss);
  model.def("add_metric", &Model::add_metric);
  model.def("summary", [](const Model& self) { return summarize(self).str(); });
  model.def("dot", [](const Model& self, const nb::object& keywords) {
    const Keywords given(keywords);
    DiagramOptions options;
    given.read("show_shapes", options.show_shapes);
    given.read("show_dtype", options.show_dtype);
    given.read("show_layer_names", options.show_layer_names);
    given.read("rankdir", options.rankdir);
    given.read("expand_nested", options.expand_nested);
    given.read("show_layer_activations", options.show_layer_activations);
    given.read("show_trainable", options.show_trainable);
    return model_to_dot(self, options);
  });
  model.def("compiled", &Model::compiled);
  model.def("strategy", [](const Model& self) { return self.impl().strategy(); });
}

void bind_policies(Functions policy) {
  policy.def("types", [](Text name) {
    const DTypePolicy parsed{std::string_view(name)};
    return std::vector{parsed.compute, parsed.variable};
  });
  policy.def("of_process", [] { return DTypePolicy::global().name(); });
  policy.def("set_for_process", [](Text name) { DTypePolicy::set_global(std::string_view(name)); });
}

const Binding layers_binding([](nb::module_& core) {
  bind_layer({core, "layer"});
  bind_model({core, "model"});
  bind_policies({core, "policy"});
});

}  // namespace
}  // namespace tahr::python
