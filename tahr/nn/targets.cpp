#include "tahr/nn/targets.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/runtime/id_check.h"

namespace tahr {
namespace {

bool has_extra_unit_axis(const Tensor& a, const Tensor& b) { return a.rank() == b.rank() + 1 && a.size(-1) == 1; }

bool look_like_labels(const Shape& targets, const Shape& predictions) {
  if (predictions.rank() < 2 || predictions.back() == 1) return false;
  return targets.admits(predictions.sub(0, -1)) || targets.admits(predictions.with(-1, 1));
}

std::string advice_for(std::string_view user, const Shape& targets, const Shape& predictions) {
  if (look_like_labels(targets, predictions)) {
    const bool has_twin = user == "categorical_crossentropy" || user.ends_with("categorical_accuracy");
    if (has_twin) return sprint("For integer labels, use sparse_{}.", user);
    return sprint(
        "If they are class labels, make them one-hot rows of {}, or use sparse_categorical_crossentropy. For one value "
        "a row, end the model with one unit.",
        predictions.back());
  }
  return "Reshape the targets, or change the size of the model's last layer.";
}

}  // namespace

TargetPair align_ranks(const Tensor& y_true, const Tensor& y_pred) {
  const Tensor mask = y_pred.mask();
  Tensor predictions = as_full_float(y_pred);
  Tensor targets = ops::cast(y_true, predictions.dtype());
  if (has_extra_unit_axis(predictions, targets)) {
    // Time steps must stay apart for a mask to hide them.
    if (targets.rank() == 1 || (mask.defined() && mask.rank() == targets.rank())) {
      targets = ops::expand_dims(targets, -1);
    } else if (targets.rank() > 0) {
      predictions = ops::squeeze(predictions, -1);
    }
  } else if (has_extra_unit_axis(targets, predictions)) {
    if (predictions.rank() == 1) {
      predictions = ops::expand_dims(predictions, -1);
    } else {
      targets = ops::squeeze(targets, -1);
    }
  }
  return {targets, predictions.with_mask(mask)};
}

TargetPair same_shape(std::string_view user, const Tensor& y_true, const Tensor& y_pred) {
  TargetPair pair = align_ranks(y_true, y_pred);
  if (pair.y_pred.rank() == 0) pair.y_pred = ops::expand_dims(pair.y_pred, 0);
  if (pair.y_true.rank() == 0) pair.y_true = pair.y_true + ops::zeros_like(pair.y_pred);
  if (!pair.y_pred.shape().admits(pair.y_true.shape())) {
    fail("{} expected targets in the shape of the predictions, {}, and got {}. {}", user, y_pred.shape(),
         y_true.shape(), advice_for(user, y_true.shape(), y_pred.shape()));
  }
  return pair;
}

void require_several_classes(std::string_view user, const Tensor& y_pred, int axis, std::string_view instead) {
  if (y_pred.rank() == 0 || y_pred.size(axis) != 1) return;
  fail("{} never changes for predictions of shape {}, which score one class. With one output unit, use {}.", user,
       y_pred.shape(), instead);
}

Tensor label_per_row(std::string_view user, const Tensor& y_true, const Tensor& y_pred, int axis) {
  const int at = y_pred.shape().axis(axis);
  const Shape expected = y_pred.shape().sub(0, at) + y_pred.shape().from(at + 1);
  const bool has_unit_axis = y_true.rank() == y_pred.rank() && y_true.size(at) == 1;
  const Tensor labels = has_unit_axis ? ops::squeeze(y_true, at) : y_true;
  if (!expected.admits(labels.shape())) {
    const bool has_twin = y_pred.shape().admits(y_true.shape()) && user.starts_with("sparse_");
    fail("{} expected integer labels of shape {} for predictions of shape {}, and got {}. {}", user, expected,
         y_pred.shape(), y_true.shape(),
         has_twin ? sprint("For one-hot rows, use {}.", user.substr(7)) : "Give one label for each row of scores.");
  }
  return labels;
}

Tensor class_labels(std::string_view user, const Tensor& y_true, const Tensor& y_pred, int axis,
                    std::optional<int64_t> ignored) {
  const Tensor labels = label_per_row(user, y_true, y_pred, axis);
  const int64_t classes = y_pred.size(axis);
  require_several_classes(user, y_pred, axis, "binary_crossentropy");
  const std::string advice =
      sprint("The model scores {} classes: number them from 0, or give its last layer more units.", classes);
  require_ids(labels, {classes, "label", advice, ignored});
  return ops::cast(labels, DType::Int32);
}

Tensor leading_weights(std::string_view user, const Tensor& weights, const Shape& values) {
  Shape shape = weights.shape();
  while (shape.rank() > values.rank() && shape.back() == 1) shape.pop_back();
  bool fits = shape.rank() <= values.rank();
  for (int axis = 0; fits && axis < shape.rank(); ++axis) fits = shape[axis] == values[axis] || shape[axis] == 1;
  if (!fits) {
    fail(
        "{} has values of shape {}, which weights or a mask of shape {} don't fit. Give one weight for each row, or "
        "one for each value.",
        user, values, weights.shape());
  }
  shape.resize(values.size(), 1);
  return ops::reshape(as_float(weights), shape);
}

Tensor combine_weights(std::string_view user, const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b.defined() ? as_float(b) : b;
  if (!b.defined()) return as_float(a);
  const bool a_leads = a.shape().elements() >= b.shape().elements();
  const Tensor& larger = a_leads ? a : b;
  return as_float(larger) * leading_weights(user, a_leads ? b : a, larger.shape());
}

}  // namespace tahr
