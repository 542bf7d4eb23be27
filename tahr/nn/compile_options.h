#pragma once

#include <string>
#include <type_traits>

#include "tahr/core/config.h"
#include "tahr/core/one_or_many.h"
#include "tahr/nn/loss.h"
#include "tahr/nn/metric.h"
#include "tahr/nn/optimizer.h"

namespace tahr {

inline constexpr int kMostStepsPerExecution = 10000;

/// A loss, loss weight or metric, with or without the name of the output that it is for: `"mse"`, `{"price", "mse"}`.
template <class T>
struct ForOutput {
  template <class Value>
    requires(!std::is_same_v<Value, ForOutput> && std::is_convertible_v<const Value&, T>)
  ForOutput(const Value& value) : value(value) {}
  ForOutput(std::string output, T value) : output(std::move(output)), value(std::move(value)) {}

  std::string output;
  T value;
};

/// A loss weight is a number, or a variable that each step reads.
template <>
struct ForOutput<double> {
  template <class Number>
    requires std::is_arithmetic_v<Number>
  ForOutput(Number value) : value(static_cast<double>(value)) {}
  ForOutput(std::string output, double value) : output(std::move(output)), value(value) {}
  ForOutput(const Variable& variable) : ForOutput("", variable) {}
  ForOutput(std::string output, const Variable& variable);

  std::string output;
  /// For a variable, what it held when it was given.
  double value;
  Variable variable;
};

template <class T>
using PerOutput = OneOrMany<ForOutput<T>>;

struct CompileOptions {
  Optimizer optimizer = "rmsprop";
  /// One for all outputs, one for each in order, or some by name. There may be none if the model adds its own.
  PerOutput<Loss> loss;
  PerOutput<double> loss_weights;
  /// One without an output's name is for every output.
  PerOutput<Metric> metrics;
  /// Like `metrics`, and weighted by `sample_weight` and `class_weight`.
  PerOutput<Metric> weighted_metrics;
  /// How many batches `fit` and `evaluate` run in one call to the device.
  int steps_per_execution = 1;
  /// From a file: settings that tahr doesn't use, such as a metric that it lacks. Saving writes them back.
  Config kept;

  /// `loss_weights`, with each variable's value now.
  PerOutput<double> present_loss_weights() const;
};

}  // namespace tahr
