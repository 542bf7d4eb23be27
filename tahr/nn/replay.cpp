#include "tahr/nn/replay.h"

#include <utility>

#include "tahr/core/text.h"
#include "tahr/graph/op_types.h"

namespace tahr {

Tensors replay(const ModelGraph& graph, const Tensors& inputs) {
  TensorMap<Tensor> values;
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  const auto lookup = [&](const Tensor& symbolic) { return values.at(symbolic); };
  for (const LayerCall* call : graph.calls) {
    const Tensors results = call->layer.call(substitute(call->inputs, lookup), substitute(call->options, lookup));
    const Tensors outputs = call->outputs();
    if (results.size() != outputs.size()) {
      fail("'{}' gave {} when the model was made, and now gives {}.", call->layer.name(),
           count_of(outputs.size(), "tensor"), results.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) values.try_emplace(outputs[i], results[i]);
  }
  InnerTensors* innermost = TraceContext::current().inner_tensors;
  if (innermost && !innermost->resolving_ && !is_probing() && !any_symbolic(inputs)) {
    for (const auto& [symbolic, value] : values) innermost->values_[symbolic].push_back(value);
  }
  return substitute(graph.outputs, lookup);
}

InnerTensors* InnerTensors::resolving() {
  InnerTensors* innermost = TraceContext::current().inner_tensors;
  return innermost && innermost->resolving_ ? innermost : nullptr;
}

Tensor InnerTensors::resolve_in(const std::function<Tensor()>& function) {
  InnerTensors* innermost = TraceContext::current().inner_tensors;
  if (!innermost) return function();
  const Scoped resolving(innermost->resolving_, true);
  const Tensor result = function();
  return result.is_symbolic() ? innermost->value_of(result) : result;
}

Tensor InnerTensors::value_of(const Tensor& symbolic) {
  const LayerCall& call = LayerCall::of(symbolic);
  if (!values_.contains(symbolic)) {
    if (call.inputs.empty()) {
      fail(
          "It uses a tensor computed from the Input '{}', which belongs to another model. Use tensors of the model "
          "that is being trained.",
          call.layer.name());
    }
    // It was computed from inner tensors, outside the model.
    const Tensors results = call.layer.call(call.inputs, call.options);
    for (const Tensor& output : call.outputs()) values_[output] = {results.at(output.index())};
  }
  const Tensors& values = values_.at(symbolic);
  if (!std::ranges::all_of(values, [&](const Tensor& value) { return value.same_as(values.front()); })) {
    fail(
        "It uses the output of '{}', which ran {} times in the step, so its value is ambiguous. Make that tensor an "
        "output of its model, or use add_loss.",
        call.layer.name(), values.size());
  }
  return values.front();
}

}  // namespace tahr
