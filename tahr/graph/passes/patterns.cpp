#include "tahr/graph/passes/patterns.h"

#include "tahr/core/log.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/attention_pattern.h"

namespace tahr {
namespace {

/// Notes the nodes that it looks through.
class RowMatcher {
 public:
  explicit RowMatcher(std::vector<const Node*>& inner) : inner_(inner) {}

  /// The `x` of exp(x - shift) / sum(exp(x - shift)) along the last axis, with or without the shift.
  Tensor logits(const Node& node) {
    if (node.op != Op::Div) return {};
    const Tensor& weights = node.inputs[0];
    Tensor logits = operand(weights, Op::Exp);
    if (!logits.defined() || !summed(repeated(node.inputs[1])).same_as(weights)) return {};
    if (const Node& shifted = logits.node(); shifted.op == Op::Sub && repeated(shifted.inputs[1]).defined())
      logits = operand(logits, Op::Sub);
    return logits;
  }

  /// The `x` of (x - mean) / sqrt(variance + epsilon) along the last axis, or of that as a product with rsqrt.
  Tensor standardized(const Node& node, std::optional<double>& epsilon) {
    Tensor x;
    const auto is_widened_variance = [&](const Tensor& variance, const Tensor& addend) {
      const Tensor squares = averaged(variance);
      epsilon = literal_value(addend);
      if (!epsilon || !squares.defined() || squares.node().op != Op::Mul) return false;
      const Tensor deviation = operand(squares, Op::Mul);
      return deviation.same_as(squares.node().inputs[1]) && centered(deviation).same_as(x);
    };
    const auto is_standardized = [&](const Tensor& deviation, const Tensor& spread) {
      inner_.clear();
      x = centered(deviation);
      if (!x.defined()) return false;
      const Tensor sum = operand(repeated(spread), node.op == Op::Div ? Op::Sqrt : Op::Rsqrt);
      return operand(sum, Op::Add).defined() && either_way(sum, Op::Add, is_widened_variance);
    };
    const bool matches = node.op == Op::Div ? is_standardized(node.inputs[0], node.inputs[1])
                                            : either_way(node.output(), Op::Mul, is_standardized);
    return matches ? x : Tensor();
  }

 private:
  /// The first operand, if `x` comes from this op. Like the others below, it is undefined if `x` is.
  Tensor operand(const Tensor& x, Op op) {
    if (!x.defined() || x.node().op != op) return {};
    inner_.push_back(&x.node());
    return x.node().inputs[0];
  }

  Tensor repeated(const Tensor& x) { return x.node().op == Op::Broadcast ? repeated_along_rows(x, &inner_) : Tensor(); }

  /// What `x` is the sum of, along the last axis.
  Tensor summed(Tensor x) {
    while (x.defined() && x.node().op == Op::Reshape) x = operand(x, Op::Reshape);
    const Tensor terms = operand(x, Op::ReduceSum);
    return terms.defined() && x.node().as<AxisList>() == AxisList{terms.rank() - 1} ? terms : Tensor();
  }

  Tensor averaged(const Tensor& x) {
    const Tensor terms = summed(operand(x, Op::Div));
    return terms.defined() && literal_value(x.node().inputs[1]) == terms.size(-1) ? terms : Tensor();
  }

  /// What `x` is, less its mean.
  Tensor centered(const Tensor& x) {
    const Tensor source = operand(x, Op::Sub);
    return source.defined() && averaged(repeated(x.node().inputs[1])).same_as(source) ? source : Tensor();
  }

  std::vector<const Node*>& inner_;
};

std::optional<Match> match_by_rows(const Node& node) {
  Match match;
  RowMatcher matcher(match.inner);
  std::optional<double> epsilon;
  if (const Tensor logits = matcher.logits(node); logits.defined()) {
    match.result = make_op(Op::Softmax, {match.take(logits)}, node.type());
  } else if (const Tensor x = matcher.standardized(node, epsilon); x.defined()) {
    const Shape channels{x.size(-1)};
    match.result =
        ops::layer_norm(match.take(x), ops::ones(channels, x.dtype()), ops::zeros(channels, x.dtype()), *epsilon);
  }
  return match.result.defined() ? std::optional(match) : std::nullopt;
}

}  // namespace

bool patterns_are_enabled() {
  static const bool is_enabled = environment("TAHR_PATTERNS") != "0";
  return is_enabled;
}

bool either_way(const Tensor& x, Op op, const std::function<bool(const Tensor&, const Tensor&)>& matches) {
  const Node& node = x.node();
  return node.op == op && (matches(node.inputs[0], node.inputs[1]) || matches(node.inputs[1], node.inputs[0]));
}

Tensor repeated_along_rows(const Tensor& x, std::vector<const Node*>* inner) {
  Tensor values = x;
  const auto look_through = [&] {
    if (inner) inner->push_back(&values.node());
    values = Tensor(values.node().inputs[0]);
  };
  if (x.node().op == Op::Broadcast && std::ranges::count(x.node().as<AxisList>(), x.rank() - 1) == 0) look_through();
  if (values.shape().elements() != x.shape().sub(0, -1).elements()) return {};
  while (values.node().op == Op::Reshape) look_through();
  return values;
}

std::optional<double> literal_value(const Tensor& x) {
  return x.node().history.has_weights ? std::nullopt : uniform_value(x);
}

Tensor softmax_logits(const Tensor& x, std::vector<const Node*>& inner) {
  inner.push_back(&x.node());
  return x.node().op == Op::Softmax ? x.node().inputs[0] : RowMatcher(inner).logits(x.node());
}

Tensor Match::take(const Tensor& source) {
  sources.push_back(source);
  return operands.emplace_back(detached({source})[0]);
}

std::optional<Match> match_pattern(const Node& node) {
  if ((node.op != Op::Div && node.op != Op::Mul && node.op != Op::Dot) || !patterns_are_enabled()) return std::nullopt;
  const OriginScope scope(node.origin);
  return node.op == Op::Dot ? match_attention(node) : match_by_rows(node);
}

}  // namespace tahr
