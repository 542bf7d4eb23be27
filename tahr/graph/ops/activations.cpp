// Branches are written so that NaN passes through, and so that the gradient at a kink is the one that Keras gives.

#include <cmath>
#include <numbers>

#include "tahr/graph/ops/building.h"

namespace tahr::ops::definitions {

TAHR_KERAS_MODULE("nn")

/// `max(x, 0)`, with an optional slope, ceiling and threshold.
TAHR_OP()
Tensor relu(const Tensor& x) { return where(x <= 0, 0, x); }
/// `x`, kept from 0 to 6.
TAHR_OP()
Tensor relu6(const Tensor& x) { return where(x >= 6, 6, relu(x)); }
/// `x` above zero, and `negative_slope * x` below.
TAHR_OP()
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.2) { return where(x >= 0, x, x * negative_slope); }

/// `x` above zero, and `alpha * (exp(x) - 1)` below.
TAHR_OP()
Tensor elu(const Tensor& x, double alpha = 1.0) {
  // The unused branch is kept finite, or its gradient of zero times infinity would be NaN.
  const Tensor positive = x > 0;
  return where(positive, x, alpha * expm1(where(positive, 0, x)));
}

/// `x` above zero, and `alpha * (exp(x / alpha) - 1)` below.
TAHR_OP()
Tensor celu(const Tensor& x, double alpha = 1.0) { return alpha * elu(x / alpha); }
/// An ELU that is scaled to keep a mean of 0 and a variance of 1.
TAHR_OP()
Tensor selu(const Tensor& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }

/// `x` times the normal distribution function at `x`.
TAHR_OP()
Tensor gelu(const Tensor& x, bool approximate = true) {
  if (!approximate) return x * (0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)));
  return x * (0.5 + 0.5 * tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * power(as_float(x), 3))));
}

/// `log(1 + exp(x))`.
TAHR_OP()
Tensor softplus(const Tensor& x) {
  const Tensor number = as_float(x);
  const Tensor negative = number < 0;
  return where(negative, 0, number) + log1p(exp(where(negative, number, -number)));
}

/// `x * sigmoid(x)`.
TAHR_OP("alias=swish")
Tensor silu(const Tensor& x) { return x * sigmoid(x); }
/// `x / (1 + |x|)`.
TAHR_OP()
Tensor softsign(const Tensor& x) { return x / (abs(as_float(x)) + 1); }
/// `log(sigmoid(x))`.
TAHR_OP()
Tensor log_sigmoid(const Tensor& x) { return -softplus(-as_float(x)); }
/// `x / 6 + 0.5`, kept from 0 to 1.
TAHR_OP()
Tensor hard_sigmoid(const Tensor& x) { return relu6(as_float(x) + 3) / 6; }
/// `x * hard_sigmoid(x)`.
TAHR_OP("alias=hard_swish")
Tensor hard_silu(const Tensor& x) { return x * hard_sigmoid(x); }
/// `x`, kept from -1 to 1.
TAHR_OP()
Tensor hard_tanh(const Tensor& x) { return where(x > 1, 1, where(x < -1, -1, x)); }
/// Zero within the threshold, and `x` beyond.
TAHR_OP()
Tensor hard_shrink(const Tensor& x, double threshold = 0.5) { return where(abs(x) <= threshold, 0, x); }

/// Moves `x` towards zero by the threshold.
TAHR_OP()
Tensor soft_shrink(const Tensor& x, double threshold = 0.5) {
  return where(abs(x) <= threshold, 0, x - sign(x) * threshold);
}

/// `x - tanh(x)`.
TAHR_OP()
Tensor tanh_shrink(const Tensor& x) { return x - tanh(x); }
/// A ReLU whose corner is a parabola from -1 to 1.
TAHR_OP()
Tensor sparse_plus(const Tensor& x) { return where(x <= -1, 0, where(x >= 1, x, square(x + 1) / 4)); }
/// `(x + 1) / 2`, kept from 0 to 1.
TAHR_OP()
Tensor sparse_sigmoid(const Tensor& x) { return 0.5 * clip(x + 1, 0, 2); }
/// `(x + sqrt(x^2 + b)) / 2`.
TAHR_OP()
Tensor squareplus(const Tensor& x, double b = 4) { return (x + sqrt(square(as_float(x)) + b)) / 2; }

/// `x` above the threshold, and the default elsewhere.
TAHR_OP()
Tensor threshold(const Tensor& x, double threshold, double default_value) {
  return where(x > threshold, x, default_value);
}

/// The first half of an axis, gated by the sigmoid of the second.
TAHR_OP()
Tensor glu(const Tensor& x, int axis = -1) {
  const Tensors halves = split(x, 2, axis);
  return halves[0] * sigmoid(halves[1]);
}

/// The logarithm of the softmax.
TAHR_OP()
Tensor log_softmax(const Tensor& x, const Axes& axis = -1) {
  const Tensor logits = as_float(x);
  const Tensor shifted = logits - stop_gradient(max(logits, axis, true));
  return shifted - log(sum(exp(shifted), axis, true));
}

/// Turns scores into chances that add up to one along an axis.
TAHR_OP()
Tensor softmax(const Tensor& x, const Axes& axis = -1) {
  const AxisList axes = axis.of(x.shape());
  if (axes.size() != 1) return exp(log_softmax(x, axis));
  if (x.size(axes[0]) == 0) fail("softmax has no value over the empty axis {} of the shape {}.", axes[0], x.shape());
  const Tensor input = swapaxes(as_float(x), axes[0], -1);
  return swapaxes(make_op(Op::Softmax, {input}, input.type()), axes[0], -1);
}

/// The nearest point whose elements are zero or more and sum to one.
TAHR_OP()
Tensor sparsemax(const Tensor& x, int axis = -1) {
  const Tensor sorted = flip(sort(as_float(x), axis), axis);
  const Tensor counts = cast(iota(x.shape(), axis) + 1, sorted.dtype());
  const Tensor is_kept = sorted * counts > cumsum(sorted, axis) - 1;
  return relu(x - (sum(where(is_kept, sorted, 0), axis, true) - 1) / sum(is_kept, axis, true));
}

TAHR_KERAS_MODULE("activations.activations")

/// `x * tanh(softplus(x))`.
TAHR_OP()
Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }

/// `keras.activations.relu` with all its options.
TAHR_OP("class=ReLU")
Tensor bounded_relu(const Tensor& x, double negative_slope = 0.0, std::optional<double> max_value = {},
                    double threshold = 0.0) {
  const Tensor active = where(x > threshold, x, (x - threshold) * negative_slope);
  return max_value ? minimum(active, *max_value) : active;
}

}  // namespace tahr::ops::definitions
