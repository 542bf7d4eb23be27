#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tahr/graph/node.h"

namespace tahr {

/// A pure function with static shapes. A parameter may be unused, and a result may be a parameter, a constant or the
/// same as another result.
struct Graph {
  Tensors parameters;
  Tensors results;

  /// One line a node, for debugging.
  std::string str() const;
};

/// The nodes that `results` depend on, operands first, in the order they were made. Nodes with an id below
/// `first_id` are left out, and so are the bodies of loops and branches.
std::vector<const Node*> ordered_nodes(const Tensors& results, uint64_t first_id = 0);

struct TensorHash {
  size_t operator()(const Tensor& tensor) const { return tensor.node().id * 31 + static_cast<size_t>(tensor.index()); }
};

struct SameTensor {
  bool operator()(const Tensor& a, const Tensor& b) const { return a.same_as(b); }
};

template <class T>
using TensorMap = std::unordered_map<Tensor, T, TensorHash, SameTensor>;

/// The graphs inside a loop or a Case.
std::vector<GraphPtr> bodies_of(const Node& node);

/// Gives the replacements for a node's results, from its already rewritten operands. `clone` changes nothing.
using Rewriter = std::function<Tensors(const Node& node, Tensors inputs)>;

/// Rebuilds every node but the parameters through `rewriter`, with the node's origin in scope.
Graph rewrite(const Graph& graph, const Rewriter& rewriter);

/// The graph's results for these arguments, as new nodes.
Tensors inline_graph(const Graph& graph, const Tensors& arguments, const Rewriter& rewriter = clone);

/// `results` with `replacements` in place of their keys, none of which is older than `first_id`. Only the nodes that
/// depend on those are made anew.
Tensors replaced(const Tensors& results, TensorMap<Tensor> replacements, uint64_t first_id);

/// The node on `inputs`, with each of its bodies changed by `pass`.
Tensors with_bodies(const Node& node, Tensors inputs, const std::function<Graph(const Graph&)>& pass);

std::vector<TensorType> types_of(const Tensors& tensors);
Tensors parameters_like(const Tensors& tensors);

/// Those of `a`, then those of `b`.
Tensors joined(Tensors a, const Tensors& b);
Tensors part(const Tensors& tensors, size_t begin, size_t end = SIZE_MAX);

}  // namespace tahr
