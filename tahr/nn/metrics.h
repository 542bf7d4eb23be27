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
/// The weighted sum of the values that it is given.
Metric Sum(const MetricOptions& options = {});

/// How often predictions equal targets exactly. For scores, use the name "accuracy" or one of the next three.
Metric Accuracy(const MetricOptions& options = {});
/// The share of predictions on the right side of the threshold.
Metric BinaryAccuracy(const BinaryAccuracyOptions& options = {});
/// The share of rows whose likeliest class is that of their one-hot target.
Metric CategoricalAccuracy(const MetricOptions& options = {});
/// The share of rows whose likeliest class is their label.
Metric SparseCategoricalAccuracy(const MetricOptions& options = {});
/// The share of rows whose one-hot target is among the `k` likeliest classes.
Metric TopKCategoricalAccuracy(const TopKOptions& options = {});
/// The share of rows whose label is among the `k` likeliest classes.
Metric SparseTopKCategoricalAccuracy(const TopKOptions& options = {});

/// The mean of `(y_true - y_pred)^2`.
Metric MeanSquaredError(const MetricOptions& options = {});
/// The root of the mean of `(y_true - y_pred)^2`.
Metric RootMeanSquaredError(const MetricOptions& options = {});
/// The mean of `|y_true - y_pred|`.
Metric MeanAbsoluteError(const MetricOptions& options = {});
/// The mean error in percent of `y_true`.
Metric MeanAbsolutePercentageError(const MetricOptions& options = {});
/// The mean squared difference of `log(1 + y)`.
Metric MeanSquaredLogarithmicError(const MetricOptions& options = {});
/// The mean of `log(cosh(y_pred - y_true))`.
Metric LogCoshError(const MetricOptions& options = {});
/// The mean cosine of the angle between target and prediction.
Metric CosineSimilarity(const CosineOptions& options = {});
/// Pearson's correlation of targets and predictions along an axis.
Metric PearsonCorrelation(const CosineOptions& options = {});
/// Lin's correlation along an axis, which also counts differences of mean and scale.
Metric ConcordanceCorrelation(const CosineOptions& options = {});
/// The share of the targets' variance that the predictions explain.
Metric R2Score(const R2Options& options = {});

/// The cross-entropy for targets of 0 or 1.
Metric BinaryCrossentropy(const CrossentropyOptions& options = {});
/// The cross-entropy for one-hot targets.
Metric CategoricalCrossentropy(const CrossentropyOptions& options = {});
/// The cross-entropy for labels that are whole numbers.
Metric SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options = {});
/// How far the predicted distribution is from the true one.
Metric KLDivergence(const MetricOptions& options = {});
/// The mean of `y_pred - y_true * log(y_pred)`, for counts.
Metric Poisson(const MetricOptions& options = {});
/// The mean of `max(1 - y_true * y_pred, 0)`.
Metric Hinge(const MetricOptions& options = {});
/// The mean of `max(1 - y_true * y_pred, 0)^2`.
Metric SquaredHinge(const MetricOptions& options = {});
/// How far the true class is from leading the others by 1.
Metric CategoricalHinge(const MetricOptions& options = {});

/// How many positives were predicted as positive.
Metric TruePositives(const CountOptions& options = {});
/// How many negatives were predicted as positive.
Metric FalsePositives(const CountOptions& options = {});
/// How many negatives were predicted as negative.
Metric TrueNegatives(const CountOptions& options = {});
/// How many positives were predicted as negative.
Metric FalseNegatives(const CountOptions& options = {});
/// The share of predicted positives that are positive.
Metric Precision(const PrecisionOptions& options = {});
/// The share of positives that were predicted.
Metric Recall(const PrecisionOptions& options = {});
/// The area under the ROC curve, or under that of precision and recall.
Metric AUC(const AUCOptions& options = {});
/// The harmonic mean of precision and recall.
Metric F1Score(const F1Options& options = {});
/// A harmonic mean of precision and recall, in which recall counts `beta` times as much.
Metric FBetaScore(const FBetaOptions& options = {});

/// The best first rate of any threshold at which the second is high enough: `PrecisionAtRecall({0.8})`.
Metric PrecisionAtRecall(const ConstrainedOptions& options);
/// The best recall among the thresholds that reach a precision.
Metric RecallAtPrecision(const ConstrainedOptions& options);
/// The best sensitivity among the thresholds that reach a specificity.
Metric SensitivityAtSpecificity(const ConstrainedOptions& options);
/// The best specificity among the thresholds that reach a sensitivity.
Metric SpecificityAtSensitivity(const ConstrainedOptions& options);

/// Intersection over union, for segmentation. Classes that neither the labels nor the predictions have are left out.
Metric IoU(const IoUOptions& options);
/// Intersection over union, as a mean over all classes.
Metric MeanIoU(const IoUOptions& options);
/// Intersection over union of chosen classes, for one-hot targets.
Metric OneHotIoU(const IoUOptions& options);
/// Intersection over union of all classes, for one-hot targets.
Metric OneHotMeanIoU(const IoUOptions& options);
/// Intersection over union of two classes, which a threshold separates.
Metric BinaryIoU(const BinaryIoUOptions& options = {});

}  // namespace tahr::metrics
