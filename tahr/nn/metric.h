#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string>

#include "tahr/nn/loss.h"
#include "tahr/runtime/variable.h"

namespace tahr {

class MetricImpl;

/// A figure that is gathered over batches: a name such as "accuracy", an object from `metrics`, or any function of
/// `(y_true, y_pred)`, whose mean is taken. It is a handle: copies share the totals, which stay on the device.
class Metric {
 public:
  Metric() = default;
  /// It keeps the name as it is spelled, as in Keras: "acc" is reported as "acc".
  Metric(const char* name);
  Metric(const std::string& name);
  Metric(const std::string& name, TargetFunction function);
  explicit Metric(std::shared_ptr<MetricImpl> impl) : impl_(std::move(impl)) {}

  /// The mean of a loss's values.
  Metric(const Loss& loss);

  /// A metric of your own.
  template <std::derived_from<MetricImpl> Impl>
  Metric(Impl impl) {
    impl.copy_ = [](const MetricImpl& self) { return std::make_shared<Impl>(static_cast<const Impl&>(self)); };
    impl_ = std::make_shared<Impl>(std::move(impl));
  }

  template <class Callable>
    requires(!std::is_base_of_v<Metric, Callable> && std::is_constructible_v<TargetFunction, Callable>)
  Metric(Callable function) : Metric("custom_metric", TargetFunction(std::move(function))) {}

  /// The weighted mean of the values that `add` is given.
  static Metric mean(const std::string& name);

  /// Registers the mean of a function under a name, which `compile` and saved models can then use.
  static Metric define(const std::string& name, TargetFunction function);

  /// From what `to_config` gave, or what Keras stored.
  static Metric from_config(const Config& config);
  Config to_config() const;

  bool defined() const { return impl_ != nullptr; }
  const std::string& name() const;
  /// It counts from the next `compile` on.
  void rename(const std::string& name) const;

  /// The same metric with totals of its own.
  Metric fresh() const;

  /// Adds a batch, weighted by `sample_weight`. A mean of a function leaves out what `y_pred`'s mask hides.
  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight = {}) const;

  /// Adds values to a Mean or a Sum, which take no targets.
  void add(const Tensor& values, const Tensor& sample_weight = {}) const;

  Tensor result() const;
  void reset_state() const;
  Variables variables() const;

  /// The totals on the host, for a checkpoint in the middle of an epoch.
  Named<Array> state() const;
  void set_state(const Named<Array>& state) const;

  /// Whether higher is better, for callbacks that watch it; none if that isn't known.
  std::optional<bool> higher_is_better() const;

  MetricImpl& impl() const;

 private:
  std::shared_ptr<MetricImpl> impl_;
};

Registry<Metric>& metric_registry();

}  // namespace tahr
