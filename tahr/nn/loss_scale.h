#pragma once

#include "tahr/nn/fields.h"
#include "tahr/runtime/variable.h"

namespace tahr {

struct LossScaleOptions {
  double initial_scale = 0x1p15;
  /// So many good steps in a row double the scale.
  int dynamic_growth_steps = 2000;
  void describe(Fields& fields);
};

/// Keeps small gradients from vanishing in float16, by differentiating a multiple of the loss. As in Keras, a step
/// whose gradients overflow is left out and halves the factor.
class LossScale {
 public:
  explicit LossScale(LossScaleOptions options = {});

  Tensor scaled(const Tensor& loss) const;

  /// Calls `update` with the true gradients if all are finite, and adjusts the factor.
  void apply(Tensors gradients, const std::function<void(const Tensors&)>& update) const;

  const LossScaleOptions& options() const { return options_; }
  const Variable& factor() const { return factor_; }
  const Variable& good_steps() const { return good_steps_; }
  Variables state() const { return {factor_, good_steps_}; }

 private:
  LossScaleOptions options_;
  Variable factor_;
  Variable good_steps_ = Variable::filled({DType::Int32, {}}, 0, "good_steps");
};

}  // namespace tahr
