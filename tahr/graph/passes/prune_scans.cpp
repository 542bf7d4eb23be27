// Dead code inside loops.

#include "tahr/graph/passes/passes.h"

namespace tahr {
namespace {

using Live = TensorMap<bool>;

Live live_tensors(const Tensors& results);

bool is_loop(const Node& node) { return node.op == Op::Scan || node.op == Op::While; }

/// Which of a loop's results and operands matter.
struct ScanUse {
  std::vector<bool> results;
  std::vector<bool> operands;
};

ScanUse scan_use(const Node& node, const Live& live) {
  const ScanSpec& spec = node.as<ScanSpec>();
  const Graph& body = *spec.body;
  ScanUse use;
  for (const Tensor& output : node.outputs()) use.results.push_back(live.contains(output));
  if (node.op == Op::While) use.results[0] = true;
  // A carry that the body reads must be computed too, which may make it read further carries.
  for (bool grew = true; grew;) {
    Tensors kept;
    for (size_t i = 0; i < body.results.size(); ++i) {
      if (use.results[i]) kept.push_back(body.results[i]);
    }
    const Live inside = live_tensors(kept);
    use.operands.clear();
    for (const Tensor& parameter : body.parameters) use.operands.push_back(inside.contains(parameter));
    grew = false;
    for (int i = 0; i < spec.carries; ++i) {
      grew |= use.operands[i] && !use.results[i];
      use.operands[i] = use.results[i] = use.operands[i] || use.results[i];
    }
  }
  return use;
}

Live live_tensors(const Tensors& results) {
  Live live;
  for (const Tensor& result : results) live[result] = true;
  const std::vector<const Node*> nodes = ordered_nodes(results);
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Node& node = **next;
    if (std::ranges::none_of(node.outputs(), [&](const Tensor& output) { return live.contains(output); })) continue;
    const std::vector<bool> used =
        is_loop(node) ? scan_use(node, live).operands : std::vector(node.inputs.size(), true);
    for (size_t i = 0; i < used.size(); ++i) {
      if (used[i]) live[node.inputs[i]] = true;
    }
  }
  return live;
}

Tensors pruned_scan(const Node& node, const Tensors& inputs, const ScanUse& use) {
  const ScanSpec& old = node.as<ScanSpec>();
  ScanSpec spec{nullptr, 0, 0, old.length, old.reverse};
  Graph body;
  Tensors operands;
  std::vector<TensorType> types;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!use.operands[i]) continue;
    operands.push_back(inputs[i]);
    body.parameters.push_back(old.body->parameters[i]);
    if (i < old.carries + old.sequences) ++(i < old.carries ? spec.carries : spec.sequences);
  }
  for (size_t i = 0; i < node.types.size(); ++i) {
    if (!use.results[i]) continue;
    types.push_back(node.types[i]);
    body.results.push_back(old.body->results[i]);
  }
  spec.body = std::make_shared<const Graph>(prune_scans(body));

  const Tensors kept = make_node(node.op, operands, types, spec);
  Tensors results;
  auto next = kept.begin();
  for (const bool used : use.results) results.push_back(used ? *next++ : Tensor());
  return results;
}

/// Like `rewrite`, but dead nodes are skipped: among them are the parameters that an enclosing scan has dropped.
Tensors pruned(const Tensors& results) {
  const Live live = live_tensors(results);
  std::unordered_map<const Node*, Tensors> replaced;
  const auto lookup = [&](const Tensors& tensors) {
    Tensors found;
    for (const Tensor& tensor : tensors) {
      found.push_back(live.contains(tensor) ? replaced.at(&tensor.node())[tensor.index()] : Tensor());
    }
    return found;
  };
  for (const Node* node : ordered_nodes(results)) {
    const Tensors outputs = node->outputs();
    if (std::ranges::none_of(outputs, [&](const Tensor& output) { return live.contains(output); })) continue;
    const OriginScope scope(node->origin);
    if (is_loop(*node)) {
      replaced[node] = pruned_scan(*node, lookup(node->inputs), scan_use(*node, live));
    } else if (node->op == Op::Case) {
      replaced[node] = with_bodies(*node, lookup(node->inputs), prune_scans);
    } else {
      const bool is_leaf = node->op == Op::Parameter || node->op == Op::Symbol;
      replaced[node] = is_leaf ? outputs : clone(*node, lookup(node->inputs));
    }
  }
  return lookup(results);
}

}  // namespace

Graph prune_scans(const Graph& graph) {
  const bool has_bodies = std::ranges::any_of(ordered_nodes(graph.results), is_control, &Node::op);
  return has_bodies ? Graph{graph.parameters, pruned(graph.results)} : graph;
}

}  // namespace tahr
