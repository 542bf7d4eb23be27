// How tahr's threads, waits and forks get along with Python's lock, its signal handlers and its end.

#include <sys/syscall.h>
#include <unistd.h>

#include <exception>

#include "python/binding/binding.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/waiting.h"

namespace tahr::python {
namespace {

void wait_without_gil(const std::function<void()>& wait) {
  // The stable ABI has no other way to ask whether this thread holds it.
  const PyGILState_STATE before = []() noexcept { return PyGILState_Ensure(); }();
  PyGILState_Release(before);
  std::optional<nb::gil_scoped_release> released;
  if (before == PyGILState_LOCKED) released.emplace();
  wait();
}

void run_signal_handlers() {
  // Ranks wait for each other once more after the interpreter has ended.
  if (!Py_IsInitialized()) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// As it exits, Python before 3.14 unwinds any other thread that wants its lock, through code that can't bear it. Such
/// a thread meets a `noexcept` function first, and stays here until the process has ended.
void keep_late_threads() {
  static const std::terminate_handler previous = std::set_terminate([] {
    while (!Py_IsInitialized() && syscall(SYS_gettid) != getpid()) pause();
    previous();
  });
}

/// Before Python takes its own locks for a fork, which a trace on another thread may need.
void wait_for_engine_at_fork() {
  static thread_local std::optional<EngineLock> held;
  const nb::object leave = nb::cpp_function([] { held.reset(); });
  nb::module_::import_("os").attr("register_at_fork")(nb::arg("before") = nb::cpp_function([] { held.emplace(); }),
                                                      nb::arg("after_in_parent") = leave,
                                                      nb::arg("after_in_child") = leave);
}

PyObject* call_unless_exiting(PyObject* function, PyObject* arguments) noexcept {
  return PyObject_CallObject(function, arguments);
}

const Binding interpreter_binding([](nb::module_& /*core*/) {
  set_interpreter({wait_without_gil, run_signal_handlers});
  keep_late_threads();
  wait_for_engine_at_fork();
});

}  // namespace

nb::object call_with(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = call_unless_exiting(function.ptr(), arguments.ptr());
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace tahr::python
