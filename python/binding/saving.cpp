// Models in files, and as configs.

#include "tahr/formats/saving.h"

#include "python/binding/binding.h"
#include "tahr/core/atomic_file.h"
#include "tahr/nn/replay.h"
#include "tahr/train/checkpoint.h"

namespace tahr::python {
namespace {

using Text = const std::string&;
/// None opens a model as it is stored.
using Factories = Named<std::function<std::optional<Layer>(const Config&)>>;

Replacements replacements_of(const Factories& factories) {
  Replacements replacements;
  for (const auto& [key, factory] : factories) {
    replacements.emplace(key, [make = factory](const Config& config) { return make(config).value_or(Layer()); });
  }
  return replacements;
}

const Binding saving_binding([](nb::module_& core) {
  Functions saving(core, "saving");
  saving.def_without_gil("load_model", [](Text path, bool compile, const Factories& factories) {
    return load_model(path, {.compile = compile, .replacements = replacements_of(factories)});
  });
  saving.def_without_gil("save_model", [](const Model& model, Text path, bool include_optimizer, bool trace_code) {
    save_model(model, path, {.include_optimizer = include_optimizer, .trace_code = trace_code});
  });
  saving.def_without_gil("load_weights", [](const Model& model, Text path, bool by_name, bool skip_mismatch) {
    load_weights(model, path, {.by_name = by_name, .skip_mismatch = skip_mismatch});
  });
  saving.def_without_gil("save_weights", [](const Model& model, Text path) { save_weights(model, path); });
  saving.def_without_gil("save_checkpoint", [](const Model& model, Text path) { save_checkpoint(model, path); });
  saving.def_without_gil("restore_checkpoint", [](const Model& model, Text path) { Checkpoint(path).restore(model); });
  saving.def_without_gil("load_safetensors", load_safetensors);
  saving.def_without_gil("save_safetensors", save_safetensors);
  saving.def("write_file", [](Text path, const nb::object& content) {
    const auto bytes = nb::cast<nb::bytes>(content);
    write_file(path, {bytes.c_str(), bytes.size()});
  });
  saving.def("decays", [](const Model& model, const Variable& weight) { return model.optimizer().decays(weight); });
  saving.def("to_config", [](const Model& model) { return model_to_config(model); });
  saving.def("from_config", [](const Config& config, const Factories& factories) {
    // Even in the middle of a loss function, these symbolic tensors describe a new model.
    const InnerTensors apart;
    return model_from_config(config, replacements_of(factories));
  });
});

}  // namespace
}  // namespace tahr::python
