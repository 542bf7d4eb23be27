#include "tahr/nn/metrics.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/losses.h"
#include "tahr/nn/metric_config.h"
#include "tahr/nn/targets.h"

namespace tahr {
namespace metrics {
namespace {

template <class Options>
Metric mean_of(const char* class_name, const Options& options, const TargetFunction& values, bool higher_is_better) {
  return configured(class_name, options,
                    [&](const Options& named) { return MeanMetric(named.name, values, higher_is_better); });
}

template <class Options>
Metric mean_of(const char* class_name, const Options& options, const Loss& loss) {
  return mean_of(class_name, options, [loss](const Tensor& t, const Tensor& y) { return loss.values(t, y); }, false);
}

/// Ties go in the label's favour, as in Keras.
Tensor in_top_k(const Tensor& labels, const Tensor& scores, int k) {
  const Tensor own = ops::sum(ops::where(ops::one_hot(labels, scores.size(-1), DType::Bool), scores, 0), -1, true);
  return ops::sum(as_float(!(scores <= own)), -1) < k;
}

class SumMetric : public MetricImpl {
 public:
  explicit SumMetric(const MetricOptions& options) : MetricImpl(options.name) { declare_total("total"); }

  void update_state(const Tensor& /*y_true*/, const Tensor& /*y_pred*/, const Tensor& /*sample_weight*/) override {
    fail("The metric '{}' takes values, not targets and predictions. Call its add().", name);
  }

  void add(const Tensor& values, const Tensor& weights) override {
    accumulate("total", ops::sum(weights.defined() ? values * leading_weights(name, weights, values.shape())
                                                   : as_float(values)));
  }

  Tensor result() const override { return total("total"); }
};

class RootMeanSquare : public MeanMetric {
 public:
  explicit RootMeanSquare(const MetricOptions& options) : MeanMetric(options.name, {}, false) {}

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    const TargetPair pair = same_shape(name, y_true, y_pred);
    add_rows(ops::square(pair.y_pred - pair.y_true), sample_weight);
  }

  Tensor result() const override { return ops::sqrt(MeanMetric::result()); }
};

class Determination : public MetricImpl {
 public:
  explicit Determination(const R2Options& options) : MetricImpl(options.name, true), options_(options) {}

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    const auto [t, y] = same_shape(name, y_true, y_pred);
    if (y.rank() != 2) fail("{} expected predictions of (rows, outputs), and got {}.", name, y.shape());
    const Tensor weights =
        ops::broadcast_to(sample_weight.defined() ? leading_weights(name, sample_weight, y.shape()) : 1.0F, y.shape());
    // Each batch's spread is taken about its own mean, so targets far from zero lose no digits.
    const Tensor count = ops::sum(weights, 0);
    const Tensor sum = ops::sum(t * weights, 0);
    const Tensor mean = ops::divide_no_nan(sum, count);
    const Tensor shift = mean - ops::divide_no_nan(total("sum"), total("count"));
    const Tensor between = ops::square(shift) * count * ops::divide_no_nan(total("count"), total("count") + count);
    accumulate("spread", ops::sum(ops::square(t - mean) * weights, 0) + between);
    accumulate("residual", ops::sum(ops::square(t - y) * weights, 0));
    accumulate("sum", sum);
    accumulate("count", count);
    accumulate("samples", y.shape().elements());
  }

  Tensor result() const override {
    // Equal targets have no spread but that of rounding, which depends on the batches.
    const Tensor rounding = ops::divide_no_nan(ops::square(total("sum") * 3e-7), total("count"));
    const Tensor spread = ops::where(total("spread") <= rounding, 0, total("spread"));
    Tensor score = ops::where(spread == 0, 0, 1 - total("residual") / spread);
    if (options_.class_aggregation == "uniform_average") score = ops::mean(score);
    if (options_.class_aggregation == "variance_weighted_average") {
      score = ops::divide_no_nan(ops::sum(spread * score), ops::sum(spread));
    }
    if (options_.num_regressors == 0) return score;
    const Tensor freedom = total("samples") - 1 - options_.num_regressors;
    return ops::where(freedom > 0, 1 - (1 - score) * (total("samples") - 1) / freedom, score);
  }

