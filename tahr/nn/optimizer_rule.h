#pragma once

#include "tahr/graph/ops.h"
#include "tahr/nn/optimizer_impl.h"

// What the built-in optimizers share.
namespace tahr {

template <class Options>
void describe_optimizer(Fields& fields, Options& options) {
  if (!fields.has("weight_decay")) fields("weight_decay", options.weight_decay).at_least(0);
  describe_shared_options(fields, options);
}

template <class Options>
void describe_betas(Fields& fields, Options& options) {
  fields("beta_1", options.beta_1).between(0, 1);
  fields("beta_2", options.beta_2).between(0, 1);
  fields("epsilon", options.epsilon).at_least(0);
}

template <class Options>
class Rule : public OptimizerImpl {
 public:
  Rule(const char* class_name, Options given)
      : OptimizerImpl(class_name,
                      {given.learning_rate, given.weight_decay, given.clipnorm, given.clipvalue, given.global_clipnorm,
                       given.use_ema, given.ema_momentum, given.ema_overwrite_frequency, given.loss_scale_factor,
                       given.gradient_accumulation_steps, given.name},
                      Fields::write(class_name, given).config),
        options(given) {}

 protected:
  Options options;
};

/// Moves a running average towards `value`, and gives the new average.
inline Tensor follow(const Variable& average, const Tensor& value, double memory) {
  average.assign_add((value - average) * (1 - memory));
  return average;
}

template <class Handle, class Options>
void add_optimizer(Registry<Optimizer>& registry, const char* class_name) {
  registry.add<Options>(class_name, [](const Options& options) { return Handle(options); });
}

void register_special_optimizers(Registry<Optimizer>& registry);

}  // namespace tahr
