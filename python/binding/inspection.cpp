// check, verify and the command line.

#include <iostream>

#include "cli/cli.h"
#include "python/binding/binding.h"
#include "tahr/core/log.h"
#include "tahr/inspect/check.h"
#include "tahr/inspect/verify.h"

namespace tahr::python {
namespace {

Logs unnamed(const Tensors& tensors) {
  Logs logs;
  for (const Tensor& tensor : tensors) logs.emplace_back("", tensor);
  return logs;
}

/// A list of (dtype, shape).
Subject::Types types_from(nb::handle pairs) {
  Subject::Types types;
  for (const nb::handle pair : pairs) types.push_back({from_python<DType>(pair[0]), from_python<Shape>(pair[1])});
  return types;
}

nb::list pairs_of(const Subject::Types& types) {
  nb::list pairs;
  for (const TensorType& type : types) pairs.append(nb::make_tuple(to_python(type.dtype), to_python(type.shape)));
  return pairs;
}

std::vector<ModelSummary::Row> rows_from(const Config& listed) {
  std::vector<ModelSummary::Row> rows;
  for (const Config& each : listed.as_list()) {
    rows.push_back({.name = each["name"].as_string(),
                    .class_name = each["class_name"].as_string(),
                    .depth = static_cast<int>(each["depth"].as_int()),
                    .params = each["params"].as_int(),
                    .shared = each["shared"].as_bool()});
    for (const Config& source : each["connected_to"].as_list()) rows.back().connected_to.push_back(source.as_string());
  }
  return rows;
}

/// A model, or an object like `keras_tahr`'s `Subject`.
Subject subject_from(const nb::object& given) {
  if (nb::hasattr(given, "_handle")) return Subject::of(from_python<Model>(given));
  const Object self(given);
  Subject subject{
      .name = from_python<std::string>(given.attr("name")),
      .strategy = [self] { return call_method<Strategy>(self, "strategy"); },
      .layers = [self] { return rows_from(call_method<Config>(self, "layers")); },
      .weights = [self] { return call_method<Variables>(self, "weights"); },
      .trained = [self] { return call_method<Variables>(self, "trained"); },
      .call = [self](const Tensors& x, bool training) { return call_method<Tensors>(self, "call", x, training); },
      .predict = [self](const Tensors& x) { return unnamed(call_method<Tensors>(self, "predict", x)); }};
  const auto names = from_python<std::vector<std::string>>(given.attr("input_names"));
  for (const TensorType& type : types_from(given.attr("input_types")))
    subject.inputs.emplace_back(names.at(subject.inputs.size()), type);
  if (!from_python<bool>(given.attr("is_compiled"))) return subject;
  subject.training = [self](BatchOf<TensorType> batch, const TracedStep& predict) {
    const nb::gil_scoped_acquire gil;
    if (batch.y.empty())
      batch.y = types_from(self.get().attr("usual_targets")(pairs_of(types_of(outputs_of(predict)))));
    return Subject::Step{[self](const Tensors& data) { return unnamed(call_method<Tensors>(self, "train", data)); },
                         batch.flatten()};
  };
  return subject;
}

Config check_model(const nb::object& object, const nb::object& keywords) {
  const Subject model = subject_from(object);
  const Keywords given(keywords);
  CheckOptions options;
  given.read("device", options.device);
  given.read("batch_size", options.batch_size);
  given.read("length", options.length);
  given.read("data", options.data);
  given.read("compile", options.compile);
  const nb::gil_scoped_release released;
  const CheckReport report = check(model, options);
  return Config::dict({{"text", report.str()}, {"dot", report.dot()}, {"fields", report.to_config()}});
}

Config verify_model(const nb::object& object, const nb::object& keywords) {
  const Subject model = subject_from(object);
  const Keywords given(keywords);
  VerifyOptions options;
  given.read("x", options.x);
  given.read("batch_size", options.batch_size);
  given.read("length", options.length);
  given.read("tolerance", options.tolerance);
  const nb::gil_scoped_release released;
  const VerifyReport report = verify(model, options);
  return Config::dict({{"text", report.str()}, {"passed", report.passed()}, {"fields", report.to_config()}});
}

int run_command(const std::vector<std::string>& arguments) {
  set_warning_handler([](std::string_view message) { std::cerr << "Warning: " << message << '\n'; });
  return cli::run(arguments);
}

const Binding inspection_binding([](nb::module_& core) {
  Functions inspect(core, "inspect");
  inspect.def("check", check_model);
  inspect.def("verify", verify_model);
  inspect.def_without_gil("run_command", run_command);
});

}  // namespace
}  // namespace tahr::python
