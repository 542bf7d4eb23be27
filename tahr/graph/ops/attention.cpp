#include "tahr/graph/ops/attention.h"

#include "tahr/graph/autodiff.h"

namespace tahr {
namespace {

/// The steps of attention in plain ops. Its gradient makes the same nodes again, which a pass then shares.
struct PlainAttention {
  PlainAttention(const Tensors& operands, const AttentionSpec& spec) : spec(spec), kept(operands[attention::kKept]) {
    using namespace attention;
    scores = as_full_float(make_dot(operands[kQuery], operands[kKey], {.transpose_b = true})) * spec.scale;
    if (is_present(operands[kBias])) scores = scores + operands[kBias];
    if (spec.is_causal) visible = below_diagonal(scores);
    for (const Tensor& mask : {operands[kMask], operands[kOtherMask]}) {
      if (is_present(mask)) visible = visible.defined() ? visible && mask : mask;
    }
    if (visible.defined()) scores = ops::where(visible, scores, spec.fill);
    largest = stop_gradient(ops::max(scores, -1, true));
    const Tensor powers = ops::exp(scores - largest);
    total = ops::sum(powers, -1, true);
    probabilities = powers / total;
    weights = ops::cast(thinned(probabilities), operands[kValue].dtype());
  }

  Tensor thinned(Tensor x) const {
    if (spec.zeroes_hidden) x = ops::where(visible, x, 0);
    return is_present(kept) ? ops::where(kept, x * spec.keep_factor, 0) : x;
  }

  const AttentionSpec& spec;
  Tensor kept, scores, visible, largest, total, probabilities, weights;
};

Tensors plain_attention(const Node& node, const Tensors& in) {
  using namespace attention;
  const PlainAttention plain(in, node.as<AttentionSpec>());
  if (node.op == Op::Attention)
    return {make_dot(plain.weights, in[kValue]), ops::concatenate({plain.largest, 1 / plain.total}, -1)};
  const Tensor& p = plain.probabilities;
  const Tensor dp = plain.thinned(as_full_float(make_dot(in[kCotangent], in[kValue], {.transpose_b = true})));
  Tensor d_scores = p * (dp - ops::sum(dp * p, -1, true));
  if (plain.visible.defined()) d_scores = ops::where(plain.visible, d_scores, 0);
  const Tensor d_products = ops::cast(d_scores * plain.spec.scale, in[kQuery].dtype());
  return {make_dot(d_products, in[kKey]), make_dot(d_products, in[kQuery], {.transpose_a = true}),
          make_dot(plain.weights, in[kCotangent], {.transpose_a = true}),
          is_present(node.output(kBias)) ? d_scores : absent(d_scores.dtype())};
}

Tensors attention_gradient(const Backprop& step) {
  using namespace attention;
  const Node& node = step.node;
  if (node.op == Op::AttentionGrad) {
    const Tensors operands = detached(node.inputs);
    return vjp(decompose(node, operands), step.cotangents, operands, step.needed);
  }
  if (!step.dy().defined()) return {};
  const Shape scores = step.x(kQuery).shape().sub(0, -1) + Shape{step.x(kKey).size(-2)};
  std::vector<TensorType> types = types_of(part(node.inputs, 0, kBias));
  types.push_back({step.y(1).dtype(), step.needed[kBias] ? scores : Shape{0}});
  Tensors gradients =
      make_node(Op::AttentionGrad, joined(node.inputs, {step.y(0), step.y(1), step.dy()}), types, node.attribute);
  if (!step.needed[kBias]) return part(gradients, 0, kBias);
  AxisList spread;
  for (int axis = 0; axis < scores.rank(); ++axis) {
    if (step.x(kBias).size(axis) != scores[axis]) spread.push_back(axis);
  }
  gradients[kBias] = ops::sum(gradients[kBias], spread, true);
  return gradients;
}

AxisRules attention_rules(const Node& node) {
  const Shape batch = node.type().shape.sub(0, -2);
  AxisRules rules(batch.size());
  for (int axis = 0; axis < batch.rank(); ++axis) {
    const auto place = [&](const Tensor& x) { return is_present(x) && x.size(axis) == batch[axis] ? axis : kWhole; };
    for (const Tensor& operand : node.inputs) rules[axis].operands.push_back(place(operand));
    for (const Tensor& result : node.outputs()) rules[axis].results.push_back(place(result));
  }
  return rules;
}

}  // namespace

/// [AttentionSpec] The output, and for each query its largest score and the reciprocal of its softmax's sum.
TAHR_PRIMITIVE(Attention){Family::Composite, attention_gradient, attention_rules, plain_attention};
/// [AttentionSpec] The gradients of the query, the key and the value, and that of the scores if the bias wants one.
TAHR_PRIMITIVE(AttentionGrad){Family::Composite, attention_gradient, attention_rules, plain_attention};

Tensor attend(Tensors operands, const AttentionSpec& spec) {
  using namespace attention;
  const DType dtype = operands[kQuery].dtype();
  operands.resize(kOutput);
  for (size_t i = kBias; i < kOutput; ++i) {
    const DType wanted = i == kBias ? widened(dtype) : DType::Bool;
    operands[i] = operands[i].defined() ? ops::cast(operands[i], wanted) : absent(wanted);
  }
  const Shape rows = operands[kQuery].shape().sub(0, -1);
  return make_node(Op::Attention, operands,
                   {{dtype, rows + Shape{operands[kValue].size(-1)}}, {widened(dtype), rows + Shape{2}}}, spec)[0];
}

}  // namespace tahr
