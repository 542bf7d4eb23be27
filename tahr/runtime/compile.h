#pragma once

#include <memory>

#include "tahr/graph/backend.h"
#include "tahr/runtime/strategy.h"

namespace tahr {

/// Runs the passes over a traced program and compiles it. A program with host ops is split around them.
std::unique_ptr<Executable> compile(Program program, const std::shared_ptr<Backend>& backend);

/// The host ops of `graph`, inside loops and branches too.
std::vector<const Node*> host_calls(const Graph& graph);

/// Roughly the memory that the graph takes, traced and compiled, without that of a run.
size_t program_bytes(const Graph& graph);

}  // namespace tahr
