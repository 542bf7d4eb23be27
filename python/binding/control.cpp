// Branches, loops and gradients, on flat lists of tensors.

#include "tahr/ops/control.h"

#include "python/binding/binding.h"
#include "tahr/graph/autodiff.h"
#include "tahr/ops/all.h"

namespace tahr::python {
namespace {

using Lists = std::vector<Tensors>;
using Tape = std::shared_ptr<GradientTape>;

Lists scan_lists(const std::function<Lists(const Tensors&, const Tensors&)>& body, const Tensors& carries,
                 const Tensors& sequences, bool reverse, int64_t length) {
  const auto step = [&](const Tensors& state, const Tensors& rows) {
    const Lists results = body(state, rows);
    return ScanResult{results.at(0), results.at(1)};
  };
  const ScanResult result = ops::scan(step, carries, sequences, {reverse, length});
  return {result.carries, result.outputs};
}

/// `backward` is asked after `forward` has run.
Tensors with_gradient(const ops::TensorsFunction& forward, const ops::TensorsFunction& backward,
                      const Tensors& inputs) {
  return ops::custom_gradient([&](const Tensors& given) { return ops::WithGradient{forward(given), backward}; },
                              inputs);
}

const GradientTape* tape_in(const std::optional<Handle>& handle) {
  return handle ? std::any_cast<Tape>(handle->value).get() : nullptr;
}

void bind_control(Functions control) {
  control.def("cond", ops::cond);
  control.def("switch", ops::switch_case);
  control.def("while_loop", ops::while_loop);
  control.def("fori_loop", ops::fori_loop);
  control.def("scan", scan_lists);
  control.def("map", ops::map);
  control.def("vectorized_map", ops::vectorized_map);
  control.def("associative_scan", ops::associative_scan);
  control.def("custom_gradient", with_gradient);
  control.def("remat", ops::remat);
}

void bind_gradients(Functions gradient) {
  gradient.def("of_variables", [](const Tensor& y, const Variables& variables, const std::optional<Handle>& tape) {
    return grad_where_connected(y, variables, tape_in(tape));
  });
  gradient.def("of_tensors", [](const Tensor& y, const Tensors& xs, const std::optional<Handle>& tape) {
    return tape ? tape_in(tape)->vjp({y}, {ops::ones_like(y)}, xs) : grad(y, xs);
  });
  gradient.def("jvp",
               [](const Tensors& ys, const Tensors& xs, const Tensors& tangents) { return jvp(ys, xs, tangents); });
  gradient.def("new_tape", [] { return Handle{std::make_shared<GradientTape>()}; });
  gradient.def("open", [](const Handle& tape) { std::any_cast<Tape>(tape.value)->open(); });
  gradient.def("close", [](const Handle& tape) { std::any_cast<Tape>(tape.value)->close(); });
}

const Binding control_binding([](nb::module_& core) {
  bind_control({core, "control"});
  bind_gradients({core, "gradient"});
});

}  // namespace
}  // namespace tahr::python
