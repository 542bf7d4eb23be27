// Intersection over union.

#include <numeric>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/metric_config.h"
#include "tahr/nn/metrics.h"
#include "tahr/nn/targets.h"
#include "tahr/runtime/id_check.h"

namespace tahr::metrics {
namespace {

class Overlap : public MetricImpl {
 public:
  explicit Overlap(const IoUOptions& options, std::optional<double> threshold = {})
      : MetricImpl(options.name, true), options_(options), threshold_(threshold) {
    Ints& targets = options_.target_class_ids;
    if (targets.empty()) {
      targets.resize(options.num_classes);
      std::iota(targets.begin(), targets.end(), 0);
    }
    if (std::ranges::max(targets) >= options.num_classes)
      fail("{} has {} classes, so its target_class_ids must be below that.", name, options.num_classes);
    for (const char* count : {"intersection", "sizes"}) declare_total(count, {options.num_classes});
  }

  void update_state(const Tensor& y_true, const Tensor& y_pred, const Tensor& sample_weight) override {
    const int64_t classes = options_.num_classes;
    const Tensor truth = options_.sparse_y_true == false ? ops::argmax(y_true, options_.axis) : y_true;
    const Tensor guess = threshold_                        ? y_pred >= *threshold_
                         : options_.sparse_y_pred == false ? ops::argmax(y_pred, options_.axis)
                                                           : y_pred;
    if (truth.shape().elements() != guess.shape().elements()) {
      fail("{} got labels of {} and predicted classes of {}. For a score for each class, turn sparse_y_pred off.", name,
           truth.shape(), guess.shape());
    }
    require_ids(truth, {classes, "label", "Raise num_classes, or set ignore_class.", options_.ignore_class});
    const Tensor t = ops::ravel(ops::cast(truth, DType::Int32));
    const Tensor y = ops::ravel(ops::cast(guess, DType::Int32));
    Tensor counts = t >= 0 && t < classes && y >= 0 && y < classes;
    if (options_.ignore_class) counts = counts && t != *options_.ignore_class;
    const Tensor given = sample_weight.defined() ? leading_weights(name, sample_weight, guess.shape()) : 1.0F;
    const Tensor weights = ops::where(counts, ops::ravel(ops::broadcast_to(given, guess.shape())), 0);
    const auto by_class = [&](const Tensor& amounts, const Tensor& ids) {
      return scatter_add(amounts, ops::clip(ids, 0, classes - 1), classes);
    };
    accumulate("intersection", by_class(ops::where(t == y, weights, 0), t));
    accumulate("sizes", by_class(weights, t) + by_class(weights, y));
  }

  Tensor result() const override {
    const Tensor targets = Array({std::ssize(options_.target_class_ids)}, options_.target_class_ids);
    const Tensor shared = ops::take(total("intersection"), targets);
    const Tensor either = ops::take(total("sizes"), targets) - shared;
    return ops::divide_no_nan(ops::sum(ops::divide_no_nan(shared, either)), ops::sum(as_float(either > 0)));
  }

 private:
  IoUOptions options_;
  std::optional<double> threshold_;
};

Metric overlap(const char* class_name, const IoUOptions& options) {
  return configured(class_name, options, [](const IoUOptions& named) { return Overlap(named); });
}

}  // namespace

void IoUOptions::describe(Fields& fields) {
  const std::string& owner = fields.owner();
  const bool is_one_hot = owner.starts_with("OneHot");
  const bool takes_all = owner.ends_with("MeanIoU");
  if ((takes_all && !target_class_ids.empty()) || (is_one_hot && sparse_y_true == true))
    fail("{} has no such option. Use IoU for target_class_ids and sparse_y_true.", owner);
  sparse_y_true = sparse_y_true.value_or(!is_one_hot);
  sparse_y_pred = sparse_y_pred.value_or(!is_one_hot);
  fields("num_classes", num_classes).required().between(1, 1 << 20);
  if (!takes_all) fields("target_class_ids", target_class_ids).required().at_least(0);
  describe_name(fields, name);
  fields("ignore_class", ignore_class);
  if (!is_one_hot) fields("sparse_y_true", sparse_y_true);
  fields("sparse_y_pred", sparse_y_pred);
  fields("axis", axis);
}

void BinaryIoUOptions::describe(Fields& fields) {
  fields("target_class_ids", target_class_ids).between(0, 1);
  fields("threshold", threshold);
  describe_name(fields, name);
}

Metric IoU(const IoUOptions& options) { return overlap("IoU", options); }
Metric MeanIoU(const IoUOptions& options) { return overlap("MeanIoU", options); }
Metric OneHotIoU(const IoUOptions& options) { return overlap("OneHotIoU", options); }
Metric OneHotMeanIoU(const IoUOptions& options) { return overlap("OneHotMeanIoU", options); }

Metric BinaryIoU(const BinaryIoUOptions& options) {
  return configured("BinaryIoU", options, [](const BinaryIoUOptions& named) {
    return Overlap({2, named.target_class_ids, named.name}, named.threshold);
  });
}

}  // namespace tahr::metrics
