// Models for programs that don't have their code.

#include "python/binding/binding.h"
#include "tahr/formats/functions.h"
#include "tahr/formats/saving.h"
#include "tahr/nn/model_impl.h"
#include "tahr/top/export.h"

namespace tahr::python {
namespace {

using Text = const std::string&;
using Names = std::vector<std::string>;

const Binding shipping_binding([](nb::module_& core) {
  Functions shipping(core, "shipping");
  shipping.def_without_gil("add_graphs",
                           [](const Model& model, Text source, Text path) { add_graphs(model, source, path); });
  shipping.def_without_gil(
      "export", [](const Model& model, Text path, std::optional<int64_t> batch_size, std::optional<int64_t> length,
                   const std::vector<Shape>& shapes) { export_model(model, path, {batch_size, length, shapes}); });
  shipping.def("name_ends", [](const Model& model, const Names& inputs, const Names& outputs) {
    model.impl().sample.input_names = inputs;
    model.impl().sample.output_names = outputs;
  });
  shipping.def("add_function", [](const Model& model, Text name, const JitFunction::Body& body,
                                  const std::vector<DType>& dtypes, const std::vector<Shape>& shapes) {
    std::vector<TensorType> types;
    for (const DType dtype : dtypes) types.push_back({dtype, shapes[types.size()]});
    add_function(model, name, body, types);
  });
  shipping.def("function", [](const Model& model, Text name) { return Handle{get_function(model, name)}; });
  shipping.def("function_names", [](const Model& model) { return function_names(model); });
});

}  // namespace
}  // namespace tahr::python
