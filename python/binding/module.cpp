#include "python/binding/binding.h"

namespace tahr::python {
namespace {

void raise(const char* class_name, const Error& error) {
  const nb::object type = nb::module_::import_("tahr.errors").attr(class_name);
  PyErr_SetObject(type.ptr(), to_python(std::string(error.what())).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FileError& error) {
    raise("FileError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const IndexError& error) {
    raise("OutOfRangeError", error);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

std::vector<Binding::Bind>& bindings() {
  static std::vector<Binding::Bind> all;
  return all;
}

}  // namespace

Binding::Binding(Bind bind) noexcept { bindings().push_back(bind); }

}  // namespace tahr::python

NB_MODULE(_core, core) {
  using namespace tahr::python;
  // Global variables outlive the interpreter's last collection.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  core.attr("version") = TAHR_VERSION;

  static const PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse_handle)}, {0, nullptr}};
  nb::class_<Handle>(core, "Handle", nb::type_slots(slots)).def_prop_ro("identity", [](const Handle& handle) {
    return reinterpret_cast<uintptr_t>(handle.identity);
  });

  for (const Binding::Bind bind : bindings()) bind(core);
}
