#pragma once

#include <functional>

#include "tahr/graph/graph.h"

namespace tahr {

/// Computes one node's results from constant operands.
using NodeEvaluator = std::function<Arrays(const Node& node, const Arrays& inputs)>;

/// Replaces each composite that `has_kernel` refuses with its decomposition, inside bodies too.
Graph decompose_composites(const Graph& graph, const std::function<bool(const Node&)>& has_kernel);

/// Folds small constants, removes identities, and computes each common subexpression once, inside bodies too. The
/// result can't be differentiated: stop_gradient is gone from it.
Graph simplify(const Graph& graph, const NodeEvaluator& evaluate);

/// Drops the carries, outputs and operands of loops that no result depends on. Other dead code needs no pass,
/// because a graph is only what its results reach.
Graph prune_scans(const Graph& graph);

/// All the passes, in order: what a graph goes through before a backend sees it.
Graph optimize(const Graph& graph, const std::function<bool(const Node&)>& has_kernel, const NodeEvaluator& evaluate);

}  // namespace tahr
