#include "tahr/nn/loss_scale.h"

#include "tahr/graph/context.h"
#include "tahr/graph/ops/building.h"
#include "tahr/ops/all.h"

namespace tahr {

void LossScale::minimize(const Optimizer& optimizer, const Tensor& loss, const Variables& variables) const {
  constexpr int kStepsToGrow = 2000;
  const Tensor factor = factor_;
  Tensors gradients = grad(loss * factor, variables);
  const OriginScope scope("optimizer");
  Tensor is_finite = true;
  for (Tensor& gradient : gradients) {
    gradient = as_full_float(gradient) / factor;
    is_finite = is_finite && ops::all(ops::isfinite(gradient));
  }
  ops::when(is_finite, [&] { optimizer.apply_gradients(gradients, variables); });
  const Tensor good_steps = ops::where(is_finite, good_steps_.value() + 1, 0);
  const Tensor grows = good_steps == kStepsToGrow;
  factor_.assign(ops::clip(factor * ops::where(is_finite, ops::where(grows, 2.0, 1.0), 0.5), 0x1p-14, 0x1p60));
  good_steps_.assign(ops::where(grows, 0, good_steps));
}

}  // namespace tahr
