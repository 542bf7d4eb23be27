#pragma once

// A graph as plain data, whose sizes may be terms.

#include <string>
#include <vector>

#include "tahr/graph/graph.h"
#include "tahr/portable/sizes.h"

namespace tahr::portable {

struct OpenGraph;

struct OpenNode {
  Op op;
  /// Tensors are numbered from the graph's parameters on, through the results of each node in turn.
  std::vector<size_t> inputs;
  std::vector<OpenType> types;
  /// The attribute, as `attribute_numbers.h` lays it out.
  std::vector<Size> numbers;
  std::vector<Real> reals;
  std::vector<OpenGraph> bodies;
  /// A Constant's elements, if they are fixed. Otherwise `reals` has each, or one for all, or for a ramp the first and
  /// the step.
  Array value;
  bool is_ramp = false;
  /// The path of its layer, from the function's owner down.
  std::string origin;
};

struct OpenGraph {
  std::vector<OpenType> parameters;
  std::vector<OpenNode> nodes;
  std::vector<size_t> results;
};

/// A layer's path without a leading `owner`.
std::string below(std::string_view owner, std::string_view path);

/// With no terms, and with paths that are `below` the owner. Throws for a graph with a host op.
OpenGraph record(const Graph& graph, std::string_view owner);

/// The graph's results as new nodes, each of which is checked. The arguments must have the parameters' types.
Tensors replay(const OpenGraph& graph, const Tensors& arguments, const Sizes& sizes);

/// The same as a graph of its own.
Graph instantiate(const OpenGraph& graph, const Sizes& sizes);

/// Whether the node's result has its first operand's elements, in their order.
bool only_reshapes(const Node& node);

}  // namespace tahr::portable
