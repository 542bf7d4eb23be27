#include "tahr/graph/ops/composites.h"

#include "tahr/core/threefry.h"
#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

AxisList leading_axes(const Tensor& x) { return other_axes({x.rank() - 1}, x.rank()); }

double leading_count(const Tensor& x) { return static_cast<double>(x.shape().sub(0, -1).elements()); }

/// `x` and its per-channel operands, as floats of one type.
Tensors with_channels(const Tensor& x, Tensors operands) {
  for (const Tensor& operand : operands) {
    if (operand.shape() != Shape{x.size(-1)}) {
      fail("Expected one value for each of the {} channels, but got the shape {}.", x.size(-1), operand.shape());
    }
  }
  operands.insert(operands.begin(), as_float(x));
  return promote(operands);
}

/// `x` standardized over its last axis, and the reciprocal of its deviation.
std::pair<Tensor, Tensor> standardize_rows(const Tensor& x, double epsilon) {
  const Tensor centered = x - ops::mean(x, -1, true);
  const Tensor inverse = ops::rsqrt(ops::mean(ops::square(centered), -1, true) + epsilon);
  return {centered * inverse, inverse};
}

Tensor threefry_bits(const Tensor& key, const Tensor& first_index, const Shape& shape) {
  const std::vector<int64_t> strides = shape.strides();
  Tensor index = ops::broadcast_to(first_index, shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    index = index + ops::cast(ops::iota(shape, axis), DType::UInt32) * static_cast<uint32_t>(strides[axis]);
  }
  const Tensor first = ops::get_item(key, {0});
  const Tensor second = ops::get_item(key, {1});
  const Tensors schedule{first, second, ops::bitwise_xor(ops::bitwise_xor(first, second), threefry::kParity)};
  Tensor a = ops::right_shift(index, 1) + schedule[0];
  Tensor b = schedule[1];
  for (int round = 0; round < threefry::kRounds; ++round) {
    const int rotation = threefry::kRotations[round % 8];
    a = a + b;
    b = ops::bitwise_xor(ops::bitwise_or(ops::left_shift(b, rotation), ops::right_shift(b, 32 - rotation)), a);
    if (round % 4 == 3) {
      const int injection = round / 4 + 1;
      a = a + schedule[injection % 3];
      b = b + (schedule[(injection + 1) % 3] + injection);
    }
  }
  return ops::where(ops::bitwise_and(index, 1) == 0, a, b);
}

// The gradients are written by hand, in differentiable ops, because they need fewer passes over memory than the
// decompositions' own.

Tensors moments_gradient(const Backprop& step) {
  const double count = leading_count(step.x());
  const Tensor& d_variance = step.cotangents[1];
  const Tensor from_mean = step.dy().defined() ? step.dy() / count : Tensor(0);
  if (!d_variance.defined()) return {ops::broadcast_to(from_mean, step.x().shape())};
  return {(step.x() - step.y()) * (d_variance * (2 / count)) + from_mean};
}

Tensors normalize_gradient(const Backprop& step) {
  const Tensor& x = step.x();
  const Tensor& dy = step.dy();
  const Tensor inverse = ops::rsqrt(step.x(2) + step.node.as<double>());
  const Tensor gain = inverse * step.x(3);
  const Tensor d_offset = ops::sum(dy, leading_axes(x));
  const Tensor d_scale = ops::sum(dy * (x - step.x(1)), leading_axes(x)) * inverse;
  return {dy * gain, -d_offset * gain, -0.5 * d_scale * gain * inverse, d_scale, d_offset};
}

Tensors layer_norm_gradient(const Backprop& step) {
  const Tensor& x = step.x();
  const Tensor& dy = step.dy();
  const auto [standard, inverse] = standardize_rows(x, step.node.as<double>());
  const Tensor scaled = dy * step.x(1);
  return {(scaled - ops::mean(scaled, -1, true) - standard * ops::mean(scaled * standard, -1, true)) * inverse,
          ops::sum(dy * standard, leading_axes(x)), ops::sum(dy, leading_axes(x))};
}

Tensors cross_entropy_gradient(const Backprop& step) {
  const Tensor weight = ops::expand_dims(step.dy(), -1);
  const Tensor& targets = step.x(1);
  return {weight * (ops::softmax(step.x()) * ops::sum(targets, -1, true) - targets),
          -weight * ops::log_softmax(step.x())};
}

