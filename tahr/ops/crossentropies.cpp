// Cross-entropies as ops: no smoothing, weights or reduction.

#include "tahr/ops/helpers.h"
#include "tahr/ops/logits.h"
#include "tahr/runtime/id_check.h"

namespace tahr::ops::definitions {
namespace {

Tensor targets_like(const Tensor& target, const Tensor& output) {
  if (target.shape() != output.shape())
    fail("Expected targets of the output's shape, {}, and got {}.", output.shape(), target.shape());
  return cast(target, float_type(output));
}

}  // namespace

TAHR_KERAS_MODULE("nn")

/// Of each element.
TAHR_OP()
Tensor binary_crossentropy(const Tensor& target, const Tensor& output, bool from_logits = false) {
  return binary_terms(targets_like(target, output), as_float(output),
                      from_logits ? as_float(output) : logits_behind(output, Op::Sigmoid));
}

/// The cross-entropy for one-hot targets.
TAHR_OP()
Tensor categorical_crossentropy(const Tensor& target, const Tensor& output, bool from_logits = false, int axis = -1) {
  const Tensor logits = from_logits ? output : logits_behind(output, Op::Softmax, output.shape().axis(axis));
  return categorical_terms(targets_like(target, output), output, logits, axis);
}

/// The cross-entropy for labels that are whole numbers.
TAHR_OP()
Tensor sparse_categorical_crossentropy(const Tensor& target, const Tensor& output, bool from_logits = false,
                                       int axis = -1) {
  const Tensor labels = target.rank() == output.rank() && target.size(axis) == 1 ? squeeze(target, axis) : target;
  require_ids(labels, {output.size(axis), "label", "Give the output one unit for each class."});
  return categorical_crossentropy(one_hot(labels, output.size(axis), axis), output, from_logits, axis);
}

}  // namespace tahr::ops::definitions