 private:
  R2Options options_;
};

/// The covariance along an axis, over what `scale` makes of the two variances and the gap between the means.
TargetFunction correlation(const char* user, int axis, Tensor (*scale)(const Tensor&, const Tensor&, const Tensor&)) {
  return [=](const Tensor& y_true, const Tensor& y_pred) {
    const auto [t, y] = same_shape(user, y_true, y_pred);
    const Tensor covariance = ops::mean((t - ops::mean(t, axis, true)) * (y - ops::mean(y, axis, true)), axis);
    if (y.size(axis) == 1)
      fail("{} is taken along axis {}, which has one value. For one output, use axis 0.", user, axis);
    return ops::divide_no_nan(covariance, scale(ops::var(t, axis), ops::var(y, axis), ops::mean(t - y, axis)));
  };
}

Registry<Metric> built_in() {
  Registry<Metric> registry("metric");
  for (const auto& [class_name, make] : std::initializer_list<std::pair<const char*, decltype(&Mean)>>{
           {"Mean", Mean},
           {"Sum", Sum},
           {"Accuracy", Accuracy},
           {"CategoricalAccuracy", CategoricalAccuracy},
           {"SparseCategoricalAccuracy", SparseCategoricalAccuracy},
           {"MeanSquaredError", MeanSquaredError},
           {"RootMeanSquaredError", RootMeanSquaredError},
           {"MeanAbsoluteError", MeanAbsoluteError},
           {"MeanAbsolutePercentageError", MeanAbsolutePercentageError},
           {"MeanSquaredLogarithmicError", MeanSquaredLogarithmicError},
           {"LogCoshError", LogCoshError},
           {"KLDivergence", KLDivergence},
           {"Poisson", Poisson},
           {"Hinge", Hinge},
           {"SquaredHinge", SquaredHinge},
           {"CategoricalHinge", CategoricalHinge}}) {
    registry.add<MetricOptions>(class_name, make);
  }
  registry.add<BinaryAccuracyOptions>("BinaryAccuracy", BinaryAccuracy);
  registry.add<TopKOptions>("TopKCategoricalAccuracy", TopKCategoricalAccuracy);
  registry.add<TopKOptions>("SparseTopKCategoricalAccuracy", SparseTopKCategoricalAccuracy);
  registry.add<CosineOptions>("CosineSimilarity", CosineSimilarity);
  registry.add<R2Options>("R2Score", R2Score);
  registry.add<CrossentropyOptions>("BinaryCrossentropy", BinaryCrossentropy);
  registry.add<CrossentropyOptions>("CategoricalCrossentropy", CategoricalCrossentropy);
  registry.add<SparseCrossentropyOptions>("SparseCategoricalCrossentropy", SparseCategoricalCrossentropy);
  registry.add<CountOptions>("TruePositives", TruePositives);
  registry.add<CountOptions>("FalsePositives", FalsePositives);
  registry.add<CountOptions>("TrueNegatives", TrueNegatives);
  registry.add<CountOptions>("FalseNegatives", FalseNegatives);
  registry.add<PrecisionOptions>("Precision", Precision);
  registry.add<PrecisionOptions>("Recall", Recall);
  registry.add<AUCOptions>("AUC", AUC);
  registry.add<F1Options>("F1Score", F1Score);
  registry.add<FBetaOptions>("FBetaScore", FBetaScore);
  registry.add<CosineOptions>("PearsonCorrelation", PearsonCorrelation);
  registry.add<CosineOptions>("ConcordanceCorrelation", ConcordanceCorrelation);
  registry.add<ConstrainedOptions>("PrecisionAtRecall", PrecisionAtRecall);
  registry.add<ConstrainedOptions>("RecallAtPrecision", RecallAtPrecision);
  registry.add<ConstrainedOptions>("SensitivityAtSpecificity", SensitivityAtSpecificity);
  registry.add<ConstrainedOptions>("SpecificityAtSensitivity", SpecificityAtSensitivity);
  registry.add<IoUOptions>("IoU", IoU);
  registry.add<IoUOptions>("MeanIoU", MeanIoU);
  registry.add<IoUOptions>("OneHotIoU", OneHotIoU);
  registry.add<IoUOptions>("OneHotMeanIoU", OneHotMeanIoU);
  registry.add<BinaryIoUOptions>("BinaryIoU", BinaryIoU);
  registry.alias("mse", "MeanSquaredError");
  registry.alias("rmse", "RootMeanSquaredError");
  registry.alias("mae", "MeanAbsoluteError");
  registry.alias("mape", "MeanAbsolutePercentageError");
  registry.alias("msle", "MeanSquaredLogarithmicError");
  registry.alias("logcosh", "LogCoshError");
  registry.alias("bce", "BinaryCrossentropy");
  registry.alias("kld", "KLDivergence");
  registry.alias("kullback_leibler_divergence", "KLDivergence");
  return registry;
}

}  // namespace

