#include "tahr/graph/passes/attention_pattern.h"

#include <numeric>

#include "tahr/graph/ops/attention.h"
#include "tahr/graph/passes/ramps.h"

namespace tahr {
namespace {

/// With fewer queries, as when text is generated, the scores are small and the products are the whole cost.
constexpr int64_t kLeastQueries = 8;

/// A mask whose fill is above this leaves a weight to what it hides.
constexpr double kHighestFill = -1e4;

/// A tensor that is broadcast over the scores, and their axis for each of its own.
struct Spread {
  Tensor source;
  AxisList axes;

  bool operator==(const Spread& other) const { return source.same_as(other.source) && axes == other.axes; }
};

AxisList long_axes(const Shape& shape) {
  AxisList axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Whether it is `below_diagonal` of the scores, however the positions were counted.
bool is_causal_mask(const Spread& mask, int rank) {
  const Node& node = mask.source.node();
  if (node.op != Op::LessEqual && node.op != Op::Less) return false;
  const std::optional<Ramp> lead = difference_of_ramps(node.inputs[0], node.inputs[1]);
  if (!lead || lead->first != (node.op == Op::Less ? -1 : 0)) return false;
  std::vector<int64_t> steps(rank);
  for (const int axis : long_axes(mask.source.shape())) steps[mask.axes[axis]] = lead->steps[axis];
  std::vector<int64_t> key_less_query(rank);
  key_less_query[rank - 2] = -1;
  key_less_query[rank - 1] = 1;
  return steps == key_less_query;
}

/// The condition that a mask was made from by choosing between one and zero, as `tril` of ones does.
Tensor condition_behind(const Tensor& mask) {
  const Node* node = &mask.node();
  if (node->op == Op::Convert || (node->op == Op::NotEqual && literal_value(node->inputs[1]) == 0.0))
    node = &node->inputs[0].node();
  const bool chooses =
      node->op == Op::Select && literal_value(node->inputs[1]) == 1.0 && literal_value(node->inputs[2]) == 0.0;
  return chooses ? node->inputs[0] : Tensor();
}

class AttentionMatcher {
 public:
  std::optional<Match> match(const Tensor& weights, const Tensor& value, bool is_value_swapped) {
    if (weights.size(-2) < kLeastQueries || weights.shape().elements() == 0 || value.shape().elements() == 0) return {};
    scores_ = weights.shape();
    Tensor x = without_casts(weights);
    x = without_zeroing(without_casts(without_dropout(x)));
    x = softmax_logits(without_casts(x), match_.inner);
    if (!x.defined() || !is_product(without_masks(without_casts(x)), 1) || query_.dtype() != value.dtype()) return {};
    if (query_.shape().elements() == 0 || (!zeroed_.empty() && zeroed_ != masks_)) return {};
    spec_.zeroes_hidden = !zeroed_.empty();
    spec_.is_causal =
        std::erase_if(masks_, [&](const Spread& mask) { return is_causal_mask(mask, scores_.rank()); }) > 0;
    const auto matrices = [&](const Tensor& source, bool is_swapped) {
      return is_swapped ? transposed(match_.take(source)) : match_.take(source);
    };
    Tensors operands{matrices(query_, is_query_swapped_), matrices(key_, is_key_swapped_),
                     matrices(value, is_value_swapped), bias_ ? operand_for(*bias_) * bias_factor_ : Tensor(),
                     kept_ ? operand_for(*kept_) : Tensor()};
    for (const Spread& mask : masks_) {
      if (operands.size() > attention::kOtherMask) {
        operands.back() = operands.back() && operand_for(mask);
      } else {
        operands.push_back(operand_for(mask));
      }
    }
    match_.result = attend(operands, spec_);
    return match_;
  }

 private:
  const Tensor& through(const Tensor& x, size_t operand) {
    return match_.inner.emplace_back(&x.node())->inputs[operand];
  }

  Tensor without_casts(Tensor x) {
    while (x.node().op == Op::Convert && is_float(x.node().inputs[0].dtype())) x = Tensor(through(x, 0));
    return x;
  }

  /// Looks through broadcasts, and reshapes that only add or drop axes of one.
  Spread narrowed(Spread spread) {
    const Node& node = spread.source.node();
    if (node.op != Op::Broadcast && node.op != Op::Reshape) return spread;
    const Shape& inner = node.inputs[0].shape();
    AxisList axes(inner.size(), 0);
    const AxisList from = long_axes(inner);
    const AxisList to = long_axes(node.type().shape);
    if (node.op == Op::Reshape ? from.size() != to.size() : !std::ranges::is_sorted(node.as<AxisList>())) return spread;
    for (size_t i = 0; i < from.size(); ++i) {
      const int axis = node.op == Op::Reshape ? to[i] : node.as<AxisList>()[from[i]];
      if (inner[from[i]] != node.type().shape[axis]) return spread;
      axes[from[i]] = spread.axes[axis];
    }
    return narrowed({through(spread.source, 0), axes});
  }

  Spread spread_of(const Tensor& x) {
    AxisList axes(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
    return narrowed({x, axes});
  }

  /// Takes a conjunction apart, so that none has to be stored.
  void add_masks(const Spread& mask, std::vector<Spread>& masks) {
    constexpr size_t kMostMasks = 8;
    const Node& node = mask.source.node();
    if (const Tensor condition = condition_behind(mask.source); condition.defined())
      return add_masks(narrowed({condition, mask.axes}), masks);
    if (node.op != Op::And || masks.size() + ++conjunctions_ > kMostMasks) return masks.push_back(mask);
    for (const Tensor& each : node.inputs) add_masks(narrowed({each, mask.axes}), masks);
  }

  Tensor operand_for(const Spread& spread) {
    Shape shape(scores_.size(), 1);
    for (const int axis : long_axes(spread.source.shape())) shape[spread.axes[axis]] = spread.source.size(axis);
    return ops::reshape(match_.take(spread.source), shape);
  }

  /// If `x` is a product with a number, or a quotient: the other operand, with `factor` multiplied.
  Tensor without_factor(const Tensor& x, double& factor) {
    const Node& node = x.node();
    for (size_t i = node.op == Op::Mul ? 0 : 1; i < 2 && (node.op == Op::Mul || node.op == Op::Div); ++i) {
      const std::optional<double> number = literal_value(node.inputs[i]);
      if (!number) continue;
      factor = node.op == Op::Mul ? factor * *number : factor / *number;
      return through(x, 1 - i);
    }
    return {};
  }

  static bool zeroes(const Tensor& x) { return x.node().op == Op::Select && literal_value(x.node().inputs[2]) == 0.0; }

  Tensor without_dropout(const Tensor& x) {
    const Tensor inner = zeroes(x) ? without_factor(x.node().inputs[1], spec_.keep_factor) : Tensor();
    if (!inner.defined()) return x;
    kept_ = spread_of(through(x, 0));
    return inner;
  }

  Tensor without_zeroing(const Tensor& x) {
    if (!zeroes(x)) return x;
    add_masks(spread_of(x.node().inputs[0]), zeroed_);
    return through(x, 1);
  }

  Tensor without_masks(Tensor x) {
    for (conjunctions_ = 0; x.node().op == Op::Select; x = Tensor(through(x, 1))) {
      const double fill = literal_value(x.node().inputs[2]).value_or(0);
      if (!(fill <= kHighestFill) || (!masks_.empty() && fill != spec_.fill)) break;
      spec_.fill = fill;
      add_masks(spread_of(x.node().inputs[0]), masks_);
    }
    return x;
  }

  /// Whether `x` is the queries' products with the keys, perhaps scaled and with one bias. `x` counts `factor` times.
  bool is_product(Tensor x, double factor, bool may_have_bias = true) {
    for (Tensor inner = x; inner.defined(); inner = without_factor(x, factor)) x = without_casts(inner);
    if (x.node().op == Op::Add && may_have_bias) {
      match_.inner.push_back(&x.node());
      return either_way(x, Op::Add, [&](const Tensor& product, const Tensor& bias) {
        if (!is_product(product, factor, false)) return false;
        std::tie(bias_, bias_factor_) = std::pair(spread_of(bias), factor);
        return true;
      });
    }
    AxisList swap(x.rank());
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap[x.rank() - 2], swap.back());
    const bool is_swapped = x.node().op == Op::Transpose && x.node().as<AxisList>() == swap;
    if (is_swapped) x = Tensor(through(x, 0));
    if (x.node().op != Op::Dot) return false;
    const DotSpec dot = x.node().as<DotSpec>();
    std::tie(query_, is_query_swapped_) = std::pair(through(x, 0), dot.transpose_a);
    std::tie(key_, is_key_swapped_) = std::pair(through(x, 1), !dot.transpose_b);
    if (is_swapped) {
      std::swap(query_, key_);
      std::swap(is_query_swapped_, is_key_swapped_);
    }
    spec_.scale = factor;
    return true;
  }

  Match match_;
  Shape scores_;
  AttentionSpec spec_;
  Tensor query_;
  Tensor key_;
  bool is_query_swapped_ = false;
  bool is_key_swapped_ = false;
  std::optional<Spread> bias_;
  double bias_factor_ = 1;
  std::optional<Spread> kept_;
  /// Those before the softmax, and those after it.
  std::vector<Spread> masks_;
  std::vector<Spread> zeroed_;
  size_t conjunctions_ = 0;
};

}  // namespace

std::optional<Match> match_attention(const Node& dot) {
  const auto [transpose_a, transpose_b] = dot.as<DotSpec>();
  if (!is_float(dot.type().dtype)) return {};
  std::optional<Match> found;
  if (!transpose_a) found = AttentionMatcher().match(dot.inputs[0], dot.inputs[1], transpose_b);
  if (found || !transpose_b) return found;
  found = AttentionMatcher().match(dot.inputs[1], dot.inputs[0], !transpose_a);
  if (found) found->result = transposed(found->result);
  return found;
}

}  // namespace tahr
