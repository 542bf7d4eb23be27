#pragma once

#include <string>

#include "tahr/graph/graph.h"

namespace tahr {

/// Bytes that are the same for two computations only if one program serves both. Names of layers don't count.
class StructureKey {
 public:
  /// The next parameter.
  void add_parameter(const Tensor& tensor);

  /// A node whose operands have been added. With `open_starts`, a Slice's starts are left to an argument.
  void add_node(const Node& node, bool open_starts = false);

  void add_result(const Tensor& tensor);

  std::string bytes;

 private:
  template <class T>
  void add(const T& value);
  void add_graph(const Graph& graph);

  TensorMap<uint32_t> numbers_;
};

}  // namespace tahr
