#pragma once

#include <optional>
#include <string>

#include "tahr/nn/metric.h"

/// Keras's metrics: `metrics::AUC({.curve = "PR"})`. Any loss is a metric too.
namespace tahr::metrics {

struct MetricOptions {
  std::string name;
  void describe(Fields& fields);
};

struct BinaryAccuracyOptions {
  std::string name;
  /// Use 0 for logits.
  double threshold = 0.5;
  void describe(Fields& fields);
};

struct TopKOptions {
  int k = 5;
  std::string name;
  void describe(Fields& fields);
};

struct CosineOptions {
  std::string name;
  int axis = -1;
  void describe(Fields& fields);
};

struct CrossentropyOptions {
  std::string name;
  bool from_logits = false;
  double label_smoothing = 0;
  int axis = -1;
  void describe(Fields& fields);
};

struct SparseCrossentropyOptions {
  std::string name;
  bool from_logits = false;
  std::optional<int64_t> ignore_class;
  int axis = -1;
  void describe(Fields& fields);
};

struct R2Options {
  /// "uniform_average", "variance_weighted_average", or none for a score for each output.
  std::optional<std::string> class_aggregation = "uniform_average";
  /// If not 0, the score is adjusted for so many regressors.
  int num_regressors = 0;
  std::string name = "r2_score";
  void describe(Fields& fields);
};

struct CountOptions {
  /// A prediction above a threshold is positive; 0.5 by default. Several give a result each.
  OneOrMany<double> thresholds;
  std::string name;
  void describe(Fields& fields);
};

struct PrecisionOptions {
  OneOrMany<double> thresholds;
  /// Only a row's highest predictions can be positive.
  std::optional<int> top_k;
  /// Only this class counts.
  std::optional<int> class_id;
  std::string name;
  void describe(Fields& fields);
};

struct AUCOptions {
  int num_thresholds = 200;
  /// "ROC" or "PR".
  std::string curve = "ROC";
  /// "interpolation", "minoring" or "majoring".
  std::string summation_method = "interpolation";
  std::string name;
  /// In place of evenly spaced ones.
  OneOrMany<double> thresholds;
  /// The mean of each label's area, and not the area of all together.
  bool multi_label = false;
  std::optional<int> num_labels;
  OneOrMany<double> label_weights;
  bool from_logits = false;
  void describe(Fields& fields);
};

struct F1Options {
  /// "micro", "macro", "weighted", or none for a score for each class.
  std::optional<std::string> average;
  /// Without one, each row's highest prediction is its only positive.
  std::optional<double> threshold;
  std::string name = "f1_score";
  void describe(Fields& fields);
};

struct FBetaOptions {
  std::optional<std::string> average;
  double beta = 1;
  std::optional<double> threshold;
  std::string name = "fbeta_score";
  void describe(Fields& fields);
};

struct ConstrainedOptions {
  /// What the metric's second rate must reach. Keras calls it by that rate's name.
  double least = 0;
  int num_thresholds = 200;
  std::optional<int> class_id;
  std::string name;
  void describe(Fields& fields);
};

struct IoUOptions {
  int64_t num_classes = 0;
  /// The classes to average over. MeanIoU and OneHotMeanIoU take all.
  Ints target_class_ids;
  std::string name;
  /// Pixels with this label don't count.
  std::optional<int64_t> ignore_class;
  /// Whether each comes as class numbers, and not as a score for each class along `axis`. By default, they do, except
  /// in the one-hot metrics.
  std::optional<bool> sparse_y_true;
  std::optional<bool> sparse_y_pred;
  int axis = -1;
  void describe(Fields& fields);
};

struct BinaryIoUOptions {
  Ints target_class_ids = {0, 1};
  double threshold = 0.5;
  std::string name;
  void describe(Fields& fields);
};

/// These two gather the values that `add` is given.
Metric Mean(const MetricOptions& options = {});
Metric Sum(const MetricOptions& options = {});

/// How often predictions equal targets exactly. For scores, use the name "accuracy" or one of the next three.
Metric Accuracy(const MetricOptions& options = {});
Metric BinaryAccuracy(const BinaryAccuracyOptions& options = {});
Metric CategoricalAccuracy(const MetricOptions& options = {});
Metric SparseCategoricalAccuracy(const MetricOptions& options = {});
Metric TopKCategoricalAccuracy(const TopKOptions& options = {});
Metric SparseTopKCategoricalAccuracy(const TopKOptions& options = {});

Metric MeanSquaredError(const MetricOptions& options = {});
Metric RootMeanSquaredError(const MetricOptions& options = {});
Metric MeanAbsoluteError(const MetricOptions& options = {});
Metric MeanAbsolutePercentageError(const MetricOptions& options = {});
Metric MeanSquaredLogarithmicError(const MetricOptions& options = {});
Metric LogCoshError(const MetricOptions& options = {});
Metric CosineSimilarity(const CosineOptions& options = {});
Metric PearsonCorrelation(const CosineOptions& options = {});
Metric ConcordanceCorrelation(const CosineOptions& options = {});
Metric R2Score(const R2Options& options = {});

Metric BinaryCrossentropy(const CrossentropyOptions& options = {});
Metric CategoricalCrossentropy(const CrossentropyOptions& options = {});
Metric SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options = {});
Metric KLDivergence(const MetricOptions& options = {});
Metric Poisson(const MetricOptions& options = {});
Metric Hinge(const MetricOptions& options = {});
Metric SquaredHinge(const MetricOptions& options = {});
Metric CategoricalHinge(const MetricOptions& options = {});

Metric TruePositives(const CountOptions& options = {});
Metric FalsePositives(const CountOptions& options = {});
Metric TrueNegatives(const CountOptions& options = {});
Metric FalseNegatives(const CountOptions& options = {});
Metric Precision(const PrecisionOptions& options = {});
Metric Recall(const PrecisionOptions& options = {});
Metric AUC(const AUCOptions& options = {});
Metric F1Score(const F1Options& options = {});
Metric FBetaScore(const FBetaOptions& options = {});

/// The best first rate of any threshold at which the second is high enough: `PrecisionAtRecall({0.8})`.
Metric PrecisionAtRecall(const ConstrainedOptions& options);
Metric RecallAtPrecision(const ConstrainedOptions& options);
Metric SensitivityAtSpecificity(const ConstrainedOptions& options);
Metric SpecificityAtSensitivity(const ConstrainedOptions& options);

/// Intersection over union, for segmentation. Classes that neither the labels nor the predictions have are left out.
Metric IoU(const IoUOptions& options);
Metric MeanIoU(const IoUOptions& options);
Metric OneHotIoU(const IoUOptions& options);
Metric OneHotMeanIoU(const IoUOptions& options);
Metric BinaryIoU(const BinaryIoUOptions& options = {});

}  // namespace tahr::metrics
