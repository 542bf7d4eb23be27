// What `compile` takes: optimizers, losses and metrics.

#include "python/binding/binding.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/metric_impl.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/optimizer_impl.h"

namespace tahr::python {
namespace {

using Text = const std::string&;
using T = const Tensor&;

/// The Python object keeps the totals.
class PythonMetric : public MetricImpl, public Subclassed, public std::enable_shared_from_this<Subclassed> {
 public:
  PythonMetric(const Object& self, Text name) : MetricImpl(name), Subclassed(self) {}

  void update_state(T y_true, T y_pred, T sample_weight) override {
    call_method(self, "_on_update", y_true, y_pred, sample_weight);
  }
  Tensor result() const override { return call_method<Tensor>(self, "result"); }
  Logs results() const override { return call_method<Logs>(self, "_on_results"); }
  Variables own_variables() const override { return call_method<Variables>(self, "_on_variables"); }
  void reset_own_state() const override { call_method(self, "reset_state"); }
  std::shared_ptr<MetricImpl> copy() const override {
    const auto made = std::make_shared<PythonMetric>(call_method<Object>(self, "_on_copy"), name);
    made->config = config;
    made->higher_is_better = higher_is_better;
    return made;
  }
};

/// The Python object makes the slots, and finds them again.
class PythonOptimizer : public OptimizerImpl, public Subclassed, public std::enable_shared_from_this<Subclassed> {
 public:
  PythonOptimizer(const Object& self, Text class_name, const Arguments& options)
      : OptimizerImpl(class_name, Fields::read<OptimizerOptions>(class_name, options)), Subclassed(self) {}

  /// Without a `slot`, zeros like `variable`. Each has a group of its own, since Keras stores them as they are made.
  Variable add_slot(const Variable& variable, Text name, const Variable& slot) {
    return keep(variable, slot.defined() ? slot : slot_like(variable, {name}), slots_made_++);
  }

 private:
  void prepare(const Variables& variables) override { call_method(self, "_on_prepare", variables); }
  void update(const Variable& variable, T gradient, const Variables& /*slots*/, const Step& step) override {
    call_method(self, "_on_update", gradient, variable, step.learning_rate);
  }
  Config own_config() const override { return call_method<Config>(self, "_on_config"); }

