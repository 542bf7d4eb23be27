#include "tahr/graph/structure_key.h"

namespace tahr {

template <class T>
void StructureKey::add(const T& value) {
  const auto add_all = [&](const auto&... members) { (add(members), ...); };
  if constexpr (std::is_same_v<T, TensorType>) {
    add_all(value.dtype, value.shape);
  } else if constexpr (std::is_same_v<T, Literal>) {
    bytes.append(reinterpret_cast<const char*>(value.value.bytes()), value.value.byte_count());
  } else if constexpr (std::is_same_v<T, Region>) {
    add_all(value.starts, value.strides);
  } else if constexpr (std::is_same_v<T, ScanSpec>) {
    add_all(value.body, value.carries, value.sequences, value.length, value.reverse);
  } else if constexpr (std::is_same_v<T, AttentionSpec>) {
    add_all(value.scale, value.fill, value.keep_factor, value.is_causal, value.zeroes_hidden);
  } else if constexpr (std::is_same_v<T, CaseSpec>) {
    add(value.branches);
  } else if constexpr (std::is_same_v<T, GraphPtr>) {
    StructureKey inner;
    inner.add_graph(*value);
    add(inner.bytes.size());
    bytes += inner.bytes;
  } else if constexpr (std::is_same_v<T, HostSpec>) {
    add(reinterpret_cast<uintptr_t>(value.function.get()));
  } else if constexpr (std::ranges::range<T>) {
    add(static_cast<uint32_t>(value.size()));
    for (const auto& item : value) add(item);
  } else if constexpr (std::has_unique_object_representations_v<T> || std::is_same_v<T, double>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    // A program has no use for these.
    static_assert(std::is_same_v<T, std::monostate> || std::is_same_v<T, CustomGradientSpec> ||
                  std::is_same_v<T, SymbolSpec>);
  }
}

void StructureKey::add_parameter(const Tensor& tensor) {
  bytes += 'p';
  add(tensor.type());
  numbers_.try_emplace(tensor, numbers_.size());
}

void StructureKey::add_node(const Node& node, bool open_starts) {
  bytes += open_starts ? 's' : 'n';
  add(node.op);
  add(node.types);
  add(static_cast<uint32_t>(node.inputs.size()));
  for (const Tensor& input : node.inputs) add(numbers_.at(input));
  if (!open_starts) std::visit([&](const auto& attribute) { add(attribute); }, node.attribute);
  for (int i = 0; i < std::ssize(node.types); ++i) numbers_.try_emplace(node.output(i), numbers_.size());
}

void StructureKey::add_result(const Tensor& tensor) {
  bytes += 'r';
  add(numbers_.at(tensor));
}

void StructureKey::add_graph(const Graph& graph) {
  for (const Tensor& parameter : graph.parameters) add_parameter(parameter);
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op != Op::Parameter) add_node(*node);
  }
  for (const Tensor& result : graph.results) add_result(result);
}

}  // namespace tahr
