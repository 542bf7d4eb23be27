#include "tahr/nn/crossentropy.h"

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/targets.h"
#include "tahr/ops/ctc.h"
#include "tahr/runtime/id_check.h"

namespace tahr::losses {
namespace {

/// A loss's `from_logits`, which gives way to the evidence of the graph.
class LogitsClaim {
 public:
  LogitsClaim(const char* user, bool from_logits) : user_(user), from_logits_(from_logits) {}

  const char* user() const { return user_; }

  bool holds_for(const Tensor& y_pred) const {
    if (!from_logits_) return false;
    for (const Op activation : {Op::Softmax, Op::Sigmoid}) {
      if (!logits_behind(y_pred, activation).defined()) continue;
      if (!std::exchange(*warned_, true)) {
        warn(
            sprint("{} has from_logits set, but its predictions come from a {}, so they are taken as probabilities. "
                   "Remove from_logits or the activation.",
                   user_, op_name(activation)));
      }
      return false;
    }
    return true;
  }

  /// Undefined if there are only probabilities to go by.
  Tensor logits(const Tensor& y_pred, Op activation, std::optional<int> axis = {}) const {
    return holds_for(y_pred) ? y_pred : logits_behind(y_pred, activation, axis);
  }

 private:
  const char* user_;
  bool from_logits_;
  std::shared_ptr<bool> warned_ = std::make_shared<bool>(false);
};

Tensor smoothed(const Tensor& targets, double smoothing, int64_t classes) {
  return smoothing == 0 ? targets : targets * (1 - smoothing) + smoothing / static_cast<double>(classes);
}

Tensor categorical(const LogitsClaim& claim, const Tensor& targets, const Tensor& y_pred, int axis) {
  return categorical_terms(targets, y_pred, claim.logits(y_pred, Op::Softmax, y_pred.shape().axis(axis)), axis);
}

TargetPair binary_pair(const char* user, const Tensor& y_true, const Tensor& y_pred) {
  if (y_pred.rank() > 0 && y_pred.size(-1) == 1 && logits_behind(y_pred, Op::Softmax, y_pred.rank() - 1).defined()) {
    fail("{} never changes, because its predictions are a softmax of one unit, which is always 1. Use a sigmoid.",
         user);
  }
  return same_shape(user, y_true, y_pred);
}

TargetPair one_hot_pair(const char* user, const Tensor& y_true, const Tensor& y_pred, double smoothing, int axis) {
  TargetPair pair = same_shape(user, y_true, y_pred);
  require_several_classes(user, pair.y_pred, axis, "binary_crossentropy");
  pair.y_true = smoothed(pair.y_true, smoothing, pair.y_pred.size(axis));
  return pair;
}

}  // namespace

Tensor logits_of_sigmoid(const Tensor& y) { return logits_behind(y, Op::Sigmoid); }

TargetFunction binary_values(const CrossentropyOptions& options) {
  return [options, claim = LogitsClaim("binary_crossentropy", options.from_logits)](const Tensor& t, const Tensor& y) {
    const auto [targets, y_pred] = binary_pair(claim.user(), t, y);
    const Tensor logits = claim.logits(y_pred, Op::Sigmoid);
    return ops::mean(binary_terms(smoothed(targets, options.label_smoothing, 2), y_pred, logits), options.axis);
  };
}

TargetFunction binary_focal_values(const BinaryFocalOptions& options) {
  const LogitsClaim claim("binary_focal_crossentropy", options.from_logits);
  return [options, claim](const Tensor& t, const Tensor& y) {
    const auto [y_true, y_pred] = binary_pair(claim.user(), t, y);
    const Tensor targets = smoothed(y_true, options.label_smoothing, 2);
    const Tensor logits = claim.logits(y_pred, Op::Sigmoid);
    const Tensor chance = logits.defined() ? ops::sigmoid(logits) : y_pred;
    const Tensor miss = targets * (1 - chance) + (1 - targets) * chance;
    // A power below one has no finite slope at zero.
    Tensor terms = ops::power(ops::maximum(miss, 1e-30), options.gamma) * binary_terms(targets, y_pred, logits);
    if (options.apply_class_balancing) terms = terms * (targets * options.alpha + (1 - targets) * (1 - options.alpha));
    return ops::mean(terms, options.axis);
  };
}

TargetFunction categorical_values(const CrossentropyOptions& options) {
  const LogitsClaim claim("categorical_crossentropy", options.from_logits);
  return [options, claim](const Tensor& t, const Tensor& y) {
    const auto [targets, y_pred] = one_hot_pair(claim.user(), t, y, options.label_smoothing, options.axis);
    return categorical(claim, targets, y_pred, options.axis);
  };
}

TargetFunction categorical_focal_values(const CategoricalFocalOptions& options) {
  const LogitsClaim claim("categorical_focal_crossentropy", options.from_logits);
  return [options, claim](const Tensor& t, const Tensor& y) {
    const auto [targets, y_pred] = one_hot_pair(claim.user(), t, y, options.label_smoothing, options.axis);
    const int axis = y_pred.shape().axis(options.axis);
    const int64_t count = std::ssize(options.alpha);
    if (count != 1 && count != y_pred.size(axis)) {
      fail("{} needs one alpha, or one for each of {} classes, and got {}.", claim.user(), y_pred.size(axis), count);
    }
    const Array alpha(Shape(y_pred.rank(), 1).with(axis, count), options.alpha);
    const Tensor logs = log_probabilities(y_pred, claim.logits(y_pred, Op::Softmax, axis), axis);
    const Tensor focus = ops::power(ops::maximum(1 - ops::exp(logs), kKerasEpsilon), options.gamma);
    return -ops::sum(focus * alpha * targets * logs, axis);
  };
}

TargetFunction sparse_values(const SparseCrossentropyOptions& options) {
  const LogitsClaim claim("sparse_categorical_crossentropy", options.from_logits);
  return [options, claim](const Tensor& y_true, const Tensor& y_pred) {
    const Tensor labels = class_labels(claim.user(), y_true, y_pred, options.axis, options.ignore_class);
    const int64_t classes = y_pred.size(options.axis);
    const Tensor targets = smoothed(ops::one_hot(labels, classes), options.label_smoothing, classes);
    const Tensor values = categorical(claim, ops::moveaxis(targets, -1, options.axis), y_pred, options.axis);
    if (!options.ignore_class) return values;
    const Tensor counts = labels != *options.ignore_class;
    return ops::where(counts, values, 0).with_mask(counts);
  };
}

TargetFunction sparse_focal_values(const SparseFocalOptions& options) {
  const TargetFunction of_one_hot = categorical_focal_values(
      {.alpha = options.alpha, .gamma = options.gamma, .from_logits = options.from_logits, .axis = options.axis});
  return [options, of_one_hot](const Tensor& y_true, const Tensor& y_pred) {
    const Tensor labels =
        class_labels("sparse_categorical_focal_crossentropy", y_true, y_pred, options.axis, options.ignore_class);
    const Tensor values = of_one_hot(ops::one_hot(labels, y_pred.size(options.axis), options.axis), y_pred);
    if (!options.ignore_class) return values;
    const Tensor counts = labels != *options.ignore_class;
    return ops::where(counts, values, 0).with_mask(counts);
  };
}

Tensor ctc_values(const Tensor& y_true, const Tensor& y_pred) {
  if (y_true.rank() != 2 || y_pred.rank() != 3 || y_true.size(0) != y_pred.size(0)) {
    fail("ctc expected labels of (rows, length) and logits of (rows, steps, classes), and got {} and {}.",
         y_true.shape(), y_pred.shape());
  }
  require_ids(y_true, {y_pred.size(2), "label", "Class 0 is the blank, and pads short labels."});
  const Tensor labels = ops::cast(y_true, DType::Int32);
  const Tensor lengths = ops::sum(ops::cast(labels != 0, DType::Int32), 1);
  return ops::ctc_loss(labels, y_pred, lengths, ops::broadcast_to(y_pred.size(1), {y_pred.size(0)}));
}

}  // namespace tahr::losses
