#include "tahr/graph/ops/bodies.h"

namespace tahr {

BodyCloser::BodyCloser(const Tensors& own, uint64_t first_id, bool hoists)
    : parameters(own), first_id_(first_id), hoists_(hoists) {
  for (const Tensor& parameter : own) {
    inside_[parameter] = parameter;
    varying_.insert(&parameter.node());
  }
}

Tensors BodyCloser::close(const Tensors& results) {
  const auto varies = [&](const Tensor& input) { return !hoists_ || varying_.contains(&input.node()); };
  for (const Node* node : ordered_nodes(results, first_id_)) {
    if (std::ranges::any_of(node->inputs, varies) && varying_.insert(node).second) copy_inside(*node);
  }
  return inside(results);
}

void BodyCloser::copy_inside(const Node& node) {
  for (const Tensor& copy : clone(node, inside(node.inputs))) inside_[node.output(copy.index())] = copy;
}

Tensors BodyCloser::inside(const Tensors& tensors) {
  Tensors found;
  for (const Tensor& tensor : tensors) {
    const Node& node = tensor.node();
    // These cost nothing where they are used, and memory if they are passed in. Older ones may be a gradient's source.
    const bool is_free = node.op == Op::Broadcast || node.op == Op::Iota || uniform_value(tensor);
    if (!inside_.contains(tensor) && is_free && node.id >= first_id_ &&
        !(node.op == Op::Constant && node.history.has_weights)) {
      copy_inside(node);
    } else if (!inside_.contains(tensor)) {
      captured.push_back(tensor);
      inside_[tensor] = parameters.emplace_back(parameter(tensor.type()));
    }
    found.push_back(inside_.at(tensor));
  }
  return found;
}

}  // namespace tahr
