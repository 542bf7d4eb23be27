#include "tahr/graph/passes/noise_axes.h"

namespace tahr {
namespace {

class RowFinder {
 public:
  RowFinder(const Graph& graph, const std::vector<std::optional<Split>>& parameters,
            std::unordered_map<const Node*, int>& found)
      : found_(found) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i]) splits_[graph.parameters[i]] = *parameters[i];
    }
    const std::vector<const Node*> nodes = ordered_nodes(graph.results);
    for (const Node* node : nodes) forwards(*node);
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) backwards(**node);
  }

 private:
  std::optional<Split> split_of(const Tensor& tensor) const {
    const auto found = splits_.find(tensor);
    return found == splits_.end() ? std::nullopt : std::optional(found->second);
  }

  void forwards(const Node& node) {
    if (is_control(node.op)) return enter(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (const std::optional<Split> split = split_of(node.inputs[i]); split && follow(node, i, *split)) return;
    }
    const auto is_noise = [&](const Tensor& input) { return noise_.contains(input); };
    const std::optional<Split> rows =
        !node.inputs.empty() && is_noise(node.inputs[0]) ? rows_of_product(node) : std::nullopt;
    if (rows && follow(node, 0, *rows)) return;
    if (node.op == Op::RandomBits || std::ranges::any_of(node.inputs, is_noise)) noise_[node.output()] = true;
  }

  bool follow(const Node& node, size_t index, const Split& split) {
    if (node.op == Op::Reshape) {
      const std::optional<Split> moved = reshaped(split, node.inputs[0].shape(), node.type().shape);
      if (moved) splits_[node.output()] = *moved;
      return moved.has_value();
    }
    const std::optional<AxisRule> rule = rule_for_operand(node, index, split);
    if (!rule) return false;
    mark(node.outputs(), rule->results, split);
    mark(node.inputs, rule->operands, split);
    return true;
  }

  void backwards(const Node& node) {
    const std::optional<Split> split = split_of(node.output());
    if (!split) return;
    if (node.op == Op::RandomBits) found_[&node] = split->axis;
    if (node.op == Op::Reshape) {
      if (const auto before = reshaped(*split, node.type().shape, node.inputs[0].shape()))
        mark(node.inputs, {before->axis}, *before);
    } else if (const std::optional<AxisRule> rule = rule_for_result(node, *split)) {
      mark(node.inputs, rule->operands, *split);
    }
  }

  void mark(const Tensors& tensors, const std::vector<int>& axes, const Split& split) {
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] >= 0) splits_.try_emplace(tensors[i], split.on(axes[i]));
    }
  }

  void enter(const Node& node) {
    const auto* loop = std::get_if<ScanSpec>(&node.attribute);
    std::vector<std::optional<Split>> inside;
    for (int i = loop ? 0 : 1; i < std::ssize(node.inputs); ++i) {
      const std::optional<Split> split = split_of(node.inputs[i]);
      const bool is_sequence = split && loop && i >= loop->carries && i < loop->carries + loop->sequences;
      inside.push_back(!is_sequence      ? split
                       : split->axis > 0 ? std::optional(split->on(split->axis - 1))
                                         : std::nullopt);
    }
    for (const GraphPtr& body : bodies_of(node)) {
      const RowFinder inner(*body, inside, found_);
      for (int i = 0; i < std::ssize(body->results); ++i) {
        const std::optional<Split> split = inner.split_of(body->results[i]);
        if (split) splits_.try_emplace(node.output(i), split->on(split->axis + (loop && i >= loop->carries)));
      }
    }
  }

  std::unordered_map<const Node*, int>& found_;
  TensorMap<Split> splits_;
  TensorMap<bool> noise_;
};

}  // namespace

std::unordered_map<const Node*, int> noise_axes(const Graph& graph,
                                                const std::vector<std::optional<Split>>& parameters) {
  std::unordered_map<const Node*, int> found;
  const RowFinder finder(graph, parameters, found);
  return found;
}

std::optional<Split> rows_of_product(const Node& node) {
  if ((family_of(node.op) != Family::Product && node.op != Op::Recurrence) || node.inputs[0].size(0) == 0)
    return std::nullopt;
  const Split rows{0, node.inputs[0].size(0)};
  const std::optional<AxisRule> rule = rule_for_operand(node, 0, rows);
  return rule && rule->results[0] >= 0 ? std::optional(rows) : std::nullopt;
}

}  // namespace tahr