/// For an op on the last axis of its first `count` operands, whose other operands all rows share.
template <size_t kCount>
AxisRules by_row(const Node& node) {
  AxisRules rules = shared_axes(node, node.inputs[0].rank() - 1);
  for (AxisRule& rule : rules) std::fill(rule.operands.begin() + kCount, rule.operands.end(), kWhole);
  return rules;
}

}  // namespace

namespace ops {

Moments channel_moments(const Tensor& x) {
  const Tensor input = as_float(x);
  const TensorType type{input.dtype(), {x.size(-1)}};
  const Tensors moments = make_node(Op::Moments, {input}, {type, type});
  return {moments[0], moments[1]};
}

Tensor normalize_channels(const Tensor& x, const Moments& moments, const Tensor& scale, const Tensor& offset,
                          double epsilon) {
  const Tensors inputs = with_channels(x, {moments.mean, moments.variance, scale, offset});
  return make_op(Op::Normalize, inputs, inputs.front().type(), epsilon);
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& offset, double epsilon) {
  const Tensors inputs = with_channels(x, {scale, offset});
  return make_op(Op::LayerNorm, inputs, inputs.front().type(), epsilon);
}

Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& targets) {
  if (logits.shape() != targets.shape() || logits.size(-1) == 0) {
    fail("A cross-entropy needs targets of the predictions' shape, {}, and got {}.", logits.shape(), targets.shape());
  }
  const Tensors inputs = promote({as_float(logits), targets});
  return make_op(Op::SoftmaxCrossEntropy, inputs, {inputs.front().dtype(), logits.shape().sub(0, -1)});
}

Tensor random_bits(const Tensor& key, const Shape& shape) {
  if (key.type() != TensorType{DType::UInt32, {2}}) fail("A random key is uint32 (2,), not {}.", key.type());
  return make_op(Op::RandomBits, {key}, {DType::UInt32, shape});
}

}  // namespace ops

/// (x): the mean and the biased variance over all axes but the last.
TAHR_PRIMITIVE(Moments){
    Family::Composite,
    moments_gradient,
    nullptr,
    [](const Node&, const Tensors& in) -> Tensors {
      const Tensor mean = ops::mean(in[0], leading_axes(in[0]));
      return {mean, ops::mean(ops::square(in[0] - mean), leading_axes(in[0]))};
    },
};

/// [double epsilon] (x, mean, variance, scale, offset), all but x along x's last axis.
TAHR_PRIMITIVE(Normalize){
    Family::Composite,
    normalize_gradient,
    by_row<1>,
    [](const Node& node, const Tensors& in) -> Tensors {
      return {(in[0] - in[1]) * (ops::rsqrt(in[2] + node.as<double>()) * in[3]) + in[4]};
    },
};

/// [double epsilon] (x, scale, offset) over the last axis.
TAHR_PRIMITIVE(LayerNorm){
    Family::Composite,
    layer_norm_gradient,
    by_row<1>,
    [](const Node& node, const Tensors& in) -> Tensors {
      return {standardize_rows(in[0], node.as<double>()).first * in[1] + in[2]};
    },
};

/// Over the last axis.
TAHR_PRIMITIVE(Softmax){
    Family::Composite,
    [](const Backprop& step) -> Tensors { return {step.y() * (step.dy() - ops::sum(step.dy() * step.y(), -1, true))}; },
    by_row<1>,
    [](const Node&, const Tensors& in) -> Tensors {
      const Tensor weights = ops::exp(in[0] - stop_gradient(ops::max(in[0], -1, true)));
      return {weights / ops::sum(weights, -1, true)};
    },
};

/// (logits, targets): -sum(targets * log_softmax(logits)) over the last axis.
TAHR_PRIMITIVE(SoftmaxCrossEntropy){
    Family::Composite,
    cross_entropy_gradient,
    by_row<2>,
    [](const Node&, const Tensors& in) -> Tensors {
      // A class that isn't wanted adds nothing, even when its logit is minus infinity.
      return {-ops::sum(ops::where(in[1] == 0, 0, in[1] * ops::log_softmax(in[0])), -1)};
    },
};

/// (UInt32[2] key, and perhaps a UInt32 scalar): element i is word i % 2 of threefry::hash(key, {i / 2, 0}), where i
/// counts in row-major order from the scalar, or from 0.
TAHR_PRIMITIVE(RandomBits){
    Family::Composite,
    nullptr,
    nullptr,
    [](const Node& node, const Tensors& in) -> Tensors {
      return {threefry_bits(in[0], in.size() > 1 ? in[1] : scalar(0, DType::UInt32), node.type().shape)};
    },
};

}  // namespace tahr
