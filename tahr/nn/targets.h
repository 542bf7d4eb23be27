#pragma once

#include <optional>
#include <string_view>

#include "tahr/graph/tensor.h"
#include "tahr/ops/logits.h"

// How losses and metrics line up targets, predictions and weights. `user` is the one that asks, for messages.
namespace tahr {

struct TargetPair {
  Tensor y_true;
  Tensor y_pred;
};

/// Both as floats. If they differ by a last axis of size one, it is added or dropped as Keras does.
TargetPair align_ranks(const Tensor& y_true, const Tensor& y_pred);

/// Like `align_ranks`, but then the shapes must be equal. A single number is the target for every element.
TargetPair same_shape(std::string_view user, const Tensor& y_true, const Tensor& y_pred);

/// Throws if the predictions score one class, which would always be chosen. `instead` is what suits one unit.
void require_several_classes(std::string_view user, const Tensor& y_pred, int axis, std::string_view instead);

/// The labels, which must have the predictions' shape without the axis of classes, or with a size of one there.
Tensor label_per_row(std::string_view user, const Tensor& y_true, const Tensor& y_pred, int axis = -1);

/// The same as int32, with their range checked before each step.
Tensor class_labels(std::string_view user, const Tensor& y_true, const Tensor& y_pred, int axis = -1,
                    std::optional<int64_t> ignored = {});

/// Float weights that broadcast to `values`: their axes are its first ones.
Tensor leading_weights(std::string_view user, const Tensor& weights, const Shape& values);

/// The product of two weights or masks, whose first axes match. Either may be undefined.
Tensor combine_weights(std::string_view user, const Tensor& a, const Tensor& b);

}  // namespace tahr
