#pragma once

#include <functional>
#include <string>
#include <type_traits>

#include "tahr/graph/tensor.h"
#include "tahr/nn/registry.h"

namespace tahr {

/// Gives a value for each row, or for each row and time step, from the targets and the predictions.
using TargetFunction = std::function<Tensor(const Tensor& y_true, const Tensor& y_pred)>;

/// What training lowers: a name such as "mse", an object from `losses`, a function of `(y_true, y_pred)`, or a tensor.
class Loss {
 public:
  /// None: the output isn't trained on.
  Loss() = default;
  Loss(const char* name);
  Loss(const std::string& name);

  template <class Callable>
    requires(!std::is_base_of_v<Loss, Callable> && std::is_constructible_v<TargetFunction, Callable>)
  Loss(Callable function) : Loss(Config("<unnamed>"), "custom_loss", std::move(function)) {}

  /// A tensor that is computed from the model's inputs, with a value for each row or one for all. It needs no targets.
  Loss(const Tensor& symbolic);

  /// `config` is what a saved model holds: a name, or Keras's `{"class_name": ..., "config": ...}`. `reduction` is
  /// "sum_over_batch_size", "mean", "mean_with_sample_weight", "sum" or "none".
  Loss(Config config, std::string name, TargetFunction function, std::string reduction = "sum_over_batch_size");

  /// Registers a function under a name, which `compile` and saved models can then use.
  static Loss define(const std::string& name, TargetFunction function);

  /// From what `to_config` gave, or what Keras stored; null gives none.
  static Loss from_config(const Config& config);
  const Config& to_config() const { return config_; }

  bool defined() const { return static_cast<bool>(function_); }
  bool is_tensor() const;

  /// "mean_squared_error".
  const std::string& name() const { return name_; }
  const std::string& reduction() const { return reduction_; }

  /// The values before any weighting, masking or reduction.
  Tensor values(const Tensor& y_true, const Tensor& y_pred) const;

  /// Weighted by `sample_weight` and by `y_pred`'s mask, and reduced, as Keras does.
  Tensor operator()(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight = {}) const;

  /// The same loss, with its function passed through `wrap`.
  Loss wrapped(const std::function<TargetFunction(TargetFunction)>& wrap) const;

  /// The same loss, for which `call` does all that `operator()` does: weighting, masking and reduction too.
  using WholeCall = std::function<Tensor(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight)>;
  Loss with_call(WholeCall call) const;
  bool has_own_call() const { return static_cast<bool>(call_); }

 private:
  Config config_;
  std::string name_;
  TargetFunction function_;
  std::string reduction_;
  WholeCall call_;
};

Registry<Loss>& loss_registry();

}  // namespace tahr
