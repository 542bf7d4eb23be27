// The metrics that are made of counts of true and false positives and negatives.

#include <limits>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/metric_config.h"
#include "tahr/nn/metrics.h"
#include "tahr/nn/targets.h"

namespace tahr::metrics {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr const char* kTruePositives = "true_positives";
constexpr const char* kFalsePositives = "false_positives";
constexpr const char* kTrueNegatives = "true_negatives";
constexpr const char* kFalseNegatives = "false_negatives";

Tensor as_tensor(const std::vector<double>& values) { return Array({std::ssize(values)}, values); }

/// `part / (part + rest)`.
Tensor share(const Tensor& part, const Tensor& rest) { return ops::divide_no_nan(part, part + rest); }

/// A batch, with a weight for each prediction.
struct Cases {
  Cases(const std::string& user, const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) {
    const TargetPair pair = same_shape(user, y_true, y_pred);
    const Shape& shape = pair.y_pred.shape();
    targets = pair.y_true;
    scores = pair.y_pred;
    weights = ops::broadcast_to(sample_weight.defined() ? leading_weights(user, sample_weight, shape) : 1.0F, shape);
  }

  void reshape(const Shape& shape) {
    for (Tensor* part : {&targets, &scores, &weights}) *part = ops::reshape(*part, shape);
  }

  void keep_class(const std::string& user, int id) {
    if (scores.rank() < 2 || id >= scores.size(-1))
      fail("{} has the class_id {}, which predictions of shape {} don't have.", user, id, scores.shape());
    for (Tensor* part : {&targets, &scores, &weights}) *part = ops::slice_axis(*part, -1, id, id + 1);
  }

  Tensor positives() const { return ops::where(targets != 0, weights, 0); }
  Tensor negatives() const { return ops::where(targets != 0, 0, weights); }

  Tensor targets;
  Tensor scores;
  Tensor weights;
};

/// Adds to the four totals, which have a row for each threshold. The cases' first axis is summed over.
void count_by_comparing(MetricImpl& metric, const Cases& cases, const std::vector<double>& thresholds) {
  const Shape apart = Shape(cases.scores.rank() + 1, 1).with(0, -1);
  const Tensor above = cases.scores > ops::reshape(as_tensor(thresholds), apart);
  metric.accumulate(kTruePositives, ops::sum(ops::where(above, cases.positives(), 0), 1));
  metric.accumulate(kFalsePositives, ops::sum(ops::where(above, cases.negatives(), 0), 1));
  metric.accumulate(kTrueNegatives, ops::sum(ops::where(above, 0, cases.negatives()), 1));
  metric.accumulate(kFalseNegatives, ops::sum(ops::where(above, 0, cases.positives()), 1));
}

/// The same for thresholds spread evenly over [0, 1], from a histogram, so that the work doesn't grow with their
/// number.
void count_in_buckets(MetricImpl& metric, const Cases& cases, int64_t buckets) {
  const Shape& shape = cases.scores.shape();
  const int64_t labels = shape.from(1).elements();
  const Tensor position = ops::ceil(ops::clip(cases.scores, 0, 1) * (buckets - 1)) - 1;
  Tensor ids = ops::cast(ops::maximum(position, 0), DType::Int32);
  if (shape.rank() == 2) ids = ids * labels + ops::iota(shape, 1);
  const auto count = [&](const Tensor& weights, const char* name_above, const char* name_below) {
    const Tensor flat = scatter_add(ops::reshape(weights, {-1}), ops::reshape(ids, {-1}), buckets * labels);
    const Tensor above = ops::flip(ops::cumsum(ops::flip(ops::reshape(flat, shape.with(0, buckets)), 0), 0), 0);
    metric.accumulate(name_above, above);
    metric.accumulate(name_below, ops::slice_axis(above, 0, 0, 1) - above);
  };
  count(cases.positives(), kTruePositives, kFalseNegatives);
  count(cases.negatives(), kFalsePositives, kTrueNegatives);
}

/// All but each row's `k` highest scores at minus infinity. Of equal ones, the first are kept.
Tensor keep_highest(const Tensor& scores, int k) {
  Tensor kept = ops::zeros(scores.shape(), DType::Bool);
  for (int64_t i = 0; i < std::min<int64_t>(k, scores.size(-1)); ++i) {
    kept = kept || ops::one_hot(ops::argmax(ops::where(kept, -kInfinity, scores)), scores.size(-1), DType::Bool);
  }
  return ops::where(kept, scores, -kInfinity);
}

class Confusion : public MetricImpl {
 protected:
  using MetricImpl::MetricImpl;

