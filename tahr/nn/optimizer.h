#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>

#include "tahr/nn/loss_scale.h"
#include "tahr/nn/registry.h"
#include "tahr/runtime/variable.h"

namespace tahr {

class OptimizerImpl;

/// A rule that updates variables from their gradients. It is a handle: copies share the state.
class Optimizer {
 public:
  Optimizer() = default;
  /// One with the default options: "adam".
  Optimizer(const char* name);
  Optimizer(const std::string& name);
  explicit Optimizer(std::shared_ptr<OptimizerImpl> impl) : impl_(std::move(impl)) {}

  /// A rule of your own.
  template <std::derived_from<OptimizerImpl> Impl>
  Optimizer(Impl impl) : impl_(std::make_shared<Impl>(std::move(impl))) {}

  bool defined() const { return impl_ != nullptr; }
  const std::string& class_name() const;

  /// What Keras's `get_config` gives, with the present learning rate.
  Config config() const;

  /// Makes the state for those of these variables that have none yet. The first update does it otherwise.
  void build(const Variables& variables) const;

  /// One update. A variable whose gradient is undefined is left alone.
  void apply_gradients(const Tensors& gradients, const Variables& variables) const;

  /// One update that lowers `loss`. It is an error if the loss depends on none of the variables.
  void minimize(const Tensor& loss, const Variables& variables) const;
  void minimize(const std::function<Tensor()>& loss, const Variables& variables) const;

  /// For a step of your own: the loss to differentiate. `apply_gradients` then undoes the scaling.
  Tensor scale_loss(const Tensor& loss) const;

  /// That of a `LossScaleOptimizer`. A model that computes in float16 gives its optimizer one.
  const std::optional<LossScale>& loss_scale() const;
  void set_loss_scale(const std::optional<LossScale>& scale) const;

  /// The rate of the next update. Setting it needs no recompiling, and is an error if a schedule gives it.
  double learning_rate() const;
  void set_learning_rate(double rate) const;

  /// The number of updates so far.
  int64_t iterations() const;

  /// The whole state in Keras's order: the iteration count, the learning rate unless it is scheduled, then the slots.
  Variables variables() const;

  /// The same, with the slots of these of its variables alone, in this order.
  Variables state_for(const Variables& trained) const;

  /// The variables that it has state for, in the order that it met them.
  Variables trained_variables() const;

  /// Spares these variables, and those in whose name one of the regular expressions `names` is found, such as "bias".
  /// Call it before training.
  void exclude_from_weight_decay(const Variables& variables, const std::vector<std::string>& names = {}) const;

  /// False for a variable that `exclude_from_weight_decay` spares.
  bool decays(const Variable& variable) const;

  /// With `use_ema`, puts the moving averages in place of the variables. `fit` ends with this.
  void finalize_variable_values() const;

  /// With `use_ema`: the moving average of each of `trained_variables`. Empty before the first update.
  Variables averages() const;

  OptimizerImpl& impl() const;
  bool operator==(const Optimizer&) const = default;

 private:
  std::shared_ptr<OptimizerImpl> impl_;
};

Registry<Optimizer>& optimizer_registry();

}  // namespace tahr
