// Tensors, variables, random numbers, strategies and compiled functions.

#include "python/binding/binding.h"
#include "tahr/core/log.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/movement.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/late_settings.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/runtime/evaluate.h"
#include "tahr/runtime/host_op.h"
#include "tahr/runtime/jit.h"
#include "tahr/runtime/random.h"
#include "tahr/runtime/trace.h"
#include "tahr/top/devices.h"

namespace tahr::python {
namespace {

using Text = const std::string&;
using Seed = const std::optional<SeedGenerator>&;

/// Each parameter as (name, kind, required, default).
Config op_parameters(Text name) {
  static const char* const kKinds[] = {"tensor", "list", "pack", "option", "option"};
  Config listed = Config::list();
  for (const OpParameter& each : op_class(name).parameters) {
    listed.push_back(Config::list({each.name, kKinds[static_cast<int>(each.kind)], each.required, each.value}));
  }
  return listed;
}

void bind_tensors(Functions tensor) {
  tensor.def("from_array", [](const Array& array) { return handle_to(Tensor(array)); });
  tensor.def("from_bool", [](bool value) { return handle_to(Tensor(value)); });
  tensor.def("from_int", [](int64_t value) { return handle_to(Tensor(value)); });
  tensor.def("from_float", [](double value) { return handle_to(Tensor(value)); });
  tensor.def("shape", &Tensor::shape);
  tensor.def("dtype", &Tensor::dtype);
  tensor.def("is_symbolic", &Tensor::is_symbolic);
  tensor.def("has_value", has_value);
  tensor.def("mask", &Tensor::mask);
  tensor.def("with_mask", &Tensor::with_mask);
  tensor.def_without_gil("array", [](const Tensor& x) { return x.array().copy(); });
  tensor.def("reshape", ops::reshape);
  tensor.def("broadcast_to", ops::broadcast_to);
  tensor.def("evaluate", [](const Tensors& tensors) {
    const nb::gil_scoped_release released;
    return evaluate(tensors);
  });
  tensor.def("grad", [](const Tensor& y, const Tensors& xs) { return grad(y, xs); });
  tensor.def("op_names", [] { return op_registry().names(); });
  tensor.def("op_parameters", op_parameters);
  tensor.def("apply",
             [](Text name, const Tensors& inputs, const Config& options) { return apply_op(name, inputs, options); });
}

void constrain(const Variable& variable, Variable::Constraint constraint) {
  const EngineLock lock;
  variable.set_constraint(std::move(constraint));
  note_late_setting();
}

void bind_variables(Functions variable) {
  variable.def("create", [](const Array& value, Text name, bool trainable) {
    return handle_to(Variable(value, name, trainable));
  });
  variable.def("name", &Variable::name);
  variable.def("path", &Variable::path);
  variable.def("shape", &Variable::shape);
  variable.def("dtype", &Variable::dtype);
  variable.def("trainable",
               [](const Variable& self) { return self.training().own.get() && self.training().layer.get(); });
  variable.def("is_in_frozen_layer", [](const Variable& self) { return !self.training().layer.peek(); });
  variable.def("set_trainable", [](const Variable& self, bool value) { self.training().own.set(value); });
  variable.def("trained_by", &Optimizer::trained_variables);
  variable.def("has_constraint", [](const Variable& self) { return static_cast<bool>(self.constraint()); });
  variable.def("constrained",
               [](const Variable& self, const Tensor& x) { return self.constraint() ? self.constraint()(x) : x; });
  variable.def("copy_constraint",
               [](const Variable& self, const Variable& other) { constrain(self, other.constraint()); });
  variable.def("set_constraint", [](const Variable& self, const std::optional<Handle>& constraint) {
    constrain(self, constraint ? Variable::Constraint(std::any_cast<Constraint>(constraint->value)) : nullptr);
  });
  variable.def("value", &Variable::value);
  variable.def_without_gil("array", &Variable::array);
  variable.def_without_gil("assign", &Variable::assign);
  variable.def("grad", [](const Tensor& y, const Variables& variables) { return grad_where_connected(y, variables); });
}

void bind_random(Functions draws) {
  draws.def("set_seed", [](int64_t seed) { set_random_seed(static_cast<uint32_t>(seed)); });
  draws.def("next_seed", []() -> int64_t { return next_seed(); });
  draws.def("generator", [](std::optional<int64_t> seed) { return handle_to(SeedGenerator(seed)); });
  draws.def("state", &SeedGenerator::state);
  draws.def("normal", [](const Dims& shape, double mean, double stddev, Seed seed) {
    return random::normal(shape, {mean, stddev, seed});
  });
  draws.def("uniform", [](const Dims& shape, double minval, double maxval, Seed seed) {
    return random::uniform(shape, {minval, maxval, seed});
  });
  draws.def("randint", [](const Shape& shape, int64_t minval, int64_t maxval, Seed seed) {
    return random::randint(shape, minval, maxval, seed.value_or(SeedGenerator::global()));
  });
  draws.def("dropout", [](const Tensor& x, double rate, const std::optional<Shape>& noise_shape, Seed seed) {
    return random::dropout(x, rate, {noise_shape, seed});
  });
}

void bind_strategies(Functions strategy) {
  strategy.def_without_gil(
      "open", [](Text device, Text precision) { return handle_to(Strategy(device, parse_precision(precision))); });
  strategy.def("current", [] { return Strategy::current(); });
  strategy.def("in_scope", &Strategy::in_scope);
  strategy.def("set_default", &Strategy::set_default);
  // The scope is open until the handle is dropped.
  strategy.def("enter", [](const Strategy& chosen) { return Handle{std::make_shared<Strategy::Scope>(chosen)}; });
  strategy.def("name", &Strategy::name);
  strategy.def("description", &Strategy::description);
  strategy.def("device_count", &Strategy::device_count);
  strategy.def("precision", [](const Strategy& chosen) { return std::string(to_string(chosen.precision())); });
  strategy.def_without_gil("survey", [] { return survey_devices().to_config(); });
  strategy.def("add_plugin_folder", add_plugin_folder);
}

const JitFunction& compiled(const Handle& handle) { return std::any_cast<const JitFunction&>(handle.value); }

Tensors run_on_host(Text name, const std::function<Arrays(const Arrays&)>& function, const Tensors& inputs,
                    const std::vector<DType>& dtypes, const std::vector<Shape>& shapes) {
  std::vector<TensorType> results;
  for (size_t i = 0; i < dtypes.size(); ++i) results.push_back({graph_dtype(dtypes[i]), shapes.at(i)});
  return host_op(name, function, inputs, results);
}

void bind_steps(Functions step) {
  step.def("jit", [](Text name, const JitFunction::Body& body) { return Handle{JitFunction(name, body)}; });
  step.def_without_gil("run",
                       [](const Handle& handle, const Tensors& arguments) { return compiled(handle)(arguments); });
  step.def("compile_count", [](const Handle& handle) { return compiled(handle).compile_count(); });
  step.def("is_staging", Trace::is_staging);
  step.def("new_flag", [] { return Handle{Flag(true)}; });
  step.def("read_flag", [](const Handle& flag) { std::any_cast<Flag>(flag.value).get(); });
  step.def("lower_flag", [](const Handle& flag) { std::any_cast<Flag>(flag.value).set(false); });
  step.def("host_op", run_on_host);
  step.def("set_warning_handler", [](const std::function<void(Text)>& handler) {
    set_warning_handler([handler](std::string_view message) { handler(std::string(message)); });
  });
}

const Binding runtime_binding([](nb::module_& core) {
  bind_tensors({core, "tensor"});
  bind_variables({core, "variable"});
  bind_random({core, "random"});
  bind_strategies({core, "strategy"});
  bind_steps({core, "step"});
});

}  // namespace
}  // namespace tahr::python
