#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/data/batch.h"
#include "tahr/nn/compile_options.h"
#include "tahr/runtime/logs.h"

namespace tahr {

using TensorBatch = BatchOf<Tensor>;

/// The losses and metrics of `compile`, matched with a model's outputs.
class Objective {
 public:
  struct Measure {
    /// As it is reported: "accuracy", or "digit_accuracy" if there are several outputs.
    std::string label;
    Metric metric;
    bool weighted;
  };

  struct Output {
    std::string name;
    Loss loss;
    ForOutput<double> loss_weight = 1;
    std::vector<Measure> measures;
  };

  /// With `in_use`, a label that is there keeps its metric, and the other labels are added.
  Objective(const CompileOptions& options, const std::vector<std::string>& output_names,
            Named<Metric>* in_use = nullptr);

  const std::vector<Output>& outputs() const { return outputs_; }

  /// The outputs that so many arrays without keys are for: all, those with a loss, or those with a loss or a metric.
  std::optional<std::vector<size_t>> places(size_t count) const;

  /// Each output's loss, before its weight; undefined for an output that has none.
  Tensors losses(const TensorBatch& batch, const Tensors& predictions) const;

  void update_metrics(const TensorBatch& batch, const Tensors& predictions) const;

  /// Adds the metrics' results so far to `logs`.
  void add_results(Logs& logs) const;

  /// Whether any loss or metric takes sample weights.
  bool takes_weights() const;

 private:
  /// One for each output, undefined for those that have none.
  Tensors spread(const Tensors& given, const std::vector<std::string>& keys, std::string_view noun) const;
  Tensors weights_of(const TensorBatch& batch) const;

  std::vector<Output> outputs_;
};

/// Adds a metric's result under `label`. Several results go under `prefix` and their own names.
void add_result(Logs& logs, const std::string& label, const Metric& metric, const std::string& prefix = "");

}  // namespace tahr