  void declare_counts(const Shape& shape) {
    for (const char* count : {kTruePositives, kFalsePositives, kTrueNegatives, kFalseNegatives}) {
      declare_total(count, shape);
    }
  }
};

/// One count, or with a `rest`, its share of the two.
class Thresholded : public Confusion {
 public:
  Thresholded(const PrecisionOptions& options, const char* count, const char* rest = nullptr)
      : Confusion(options.name, std::string_view(count).starts_with("true")),
        options_(options),
        count_(count),
        rest_(rest) {
    if (options_.thresholds.empty()) options_.thresholds = options.top_k ? -1e10 : 0.5;
    declare_counts({std::ssize(options_.thresholds)});
  }

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    Cases cases(name, y_true, y_pred, sample_weight);
    if (options_.top_k) cases.scores = keep_highest(cases.scores, *options_.top_k);
    if (options_.class_id) cases.keep_class(name, *options_.class_id);
    cases.reshape({-1});
    count_by_comparing(*this, cases, options_.thresholds);
  }

  Tensor result() const override { return ops::squeeze(rest_ ? share(total(count_), total(rest_)) : total(count_)); }

 private:
  PrecisionOptions options_;
  const char* count_;
  const char* rest_;
};

class Area : public Confusion {
 public:
  explicit Area(const AUCOptions& options) : Confusion(options.name, true), options_(options) {
    if (options.num_labels && !options.multi_label) fail("AUC's option 'num_labels' needs 'multi_label'.");
    if (std::vector<double>& thresholds = options_.thresholds; !thresholds.empty()) {
      thresholds.insert(thresholds.end(), {-kKerasEpsilon, 1 + kKerasEpsilon});
      std::ranges::sort(thresholds);
      options_.num_thresholds = static_cast<int>(thresholds.size());
    }
    if (!options.multi_label) declare_counts({options_.num_thresholds});
    if (options.num_labels) declare_counts({options_.num_thresholds, *options.num_labels});
  }

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    Cases cases(name, y_true, options_.from_logits ? ops::sigmoid(y_pred) : y_pred, sample_weight);
    const std::vector<double>& label_weights = options_.label_weights;
    if (!label_weights.empty() && std::ssize(label_weights) != cases.scores.size(-1)) {
      fail("{} has {}, for predictions of shape {}.", name, count_of(label_weights.size(), "label weight"),
           y_pred.shape());
    }
    if (!options_.multi_label) {
      if (!label_weights.empty()) cases.weights = cases.weights * as_tensor(label_weights);
      cases.reshape({-1});
    } else if (cases.scores.rank() != 2) {
      fail("{} with multi_label expected predictions of (rows, labels), and got {}.", name, y_pred.shape());
    }
    if (options_.thresholds.empty()) return count_in_buckets(*this, cases, options_.num_thresholds);
    count_by_comparing(*this, cases, options_.thresholds);
  }

  Tensor result() const override {
    const Tensor hits = total(kTruePositives);
    if (hits.rank() == 0) return hits;
    const Tensor areas = ops::sum(strips(hits, total(kFalsePositives)), 0);
    if (!options_.multi_label || options_.label_weights.empty()) return ops::mean(areas);
    const Tensor weights = as_tensor(options_.label_weights);
    return ops::divide_no_nan(ops::sum(areas * weights), ops::sum(weights));
  }

 private:
  static Tensor lower(const Tensor& x) { return ops::slice_axis(x, 0, 0, -1); }
  static Tensor upper(const Tensor& x) { return ops::slice_axis(x, 0, 1, x.size(0)); }

  /// The area between each threshold and the next.
  Tensor strips(const Tensor& hits, const Tensor& alarms) const {
    const bool is_roc = lowercase(options_.curve) == "roc";
    const std::string method = lowercase(options_.summation_method);
    if (!is_roc && method == "interpolation") return precision_strips(hits, hits + alarms);
    const Tensor recall = share(hits, total(kFalseNegatives));
    const Tensor x = is_roc ? share(alarms, total(kTrueNegatives)) : recall;
    const Tensor y = is_roc ? recall : share(hits, alarms);
    Tensor heights = (lower(y) + upper(y)) / 2;
    if (method == "minoring") heights = ops::minimum(lower(y), upper(y));
    if (method == "majoring") heights = ops::maximum(lower(y), upper(y));
    return (lower(x) - upper(x)) * heights;
  }

  /// Between thresholds it is the counts that change in a straight line, not precision (Davis and Goadrich, 2006).
  Tensor precision_strips(const Tensor& hits, const Tensor& flagged) const {
    const Tensor gained = lower(hits) - upper(hits);
    const Tensor slope = ops::divide_no_nan(gained, ops::maximum(lower(flagged) - upper(flagged), 0));
    const Tensor intercept = upper(hits) - slope * upper(flagged);
    const Tensor ratio = ops::where(lower(flagged) > 0 && upper(flagged) > 0, lower(flagged) / upper(flagged), 1);
    return ops::divide_no_nan(slope * (gained + intercept * ops::log(ratio)), upper(hits + total(kFalseNegatives)));
  }

  AUCOptions options_;
};

