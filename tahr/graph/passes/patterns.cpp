#include "tahr/graph/passes/patterns.h"

#include "tahr/core/log.h"
#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

/// Notes the nodes that it looks through.
class RowMatcher {
 public:
  /// exp(x - shift) / sum(exp(x - shift)) along the last axis, with or without the shift.
  Tensor softmax(const Node& node) {
    if (node.op != Op::Div) return {};
    const Tensor& weights = node.inputs[0];
    Tensor logits = operand(weights, Op::Exp);
    if (!logits.defined() || !summed(repeated(node.inputs[1])).same_as(weights)) return {};
    if (const Node& shifted = logits.node(); shifted.op == Op::Sub && repeated(shifted.inputs[1]).defined())
      logits = operand(logits, Op::Sub);
    return make_op(Op::Softmax, {logits}, node.type());
  }

  /// (x - mean) / sqrt(variance + epsilon) along the last axis, or that as a product with rsqrt.
  Tensor layer_norm(const Node& node) {
    Tensor x;
    std::optional<double> epsilon;
    const auto is_widened_variance = [&](const Tensor& variance, const Tensor& addend) {
      const Tensor squares = averaged(variance);
      epsilon = literal_value(addend);
      if (!epsilon || !squares.defined() || squares.node().op != Op::Mul) return false;
      const Tensor deviation = operand(squares, Op::Mul);
      return deviation.same_as(squares.node().inputs[1]) && centered(deviation).same_as(x);
    };
    const auto is_standardized = [&](const Tensor& deviation, const Tensor& spread) {
      inner.clear();
      x = centered(deviation);
      if (!x.defined()) return false;
      const Tensor sum = operand(repeated(spread), node.op == Op::Div ? Op::Sqrt : Op::Rsqrt);
      return operand(sum, Op::Add).defined() && either_way(sum, Op::Add, is_widened_variance);
    };
    const bool matches = node.op == Op::Div ? is_standardized(node.inputs[0], node.inputs[1])
                                            : either_way(node.output(), Op::Mul, is_standardized);
    if (!matches) return {};
    return ops::layer_norm(x, ops::ones({x.size(-1)}, x.dtype()), ops::zeros({x.size(-1)}, x.dtype()), *epsilon);
  }

  std::vector<const Node*> inner;

 private:
  /// The first operand, if `x` comes from this op. Like the others below, it is undefined if `x` is.
  Tensor operand(const Tensor& x, Op op) {
    if (!x.defined() || x.node().op != op) return {};
    inner.push_back(&x.node());
    return x.node().inputs[0];
  }

  Tensor repeated(const Tensor& x) { return x.node().op == Op::Broadcast ? repeated_along_rows(x, &inner) : Tensor(); }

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
};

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

std::optional<Match> match_pattern(const Node& node) {
  if ((node.op != Op::Div && node.op != Op::Mul) || !patterns_are_enabled()) return std::nullopt;
  const OriginScope scope(node.origin);
  for (const auto pattern : {&RowMatcher::softmax, &RowMatcher::layer_norm}) {
    RowMatcher matcher;
    if (const Tensor composite = (matcher.*pattern)(node); composite.defined()) return Match{composite, matcher.inner};
  }
  return std::nullopt;
}

}  // namespace tahr
