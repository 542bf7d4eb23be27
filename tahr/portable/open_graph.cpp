#include "tahr/portable/open_graph.h"

#include <algorithm>

#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/portable/attribute_numbers.h"
#include "tahr/portable/validity.h"

namespace tahr::portable {
namespace {

OpenType fixed_type(const TensorType& type) {
  OpenType open{type.dtype};
  for (const int64_t size : type.shape) open.sizes.push_back({size});
  return open;
}

Array elements_of(const OpenNode& node, const TensorType& type, const Sizes& sizes) {
  if (node.value) return node.value;
  const int64_t count = type.shape.elements();
  if (node.is_ramp ? node.reals.size() != 2 : node.reals.size() != 1 && std::ssize(node.reals) != count)
    fail("A constant of the shape {} has {}.", type.shape, count_of(node.reals.size(), "value"));
  require_host_memory(16 * static_cast<double>(count), "A constant");
  std::vector<double> given;
  for (const Real& real : node.reals) given.push_back(sizes(real));
  const Array values = Array::empty(type.shape, DType::Float64);
  for (size_t i = 0; double& value : values.values<double>()) {
    value = node.is_ramp ? given[0] + static_cast<double>(i) * given[1] : given[i % given.size()];
    ++i;
  }
  return values.astype(type.dtype);
}

Tensors made(const OpenNode& node, Tensors inputs, const Sizes& sizes) {
  std::vector<TensorType> types;
  for (const OpenType& type : node.types) types.push_back(sizes(type));
  AttributeNumbers parts;
  for (const Size number : node.numbers) parts.numbers.push_back(sizes(number));
  for (const Real& real : node.reals) parts.reals.push_back(sizes(real));
  for (const OpenGraph& body : node.bodies) parts.bodies.push_back(std::make_shared<Graph>(instantiate(body, sizes)));
  const Attribute attribute =
      node.op == Op::Constant ? Literal{elements_of(node, types.front(), sizes)} : attribute_of(node.op, parts);
  Tensors results = make_node(node.op, std::move(inputs), std::move(types), attribute);
  const Node& result = results.front().node();
  require_valid(result);
  // As the ops themselves do, so that passes and backends meet nothing new where a size is one.
  return only_reshapes(result) ? Tensors{ops::reshape(result.inputs[0], result.type().shape)} : results;
}

}  // namespace

std::string below(std::string_view owner, std::string_view path) {
  // A layer that runs another library's is named twice.
  while (!owner.empty() && path.starts_with(owner) && (path.size() == owner.size() || path[owner.size()] == '/'))
    path.remove_prefix(std::min(owner.size() + 1, path.size()));
  return std::string(path);
}

OpenGraph record(const Graph& graph, std::string_view owner) {
  OpenGraph open;
  TensorMap<size_t> numbers;
  for (const Tensor& parameter : graph.parameters) {
    numbers.emplace(parameter, numbers.size());
    open.parameters.push_back(fixed_type(parameter.type()));
  }
  const auto numbered = [&](const Tensors& tensors) {
    std::vector<size_t> found;
    for (const Tensor& tensor : tensors) {
      if (!numbers.contains(tensor)) fail("It uses a tensor that is left over from another call.");
      found.push_back(numbers.at(tensor));
    }
    return found;
  };
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op == Op::Parameter) continue;
    if (node->op == Op::HostCall)
      fail("The host op '{}' of '{}' is code, which no file can hold.", node->as<HostSpec>().name, node->origin.path());
    OpenNode& added = open.nodes.emplace_back(node->op, numbered(node->inputs));
    added.origin = below(owner, node->origin.path());
    for (const Tensor& output : node->outputs()) {
      numbers.emplace(output, numbers.size());
      added.types.push_back(fixed_type(output.type()));
    }
    if (node->op == Op::Constant) added.value = value_of(node->output());
    const AttributeNumbers parts = numbers_of(node->attribute);
    for (const int64_t number : parts.numbers) added.numbers.push_back({number});
    for (const double real : parts.reals) added.reals.push_back({real});
    for (const GraphPtr& body : parts.bodies) added.bodies.push_back(record(*body, owner));
  }
  open.results = numbered(graph.results);
  return open;
}

Tensors replay(const OpenGraph& graph, const Tensors& arguments, const Sizes& sizes) {
  const BuildingScope building;
  Tensors tensors = arguments;
  const auto picked = [&](const std::vector<size_t>& numbers) {
    Tensors found;
    for (const size_t number : numbers) found.push_back(tensors[number]);
    return found;
  };
  for (const OpenNode& node : graph.nodes) {
    std::optional<OriginScope> scope;
    // The paths in a body start from the owner too.
    if (!node.origin.empty() && node.bodies.empty()) scope.emplace(node.origin);
    std::ranges::copy(made(node, picked(node.inputs), sizes), std::back_inserter(tensors));
  }
  return picked(graph.results);
}

Graph instantiate(const OpenGraph& graph, const Sizes& sizes) {
  Tensors parameters;
  for (const OpenType& type : graph.parameters) parameters.push_back(parameter(sizes(type)));
  return {parameters, replay(graph, parameters, sizes)};
}

bool only_reshapes(const Node& node) {
  if (node.inputs.empty()) return false;
  const Shape& from = node.inputs[0].shape();
  const Shape& to = node.type().shape;
  switch (node.op) {
    case Op::Reshape: return true;
    case Op::Slice:
    case Op::DynamicSlice:
    case Op::Pad: return from == to;
    case Op::Broadcast: return from.elements() == to.elements();
    case Op::ReduceSum:
    case Op::ReduceProd:
    case Op::ReduceMax:
    case Op::ReduceMin: return std::ranges::all_of(node.as<AxisList>(), [&](int axis) { return from[axis] == 1; });
    case Op::Transpose: {
      AxisList moving = node.as<AxisList>();
      std::erase_if(moving, [&](int axis) { return from[axis] == 1; });
      return std::ranges::is_sorted(moving);
    }
    default: return false;
  }
}

}  // namespace tahr::portable