/// One count's share of itself and another.
using Rate = std::pair<const char*, const char*>;
constexpr Rate kPrecision{kTruePositives, kFalsePositives};
constexpr Rate kRecall{kTruePositives, kFalseNegatives};
constexpr Rate kSpecificity{kTrueNegatives, kFalsePositives};

class Constrained : public Confusion {
 public:
  Constrained(const ConstrainedOptions& options, Rate wanted, Rate bound)
      : Confusion(options.name, true), options_(options), wanted_(wanted), bound_(bound) {
    declare_counts({options.num_thresholds});
  }

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    Cases cases(name, y_true, y_pred, sample_weight);
    if (options_.class_id) cases.keep_class(name, *options_.class_id);
    cases.reshape({-1});
    if (options_.num_thresholds == 1) return count_by_comparing(*this, cases, {0.5});
    count_in_buckets(*this, cases, options_.num_thresholds);
  }

  Tensor result() const override {
    const auto value_of = [&](const Rate& rate) { return share(total(rate.first), total(rate.second)); };
    return ops::max(ops::where(value_of(bound_) >= options_.least, value_of(wanted_), 0));
  }

 private:
  ConstrainedOptions options_;
  Rate wanted_;
  Rate bound_;
};

Metric constrained(const char* class_name, const ConstrainedOptions& options, Rate wanted, Rate bound) {
  return configured(class_name, options,
                    [&](const ConstrainedOptions& named) { return Constrained(named, wanted, bound); });
}

class FScore : public MetricImpl {
 public:
  explicit FScore(const FBetaOptions& options) : MetricImpl(options.name, true), options_(options) {}

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    const Cases cases(name, y_true, y_pred, sample_weight);
    const Tensor& scores = cases.scores;
    if (scores.rank() != 2) fail("{} expected predictions of (rows, classes), and got {}.", name, y_pred.shape());
    // With one unit, the highest prediction of its row would always be positive.
    const bool has_threshold = options_.threshold || scores.size(1) == 1;
    const Tensor flagged = as_float(has_threshold ? scores > options_.threshold.value_or(0.5)
                                                  : scores >= ops::max(scores, -1, true) && ops::abs(scores) > 1e-9);
    const Axes axes = options_.average == "micro" ? Axes() : Axes(0);
    accumulate(kTruePositives, ops::sum(flagged * cases.targets * cases.weights, axes));
    accumulate(kFalsePositives, ops::sum(flagged * (1 - cases.targets) * cases.weights, axes));
    accumulate(kFalseNegatives, ops::sum((1 - flagged) * cases.targets * cases.weights, axes));
  }

  Tensor result() const override {
    const Tensor hits = total(kTruePositives);
    const Tensor support = hits + total(kFalseNegatives);
    const Tensor precision = hits / (hits + total(kFalsePositives) + kKerasEpsilon);
    const Tensor recall = hits / (support + kKerasEpsilon);
    const double squared = options_.beta * options_.beta;
    const Tensor score = (1 + squared) * precision * recall / (squared * precision + recall + kKerasEpsilon);
    if (options_.average == "weighted") return ops::sum(score * support) / (ops::sum(support) + kKerasEpsilon);
    return options_.average ? ops::mean(score) : score;
  }

 private:
  FBetaOptions options_;
};

