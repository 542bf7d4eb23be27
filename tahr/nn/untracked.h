#pragma once

#include <string>
#include <unordered_map>

#include "tahr/graph/context.h"
#include "tahr/nn/layer.h"

namespace tahr {

/// While it lives, it notes the weights that this thread's layers compute with and don't track, such as one that a
/// Lambda's function captured. A training step makes one.
class UntrackedWeights {
 public:
  /// After a layer's call. `known` is the number of variables that the trace had read before it.
  static void note_call(LayerImpl& layer, size_t known, const Tensors& outputs, bool is_outermost);

  /// Throws if one of them is not a weight of `model` either, and the step has left it as it was.
  void require_trained(const Layer& model) const;

 private:
  Scoped<UntrackedWeights*> watching_{TraceContext::current().untracked, this};
  Trace* trace_ = TraceContext::current().recording.trace;
  /// The innermost layer that read each variable first.
  std::unordered_map<const void*, std::string> readers_;
  Variables found_;
};

}  // namespace tahr
