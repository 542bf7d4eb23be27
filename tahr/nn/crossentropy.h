#pragma once

#include "tahr/nn/losses.h"

// The values of the cross-entropies, before any weighting or reduction.
namespace tahr::losses {

TargetFunction binary_values(const CrossentropyOptions& options);
TargetFunction categorical_values(const CrossentropyOptions& options);
TargetFunction sparse_values(const SparseCrossentropyOptions& options);
TargetFunction binary_focal_values(const BinaryFocalOptions& options);
TargetFunction categorical_focal_values(const CategoricalFocalOptions& options);
TargetFunction sparse_focal_values(const SparseFocalOptions& options);
Tensor ctc_values(const Tensor& y_true, const Tensor& y_pred);

/// What went into a sigmoid to give `y`; undefined if `y` came about otherwise.
Tensor logits_of_sigmoid(const Tensor& y);

}  // namespace tahr::losses
