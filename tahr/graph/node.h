#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/graph/attributes.h"
#include "tahr/graph/context.h"
#include "tahr/graph/op.h"
#include "tahr/graph/tensor.h"

namespace tahr {

class Backend;
class Buffer;

/// A node's results on a device.
struct Resident {
  std::shared_ptr<Backend> backend;
  /// Null for a result that nothing has needed.
  std::vector<std::shared_ptr<Buffer>> buffers;
  /// False for an upload, which may share the memory of its array.
  bool owns_memory = true;
};

/// A constant's value as a step's argument, which several devices may have split by rows.
struct Staged {
  std::shared_ptr<Backend> backend;
  std::shared_ptr<Buffer> buffer;
};

/// A rough measure of what a node of data keeps alive. Constants of a single number don't count.
struct Ancestry {
  /// The longest chain of nodes that leads here, and how many at its end were not yet computed.
  uint32_t depth = 0;
  uint32_t waiting = 0;
  /// Of all the values on the way but one.
  uint64_t bytes = 0;
  /// The ids of the first and the last node with a value, and the size of the last.
  uint64_t oldest = UINT64_MAX;
  uint64_t newest = 0;
  uint64_t newest_bytes = 0;
  bool has_weights = false;
  /// For a constant that took the place of a computed tensor, whose history is gone.
  bool was_dropped = false;
};

/// One op applied to its operands. What it computes never changes once it is made.
struct Node : std::enable_shared_from_this<Node> {
  Op op = Op::Parameter;
  Tensors inputs;
  std::vector<TensorType> types;
  Attribute attribute;
  Origin origin;
  /// Grows with each node made, so sorting by it puts operands first, in the order of the traced program.
  uint64_t id = 0;
  /// Whether it depends on no Parameter and no Symbol.
  bool has_value = false;
  Ancestry history;

  /// Once it has been computed or uploaded. Only a thread that holds the EngineLock may touch `resident`.
  mutable Resident resident;
  mutable std::atomic<bool> is_resident = false;
  /// Set when it is made, if ever.
  mutable Staged staged;

  ~Node();

  template <class T>
  const T& as() const {
    return std::get<T>(attribute);
  }

  const TensorType& type() const { return types.front(); }
  Tensor output(int index = 0) const { return Tensor::of(shared_from_this(), index); }
  Tensors outputs() const;
};

/// Makes a node as given, with no checks: the functions in ops/ hold the shape rules.
Tensors make_node(Op op, Tensors inputs, std::vector<TensorType> types, Attribute attribute = {});
Tensor make_op(Op op, Tensors inputs, TensorType type, Attribute attribute = {});

/// The same op, from the same layer, on other operands of the same types.
Tensors clone(const Node& node, Tensors inputs);

Tensor parameter(TensorType type);

/// A constant whose value is on a device, or else in `host`. `history` holds its flags.
Tensor stored_constant(TensorType type, Resident resident, Array host = {}, const Ancestry& history = {});

/// Whether the tensor is a constant, or has been computed.
bool is_at_hand(const Tensor& tensor);

/// The value of a constant or a resident node, on the host.
Array value_of(const Tensor& tensor);

Tensor scalar(double value, DType dtype);

/// The value of every element, if the tensor is a constant scalar or a broadcast of one.
std::optional<double> uniform_value(const Tensor& tensor);

/// The number, if the tensor was made from a bare one.
std::optional<double> bare_number(const Tensor& tensor);

/// The id that the next node will exceed or equal.
uint64_t next_node_id();

}  // namespace tahr