  size_t slots_made_ = 0;
};

/// From (output name or "", value) pairs.
template <class Value>
PerOutput<Value> per_output(const nb::object& pairs) {
  PerOutput<Value> entries;
  for (const nb::handle pair : pairs) {
    entries.emplace_back(from_python<std::string>(pair[0]), from_python<Value>(pair[1]));
  }
  return entries;
}

/// From (output name or "", number, variable or None).
PerOutput<double> loss_weights(const nb::object& given) {
  PerOutput<double> weights;
  for (const nb::handle entry : given) {
    const auto output = from_python<std::string>(entry[0]);
    const auto variable = from_python<Variable>(entry[2]);
    weights.push_back(variable.defined() ? ForOutput<double>(output, variable)
                                         : ForOutput<double>(output, from_python<double>(entry[1])));
  }
  return weights;
}

void read_plain_settings(const Keywords& given, CompileOptions& options) {
  given.read("optimizer", options.optimizer);
  given.read("steps_per_execution", options.steps_per_execution);
}

void amend(const Model& model, const nb::object& given) {
  CompileOptions options = model.compile_options();
  read_plain_settings(Keywords(given), options);
  model.impl().amend(options);
}

void compile(const Model& model, const nb::object& given) {
  CompileOptions options{.loss = per_output<Loss>(given["loss"]),
                         .loss_weights = loss_weights(given["loss_weights"]),
                         .metrics = per_output<Metric>(given["metrics"]),
                         .weighted_metrics = per_output<Metric>(given["weighted_metrics"])};
  read_plain_settings(Keywords(given), options);
  model.compile(options);
}

void bind_optimizer(Functions optimizer) {
  optimizer.def("compile", compile);
  optimizer.def("amend", amend);
  optimizer.def("of", [](const Model& model) { return model.compiled() ? model.optimizer() : Optimizer(); });
  optimizer.def("losses_of", [](const Model& model) {
    std::vector<Loss> losses;
    for (const auto& entry : model.compile_options().loss) losses.push_back(entry.value);
    return losses;
  });
  optimizer.def("subclass", [](const Object& self, Text class_name, const Arguments& options) {
    return handle_to(Optimizer(std::make_shared<PythonOptimizer>(self, class_name, options)));
  });
  optimizer.def("add_slot", [](const Optimizer& self, const Variable& variable, Text name, const Variable& slot) {
    return dynamic_cast<PythonOptimizer&>(self.impl()).add_slot(variable, name, slot);
  });
  optimizer.def("scale_loss", &Optimizer::scale_loss);
  optimizer.def("set_loss_scale", [](const Optimizer& self, double initial_scale, int growth_steps) {
    self.set_loss_scale(LossScale({initial_scale, growth_steps}));
  });
  optimizer.def("loss_scale",
                [](const Optimizer& self) { return self.loss_scale() ? self.loss_scale()->factor() : Variable(); });
  optimizer.def("class_name", &Optimizer::class_name);
  optimizer.def("config", &Optimizer::config);
  optimizer.def("build", &Optimizer::build);
  optimizer.def("apply", &Optimizer::apply_gradients);
  optimizer.def("minimize",
                [](const Optimizer& self, T loss, const Variables& trained) { self.minimize(loss, trained); });
  optimizer.def("learning_rate", &Optimizer::learning_rate);
  optimizer.def("set_learning_rate", &Optimizer::set_learning_rate);
  optimizer.def("iterations", &Optimizer::iterations);
  optimizer.def("variables", &Optimizer::variables);
  optimizer.def("exclude_from_weight_decay", &Optimizer::exclude_from_weight_decay);
  optimizer.def("finalize_variable_values", &Optimizer::finalize_variable_values);
}

void bind_loss(Functions loss) {
  loss.def("named", [](Text name) { return handle_to(Loss(name)); });
  loss.def("custom", [](const Config& config, Text name, const TargetFunction& function, Text reduction) {
    return handle_to(Loss(config, name, function, reduction));
  });
  loss.def("of_tensor", [](T symbolic) { return handle_to(Loss(symbolic)); });
  loss.def("with_call", [](const Loss& self, const Loss::WholeCall& call) { return handle_to(self.with_call(call)); });
  loss.def("name", &Loss::name);
  loss.def("reduction", &Loss::reduction);
  loss.def("config", &Loss::to_config);
  loss.def("values", &Loss::values);
  loss.def("call", &Loss::operator());
}

void bind_metric(Functions metric) {
  metric.def("named", [](Text name) { return handle_to(Metric(name)); });
  metric.def("of_loss", [](const Loss& loss) { return handle_to(Metric(loss)); });
  metric.def("of_function",
             [](Text name, const TargetFunction& function) { return handle_to(Metric(name, function)); });
  metric.def("subclass", [](const Object& self, Text name, const Config& config) {
    const std::shared_ptr<MetricImpl> impl = std::make_shared<PythonMetric>(self, name);
    impl->config = config;
    return handle_to(Metric(impl));
  });
  metric.def("set_config", [](const Metric& self, const Config& config) { self.impl().config = config; });
  metric.def("from_config", [](const Config& config) { return handle_to(Metric::from_config(config)); });
  metric.def("name", &Metric::name);
  metric.def("rename", &Metric::rename);
  metric.def("higher_is_better", &Metric::higher_is_better);
  metric.def("set_higher_is_better",
             [](const Metric& self, std::optional<bool> value) { self.impl().higher_is_better = value; });
  metric.def("config", &Metric::to_config);
  metric.def("values", [](const Metric& self, const Tensor& y_true, const Tensor& y_pred) {
    return dynamic_cast<const MeanMetric&>(self.impl()).function()(as_full_float(y_true), as_full_float(y_pred));
  });
  metric.def("update_state", &Metric::update_state);
  metric.def("add", &Metric::add);
  metric.def("result", &Metric::result);
  metric.def("reset_state", &Metric::reset_state);
  metric.def("variables", &Metric::variables);
}

const Binding objectives_binding([](nb::module_& core) {
  bind_optimizer({core, "optimizer"});
  bind_loss({core, "loss"});
  bind_metric({core, "metric"});
});

}  // namespace
}  // namespace tahr::python
