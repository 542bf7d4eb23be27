#include "python/binding/convert.h"

#include <nanobind/ndarray.h>

#include "tahr/core/text.h"

namespace tahr::python {
namespace {

using NumpyArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// The Python half of the conversions.
nb::handle helper(const char* name) {
  // Never released: it is needed for as long as the interpreter lives.
  static const nb::handle bound = nb::module_::import_("tahr._bound").release();
  return nb::object(bound.attr(name));
}

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  const Code whole = to_string(dtype).starts_with('u') ? Code::UInt : Code::Int;
  const Code code = dtype == DType::Bool ? Code::Bool : (is_float(dtype) ? Code::Float : whole);
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * byte_size(dtype)), 1};
}

/// Throws the Python error that is set, if `result` is null.
nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace

Object::Object(nb::handle object)
    : object_(object.inc_ref().ptr(), [](PyObject* pointer) {
        if (!nb::is_alive()) return;
        const nb::gil_scoped_acquire gil;
        Py_DECREF(pointer);
      }) {}

Handle unwrap(const char* kind, nb::handle object) {
  return nb::cast<Handle>(nb::isinstance<Handle>(object) ? nb::borrow(object) : helper("handle_of")(kind, object));
}

nb::object wrap(const char* kind, Handle handle) { return helper("object_for")(kind, nb::cast(std::move(handle))); }

void fail_type(std::string_view expected, nb::handle given) {
  const std::string shown = from_python<std::string>(nb::module_::import_("reprlib").attr("repr")(given));
  throw nb::type_error(sprint("Expected {}, and got {}.", expected, shown).c_str());
}

nb::dict as_dict(nb::handle mapping) {
  if (!nb::hasattr(mapping, "keys")) fail_type("a dictionary", mapping);
  nb::dict dict;
  dict.update(mapping);
  return dict;
}

void Keywords::with_value(const char* name, const std::function<void(nb::handle)>& action) const {
  const nb::object value = dict_.attr("get")(name);
  try {
    if (!value.is_none()) action(value);
  } catch (const nb::builtin_exception& error) {
    throw nb::type_error(sprint("The argument '{}': {}", name, error.what()).c_str());
  }
}

void Functions::add_erased(const char* name, size_t count, std::function<nb::object(const nb::args&)> function) {
  module_.def(name, [name, count, function = std::move(function)](const nb::args& args) {
    if (args.size() != count) throw nb::type_error(sprint("{} takes {}.", name, count_of(count, "argument")).c_str());
    return function(args);
  });
}

template <>
bool Convert<bool>::from(nb::handle object) {
  if (!PyNumber_Check(object.ptr())) fail_type("True or False", object);
  return static_cast<bool>(nb::bool_(object));
}
template <>
nb::object Convert<bool>::to(const bool& value) {
  return nb::bool_(value);
}

template <>
int64_t Convert<int64_t>::from(nb::handle object) {
  int64_t value = 0;
  // Keras's users often write a count as `rows / batch_size`.
  const bool is_whole_float = PyFloat_Check(object.ptr()) && object.attr("is_integer")().ptr() == Py_True;
  if (!(is_whole_float || PyIndex_Check(object.ptr())) || !nb::try_cast(nb::int_(object), value)) {
    fail_type("a whole number", object);
  }
  return value;
}
template <>
nb::object Convert<int64_t>::to(const int64_t& value) {
  return nb::int_(value);
}

template <>
int Convert<int>::from(nb::handle object) {
  const auto value = from_python<int64_t>(object);
  if (value != static_cast<int>(value)) fail_type("a number that fits in 32 bits", object);
  return static_cast<int>(value);
}
template <>
nb::object Convert<int>::to(const int& value) {
  return nb::int_(value);
}

template <>
double Convert<double>::from(nb::handle object) {
  if (!PyNumber_Check(object.ptr())) fail_type("a number", object);
  return nb::cast<double>(nb::float_(object));
}
template <>
nb::object Convert<double>::to(const double& value) {
  return nb::float_(value);
}

