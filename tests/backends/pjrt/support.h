#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "tahr/backends/pjrt/machine.h"
#include "tahr/backends/reference/reference.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/passes/passes.h"
#include "tests/support/expect.h"

namespace tahr::testing {

inline std::string cpu_plugin() {
  return pjrt::Machine::current().installed({"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"}).at(0);
}

/// A function and the data that it is called on.
struct Call {
  std::function<Tensors(const Tensors&)> function;
  Arrays data;
  /// Whole for those that are left out.
  std::vector<Placement> placements;
  std::vector<int> updates;
  Precision precision = Precision::Float32;

  Graph trace() const {
    Graph graph;
    for (const Array& array : data) graph.parameters.push_back(parameter({array.dtype(), array.shape()}));
    graph.results = function(graph.parameters);
    return graph;
  }

  Placement placement(size_t index) const { return index < placements.size() ? placements[index] : Placement::Whole; }

  std::unique_ptr<Executable> compile(Backend& backend) const {
    const auto has_kernel = [&](const Node& node) { return backend.has_kernel(node); };
    Program program{optimize(trace(), has_kernel, reference::evaluate_node), {}, updates, precision, "test_step"};
    for (size_t i = 0; i < data.size(); ++i) program.placements.push_back(placement(i));
    return backend.compile(program);
  }

  Buffers upload(Backend& backend) const {
    Buffers buffers;
    for (size_t i = 0; i < data.size(); ++i) buffers.push_back(backend.upload(data[i], placement(i)));
    return buffers;
  }

  Arrays run(Backend& backend) const {
    Arrays results;
    for (const BufferPtr& result : compile(backend)->run(upload(backend))) results.push_back(result->read());
    return results;
  }

  void expect_reference_results(Backend& backend) const {
    const Arrays expected = reference::evaluate(trace(), data);
    const Arrays actual = run(backend);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i])) << "result " << i;
  }
};

/// A product inside the layer `layer`.
inline Call product_in(const std::string& layer) {
  return {[=](const Tensors& in) {
            const OriginScope scope(layer);
            return Tensors{ops::matmul(in[0], in[1])};
          },
          {random_floats({6, 5}, 1), random_floats({5, 7}, 2)},
          {Placement::Batch}};
}

}  // namespace tahr::testing
