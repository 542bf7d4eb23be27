// Branches, loops and gradients, on flat lists of tensors.

#include "tahr/ops/control.h"

#include "python/binding/binding.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/ops/all.h"

namespace tahr::python {
namespace {

using Lists = std::vector<Tensors>;
using Tape = std::shared_ptr<GradientTape>;
using ListBody = std::function<Lists(const Tensors&, const Tensors&)>;

ScanBody as_scan_body(const ListBody& body) {
  return [&body](const Tensors& state, const Tensors& rows) {
    const Lists results = body(state, rows);
    return ScanResult{results.at(0), results.at(1)};
  };
}

Lists scan_lists(const ListBody& body, const Tensors& carries, const Tensors& sequences, bool reverse, int64_t length) {
  const ScanResult result = ops::scan(as_scan_body(body), carries, sequences, {reverse, length});
  return {result.carries, result.outputs};
}

Lists rnn_lists(const ListBody& cell, const Tensors& sequences, const Tensors& states, const Tensor& mask,
                bool zero_output_for_mask, bool go_backwards, bool unroll) {
  const ops::RnnResult result =
      ops::rnn(as_scan_body(cell), sequences, states, {mask, zero_output_for_mask, go_backwards, unroll});
  return {result.last_outputs, result.outputs, result.states};
}

/// An LSTM if there are two states, and else a GRU. `weights` are the kernel, the recurrent kernel and the bias.
Tensors gated_rnn(const Tensor& x, const Tensors& states, const Tensors& weights, bool reset_after, bool go_backwards,
                  const std::vector<std::function<Tensor(const Tensor&)>>& activations) {
  using enum RecurrenceSpec::Cell;
  const RecurrenceSpec spec{states.size() == 2 ? Lstm : (reset_after ? Gru : GruResetBefore), go_backwards};
  Tensors results = recur(
      {.x = x, .kernel = weights.at(0), .recurrent_kernel = weights.at(1), .bias = weights.at(2), .states = states},
      spec, {activations.at(0), activations.at(1)});
  if (go_backwards) results[0] = ops::flip(results[0], 1);
  return results;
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
  control.def("rnn", rnn_lists);
  control.def("gated_rnn", gated_rnn);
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
