// Complex numbers, as pairs of tensors, and 8-bit floats.

#include "python/binding/binding.h"
#include "tahr/ops/complex.h"
#include "tahr/ops/float8.h"

namespace tahr::python {

template <>
struct Convert<Complex> {
  static Complex from(nb::handle pair) { return {from_python<Tensor>(pair[0]), from_python<Tensor>(pair[1])}; }
  static nb::object to(const Complex& z) { return to_python(Tensors{z.real, z.imag}); }
};

namespace {

const Binding emulated_binding([](nb::module_& core) {
  using Z = const Complex&;
  Functions emulated(core, "emulated");
  emulated.def("add", [](Z a, Z b) { return a + b; });
  emulated.def("subtract", [](Z a, Z b) { return a - b; });
  emulated.def("multiply", [](Z a, Z b) { return a * b; });
  emulated.def("divide", [](Z a, Z b) { return a / b; });
  emulated.def("matmul", complex::matmul);
  emulated.def("power", complex::power);
  emulated.def("exp", complex::exp);
  emulated.def("log", complex::log);
  emulated.def("polar", complex::polar);
  emulated.def("round_to_float8", [](const Tensor& x, bool has_infinity) {
    return ops::round_to_float8(x, has_infinity ? ops::Float8::E5M2 : ops::Float8::E4M3);
  });
});

}  // namespace
}  // namespace tahr::python
