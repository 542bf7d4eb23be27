#include "tahr/portable/outline.h"

#include <algorithm>
#include <cmath>

#include "tahr/portable/attribute_numbers.h"
#include "tahr/portable/open_graph.h"

namespace tahr::portable {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The positions of those axes in the squeezed shape, where they have any.
std::vector<int64_t> squeezed_axes(const AxisList& axes, const Shape& shape) {
  std::vector<int64_t> positions;
  for (const int axis : axes) {
    if (shape[axis] != 1) positions.push_back(squeezed(shape.sub(0, axis)).rank());
  }
  return positions;
}

/// Ops whose ranks may differ where a size is one.
bool ignores_unit_axes(Op op) {
  return is_elementwise(op) || op == Op::Constant || op == Op::Broadcast || op == Op::Transpose;
}

}  // namespace

bool are_close(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= 4e-7 * std::min(std::abs(a), std::abs(b));
}

bool Outline::operator==(const Outline& other) const {
  return numbers_ == other.numbers_ && std::ranges::equal(reals_, other.reals_, are_close);
}

void Outline::add_list(const std::vector<int64_t>& numbers) {
  numbers_.push_back(std::ssize(numbers));
  numbers_.insert(numbers_.end(), numbers.begin(), numbers.end());
}

void Outline::add(const Graph& graph) {
  TensorMap<int64_t> names;
  int64_t count = 0;
  for (const Tensor& parameter : graph.parameters) names[parameter] = count++;
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op == Op::Parameter) continue;
    if (only_reshapes(*node)) {
      names[node->output()] = names.at(node->inputs[0]);
      continue;
    }
    for (const Tensor& input : node->inputs) numbers_.push_back(names.at(input));
    add(*node);
    for (const Tensor& output : node->outputs()) names[output] = count++;
  }
  for (const Tensor& result : graph.results) {
    numbers_.push_back(names.at(result));
    add_list(result.shape());
  }
}

void Outline::add(const Node& node) {
  numbers_.push_back(-1 - static_cast<int64_t>(node.op));
  for (const Tensor& tensor : joined(node.inputs, node.outputs())) {
    numbers_.push_back(static_cast<int64_t>(tensor.dtype()));
    add_list(ignores_unit_axes(node.op) ? squeezed(tensor.shape()) : tensor.shape());
  }
  if (node.op == Op::Constant) return add_constant(value_of(node.output()));
  if (node.op == Op::Broadcast) return add_list(squeezed_axes(node.as<AxisList>(), node.type().shape));
  if (node.op == Op::Transpose) return add_list(squeezed_axes(node.as<AxisList>(), node.inputs[0].shape()));
  AttributeNumbers parts = numbers_of(node.attribute);
  if (node.op == Op::Slice || node.op == Op::Pad) {
    // One element has no stride.
    const Shape& box = node.op == Op::Slice ? node.type().shape : node.inputs[0].shape();
    for (size_t axis = 0; axis < box.size(); ++axis) parts.numbers[box.size() + axis] *= box[axis] > 1 ? 1 : 0;
  }
  add_list(parts.numbers);
  reals_.insert(reals_.end(), parts.reals.begin(), parts.reals.end());
  for (const GraphPtr& body : parts.bodies) add(*body);
}

void Outline::add_constant(const Array& value) {
  if (is_float(value.dtype()) && value.size() <= kMostFittedElements) {
    std::ranges::copy(value.to_vector<double>(), std::back_inserter(reals_));
    return;
  }
  const std::string_view bytes(reinterpret_cast<const char*>(value.bytes()), value.byte_count());
  numbers_.push_back(static_cast<int64_t>(std::hash<std::string_view>()(bytes)));
}

}  // namespace tahr::portable
