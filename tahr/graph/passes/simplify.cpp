// Constant folding, algebraic identities and common subexpressions, in one walk.

#include <string_view>

#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/passes.h"

namespace tahr {
namespace {

/// Larger constants would bloat a compiled program more than computing them costs.
constexpr int64_t kMostFoldedElements = 1024;

bool is_small(const TensorType& type) { return type.shape.elements() <= kMostFoldedElements; }

class Simplifier {
 public:
  explicit Simplifier(const NodeEvaluator& evaluate) : evaluate_(evaluate) {}

  Tensors operator()(const Node& node, Tensors inputs) {
    if (is_control(node.op)) {
      return with_bodies(node, std::move(inputs), [&](const Graph& body) { return simplify(body, evaluate_); });
    }
    return simplified(clone(node, std::move(inputs)).front().node());
  }

 private:
  Tensor make(Op op, Tensors inputs, TensorType type, Attribute attribute = {}) {
    return simplified(make_op(op, std::move(inputs), std::move(type), std::move(attribute)).node()).front();
  }

  Tensor broadcast(const Tensor& x, const TensorType& type, const AxisList& axes = {}) {
    return x.type() == type ? x : make(Op::Broadcast, {x}, type, axes);
  }

  /// `node`'s operands are simplified already.
  Tensors simplified(const Node& node) {
    if (const Tensor simpler = by_identity(node); simpler.defined()) return {simpler};
    if (const Tensor simpler = before_broadcast(node); simpler.defined()) return {simpler};
    return is_foldable(node) ? folded(node) : shared(node);
  }

  Tensor by_identity(const Node& node) {
    if (node.inputs.empty()) return {};
    const Tensor& x = node.inputs.front();
    const Tensor& last = node.inputs.back();
    switch (node.op) {
      case Op::Identity:
      case Op::StopGradient: return x;
      case Op::Add: return uniform_value(x) == 0.0 ? last : uniform_value(last) == 0.0 ? x : Tensor();
      case Op::Mul: return uniform_value(x) == 1.0 ? last : uniform_value(last) == 1.0 ? x : Tensor();
      case Op::Sub: return uniform_value(last) == 0.0 ? x : Tensor();
      case Op::Div: return uniform_value(last) == 1.0 ? x : Tensor();
      case Op::Select: return !uniform_value(x) ? Tensor() : node.inputs[uniform_value(x) == 0.0 ? 2 : 1];
      case Op::Broadcast: {
        if (x.node().op != Op::Broadcast) return {};
        AxisList composed;
        for (const int axis : x.node().as<AxisList>()) composed.push_back(node.as<AxisList>()[axis]);
        return broadcast(x.node().inputs[0], node.type(), composed);
      }
      case Op::Reshape:
        if (x.type() == node.type()) return x;
        if (x.node().op == Op::Reshape) return make(Op::Reshape, x.node().inputs, node.type());
        [[fallthrough]];
      case Op::Transpose:
        if (node.op == Op::Transpose && x.node().op == Op::Transpose) return composed_transposes(node);
        [[fallthrough]];
      case Op::Slice:
      case Op::Reverse: return is_spread_scalar(x) ? broadcast(x.node().inputs[0], node.type()) : Tensor();
      default: return {};
    }
  }

  Tensor composed_transposes(const Node& node) {
    const Node& first = node.inputs[0].node();
    AxisList order;
    for (const int axis : node.as<AxisList>()) order.push_back(first.as<AxisList>()[axis]);
    const Tensor moved = ops::transpose(first.inputs[0], order);
    return moved.same_as(first.inputs[0]) ? moved : simplified(moved.node()).front();
  }

  static bool is_spread_scalar(const Tensor& x) {
    return x.node().op == Op::Broadcast && x.node().inputs[0].rank() == 0;
  }

  /// An elementwise op whose operands are all broadcast alike is done on the small side.
  Tensor before_broadcast(const Node& node) {
    if (!is_elementwise(node.op)) return {};
    const Node* widest = nullptr;
    for (const Tensor& input : node.inputs) {
      const Node& source = input.node();
      if (source.op != Op::Broadcast) return {};
      if (!widest || widest->as<AxisList>().empty()) widest = &source;
      if (!is_spread_scalar(input) && source.as<AxisList>() != widest->as<AxisList>()) return {};
    }
    const Shape& small = widest->inputs[0].shape();
    Tensors operands;
    for (const Tensor& input : node.inputs)
      operands.push_back(broadcast(input.node().inputs[0], {input.dtype(), small}));
    return broadcast(make(node.op, operands, {node.type().dtype, small}), node.type(), widest->as<AxisList>());
  }

  static bool is_constant(const Tensor& x) {
    const Node& node = x.node();
    if (!is_small(x.type())) return false;
    return node.op == Op::Constant || (node.op == Op::Broadcast && node.inputs[0].node().op == Op::Constant);
  }

  static bool is_foldable(const Node& node) {
    if (node.inputs.empty() || node.op == Op::Broadcast || node.op == Op::HostCall) return false;
    return std::ranges::all_of(node.inputs, is_constant) && std::ranges::all_of(node.types, is_small);
  }

  Arrays computed(const Node& node) {
    if (node.op == Op::Constant) return {node.as<Literal>().value};
    Arrays inputs;
    for (const Tensor& input : node.inputs) inputs.push_back(computed(input.node()).front());
    return evaluate_(node, inputs);
  }

  Tensors folded(const Node& node) {
    Tensors results;
    for (const Array& value : computed(node)) results.push_back(shared(constant(value).node()).front());
    return results;
  }

  static size_t hash(const Node& node) {
    auto code = static_cast<size_t>(node.op);
    for (const int64_t size : node.type().shape) code = code * 1000003 + static_cast<size_t>(size);
    if (const auto* region = std::get_if<Region>(&node.attribute)) {
      for (const int64_t start : region->starts) code = code * 1000003 + static_cast<size_t>(start);
    }
    for (const Tensor& input : node.inputs) code = code * 1000003 + TensorHash()(input);
    if (node.op == Op::Constant) {
      const Array& value = node.as<Literal>().value;
      const std::string_view head(reinterpret_cast<const char*>(value.bytes()),
                                  std::min<size_t>(value.byte_count(), 64));
      code ^= std::hash<std::string_view>()(head);
    }
    return code;
  }

  /// The results of an earlier node that computes the same, or else of this one.
  Tensors shared(const Node& node) {
    if (node.op == Op::HostCall) return node.outputs();
    Tensors& candidates = seen_[hash(node)];
    for (const Tensor& candidate : candidates) {
      const Node& other = candidate.node();
      if (other.op == node.op && other.types == node.types && other.attribute == node.attribute &&
          std::ranges::equal(other.inputs, node.inputs, SameTensor())) {
        return other.outputs();
      }
    }
    candidates.push_back(node.output());
    return node.outputs();
  }

  const NodeEvaluator& evaluate_;
  std::unordered_map<size_t, Tensors> seen_;
};

}  // namespace

Graph simplify(const Graph& graph, const NodeEvaluator& evaluate) { return rewrite(graph, Simplifier(evaluate)); }

}  // namespace tahr
