#include "tahr/graph/node.h"

#include <atomic>

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/graph/backend.h"

namespace tahr {
namespace {

std::atomic<uint64_t> node_count = 0;

/// What a node inherits from one operand.
Ancestry history_through(const Tensor& operand) {
  const Node& node = operand.node();
  Ancestry history = node.history;
  if (node.op != Op::Constant && !node.is_resident) return history;
  history.waiting = 0;
  if (operand.shape().empty()) return history;
  history.bytes += history.newest_bytes;
  history.oldest = std::min(history.oldest, node.id);
  history.newest = node.id;
  history.newest_bytes = operand.type().byte_count();
  return history;
}

/// Two histories may overlap, so the lighter counts in full only if it is wholly older or newer than the other.
Ancestry merged(Ancestry a, Ancestry b) {
  if (b.bytes > a.bytes || a.newest_bytes == 0) std::swap(a, b);
  if (b.newest_bytes > 0 && b.oldest > a.newest) a.bytes += b.bytes;
  if (b.newest_bytes > 0 && b.newest > a.newest) {
    a.bytes += std::exchange(a.newest_bytes, b.newest_bytes);
    a.newest = b.newest;
  }
  a.oldest = std::min(a.oldest, b.oldest);
  a.depth = std::max(a.depth, b.depth);
  a.waiting = std::max(a.waiting, b.waiting);
  a.has_weights |= b.has_weights;
  return a;
}

std::shared_ptr<Node> new_node(Op op, Tensors inputs, std::vector<TensorType> types, Attribute attribute) {
  auto node = std::make_shared<Node>();
  node->has_value = op != Op::Parameter && op != Op::Symbol;
  for (Tensor& input : inputs) {
    if (input.node().op == Op::Symbol && op != Op::Symbol) {
      fail("The op '{}' can't take a tensor that descends from an Input. Apply it inside a layer's call.", op_name(op));
    }
    if (input.mask().defined()) input = input.with_mask({});
    node->has_value &= input.node().has_value;
    if (node->has_value) node->history = merged(node->history, history_through(input));
  }
  if (!inputs.empty()) {
    ++node->history.depth;
    ++node->history.waiting;
    node->history.was_dropped = false;
  }
  node->op = op;
  node->inputs = std::move(inputs);
  node->types = std::move(types);
  node->attribute = std::move(attribute);
  node->origin = current_origin();
  node->id = node_count++;
  return node;
}

}  // namespace

Node::~Node() {
  if (inputs.empty() && op != Op::Symbol) return;
  // Operands are released in a loop: by recursion, a long chain of nodes would overflow the stack.
  using Queue = std::vector<std::shared_ptr<const void>>;
  thread_local Queue* running = nullptr;
  Queue own;
  Queue& queue = running ? *running : own;
  for (Tensor& input : inputs) queue.push_back(std::move(input.node_));
  if (auto* symbol = std::get_if<SymbolSpec>(&attribute)) queue.push_back(std::move(symbol->origin));
  if (running) return;
  running = &own;
  while (!own.empty()) {
    const std::shared_ptr<const void> released = std::move(own.back());
    own.pop_back();
  }
  running = nullptr;
}

Tensors Node::outputs() const {
  Tensors result;
  for (int i = 0; i < std::ssize(types); ++i) result.push_back(output(i));
  return result;
}

Tensors make_node(Op op, Tensors inputs, std::vector<TensorType> types, Attribute attribute) {
  return new_node(op, std::move(inputs), std::move(types), std::move(attribute))->outputs();
}

Tensor make_op(Op op, Tensors inputs, TensorType type, Attribute attribute) {
  std::vector<TensorType> types;
  types.push_back(std::move(type));
  return Tensor::of(new_node(op, std::move(inputs), std::move(types), std::move(attribute)));
}

Tensors clone(const Node& node, Tensors inputs) {
  const OriginScope scope(node.origin);
  if (node.op == Op::Constant && !node.as<Literal>().value) return {constant(value_of(node.output()))};
  return make_node(node.op, std::move(inputs), node.types, node.attribute);
}

Tensor parameter(TensorType type) { return make_op(Op::Parameter, {}, std::move(type)); }

Tensor constant(Array value) {
  TensorType type{value.dtype(), value.shape()};
  return make_op(Op::Constant, {}, std::move(type), Literal{std::move(value)});
}

Tensor stored_constant(TensorType type, Resident resident, Array host, const Ancestry& history) {
  auto node = new_node(Op::Constant, {}, {std::move(type)}, Literal{std::move(host)});
  node->history = history;
  node->is_resident = resident.backend != nullptr;
  node->resident = std::move(resident);
  return Tensor::of(std::move(node));
}

bool is_at_hand(const Tensor& tensor) {
  const Node& node = tensor.node();
  if (node.op == Op::Constant || !node.is_resident) return node.op == Op::Constant;
  const EngineLock lock;
  return node.resident.buffers[tensor.index()] != nullptr;
}

Array value_of(const Tensor& tensor) {
  const Node& node = tensor.node();
  if (node.op == Op::Constant && node.as<Literal>().value) return node.as<Literal>().value;
  const EngineLock lock;
  return node.resident.buffers[tensor.index()]->read();
}

Tensor scalar(double value, DType dtype) { return constant(Array::full({}, value, dtype)); }

std::optional<double> uniform_value(const Tensor& tensor) {
  const Node& node = tensor.node();
  if (node.op == Op::Broadcast) return uniform_value(node.inputs[0]);
  if (node.op == Op::Constant && node.as<Literal>().value.size() == 1) return node.as<Literal>().value.item();
  return std::nullopt;
}

std::optional<double> bare_number(const Tensor& tensor) {
  return tensor.node().op == Op::Constant ? tensor.node().as<Literal>().number : std::nullopt;
}

uint64_t next_node_id() { return node_count; }

}  // namespace tahr