void describe_name(Fields& fields, std::string& name) {
  if (name.empty()) name = fields.owner() == "LogCoshError" ? "logcosh" : snake_case(fields.owner());
  fields("name", name);
  fields.ignored("dtype");
}

Metric with_config(const Metric& metric, const char* class_name, Config config) {
  // Keras has None for an empty list.
  for (const Config::Entry& entry : Config::Dict(config.as_dict())) {
    if (entry.second == Config::list()) config.set(entry.first, {});
  }
  metric.impl().config = keras_object("metrics", class_name, config.set("dtype", "float32"));
  return metric;
}

void MetricOptions::describe(Fields& fields) { describe_name(fields, name); }

void BinaryAccuracyOptions::describe(Fields& fields) {
  describe_name(fields, name);
  fields("threshold", threshold);
}

void TopKOptions::describe(Fields& fields) {
  fields("k", k).at_least(1);
  describe_name(fields, name);
  fields.absent({"from_sorted_ids"});
}

void CosineOptions::describe(Fields& fields) {
  describe_name(fields, name);
  fields("axis", axis);
}

void CrossentropyOptions::describe(Fields& fields) {
  describe_name(fields, name);
  fields("from_logits", from_logits);
  fields("label_smoothing", label_smoothing).between(0, 1);
  if (fields.owner() != "BinaryCrossentropy") fields("axis", axis);
}

void SparseCrossentropyOptions::describe(Fields& fields) {
  describe_name(fields, name);
  fields("from_logits", from_logits);
  fields("ignore_class", ignore_class);
  fields("axis", axis);
}

void R2Options::describe(Fields& fields) {
  fields("class_aggregation", class_aggregation).one_of({"uniform_average", "variance_weighted_average"});
  fields("num_regressors", num_regressors).at_least(0);
  describe_name(fields, name);
}

Metric Mean(const MetricOptions& options) {
  return configured("Mean", options, [](const MetricOptions& named) { return MeanMetric(named.name); });
}

Metric Sum(const MetricOptions& options) {
  return configured("Sum", options, [](const MetricOptions& named) { return SumMetric(named); });
}

Metric Accuracy(const MetricOptions& options) {
  const auto matches = [](const Tensor& y_true, const Tensor& y_pred) {
    const auto [t, y] = same_shape("Accuracy", y_true, y_pred);
    return t == y;
  };
  return mean_of("Accuracy", options, matches, true);
}

Metric BinaryAccuracy(const BinaryAccuracyOptions& options) {
  const auto matches = [threshold = options.threshold](const Tensor& y_true, const Tensor& y_pred) {
    const auto [t, y] = same_shape("binary_accuracy", y_true, y_pred);
    return t == as_float(y > threshold);
  };
  return mean_of("BinaryAccuracy", options, matches, true);
}

Metric CategoricalAccuracy(const MetricOptions& options) {
  const auto matches = [](const Tensor& y_true, const Tensor& y_pred) {
    const auto [t, y] = same_shape("categorical_accuracy", y_true, y_pred);
    require_several_classes("categorical_accuracy", y, -1, "binary_accuracy");
    return ops::argmax(t) == ops::argmax(y);
  };
  return mean_of("CategoricalAccuracy", options, matches, true);
}

Metric SparseCategoricalAccuracy(const MetricOptions& options) {
  const auto matches = [](const Tensor& t, const Tensor& y) {
    require_several_classes("sparse_categorical_accuracy", y, -1, "binary_accuracy");
    return label_per_row("sparse_categorical_accuracy", t, y) == ops::argmax(y);
  };
  return mean_of("SparseCategoricalAccuracy", options, matches, true);
}

Metric TopKCategoricalAccuracy(const TopKOptions& options) {
  const auto matches = [k = options.k](const Tensor& y_true, const Tensor& y_pred) {
    const auto [t, y] = same_shape("top_k_categorical_accuracy", y_true, y_pred);
    require_several_classes("top_k_categorical_accuracy", y, -1, "binary_accuracy");
    return in_top_k(ops::argmax(t), y, k);
  };
  return mean_of("TopKCategoricalAccuracy", options, matches, true);
}

