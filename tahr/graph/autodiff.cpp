#include "tahr/graph/autodiff.h"

#include <unordered_set>

#include "tahr/graph/gradient_sum.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/patterns.h"

namespace tahr {
namespace {

/// One pass from results back to sources.
class Backpropagation {
 public:
  Backpropagation(const Tensors& ys, const Tensors& xs, const GradientTape* tape) : tape_(tape) {
    if (any_symbolic(ys) || any_symbolic(xs)) {
      fail("grad can't take a tensor that descends from an Input. Call it inside a layer's call or a jit function.");
    }
    uint64_t first_id = next_node_id();
    for (const Tensor& x : xs) {
      first_id = std::min(first_id, x.node().id);
      sources_.insert(&x.node());
      varying_[x] = true;
    }
    nodes_ = ordered_nodes(ys, first_id);
    std::erase_if(nodes_, [&](const Node* node) { return !passes_gradient(*node); });
    for (const Node* node : nodes_) {
      if (node->history.was_dropped && !sources_.contains(node) && may_descend(*node, xs)) lost_[node->output()] = true;
      const auto varies = [&](const Tensor& input) { return varying_.contains(input); };
      if (!lost_.contains(node->output()) && std::ranges::none_of(node->inputs, varies)) continue;
      for (const Tensor& output : node->outputs()) {
        if (is_float(output.dtype())) varying_[output] = true;
      }
    }
  }

  Tensors run(const Tensors& ys, const Tensors& cotangents, const Tensors& xs) {
    for (size_t i = 0; i < ys.size(); ++i) accumulate(ys[i], cotangents[i]);
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) pull_back(**node);
    Tensors gradients;
    for (const Tensor& x : xs) gradients.push_back(sum_of(x));
    return gradients;
  }

 private:
  bool passes_gradient(const Node& node) const {
    return node.op != Op::StopGradient && (!tape_ || tape_->has_recorded(node.id));
  }

  /// Of a constant that has lost its history.
  static bool may_descend(const Node& node, const Tensors& xs) {
    return std::ranges::any_of(xs, [&](const Tensor& x) {
      return x.has_value() && x.node().id < node.id && (node.history.has_weights || !x.node().history.has_weights);
    });
  }

  Tensor sum_of(const Tensor& tensor) {
    const auto found = sums_.find(tensor);
    return found == sums_.end() ? Tensor() : found->second.total();
  }

  void accumulate(const Tensor& tensor, const Tensor& share) {
    if (!share.defined() || !varying_.contains(tensor)) return;
    if (lost_.contains(tensor)) {
      fail(
          "This gradient passes through so many ops on data that their history has been dropped. Compute them inside a "
          "GradientTape or a jit function, or apply stop_gradient to the long-running tensor.");
    }
    sums_[tensor].add(share);
  }

  void pull_back(const Node& node) {
    Tensors cotangents;
    for (const Tensor& output : node.outputs()) cotangents.push_back(sum_of(output));
    if (std::ranges::none_of(cotangents, &Tensor::defined)) return;
    // A composite that these nodes amount to brings its own gradient.
    const std::optional<Match> match = match_pattern(node);
    const bool is_whole = match && std::ranges::all_of(match->inner, [&](const Node* inner) {
                            return passes_gradient(*inner) && !sources_.contains(inner);
                          });
    const Tensors& operands = is_whole ? match->sources : node.inputs;
    Backprop step{node, std::move(cotangents)};
    for (const Tensor& operand : operands) step.needed.push_back(varying_.contains(operand));
    const auto rule = rules_of(node.op).gradient;
    if (!rule || std::ranges::count(step.needed, true) == 0) return;
    const OriginScope scope(Origin{node.origin.layer, true});
    const Tensors shares = is_whole ? vjp({match->result}, step.cotangents, match->operands, step.needed) : rule(step);
    for (size_t i = 0; i < shares.size(); ++i) accumulate(operands[i], shares[i]);
  }

  const BuildingScope building_;
  const GradientTape* tape_;
  std::vector<const Node*> nodes_;
  std::unordered_set<const Node*> sources_;
  /// The float tensors that depend on a source, and the sources.
  TensorMap<bool> varying_;
  TensorMap<bool> lost_;
  TensorMap<GradientSum> sums_;
};

}  // namespace

Tensors vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs) {
  return Backpropagation(ys, xs, nullptr).run(ys, cotangents, xs);
}

Tensors vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs, const std::vector<bool>& wanted) {
  Tensors chosen;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (wanted[i]) chosen.push_back(xs[i]);
  }
  return Backpropagation(ys, chosen, nullptr).run(ys, cotangents, xs);
}

/// Pulling back is linear in the cotangents, so its own gradient in them is the way forward.
Tensors jvp(const Tensors& ys, const Tensors& xs, const Tensors& tangents) {
  const BuildingScope building;
  Tensors cotangents;
  for (const Tensor& y : ys) cotangents.push_back(detached({ops::zeros_like(y)})[0]);
  const Tensors pulled = vjp(ys, cotangents, xs);
  Tensors reached;
  Tensors directions;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (tangents[i].shape() != xs[i].shape()) {
      fail("Tangent {} must have the shape of its primal, {}, and has {}.", i, xs[i].shape(), tangents[i].shape());
    }
    if (!pulled[i].defined()) continue;
    reached.push_back(pulled[i]);
    directions.push_back(ops::cast(tangents[i], xs[i].dtype()));
  }
  Tensors pushed = vjp(reached, directions, cotangents);
  for (size_t i = 0; i < ys.size(); ++i) pushed[i] = or_zeros(pushed[i], ys[i]);
  return pushed;
}

void GradientTape::open() {
  if (is_open()) fail("This GradientTape is open already. Use another one inside it.");
  spans_.emplace_back(next_node_id(), UINT64_MAX);
  ++TraceContext::current().open_tapes;
}

void GradientTape::close() {
  if (!is_open()) return;
  spans_.back().second = next_node_id();
  --TraceContext::current().open_tapes;
}

bool GradientTape::has_recorded(uint64_t node_id) const {
  return std::ranges::any_of(spans_, [&](const auto& span) { return span.first <= node_id && node_id < span.second; });
}

Tensors GradientTape::vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs) const {
  return Backpropagation(ys, xs, this).run(ys, cotangents, xs);
}

Tensors grad(const Tensor& y, const Tensors& xs) {
  const auto require_float = [](const Tensor& tensor) {
    if (!is_float(tensor.dtype())) fail("grad needs float tensors, and got one of {}. Cast it first.", tensor.type());
  };
  require_float(y);
  std::ranges::for_each(xs, require_float);
  Tensors gradients = vjp({y}, {ops::ones_like(y)}, xs);
  for (size_t i = 0; i < xs.size(); ++i) gradients[i] = or_zeros(gradients[i], xs[i]);
  return gradients;
}

Tensor grad(const Tensor& y, const Tensor& x) { return grad(y, Tensors{x}).front(); }

}  // namespace tahr
