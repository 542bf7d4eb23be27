#pragma once

#include "tahr/graph/context.h"
#include "tahr/graph/graph.h"
#include "tahr/nn/model_graph.h"

namespace tahr {

/// Calls the graph's layers on `inputs`, and gives what its outputs become.
Tensors replay(const ModelGraph& graph, const Tensors& inputs);

/// While it lives, this thread's replays note what each symbolic tensor became. That lets a loss function use a
/// model's inner tensors, such as a VAE's `z_mean`.
class InnerTensors {
 public:
  /// Runs `function`, in which ops and layers take a symbolic tensor for its value, and gives its result's value.
  static Tensor resolve_in(const std::function<Tensor()>& function);

  /// The one whose `resolve_in` is running; null if there is none.
  static InnerTensors* resolving();

  /// It is an error if the tensor belongs to no model that ran, or to one that ran twice.
  Tensor value_of(const Tensor& symbolic);

 private:
  friend Tensors replay(const ModelGraph& graph, const Tensors& inputs);

  Scoped<InnerTensors*> watching_{TraceContext::current().inner_tensors, this};
  bool resolving_ = false;
  TensorMap<Tensors> values_;
};

}  // namespace tahr
