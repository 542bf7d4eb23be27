// The declared ops, and what a loop of small ones asks of a tensor. It is optimized, like trees.cpp.

#include "python/binding/binding.h"
#include "python/binding/trees.h"
#include "tahr/ops/catalog.h"
#include "tahr/runtime/evaluate.h"

namespace tahr::python {
namespace {

/// What `tahr._declared` makes its functions from, in the order of their numbers.
Config declarations() {
  static const char* const kKinds[] = {"tensor", "tensors", "pack", "plain", "keywords"};
  Config all = Config::list();
  for (const OpDeclaration* op : declared_ops()) {
    Config parameters = Config::list();
    for (const OpParameter& each : op->parameters) {
      parameters.push_back(Config::list({std::string(each.name), kKinds[static_cast<int>(each.kind)],
                                         each.default_value ? Config(each.default_value) : Config()}));
    }
    all.push_back(Config::list({std::string(op->name), std::string(op->aliases), std::string(op->module),
                                std::string(op->summary), parameters}));
  }
  return all;
}

nb::object call_declared(size_t number, const nb::tuple& args, const nb::dict& kwargs) {
  const OpDeclaration& op = *declared_ops().at(number);
  const Tensors results = apply_op(op, op_arguments_from(op, args, kwargs));
  if (op.result != "Tensors" && results.size() == 1) return tensor_object(results[0]);
  nb::list objects;
  for (const Tensor& result : results) objects.append(tensor_object(result));
  return op.result == "Tensors" ? nb::object(objects) : nb::tuple(objects);
}

/// None if the tensor has no value or several.
nb::object only_value(const Handle& handle) {
  const auto& tensor = std::any_cast<const Tensor&>(handle.value);
  if (!tensor.has_value() || tensor.shape().elements() != 1 || (is_wide(tensor.dtype()) && !is_float(tensor.dtype())))
    return nb::none();
  const double value = (nb::gil_scoped_release(), tensor.item());
  if (tensor.dtype() == DType::Bool) return nb::bool_(value != 0);
  return is_float(tensor.dtype()) ? nb::object(nb::float_(value)) : nb::int_(static_cast<int64_t>(value));
}

const Binding ops_binding([](nb::module_& core) {
  nb::module_ op = core.def_submodule("op");
  op.def("declarations", [] { return to_python(declarations()); });
  op.def("call", call_declared);
  op.def("only_value", only_value);
  op.def("compile_count", eager_compile_count);
});

}  // namespace
}  // namespace tahr::python
