#pragma once

#include <unordered_map>

#include "tahr/graph/axis_rules.h"
#include "tahr/graph/graph.h"

namespace tahr {

/// The axis along which each RandomBits holds the batch's rows, inside loops too. `parameters` says where the graph's
/// own hold them. The rows are followed forwards by the ops' axis rules, and from there back to the noise.
std::unordered_map<const Node*, int> noise_axes(const Graph& graph,
                                                const std::vector<std::optional<Split>>& parameters);

/// The rows of noise that meets no batch, as in a generator's step: those that a product takes for its own.
std::optional<Split> rows_of_product(const Node& node);

}  // namespace tahr
