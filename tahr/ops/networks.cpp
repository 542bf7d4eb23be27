// Normalizations, attention and encodings.

#include "tahr/ops/helpers.h"
#include "tahr/ops/logits.h"

namespace tahr::ops::definitions {
namespace {

/// A weight along `axes`, in a shape that broadcasts over `x`.
Tensor spread_along(const Tensor& weight, const Tensor& x, const AxisList& axes) {
  if (weight.rank() == x.rank() || weight.rank() == 0) return weight;
  Shape shape(x.rank(), 1);
  for (const int axis : axes) shape[axis] = x.size(axis);
  return reshape(weight, shape);
}

}  // namespace

TAHR_KERAS_MODULE("nn")

/// Scales to a norm of one along an axis.
TAHR_OP()
Tensor normalize(const Tensor& x, const Axes& axis = -1, double order = 2, std::optional<double> epsilon = {}) {
  const Tensor floats = x.rank() > 0 ? as_float(x) : ravel(as_float(x));
  const double least = epsilon.value_or(kKerasEpsilon);
  if (order == 2)
    return cast(floats * rsqrt(maximum(sum(square(as_full_float(floats)), axis, true), least * least)), floats.dtype());
  return floats / maximum(norm(floats, order, axis.of(floats.shape()), true), least);
}

/// Standardizes with a given mean and variance, and then scales and shifts.
TAHR_OP("class=BatchNorm")
Tensor batch_normalization(const Tensor& x, const Tensor& mean, const Tensor& variance, int axis,
                           const Tensor& offset = {}, const Tensor& scale = {}, double epsilon = 0.001) {
  const Tensor normalized =
      normalize_channels(moveaxis(x, axis, -1), {mean, variance}, scale.defined() ? scale : ones_like(mean),
                         offset.defined() ? offset : zeros_like(mean), epsilon);
  return moveaxis(normalized, -1, axis);
}

/// Standardizes along axes, and then scales and shifts.
TAHR_OP("class=LayerNorm")
Tensor layer_normalization(const Tensor& x, const Tensor& gamma = {}, const Tensor& beta = {}, const Axes& axis = -1,
                           std::optional<double> epsilon = {}, bool rms_scaling = false) {
  const Tensor full_x = as_full_float(x);
  const AxisList axes = axis.of(x.shape());
  const Tensor scale = gamma.defined() ? spread_along(cast(gamma, full_x.dtype()), x, axes) : 1;
  const Tensor offset = beta.defined() ? spread_along(cast(beta, full_x.dtype()), x, axes) : 0;
  const Tensor inverse = rsqrt(var(full_x, axes, true) + epsilon.value_or(kKerasEpsilon));
  if (rms_scaling) return cast(full_x * inverse * scale, float_type(x));
  const auto is_along_last = [&](const Tensor& weight) {
    return weight.rank() == 0 || weight.shape().elements() == weight.size(-1);
  };
  if (axes != AxisList{x.rank() - 1} || !is_along_last(scale) || !is_along_last(offset)) {
    return cast((full_x - ops::mean(full_x, axes, true)) * inverse * scale + offset, float_type(x));
  }
  const auto channels = [&](const Tensor& weight) {
    return broadcast_to(ravel(cast(weight, full_x.dtype())), {x.size(-1)});
  };
  return cast(layer_norm(full_x, channels(scale), channels(offset), epsilon.value_or(kKerasEpsilon)), float_type(x));
}

/// Divides by the root mean square along axes, and then scales.
TAHR_OP("class=RMSNorm")
Tensor rms_normalization(const Tensor& x, const Tensor& scale = {}, const Axes& axis = -1,
                         std::optional<double> epsilon = {}) {
  const Tensor full_x = x.rank() > 0 ? as_full_float(x) : ravel(as_full_float(x));
  const Tensor normalized = full_x * rsqrt(ops::mean(square(full_x), axis, true) + epsilon.value_or(kKerasEpsilon));
  return cast(scale.defined() ? normalized * scale : normalized, float_type(x));
}

/// The query is (batch, targets, heads, depth). The key and the value are (batch, sources, heads, depth), and may have
/// fewer heads, each for a group. The bias and the mask broadcast to (batch, heads, targets, sources).
TAHR_OP()
Tensor dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& bias = {},
                             const Tensor& mask = {}, const Tensor& scale = {}, bool is_causal = false,
                             std::optional<bool> flash_attention = {},
                             std::optional<double> attn_logits_soft_cap = {}) {
  std::ignore = flash_attention;
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 || key.size(2) == 0 ||
      query.size(2) % key.size(2) != 0) {
    fail("Expected a query, a key and a value of (batch, length, heads, depth), and got {}, {} and {}.", query.shape(),
         key.shape(), value.shape());
  }
  const int64_t group = query.size(2) / key.size(2);
  Tensor logits = as_full_float(einsum("btnh,bsnh->bnts", {query, repeat(key, group, 2)}));
  logits = logits * (scale.defined() ? scale : 1 / std::sqrt(static_cast<double>(query.size(3))));
  if (attn_logits_soft_cap) logits = tanh(logits / *attn_logits_soft_cap) * *attn_logits_soft_cap;
  if (bias.defined()) logits = logits + bias;
  const double never = 0.7 * limits_of(logits.dtype()).lowest;
  if (mask.defined()) logits = where(mask, logits, never);
  if (is_causal) logits = where(below_diagonal(logits), logits, never);
  return einsum("bnts,bsnh->btnh",
                {cast(softmax(logits), result_type(float_type(query), float_type(value))), repeat(value, group, 2)});
}

/// A one for each class that a vector, or each row, holds.
TAHR_OP()
Tensor multi_hot(const Tensor& inputs, int64_t num_classes, int axis = -1, std::optional<DType> dtype = {},
                 bool sparse = false) {
  return max(one_hot(inputs, num_classes, axis, dtype, sparse), inputs.rank() > 1 ? 1 : 0);
}

/// The peak signal-to-noise ratio, in decibels.
TAHR_OP("class=PSNR config=max_val")
Tensor psnr(const Tensor& x1, const Tensor& x2, const Tensor& max_val) {
  if (x1.shape() != x2.shape()) fail("psnr needs signals of one shape, and got {} and {}.", x1.shape(), x2.shape());
  const Tensor error = ops::mean(square(as_float(x1) - as_float(x2)));
  return 20 * log10(cast(max_val, error.dtype())) - 10 * log10(error);
}

}  // namespace tahr::ops::definitions