Metric counter(const char* class_name, const CountOptions& options, const char* count) {
  return configured(class_name, options, [&](const CountOptions& named) {
    return Thresholded({.thresholds = named.thresholds, .name = named.name}, count);
  });
}

Metric hit_rate(const char* class_name, const PrecisionOptions& options, const char* misses) {
  return configured(class_name, options,
                    [&](const PrecisionOptions& named) { return Thresholded(named, kTruePositives, misses); });
}

}  // namespace

void CountOptions::describe(Fields& fields) {
  fields("thresholds", thresholds).between(0, 1);
  describe_name(fields, name);
}

void PrecisionOptions::describe(Fields& fields) {
  fields("thresholds", thresholds).between(0, 1);
  fields("top_k", top_k).between(1, 1000);
  fields("class_id", class_id).at_least(0);
  describe_name(fields, name);
}

void AUCOptions::describe(Fields& fields) {
  fields("num_thresholds", num_thresholds).between(2, 1e6);
  fields("curve", curve).one_of({"ROC", "PR", "roc", "pr"});
  fields("summation_method", summation_method).one_of({"interpolation", "minoring", "majoring"});
  describe_name(fields, name);
  fields("thresholds", thresholds).between(0, 1);
  fields("multi_label", multi_label);
  fields("num_labels", num_labels).at_least(1);
  fields("label_weights", label_weights).at_least(0);
  fields("from_logits", from_logits);
}

void ConstrainedOptions::describe(Fields& fields) {
  fields(lowercase(fields.owner().substr(fields.owner().find("At") + 2)), least).required().between(0, 1);
  fields("num_thresholds", num_thresholds).between(1, 1e6);
  fields("class_id", class_id).at_least(0);
  describe_name(fields, name);
}

void F1Options::describe(Fields& fields) {
  fields("average", average).one_of({"micro", "macro", "weighted"});
  fields("threshold", threshold).above(0).between(0, 1);
  describe_name(fields, name);
}

void FBetaOptions::describe(Fields& fields) {
  fields("average", average).one_of({"micro", "macro", "weighted"});
  fields("beta", beta).above(0);
  fields("threshold", threshold).above(0).between(0, 1);
  describe_name(fields, name);
}

Metric TruePositives(const CountOptions& options) { return counter("TruePositives", options, kTruePositives); }
Metric FalsePositives(const CountOptions& options) { return counter("FalsePositives", options, kFalsePositives); }
Metric TrueNegatives(const CountOptions& options) { return counter("TrueNegatives", options, kTrueNegatives); }
Metric FalseNegatives(const CountOptions& options) { return counter("FalseNegatives", options, kFalseNegatives); }
Metric Precision(const PrecisionOptions& options) { return hit_rate("Precision", options, kFalsePositives); }
Metric Recall(const PrecisionOptions& options) { return hit_rate("Recall", options, kFalseNegatives); }

Metric AUC(const AUCOptions& options) {
  return configured("AUC", options, [](const AUCOptions& named) { return Area(named); });
}

Metric PrecisionAtRecall(const ConstrainedOptions& options) {
  return constrained("PrecisionAtRecall", options, kPrecision, kRecall);
}

Metric RecallAtPrecision(const ConstrainedOptions& options) {
  return constrained("RecallAtPrecision", options, kRecall, kPrecision);
}

Metric SensitivityAtSpecificity(const ConstrainedOptions& options) {
  return constrained("SensitivityAtSpecificity", options, kRecall, kSpecificity);
}

Metric SpecificityAtSensitivity(const ConstrainedOptions& options) {
  return constrained("SpecificityAtSensitivity", options, kSpecificity, kRecall);
}

Metric F1Score(const F1Options& options) {
  return configured("F1Score", options,
                    [](const F1Options& named) { return FScore({named.average, 1, named.threshold, named.name}); });
}

Metric FBetaScore(const FBetaOptions& options) {
  return configured("FBetaScore", options, [](const FBetaOptions& named) { return FScore(named); });
}

}  // namespace tahr::metrics
