#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/metric.h"

namespace tahr {

/// The base of a metric. A subclass adds each batch to named totals in `update_state`, and reads them in `result`.
class MetricImpl {
 public:
  explicit MetricImpl(const std::string& name, std::optional<bool> higher_is_better = {})
      : name(name), higher_is_better(higher_is_better), config(name) {}
  MetricImpl(const MetricImpl&) = default;
  virtual ~MetricImpl() = default;

  /// `sample_weight` may be undefined.
  virtual void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) = 0;
  virtual Tensor result() const = 0;

  /// What a model reports: `result` with no name, or else several results by name.
  virtual Logs results() const { return {{"", result()}}; }

  /// For a metric that takes no targets.
  virtual void add(const Tensor& values, const Tensor& sample_weight);

  /// For state that isn't among the totals, which are reset anyway.
  virtual void reset_own_state() const {}

  /// The variables of that state, so that a checkpoint in the middle of an epoch holds them.
  virtual Variables own_variables() const { return {}; }

  /// A copy, which is then given totals of its own. Override it if `Metric` is given a pointer and not an object.
  virtual std::shared_ptr<MetricImpl> copy() const;

  /// Adds to a total, which starts as zeros in the shape of the first amount. It keeps twice the digits of a float, so
  /// a small batch still counts after millions of rows.
  void accumulate(const std::string& total_name, const Tensor& amount);

  /// Zero if nothing has been added under that name.
  Tensor total(const std::string& total_name) const;

  std::string name;
  std::optional<bool> higher_is_better;
  /// What a saved model holds: a name, or Keras's `{"class_name": ..., "config": ...}`.
  Config config;

 protected:
  /// Makes a total ahead of the first batch, so that a step can read or reset it before it adds to it.
  void declare_total(const std::string& total_name, const Shape& shape = {});

 private:
  friend class Metric;

  struct Total {
    Variable sum;
    /// What rounding has taken from the sum.
    Variable remainder;
    bool declared = false;
  };

  Total& total_of_shape(const std::string& total_name, const Shape& shape);

  Variables total_variables() const;

  Named<Total> totals_;
  /// Whether `total` has been asked for one that didn't exist yet.
  mutable bool missed_total_ = false;
  std::function<std::shared_ptr<MetricImpl>(const MetricImpl&)> copy_;
};

/// The weighted mean of a function of targets and predictions, or without one, of the values that it is given.
class MeanMetric : public MetricImpl {
 public:
  explicit MeanMetric(const std::string& name, TargetFunction function = {}, std::optional<bool> higher_is_better = {});

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override;
  void add(const Tensor& values, const Tensor& sample_weight) override;
  Tensor result() const override;

  const TargetFunction& function() const { return function_; }

 protected:
  /// Each row counts once, however many values it has.
  void add_rows(const Tensor& values, const Tensor& weights);

  TargetFunction function_;
};

}  // namespace tahr
