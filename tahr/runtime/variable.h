#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tahr/graph/tensor.h"
#include "tahr/runtime/flag.h"
#include "tahr/runtime/splitting.h"

namespace tahr {

class Backend;
class Buffer;
class GradientTape;
class Strategy;

/// A value that lasts from step to step: a weight, an optimizer's slot, a random state. It is a handle, and copies
/// share the value. The value stays on the device that last used it, and follows the next step to another.
class Variable {
 public:
  using Constraint = std::function<Tensor(const Tensor&)>;

  /// A model trains the variable while both are true.
  struct Training {
    /// It starts as `trainable()`.
    Flag own;
    /// The `trainable` of the layer that the variable belongs to.
    Flag layer{true};
  };

  Variable() = default;
  /// float64 becomes float32, and 64-bit integers int32, as in a `Tensor`.
  explicit Variable(const Array& value, std::string name = "variable", bool trainable = true);

  /// `initial` runs when the value is first needed, so a model that is loaded or only inspected never pays for it.
  Variable(TensorType type, std::function<Array()> initial, std::string name, bool trainable);

  /// `first` is computed when the value is first needed, and isn't kept for `reset`.
  static Variable starting_as(const Tensor& first, std::string name);

  /// A variable that no optimizer trains, with every element at `value`.
  static Variable filled(const TensorType& type, double value, std::string name);

  bool defined() const { return state_ != nullptr; }
  const std::string& name() const;

  /// The name, after those of the layers that the variable was made in: "trunk/dense/kernel".
  const std::string& path() const;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }

  /// Whether it is a kind that optimizers train. Freezing is a matter of its layer, and doesn't show here.
  bool trainable() const;
  Training& training() const;

  /// The value at this point of the step being traced, or else the value now. Inside a layer's call, a weight that
  /// autocasts has the type that the layer computes in.
  Tensor value() const;
  void set_autocast(bool autocast) const;

  operator Tensor() const { return value(); }

  /// A copy of the value on the host.
  Array array() const;
  double item() const { return array().item(); }

  /// Inside a step, these take effect on each run. The shape must be the variable's.
  void assign(const Tensor& value) const;
  template <std::same_as<Array> Data>
  void assign(const Data& value) const {
    assign(is_wide(dtype()) ? constant(value) : Tensor(value));
  }
  /// Outside a step: like `assign`, and keeps the array's memory if nothing else has it.
  void take(Array value) const;
  void assign_add(const Tensor& change) const;
  void assign_sub(const Tensor& change) const;

  /// Goes back to the initial value, if the variable was made with a function for it.
  void reset() const;

  /// What an optimizer applies to the value after each update; empty for nothing.
  const Constraint& constraint() const;
  void set_constraint(Constraint constraint) const;

  /// At first, just its path.
  VariableLayout layout() const;
  void set_layout(VariableLayout layout) const;

  /// If the strategy splits the variable, its values go straight to the devices from now on, so that nothing else has
  /// to hold them. A variable that is made under a strategy starts so.
  void keep_on(const Strategy& strategy) const;

  /// The same for all handles to one variable.
  const void* identity() const { return state_.get(); }
  bool operator==(const Variable&) const = default;

 private:
  friend class CompiledStep;
  friend class Trace;
  friend Tensors grad_where_connected(const Tensor& y, const std::vector<Variable>& variables,
                                      const GradientTape* tape);
  struct State;

  State& state() const;
  Tensor stored_value() const;
  Tensor snapshot() const;
  /// `value` must be at hand, and of the variable's type.
  void store(const Tensor& value) const;
  /// Before a step writes to the buffer: a tensor that still shares it keeps it, and the variable gets a copy.
  void unshare() const;
  const std::shared_ptr<Buffer>& buffer_on(const std::shared_ptr<Backend>& backend, const Sharding& sharding) const;
  /// How the strategy of `keep_on` splits it.
  Sharding sharding_at_home() const;
  void adopt(std::shared_ptr<Buffer> buffer) const;

  std::shared_ptr<State> state_;
};

using Variables = std::vector<Variable>;

/// The gradient of the sum of `y` with respect to each variable; zeros where `y` doesn't depend on one.
Tensors grad(const Tensor& y, const Variables& variables);

/// Like `grad`, with an undefined tensor where `y` doesn't depend on a variable. With a tape, it passes only
/// through what that has recorded.
Tensors grad_where_connected(const Tensor& y, const Variables& variables, const GradientTape* tape);
inline Tensors grad_where_connected(const Tensor& y, const Variables& variables) {
  return grad_where_connected(y, variables, nullptr);
}

/// The size of all their values.
double byte_count(const Variables& variables);

}  // namespace tahr
