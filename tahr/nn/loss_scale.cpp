#include "tahr/nn/loss_scale.h"

#include "tahr/graph/context.h"
#include "tahr/graph/ops/building.h"
#include "tahr/ops/all.h"

namespace tahr {

void LossScaleOptions::describe(Fields& fields) {
  fields("initial_scale", initial_scale).above(0);
  fields("dynamic_growth_steps", dynamic_growth_steps).at_least(1);
}

LossScale::LossScale(LossScaleOptions options)
    : options_(options), factor_(Variable::filled({}, options.initial_scale, "loss_scale")) {
  Fields::write("LossScaleOptimizer", options_);
}

Tensor LossScale::scaled(const Tensor& loss) const { return loss * factor_; }

void LossScale::apply(Tensors gradients, const std::function<void(const Tensors&)>& update) const {
  const Tensor factor = factor_;
  const OriginScope scope("optimizer");
  Tensor is_finite = true;
  for (Tensor& gradient : gradients) {
    gradient = as_full_float(gradient) / factor;
    is_finite = is_finite && ops::all(ops::isfinite(gradient));
  }
  ops::when(is_finite, [&] { update(gradients); });
  const Tensor good_steps = ops::where(is_finite, good_steps_.value() + 1, 0);
  const Tensor grows = good_steps == options_.dynamic_growth_steps;
  factor_.assign(ops::clip(factor * ops::where(is_finite, ops::where(grows, 2.0, 1.0), 0.5), 0x1p-14, 0x1p60));
  good_steps_.assign(ops::where(grows, 0, good_steps));
}

}  // namespace tahr
