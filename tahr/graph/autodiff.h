#pragma once

#include <utility>
#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr {

/// The gradient of the sum of `y`'s elements with respect to each of `xs`; zeros where `y` doesn't depend on one.
/// The results are ordinary tensors, and can be differentiated again.
Tensors grad(const Tensor& y, const Tensors& xs);
Tensor grad(const Tensor& y, const Tensor& x);

/// Pulls one cotangent for each of `ys` back to `xs`. An undefined tensor stands for zeros, in both directions.
Tensors vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs);

/// The same for only those of `xs` that are `wanted`.
Tensors vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs, const std::vector<bool>& wanted);

/// Pushes one tangent for each of `xs` forward to `ys`.
Tensors jvp(const Tensors& ys, const Tensors& xs, const Tensors& tangents);

/// Notes which ops are applied while it is open. Its gradients treat all others' results as constants, as TensorFlow's
/// do. While one is open, data keeps all its history, and a jit function is applied op by op.
class GradientTape {
 public:
  /// It starts out closed.
  GradientTape() = default;
  GradientTape(const GradientTape&) = delete;
  ~GradientTape() { close(); }

  void open();
  void close();

  /// As the function `vjp`.
  Tensors vjp(const Tensors& ys, const Tensors& cotangents, const Tensors& xs) const;

  bool has_recorded(uint64_t node_id) const;

 private:
  bool is_open() const { return !spans_.empty() && spans_.back().second == UINT64_MAX; }

  /// From the id of the first node up to that after the last.
  std::vector<std::pair<uint64_t, uint64_t>> spans_;
};

}  // namespace tahr
