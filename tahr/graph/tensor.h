#pragma once

#include <concepts>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "tahr/core/array.h"

namespace tahr {

struct Node;
class Dim;

struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
  size_t byte_count() const { return static_cast<size_t>(shape.elements()) * byte_size(dtype); }

  /// "float32 (2, 3)".
  std::string str() const;
};

/// A value in a graph: one result of a node. It is a cheap handle, and comes in three kinds:
///  - descendants of an `Input` are symbolic, and describe a model;
///  - inside `jit` or a layer's `call`, a tensor stands for a value of each run;
///  - any other is data: it is computed by the time that it is read, and its value stays on the device.
class Tensor {
 public:
  Tensor() = default;

  /// Host data as a constant. float64 arrives as float32, and 64-bit integers as int32: see `constant` to keep them.
  Tensor(const Array& array);

  /// A number, which takes the type of the tensor that it meets in an op.
  template <Arithmetic T>
  Tensor(T number) : Tensor(from_number(static_cast<double>(number), graph_dtype(dtype_of<T>()))) {
    // A double doesn't hold every whole number beyond 2^53.
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
      if (const auto rounded = static_cast<double>(number); rounded >= 0x1p53 || rounded <= -0x1p53)
        *this = exactly(Array({}, std::vector{number}));
    }
  }

  static Tensor of(std::shared_ptr<const Node> node, int index = 0);

  /// False for a default-constructed tensor. Not a conversion to bool, so that `if (x > 0)` doesn't compile.
  bool defined() const { return node_ != nullptr; }

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }

  /// The size of an axis, which may be negative. It is kAnySize where a model leaves it open.
  int64_t size(int axis) const { return shape()[shape().axis(axis)]; }

  /// The size of an axis, for building shapes. It stays symbolic where a model leaves it open.
  Dim dim(int axis) const;

  bool is_symbolic() const;

  /// False for a tensor that describes a model, or that stands for every run of a step.
  bool has_value() const;

  /// The padding mask that travels with this tensor from layer to layer; undefined if there is none. Ops drop it.
  Tensor mask() const { return of(mask_node_, mask_index_); }
  Tensor with_mask(const Tensor& mask) const;

  /// Computes the value on the current device.
  Array array() const;
  double item() const { return array().item(); }

  /// What an op or a layer gives its caller in place of this result. Data that has waited long is computed now, and
  /// one with a very long history loses it, so that a loop's memory stays bounded.
  Tensor settled() const;

  const Node& node() const;
  int index() const { return index_; }

  /// Whether both are the same result of the same node.
  bool same_as(const Tensor& other) const { return node_ == other.node_ && index_ == other.index_; }

 private:
  friend struct Node;
  static Tensor from_number(double number, DType dtype);
  static Tensor exactly(Array value);

  std::shared_ptr<const Node> node_;
  std::shared_ptr<const Node> mask_node_;
  int index_ = 0;
  int mask_index_ = 0;
};

using Tensors = std::vector<Tensor>;

/// A constant of exactly the array's type.
Tensor constant(Array value);

/// Prints the value, or the type of a tensor that has none.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

/// A size in a shape: a number, an open axis of a symbolic tensor, or arithmetic on such sizes.
class Dim {
 public:
  struct Expression;

  Dim(int64_t size) : size_(size) {}
  Dim(Tensor source, int axis);

  /// `operation` is one of + - * / %, of which the last two round down as in Python.
  static Dim of(char operation, const Dim& a, const Dim& b);

  /// Throws if the size is open.
  operator int64_t() const;

  bool is_symbolic() const { return expression_ != nullptr; }
  const Expression& expression() const { return *expression_; }

 private:
  int64_t size_ = kAnySize;
  std::shared_ptr<const Expression> expression_;
};

/// An axis of `source`, or else an operation on two operands.
struct Dim::Expression {
  Tensor source;
  int axis = 0;
  char operation = 0;
  std::vector<Dim> operands;
  int terms = 1;
};

template <class A, class B>
concept SizeOperands =
    (std::same_as<A, Dim> && (std::same_as<B, Dim> || std::integral<B>)) || (std::integral<A> && std::same_as<B, Dim>);

// clang-format off
template <class A, class B> requires SizeOperands<A, B>
Dim operator+(const A& a, const B& b) { return Dim::of('+', a, b); }
template <class A, class B> requires SizeOperands<A, B>
Dim operator-(const A& a, const B& b) { return Dim::of('-', a, b); }
template <class A, class B> requires SizeOperands<A, B>
Dim operator*(const A& a, const B& b) { return Dim::of('*', a, b); }
template <class A, class B> requires SizeOperands<A, B>
Dim operator/(const A& a, const B& b) { return Dim::of('/', a, b); }
template <class A, class B> requires SizeOperands<A, B>
Dim operator%(const A& a, const B& b) { return Dim::of('%', a, b); }
// clang-format on

/// A shape whose sizes may be symbolic.
struct Dims : std::vector<Dim> {
  Dims() = default;
  Dims(std::initializer_list<Dim> sizes) : std::vector<Dim>(sizes) {}
  Dims(const Shape& shape) : std::vector<Dim>(shape.begin(), shape.end()) {}

  bool is_symbolic() const;
  Shape shape() const { return Shape(begin(), end()); }
};

}  // namespace tahr
