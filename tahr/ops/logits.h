#pragma once

// The terms of cross-entropies. They are computed from logits wherever the graph still has those.

#include <optional>

#include "tahr/graph/op.h"
#include "tahr/graph/tensor.h"

namespace tahr {

/// Keras's guard against the logarithm of zero, and against dividing by it.
inline constexpr double kKerasEpsilon = 1e-7;

/// What went into `activation` to give `y`, rearranged as `y` has been since; undefined if `y` came about otherwise.
/// With an `axis`, it must be the one that a softmax was taken over.
Tensor logits_behind(const Tensor& y, Op activation, std::optional<int> axis = {});

/// Each takes undefined logits if there are only probabilities to go by.
Tensor binary_terms(const Tensor& targets, const Tensor& y_pred, const Tensor& logits);
Tensor log_probabilities(const Tensor& y_pred, const Tensor& logits, int axis);
Tensor categorical_terms(const Tensor& targets, const Tensor& y_pred, const Tensor& logits, int axis);

}  // namespace tahr
