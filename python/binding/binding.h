#pragma once

#include "python/binding/convert.h"

namespace tahr::python {

/// Each file of the binding defines one, with the function that adds its submodules to `tahr._core`.
struct Binding {
  using Bind = void (*)(nb::module_& core);
  explicit Binding(Bind bind) noexcept;
};

/// The callbacks that `tahr.callbacks` derives its classes from.
Registry<Callback>& callback_registry();

/// A C++ object that a Python object carries out.
struct Subclassed {
  explicit Subclassed(Object self) : self(std::move(self)) {}
  virtual ~Subclassed() = default;

  Object self;
};

/// A Handle's `tp_traverse`.
int traverse_handle(PyObject* object, visitproc visit, void* arg);

}  // namespace tahr::python
