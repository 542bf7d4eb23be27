#include "tahr/graph/passes/passes.h"

#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/graph/passes/patterns.h"

namespace tahr {

namespace {

/// Puts composites in place of the patterns that amount to them, and constants in place of data that is computed.
Graph recognize(const Graph& graph) {
  return rewrite(graph, [](const Node& node, Tensors inputs) {
    if (node.is_resident && node.op != Op::Constant && std::ranges::all_of(node.outputs(), is_at_hand)) {
      Tensors values;
      for (const Tensor& output : node.outputs()) values.push_back(constant(value_of(output)));
      return values;
    }
    if (is_control(node.op)) return with_bodies(node, std::move(inputs), recognize);
    const Tensors copies = clone(node, std::move(inputs));
    const std::optional<Match> match = match_pattern(copies.front().node());
    if (!match) return copies;
    // A softmax must lie right on its logits, or the attention around it isn't found.
    return match->result.node().op == Op::Softmax ? clone(match->result.node(), match->sources)
                                                  : Tensors{match->result};
  });
}

}  // namespace

Graph decompose_composites(const Graph& graph, const std::function<bool(const Node&)>& has_kernel) {
  RecurrenceDecomposer recurrences;
  return rewrite(graph, [&](const Node& node, Tensors inputs) {
    if (is_control(node.op)) {
      return with_bodies(node, std::move(inputs),
                         [&](const Graph& body) { return decompose_composites(body, has_kernel); });
    }
    if (!is_composite(node.op) || has_kernel(node)) return clone(node, std::move(inputs));
    return is_recurrence(node.op) ? recurrences.decompose(node, inputs) : decompose(node, inputs);
  });
}

Graph optimize(const Graph& graph, const std::function<bool(const Node&)>& has_kernel, const NodeEvaluator& evaluate) {
  return simplify(prune_scans(decompose_composites(recognize(graph), has_kernel)), evaluate);
}

}  // namespace tahr
