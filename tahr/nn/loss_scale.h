#pragma once

#include "tahr/nn/optimizer.h"

namespace tahr {

/// Keeps small gradients from vanishing in float16, by differentiating a multiple of the loss. As in Keras, a step
/// whose gradients overflow is left out and halves the factor, and 2,000 good steps in a row double it.
class LossScale {
 public:
  void minimize(const Optimizer& optimizer, const Tensor& loss, const Variables& variables) const;

  Variables state() const { return {factor_, good_steps_}; }

 private:
  Variable factor_ = Variable::filled({}, 0x1p15, "loss_scale");
  Variable good_steps_ = Variable::filled({DType::Int32, {}}, 0, "good_steps");
};

}  // namespace tahr
