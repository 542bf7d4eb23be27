#include "tahr/backends/cpu/widen.h"

#include "tahr/graph/ops.h"

namespace tahr::cpu {
namespace {

bool has_narrow_type(const Node* node) {
  return std::ranges::any_of(node->inputs, is_narrow, &Tensor::dtype) ||
         std::ranges::any_of(node->types, is_narrow, &TensorType::dtype);
}

bool computes(Op op) {
  if (op == Op::ScatterAdd || op == Op::Scatter) return true;
  const Family family = family_of(op);
  return family != Family::Source && family != Family::Movement && family != Family::Control &&
         family != Family::Host && op != Op::Select && op != Op::Bitcast;
}

Tensor converted(Tensor x, DType dtype) {
  if (is_wide(x.dtype()) || is_wide(dtype)) return ops::cast(x, dtype);
  x = ops::cast(x, widened(x.dtype()));
  if (is_float(x.dtype()) && is_integer(dtype) && is_narrow(dtype))
    x = ops::clip(x, limits_of(dtype).lowest, limits_of(dtype).highest);
  return ops::cast(ops::cast(x, widened(dtype)), dtype);
}

}  // namespace

Graph with_wide_arithmetic(const Graph& graph) {
  if (std::ranges::none_of(ordered_nodes(graph.results), has_narrow_type)) return graph;
  TensorMap<Tensor> wide;
  return rewrite(graph, [&](const Node& node, Tensors inputs) {
    if (!has_narrow_type(&node) || !computes(node.op)) return clone(node, std::move(inputs));
    if (node.op == Op::Convert) return Tensors{converted(inputs[0], node.type().dtype)};
    for (Tensor& input : inputs) {
      Tensor& known = wide[input];
      input = known = known.defined() ? known : ops::cast(input, widened(input.dtype()));
    }
    std::vector<TensorType> types = node.types;
    for (TensorType& type : types) type.dtype = widened(type.dtype);
    Tensors results = make_node(node.op, inputs, types, node.attribute);
    for (Tensor& result : results) result = ops::cast(result, node.types[result.index()].dtype);
    return results;
  });
}

}  // namespace tahr::cpu