Metric SparseTopKCategoricalAccuracy(const TopKOptions& options) {
  const auto matches = [k = options.k](const Tensor& t, const Tensor& y) {
    require_several_classes("sparse_top_k_categorical_accuracy", y, -1, "binary_accuracy");
    const Tensor labels = ops::cast(label_per_row("sparse_top_k_categorical_accuracy", t, y), DType::Int32);
    return in_top_k(labels, y, k) && labels >= 0 && labels < y.size(-1);
  };
  return mean_of("SparseTopKCategoricalAccuracy", options, matches, true);
}

Metric MeanSquaredError(const MetricOptions& options) {
  return mean_of("MeanSquaredError", options, losses::MeanSquaredError());
}

Metric RootMeanSquaredError(const MetricOptions& options) {
  return configured("RootMeanSquaredError", options, [](const MetricOptions& named) { return RootMeanSquare(named); });
}

Metric MeanAbsoluteError(const MetricOptions& options) {
  return mean_of("MeanAbsoluteError", options, losses::MeanAbsoluteError());
}

Metric MeanAbsolutePercentageError(const MetricOptions& options) {
  return mean_of("MeanAbsolutePercentageError", options, losses::MeanAbsolutePercentageError());
}

Metric MeanSquaredLogarithmicError(const MetricOptions& options) {
  return mean_of("MeanSquaredLogarithmicError", options, losses::MeanSquaredLogarithmicError());
}

Metric LogCoshError(const MetricOptions& options) { return mean_of("LogCoshError", options, losses::LogCosh()); }

Metric CosineSimilarity(const CosineOptions& options) {
  const Loss loss = losses::CosineSimilarity({.axis = options.axis});
  return mean_of(
      "CosineSimilarity", options, [loss](const Tensor& t, const Tensor& y) { return -loss.values(t, y); }, true);
}

Metric PearsonCorrelation(const CosineOptions& options) {
  const auto scale = [](const Tensor& a, const Tensor& b, const Tensor& /*gap*/) { return ops::sqrt(a * b); };
  return mean_of("PearsonCorrelation", options, correlation("pearson_correlation", options.axis, scale), true);
}

Metric ConcordanceCorrelation(const CosineOptions& options) {
  const auto scale = [](const Tensor& a, const Tensor& b, const Tensor& gap) { return (a + b + ops::square(gap)) / 2; };
  return mean_of("ConcordanceCorrelation", options, correlation("concordance_correlation", options.axis, scale), true);
}

Metric R2Score(const R2Options& options) {
  return configured("R2Score", options, [](const R2Options& named) { return Determination(named); });
}

Metric BinaryCrossentropy(const CrossentropyOptions& options) {
  return mean_of("BinaryCrossentropy", options,
                 losses::BinaryCrossentropy({options.from_logits, options.label_smoothing, options.axis}));
}

Metric CategoricalCrossentropy(const CrossentropyOptions& options) {
  return mean_of("CategoricalCrossentropy", options,
                 losses::CategoricalCrossentropy({options.from_logits, options.label_smoothing, options.axis}));
}

Metric SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options) {
  return mean_of("SparseCategoricalCrossentropy", options,
                 losses::SparseCategoricalCrossentropy(
                     {.from_logits = options.from_logits, .ignore_class = options.ignore_class, .axis = options.axis}));
}

Metric KLDivergence(const MetricOptions& options) { return mean_of("KLDivergence", options, losses::KLDivergence()); }
Metric Poisson(const MetricOptions& options) { return mean_of("Poisson", options, losses::Poisson()); }
Metric Hinge(const MetricOptions& options) { return mean_of("Hinge", options, losses::Hinge()); }
Metric SquaredHinge(const MetricOptions& options) { return mean_of("SquaredHinge", options, losses::SquaredHinge()); }

Metric CategoricalHinge(const MetricOptions& options) {
  return mean_of("CategoricalHinge", options, losses::CategoricalHinge());
}

}  // namespace metrics

Registry<Metric>& metric_registry() {
  static Registry<Metric> instance = metrics::built_in();
  return instance;
}

}  // namespace tahr
