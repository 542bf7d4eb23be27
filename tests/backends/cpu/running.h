#pragma once

#include "tahr/backends/cpu/cpu.h"
#include "tahr/backends/reference/reference.h"
#include "tahr/conformance/case.h"
#include "tahr/graph/passes/passes.h"
#include "tests/support/expect.h"

namespace tahr::testing {

inline Graph optimized_for(const Backend& backend, const Graph& graph) {
  return optimize(graph, [&](const Node& node) { return backend.has_kernel(node); }, reference::evaluate_node);
}

/// On three threads, which share few things evenly. `program` gives all but the graph.
inline Arrays results_of(const conformance::Case& op_case, Program program = {}) {
  const std::shared_ptr<Backend> backend = cpu::make_backend(3);
  Buffers arguments;
  for (const Array& input : op_case.inputs()) arguments.push_back(backend->upload(input, Placement::Variable));
  program.graph = optimized_for(*backend, op_case.trace());
  Arrays results;
  for (const BufferPtr& result : backend->compile(program)->run(arguments)) results.push_back(result->read());
  return results;
}

/// With a method switched off by its environment variable.
inline Arrays results_without(const char* method, const conformance::Case& op_case, const Program& program = {}) {
  const Setting off(method, "0");
  return results_of(op_case, program);
}

}  // namespace tahr::testing
