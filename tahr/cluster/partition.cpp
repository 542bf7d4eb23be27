// The rows are followed forwards, by the ops' axis rules. A tensor that is born inside the program, such as a dropout
// mask, starts out whole, and a share of it is made backwards when a split op asks for one. What nothing then uses of
// the whole is dead code.

#include "tahr/cluster/partition.h"

#include "tahr/graph/passes/noise_axes.h"

#include <algorithm>
#include <numeric>

namespace tahr::cluster {
namespace {

/// How many ops back a share is traced before it is simply cut from the whole.
constexpr int kLongestDerivation = 64;
constexpr int64_t kLeastBottleneckElements = 1 << 16;

/// Whether it takes terms of a sum to a term of a sum.
bool is_linear(Op op) {
  return op == Op::Add || op == Op::Sub || op == Op::Neg || op == Op::ReduceSum || op == Op::Broadcast ||
         op == Op::Reshape || op == Op::Transpose || op == Op::Slice || op == Op::Pad || op == Op::Concatenate ||
         op == Op::Reverse;
}

Holding holding_along(int axis, const Split& split) {
  return axis >= 0 ? Holding{split.on(axis)} : Holding{.is_term = axis == kSummed};
}

/// The holding of a tensor with one more leading axis, or one fewer.
Holding shifted(const Holding& holding, int by) {
  return holding.split ? Holding{holding.split->on(holding.split->axis + by)} : holding;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const std::vector<Holding>& parameters, const Shares& shares, bool in_loop)
      : shares_(shares), in_loop_(in_loop) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Tensor& given = graph.parameters[i];
      result.graph.parameters.push_back(parameter(shares.type_of(given.type(), parameters[i])));
      forms_[given] = {{parameters[i], result.graph.parameters.back()}};
    }
    for (const Node* node : ordered_nodes(graph.results)) {
      const OriginScope scope(node->origin);
      if (node->op != Op::Parameter) visit(*node);
    }
  }

  Holding holding_of(const Tensor& tensor) const { return forms_.at(tensor).front().holding; }

  /// What this rank has of the tensor, when the ranks hold it so.
  Tensor held(const Tensor& tensor, const Holding& holding, int depth = 0) {
    std::vector<Form>& forms = forms_.at(tensor);
    const auto known = std::ranges::find(forms, holding, &Form::holding);
    if (known != forms.end()) return known->local;
    const OriginScope scope(tensor.node().origin);
    std::optional<Tensor> local;
    if (holding.is_whole()) {
      local = shares_.whole_of(forms.front().local, forms.front().holding, tensor.type());
    } else if (holding.split && holding_of(tensor).is_whole() && depth < kLongestDerivation) {
      local = derived(tensor.node(), *holding.split, depth + 1);
    }
    if (!local) local = shares_.part_of(held(tensor, {}), holding);
    return forms.emplace_back(holding, *local).local;
  }

  Partition result;

 private:
  /// The first form of a tensor is the one that its op gives.
  struct Form {
    Holding holding;
    Tensor local;
  };

  using Holdings = std::vector<Holding>;

  void visit(const Node& node) {
    if (node.op == Op::Scan ? visit_scan(node) : follow_rows(node) || keep_terms(node)) return;
    for (const Tensor& input : node.inputs) {
      if (holding_of(input).split && input.shape().elements() >= kLeastBottleneckElements) {
        result.bottlenecks.push_back(&node);
      }
    }
    const bool is_noise = node.op == Op::RandomBits ||
                          std::ranges::any_of(node.inputs, [&](const Tensor& input) { return noise_.contains(input); });
    if (is_noise) noise_[node.output()] = true;
    emit(node, Holdings(node.inputs.size()), Holdings(node.types.size()));
  }

  bool follow_rows(const Node& node) {
    // Where operands are split differently, the largest stays where it is.
    std::vector<size_t> order(node.inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return node.inputs[i].shape().elements(); });
    for (const size_t i : order) {
      const std::optional<Split> split = holding_of(node.inputs[i]).split;
      if (split && follow_operand(node, i, *split)) return true;
    }
    const std::optional<Split> rows =
        !node.inputs.empty() && noise_.contains(node.inputs[0]) ? rows_of_product(node) : std::nullopt;
    return rows && follow_operand(node, 0, *rows);
  }

  bool follow_operand(const Node& node, size_t index, const Split& split) {
    if (node.op == Op::Reshape) {
      const std::optional<Split> moved = reshaped(split, node.inputs[0].shape(), node.type().shape);
      if (moved) emit(node, {{split}}, {{moved}});
      return moved.has_value();
    }
    const std::optional<AxisRule> rule = rule_for_operand(node, index, split);
    // The ranks add up 32-bit numbers.
    if (!rule || (std::ranges::count(rule->results, kSummed) > 0 && is_wide(node.type().dtype))) return false;
    emit(node, along(rule->operands, split), along(rule->results, split));
    return true;
  }

  /// Terms are added up before they travel. In a loop they must be, or each round would wait for the other ranks.
  bool keep_terms(const Node& node) {
    const auto terms =
        std::ranges::count_if(node.inputs, [&](const Tensor& input) { return holding_of(input).is_term; });
    if (in_loop_ ? terms == 0 || !is_linear(node.op) : terms < 2 || node.op != Op::Add) return false;
    emit(node, Holdings(node.inputs.size(), {.is_term = true}), {{.is_term = true}});
    return true;
  }

  /// A share of a whole tensor, computed from shares of its operands.
  std::optional<Tensor> derived(const Node& node, const Split& split, int depth) {
    if (node.op == Op::RandomBits) return shares_.random_rows(held(node.inputs[0], {}), node.type(), split);
    if (node.op == Op::Reshape) {
      const std::optional<Split> before = reshaped(split, node.type().shape, node.inputs[0].shape());
      return before ? std::optional(local_node(node, {{before}}, {{split}}, depth).front()) : std::nullopt;
    }
    if (node.op != Op::Iota && !is_elementwise(node.op) && !is_movement(node.op)) return std::nullopt;
    const std::optional<AxisRule> rule = rule_for_result(node, split);
    return rule ? std::optional(local_node(node, along(rule->operands, split), {{split}}, depth).front())
                : std::nullopt;
  }

  /// False if the body would need the other ranks.
  bool visit_scan(const Node& node) {
    ScanSpec spec = node.as<ScanSpec>();
    const Graph& body = *spec.body;
    const auto is_sequence = [&](int i) { return i >= spec.carries && i < spec.carries + spec.sequences; };
    Holdings inside;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Holding outside{holding_of(node.inputs[i]).split};
      inside.push_back(!is_sequence(i)                            ? outside
                       : outside.split && outside.split->axis > 0 ? shifted(outside, -1)
                                                                  : Holding());
    }
    if (std::ranges::all_of(inside, &Holding::is_whole)) return false;

    // A carry that starts out whole, as zeros do, takes on the holding that the body gives it.
    std::optional<Partitioner> loop;
    for (Holdings tried; tried != inside;) {
      loop.emplace(body, tried = inside, shares_, true);
      for (int i = 0; i < spec.carries; ++i) {
        if (inside[i].is_whole()) inside[i] = loop->holding_of(body.results[i]);
      }
    }
    Graph& local = loop->result.graph;
    Holdings results;
    for (int i = 0; i < std::ssize(body.results); ++i) {
      const Holding holding = i < spec.carries ? inside[i] : loop->holding_of(body.results[i]);
      local.results.push_back(loop->held(body.results[i], holding));
      results.push_back(shifted(holding, i < spec.carries ? 0 : 1));
    }
    if (std::ranges::any_of(ordered_nodes(local.results), [](const Node* inner) { return Combination::is(*inner); }))
      return false;

    Tensors operands;
    for (int i = 0; i < std::ssize(node.inputs); ++i)
      operands.push_back(held(node.inputs[i], shifted(inside[i], is_sequence(i) ? 1 : 0)));
    spec.body = std::make_shared<const Graph>(local);
    record(node, results, make_node(Op::Scan, operands, local_types(node, results), spec));
    return true;
  }

  static Holdings along(const std::vector<int>& axes, const Split& split) {
    Holdings holdings;
    for (const int axis : axes) holdings.push_back(holding_along(axis, split));
    return holdings;
  }

  std::vector<TensorType> local_types(const Node& node, const Holdings& results) const {
    std::vector<TensorType> types;
    for (size_t i = 0; i < results.size(); ++i) types.push_back(shares_.type_of(node.types[i], results[i]));
    return types;
  }

  Tensors local_node(const Node& node, const Holdings& operands, const Holdings& results, int depth) {
    Tensors inputs;
    for (size_t i = 0; i < operands.size(); ++i) inputs.push_back(held(node.inputs[i], operands[i], depth));
    Attribute attribute = node.attribute;
    const std::optional<Split>& split = results.front().split;
    if (auto* region = std::get_if<Region>(&attribute); region && split) {
      region->starts[split->axis] = shares_.scaled(region->starts[split->axis], *split);
    }
    return make_node(node.op, inputs, local_types(node, results), attribute);
  }

  void emit(const Node& node, const Holdings& operands, const Holdings& results) {
    record(node, results, local_node(node, operands, results, 0));
  }

  void record(const Node& node, const Holdings& results, const Tensors& locals) {
    for (const Tensor& local : locals) forms_[node.output(local.index())] = {{results[local.index()], local}};
  }

  const Shares& shares_;
  const bool in_loop_;
  TensorMap<std::vector<Form>> forms_;
  /// The whole tensors that depend on random bits.
  TensorMap<bool> noise_;
};

}  // namespace

Partition partition(const Graph& graph, const std::vector<Holding>& parameters, const Shares& shares) {
  Partitioner partitioner(graph, parameters, shares, false);
  for (const Tensor& result : graph.results) partitioner.result.graph.results.push_back(partitioner.held(result, {}));
  return std::move(partitioner.result);
}

}  // namespace tahr::cluster
