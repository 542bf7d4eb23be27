// Every op on data comes through here, so this file is optimized, and calls into Python only for unusual values.

#include "python/binding/trees.h"

#include "tahr/core/text.h"
#include "tahr/ops/catalog.h"
#include "tahr/ops/seed_argument.h"

namespace tahr::python {
namespace {

constexpr int kMostNesting = 64;

/// Never released: they are needed for as long as the interpreter lives.
struct PythonSide {
  static const PythonSide& get() {
    // Not a guarded static: an import may let another thread run.
    static const PythonSide* side = nullptr;
    if (!side) side = new PythonSide;
    return *side;
  }

  static nb::handle in(const char* module, const char* name) {
    return nb::object(nb::module_::import_(module).attr(name)).release();
  }

  nb::handle tensor_class = in("tahr._tensor", "Tensor");
  nb::handle plain_operand = in("tahr._tensor", "plain_operand");
  nb::handle array_of_lists = in("tahr._tensor", "array_of_lists");
  nb::handle leaf = in("tahr._tree", "LEAF");
  nb::handle handle_name = PyUnicode_InternFromString("_handle");
};

bool is_tensor(nb::handle object) {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(PythonSide::get().tensor_class.ptr()));
}

Tensor tensor_in(nb::handle object) {
  return std::any_cast<const Tensor&>(nb::inst_ptr<Handle>(nb::getattr(object, PythonSide::get().handle_name))->value);
}

bool is_sequence(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

/// None, a bool, a number or a string.
std::optional<Tree> plain_value(nb::handle object) {
  if (object.is_none()) return Tree();
  if (PyBool_Check(object.ptr())) return object.ptr() == Py_True;
  if (int64_t whole = 0; PyLong_CheckExact(object.ptr()) && nb::try_cast(object, whole)) return whole;
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyUnicode_CheckExact(object.ptr())) return from_python<std::string>(object);
  return std::nullopt;
}

class OperandReader {
 public:
  OperandReader(const OpDeclaration& op, const std::vector<nb::object>& given) : op_(op), given_(given) {}

  Tree argument(size_t index) const {
    const OpParameter& parameter = op_.parameters[index];
    const nb::object& given = given_[index];
    if (!given.is_valid()) return default_of(parameter);
    if (is_tensor(given)) return tensor_in(given);
    // In a subscript, a list is one item.
    if (parameter.name == "key" && op_.name == "get_item" && !PyTuple_Check(given.ptr()))
      return Tree::list({read(given, 0)});
    const bool is_data = parameter.kind == OpParameter::Kind::Tensor ||
                         (index == 0 && parameter.name == "x" && parameter.kind == OpParameter::Kind::Plain);
    return read(is_data && is_sequence(given) ? PythonSide::get().array_of_lists(given) : given, 0);
  }

 private:
  Tree read(nb::handle object, int depth) const {
    if (depth > kMostNesting) fail("An argument of {} is nested more than {} deep.", op_.name, kMostNesting);
    if (std::optional<Tree> plain = plain_value(object)) return *std::move(plain);
    if (is_tensor(object)) return tensor_in(object);
    if (is_sequence(object)) {
      Tree::List items;
      for (const nb::handle item : object) items.push_back(read(item, depth + 1));
      return Tree::list(std::move(items));
    }
    if (PySlice_Check(object.ptr())) {
      const auto bound = [&](const char* name) {
        return std::pair<std::string, Tree>(name, read(nb::getattr(object, name), depth + 1));
      };
      return class_instance("__slice__", {bound("start"), bound("stop"), bound("step")});
    }
    if (object.ptr() == Py_Ellipsis) return class_instance("__ellipsis__");
    if (PyDict_Check(object.ptr())) {
      Tree::Dict entries;
      for (const auto [key, item] : nb::borrow<nb::dict>(object))
        entries.emplace_back(from_python<std::string>(key), read(item, depth + 1));
      return Tree::dict(std::move(entries));
    }
    const nb::object plain = PythonSide::get().plain_operand(object);
    if (nb::isinstance<Handle>(plain)) {
      const std::any& value = nb::inst_ptr<Handle>(plain)->value;
      if (const auto* size = std::any_cast<Dim>(&value)) return *size;
      return Argument<SeedGenerator>::to(std::any_cast<SeedGenerator>(value));
    }
    if (is_tensor(plain) || !nb::hasattr(plain, "__array__")) return read(plain, depth + 1);
    // The tensor may be computed much later, when the array has changed.
    const Array array = from_python<Array>(plain).copy();
    return is_wide(array.dtype()) && keeps_64_bits() ? constant(array) : Tensor(array);
  }

  static bool holds_more_than_int32(DType dtype) { return is_wide(dtype) || dtype == DType::UInt32; }

  /// Whether the op's `dtype`, or one of its tensors, needs more of an array than int32 or float32 holds.
  bool keeps_64_bits() const {
    for (size_t i = 0; i < given_.size(); ++i) {
      const nb::object& given = given_[i];
      if (!given.is_valid() || given.is_none()) continue;
      if (op_.parameters[i].name == "dtype" && holds_more_than_int32(from_python<DType>(given))) return true;
      if (nb::hasattr(given, "_handle") && nb::hasattr(given, "dtype") &&
          is_wide(from_python<DType>(given.attr("dtype"))))
        return true;
    }
    return false;
  }

