#pragma once

#include "tahr/graph/tensor.h"

/// Ops that a backend may have one kernel for. Each is defined by its decomposition into simpler ops.
namespace tahr::ops {

struct Moments {
  Tensor mean;
  Tensor variance;
};

/// The mean and biased variance of each channel, which is the last axis.
Moments channel_moments(const Tensor& x);

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, with one of each for every channel of `x`.
Tensor normalize_channels(const Tensor& x, const Moments& moments, const Tensor& scale, const Tensor& offset,
                          double epsilon);

/// Normalizes over the last axis, which is also that of `scale` and `offset`.
Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& offset, double epsilon);

/// `-sum(targets * log_softmax(logits))` over the last axis.
Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& targets);

/// Uint32: a hash of `key`, two uint32, and of each element's index. Every backend gives the same bits.
Tensor random_bits(const Tensor& key, const Shape& shape);

}  // namespace tahr::ops
