#include "tahr/nn/untracked.h"

#include <unordered_set>
#include <utility>

#include "tahr/core/text.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/graph/ops/reductions.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layer_reuse.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

Variables outside_of(const Layer& layer, Variables variables) {
  if (variables.empty()) return variables;
  std::unordered_set<const void*> tracked;
  for (const Variable& weight : layer.weights()) tracked.insert(weight.identity());
  std::erase_if(variables, [&](const Variable& variable) { return tracked.contains(variable.identity()); });
  return variables;
}

}  // namespace

void UntrackedWeights::note_call(LayerImpl& layer, size_t known, const Tensors& outputs, bool is_outermost) {
  UntrackedWeights* self = TraceContext::current().untracked;
  // An Estimator trains all that its function reads.
  if (!self || !self->trace_ || self->trace_ != Trace::current() || LayerReuse::current()) return;
  Variables read;
  for (size_t i = known; i < self->trace_->variables.size(); ++i) {
    const Variable& variable = self->trace_->variables[i].variable;
    if (!variable.training().own.peek() || !variable.training().layer.peek()) continue;
    read.push_back(variable);
    self->readers_.try_emplace(variable.identity(), layer.name());
  }
  if (!is_outermost) return;
  const Variables outside = outside_of(layer.handle(), read);
  if (outside.empty()) return;
  Tensor total = 0.0F;
  for (const Tensors& results : {outputs, layer.handle().losses()}) {
    for (const Tensor& result : results) {
      if (is_float(result.dtype())) total = total + ops::sum(result);
    }
  }
  const Tensors gradients = grad_where_connected(total, outside);
  for (size_t i = 0; i < outside.size(); ++i) {
    if (gradients[i].defined()) self->found_.push_back(outside[i]);
  }
}

void UntrackedWeights::require_trained(const Layer& model) const {
  for (const Variable& weight : outside_of(model, found_)) {
    if (trace_->versions(weight).size() > 1) continue;
    fail(
        "The layer '{}' uses the weight '{}', which is no part of the model '{}', so it would never be trained or "
        "saved. Make the weight, or the layer that has it, an attribute of a subclassed layer (in C++, with add_weight "
        "or "
        "track). If it is meant to stay as it is, set its trainable to false.",
        readers_.at(weight.identity()), weight.path(), model.name());
  }
}

}  // namespace tahr