// A path may hold bytes that aren't UTF-8.
template <>
std::string Convert<std::string>::from(nb::handle object) {
  if (!nb::isinstance<nb::str>(object)) fail_type("a string", object);
  const nb::bytes bytes(checked(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}
template <>
nb::object Convert<std::string>::to(const std::string& value) {
  return checked(PyUnicode_DecodeUTF8(value.data(), std::ssize(value), "surrogateescape"));
}

template <>
nb::object Convert<nb::object>::from(nb::handle object) {
  return nb::borrow(object);
}
template <>
nb::object Convert<nb::object>::to(const nb::object& value) {
  return value;
}

template <>
Object Convert<Object>::from(nb::handle object) {
  return Object(object);
}
template <>
nb::object Convert<Object>::to(const Object& value) {
  return value.get() ? nb::borrow(value.get()) : nb::none();
}

template <>
Handle Convert<Handle>::from(nb::handle object) {
  return nb::cast<Handle>(nb::getattr(object, "_handle", object));
}
template <>
nb::object Convert<Handle>::to(const Handle& value) {
  return nb::cast(value, nb::rv_policy::copy);
}

template <>
Config Convert<Config>::from(nb::handle object) {
  return Config::parse(from_python<std::string>(helper("to_json")(object)));
}
template <>
nb::object Convert<Config>::to(const Config& value) {
  return helper("from_json")(to_python(value.dump()));
}

/// A dictionary, whose handles are the objects.
template <>
Arguments Convert<Arguments>::from(nb::handle object) {
  Arguments arguments;
  for (const auto [key, value] : as_dict(object)) {
    const auto name = from_python<std::string>(key);
    if (nb::isinstance<Handle>(value)) {
      arguments.objects.entry(name) = nb::cast<Handle>(value).value;
    } else {
      arguments.config.set(name, from_python<Config>(value));
    }
  }
  return arguments;
}

template <>
DType Convert<DType>::from(nb::handle object) {
  return parse_dtype(from_python<std::string>(helper("dtype_name")(object)));
}
template <>
nb::object Convert<DType>::to(const DType& value) {
  return to_python(std::string(to_string(value)));
}

template <>
Shape Convert<Shape>::from(nb::handle object) {
  if (!nb::hasattr(object, "__iter__")) return {from_python<int64_t>(object)};
  Shape shape;
  for (const nb::handle size : object) shape.push_back(size.is_none() ? kAnySize : from_python<int64_t>(size));
  return shape;
}
template <>
nb::object Convert<Shape>::to(const Shape& value) {
  nb::list sizes;
  for (const int64_t size : value) sizes.append(size == kAnySize ? nb::none() : to_python(size));
  return nb::tuple(sizes);
}

template <>
Array Convert<Array>::from(nb::handle object) {
  const nb::object prepared = helper("as_array")(object);
  const auto array = std::make_shared<NumpyArray>(nb::cast<NumpyArray>(prepared, false));
  const Shape shape(array->shape_ptr(), array->shape_ptr() + array->ndim());
  const auto dtype = from_python<DType>(prepared.attr("dtype"));
  if (array->size() == 0) return Array::empty(shape, dtype);
  return Array::view(shape, dtype, const_cast<void*>(array->data()), array);
}
template <>
nb::object Convert<Array>::to(const Array& value) {
  if (value.dtype() == DType::BFloat16) return to(value.astype(DType::Float32));
  const nb::capsule owner(new Array(value), [](void* array) noexcept { delete static_cast<Array*>(array); });
  const std::vector<size_t> sizes(value.shape().begin(), value.shape().end());
  return nb::ndarray<nb::numpy>(value.bytes(), sizes.size(), sizes.data(), owner, nullptr, to_dlpack(value.dtype()))
      .cast();
}

template <>
Model Convert<Model>::from(nb::handle object) {
  return Model(from_python<Layer>(object));
}
template <>
nb::object Convert<Model>::to(const Model& value) {
  return to_python<Layer>(value);
}

}  // namespace tahr::python
