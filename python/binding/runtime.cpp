// Tensors, variables, random numbers, strategies and compiled functions.

#include "python/binding/binding.h"
#include "python/binding/trees.h"
#include "tahr/core/log.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/late_settings.h"
#include "tahr/ops/random.h"
#include "tahr/runtime/evaluate.h"
#include "tahr/runtime/host_op.h"
#include "tahr/runtime/jit.h"
#include "tahr/runtime/random.h"
#include "tahr/runtime/step.h"
#include "tahr/runtime/trace.h"
#include "tahr/top/devices.h"

namespace tahr::python {
namespace {

using Text = const std::string&;

void bind_tensors(Functions tensor) {
  tensor.def("from_array", [](const Array& array) { return handle_to(Tensor(array)); });
  tensor.def("from_bool", [](bool value) { return handle_to(Tensor(value)); });
  tensor.def("from_int", [](int64_t value) { return handle_to(Tensor(value)); });
  tensor.def("from_float", [](double value) { return handle_to(Tensor(value)); });
  tensor.def("shape", &Tensor::shape);
  tensor.def("dtype", &Tensor::dtype);
  tensor.def("is_symbolic", &Tensor::is_symbolic);
  tensor.def("has_value", &Tensor::has_value);
  tensor.def("mask", &Tensor::mask);
  tensor.def("with_mask", &Tensor::with_mask);
  tensor.def_without_gil("array", [](const Tensor& x) { return x.array().copy(); });
  tensor.def("evaluate", [](const Tensors& tensors) {
    const nb::gil_scoped_release released;
    return evaluate(tensors);
  });
  tensor.def("parameter", [](DType dtype, const Shape& shape) { return parameter({dtype, shape}); });
  tensor.def_without_gil("staged", [](const Array& data, DType dtype, const Strategy& strategy) {
    return staged(narrow(data, dtype), strategy);
  });
  tensor.def("size", &Tensor::dim);
  tensor.def("combine_sizes", [](Text operation, const Tree& a, const Tree& b) {
    return Dim::of(operation.at(0), a.as_size(), b.as_size());
  });
}

void constrain(const Variable& variable, Variable::Constraint constraint) {
  const EngineLock lock;
  variable.set_constraint(std::move(constraint));
  note_late_setting();
}

void bind_variables(Functions variable) {
  variable.def("create", [](const Tensor& first, Text name, bool trainable, bool autocast) {
    const Variable made(first.type(), [value = first.array()] { return value.copy(); }, name, trainable);
    made.set_autocast(autocast);
    return handle_to(made);
  });
  variable.def("starting_as", [](const Tensor& first, Text name) { return Variable::starting_as(first, name); });
  variable.def("lay_out",
               [](const Variable& self, const Strategy& strategy, Text path, const std::optional<MeshAxes>& axes) {
                 self.set_layout({path, axes});
                 self.keep_on(strategy);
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
  variable.def("uncast", [](const Variable& self) {
    const Scoped own_type(TraceContext::current().call.compute_dtype, std::nullopt);
    return self.value();
  });
  variable.def_without_gil("array", &Variable::array);
  variable.def_without_gil("assign", [](const Variable& self, const Tensor& value) { self.assign(value); });
}

void bind_random(Functions draws) {
  draws.def("set_seed", [](int64_t seed) { set_random_seed(static_cast<uint32_t>(seed)); });
  draws.def("next_seed", []() -> int64_t { return next_seed(); });
  draws.def("generator", [](std::optional<int64_t> seed) { return handle_to(SeedGenerator(seed)); });
  draws.def("state", &SeedGenerator::state);
}

void bind_strategies(Functions strategy) {
  strategy.def_without_gil(
      "open", [](Text device, Text precision, bool evenly, const Named<int64_t>& mesh, const Named<MeshAxes>& rules) {
        Splitting splitting{.evenly = evenly};
        for (const auto& [name, size] : mesh)
          splitting.mesh.emplace_back(name, std::clamp<int64_t>(size, 0, INT32_MAX));
        for (const auto& [pattern, axes] : rules) splitting.rules.push_back({pattern, axes});
        return handle_to(Strategy(device, parse_precision(precision), splitting));
      });
  strategy.def("current_if_splitting", &Strategy::current_if_splitting);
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
  for (size_t i = 0; i < dtypes.size(); ++i) results.push_back({dtypes[i], shapes.at(i)});
  return host_op(name, function, inputs, results);
}

void bind_steps(Functions step) {
  step.def("jit", [](Text name, const JitFunction::Body& body) { return Handle{JitFunction(name, body)}; });
  step.def_without_gil("run",
                       [](const Handle& handle, const Tensors& arguments) { return compiled(handle)(arguments); });
  step.def("compile_count", [](const Handle& handle) { return compiled(handle).compile_count(); });
  step.def("repeat", repeat_step);
  step.def("is_staging", Trace::is_staging);
  step.def("outside_trace", [](const std::function<void()>& function) {
    const Trace::Pause pause;
    function();
  });
  // The scope is open until the handle is dropped.
  step.def("enter_layer", [](Text name) { return Handle{std::make_shared<OriginScope>(name)}; });
  step.def("layer_path", [] { return std::string(current_origin().path()); });
  step.def("new_flag", [] { return Handle{Flag(true)}; });
  step.def("read_flag", [](const Handle& flag) { std::any_cast<Flag>(flag.value).get(); });
  step.def("set_flag", [](const Handle& flag, bool value) { std::any_cast<Flag>(flag.value).set(value); });
  step.def("require_rows", [](const Tensor& ids, int64_t rows, Text advice) {
    require_ids(ids, {.limit = rows, .noun = "id", .advice = advice, .wraps = true});
  });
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
