#pragma once

#include "tahr/graph/graph.h"

namespace tahr::cpu {

/// Where a table's gradient has few rows, and the optimizer leaves a row with a gradient of zero as it is: updates
/// those rows alone. That holds for Adagrad and for SGD without momentum. `updates` is as in Program.
Graph with_sparse_updates(const Graph& graph, const std::vector<int>& updates);

}  // namespace tahr::cpu