  const OpDeclaration& op_;
  const std::vector<nb::object>& given_;
};

[[noreturn]] void fail_call(const OpDeclaration& op, const std::string& fault) {
  std::vector<std::string> names;
  for (const OpParameter& parameter : op.parameters) names.emplace_back(parameter.name);
  throw nb::type_error(sprint("{}({}) {}.", op.name, join(names), fault).c_str());
}

/// By Python's rules. A parameter that gets nothing has a null object.
std::vector<nb::object> match_parameters(const OpDeclaration& op, const nb::tuple& args, const nb::dict& kwargs) {
  using Kind = OpParameter::Kind;
  std::vector<nb::object> given(op.parameters.size());
  size_t next = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    if (op.parameters[i].kind == Kind::Keywords) {
      given[i] = nb::dict();
    } else if (op.parameters[i].kind == Kind::Pack) {
      given[i] = nb::steal(
          PyTuple_GetSlice(args.ptr(), static_cast<Py_ssize_t>(std::exchange(next, args.size())), PY_SSIZE_T_MAX));
    } else if (next < args.size()) {
      given[i] = args[next++];
    }
  }
  if (next < args.size()) fail_call(op, sprint("got too many arguments: {}", args.size()));
  for (const auto [key, value] : kwargs) {
    const auto name = from_python<std::string>(key);
    const size_t at = std::ranges::find(op.parameters, name, &OpParameter::name) - op.parameters.begin();
    if (at < given.size() && !given[at].is_valid()) {
      given[at] = nb::borrow(value);
    } else if (op.parameters.back().kind == Kind::Keywords) {
      given.back()[key] = value;
    } else {
      fail_call(op, sprint("got {} argument '{}'", at < given.size() ? "a second" : "the unexpected", name));
    }
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const OpParameter& parameter = op.parameters[i];
    if (parameter.default_value) continue;
    if (!given[i].is_valid()) fail_call(op, sprint("is missing the argument '{}'", parameter.name));
    if (given[i].is_none() && parameter.takes_tensors())
      fail_call(op, sprint("needs a tensor as '{}', and got None", parameter.name));
  }
  return given;
}

}  // namespace

Tree::List op_arguments_from(const OpDeclaration& op, const nb::tuple& args, const nb::dict& kwargs) {
  const std::vector<nb::object> given = match_parameters(op, args, kwargs);
  const OperandReader reader(op, given);
  Tree::List arguments;
  arguments.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i) arguments.push_back(reader.argument(i));
  return arguments;
}

nb::object tensor_object(const Tensor& tensor) {
  const PythonSide& side = PythonSide::get();
  const nb::object object = nb::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(side.tensor_class.ptr()), 0));
  if (!object.is_valid()) throw nb::python_error();
  nb::setattr(object, side.handle_name, nb::cast(Handle{tensor}));
  return object;
}

template <>
Tree Convert<Tree>::from(nb::handle object) {
  if (object.is(PythonSide::get().leaf)) return Tensor();
  if (std::optional<Tree> plain = plain_value(object)) return *std::move(plain);
  if (is_sequence(object)) {
    Tree list = Tree::list(from_python<Tree::List>(object));
    if (PyTuple_Check(object.ptr())) list.flavour = std::make_shared<std::any>(Object(object.type()));
    return list;
  }
  if (PyDict_Check(object.ptr())) {
    Tree::Dict entries;
    for (const auto [key, item] : nb::borrow<nb::dict>(object))
      entries.emplace_back(from_python<std::string>(nb::str(key)), from(item));
    Tree dict = Tree::dict(std::move(entries));
    // The keys needn't be strings.
    dict.flavour = std::make_shared<std::any>(Object(nb::list(object)));
    return dict;
  }
  const nb::object handle = nb::getattr(object, "_handle", nb::none());
  if (const auto* size =
          nb::isinstance<Handle>(handle) ? std::any_cast<Dim>(&nb::inst_ptr<Handle>(handle)->value) : nullptr)
    return *size;
  return Tree::Opaque{Object(object), [](const std::any& held) {
                        const nb::gil_scoped_acquire gil;
                        return from_python<Config>(std::any_cast<const Object&>(held).get());
                      }};
}

template <>
nb::object Convert<Tree>::to(const Tree& value) {
  if (value.is_tensor())
    return value.as_tensor().defined() ? tensor_object(value.as_tensor()) : nb::borrow(PythonSide::get().leaf);
  if (value.is_opaque()) return to_python(std::any_cast<const Object&>(value.as_opaque().object));
  const nb::handle flavour = value.flavour ? std::any_cast<const Object&>(*value.flavour).get() : nb::handle();
  if (value.is_list()) {
    const nb::object items = to_python(value.as_list());
    return !flavour ? items : nb::hasattr(flavour, "_make") ? flavour.attr("_make")(items) : flavour(items);
  }
  if (!value.is_dict()) return value.is_none() ? nb::none() : to_python(value.to_config({}));
  nb::dict dict;
  size_t index = 0;
  for (const auto& [key, item] : value.as_dict())
    dict[flavour ? nb::object(flavour[index++]) : to_python(key)] = to(item);
  return dict;
}

}  // namespace tahr::python
