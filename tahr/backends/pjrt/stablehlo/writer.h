#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr::stablehlo {

/// An SSA value: "%12".
struct Value {
  std::string name;
  TensorType type;
};

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;
using Sizes = std::vector<int64_t>;
using Block = std::function<Values(const Values& arguments)>;

/// Writes ops in MLIR's generic syntax, which changes least from one version of StableHLO to the next. An op's name
/// without a dialect is StableHLO's.
class Writer {
 public:
  Value fresh(TensorType type);

  Values ops(std::string_view name, const Values& operands, const Types& results, std::string_view attributes = "",
             std::string_view regions = "");
  Value op(std::string_view name, const Values& operands, const TensorType& result, std::string_view attributes = "",
           std::string_view regions = "");

  /// An op on one complex tensor, which is given and taken as its real and its imaginary part.
  Values through_complex(std::string_view name, const Values& parts, std::string_view attributes);

  /// The text of a region, which holds the ops that `block` writes.
  std::string region(const Types& arguments, const Block& block);

  /// A region that applies a binary op to two scalars.
  std::string combiner(std::string_view name, DType dtype);

  /// A binary op whose result has its operands' type.
  Value binary(std::string_view name, const Value& a, const Value& b) { return op(name, {a, b}, a.type); }

  Value constant(const Array& value);
  Value scalar(double value, DType dtype) { return constant(Array::full({}, value, dtype)); }
  Value full(const TensorType& type, double value) { return broadcast(scalar(value, type.dtype), type.shape); }
  Value iota(const Shape& shape, int axis);
  Value convert(const Value& x, DType dtype);
  /// `direction` is EQ, NE, LT, LE, GT or GE.
  Value compare(std::string_view direction, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& if_true, const Value& if_false);
  Value broadcast(const Value& x, const Shape& shape, const std::vector<int>& axes = {});
  Value reshape(const Value& x, const Shape& shape);
  Value transpose(const Value& x, const std::vector<int>& order);
  Value reverse(const Value& x, const std::vector<int>& axes);

  /// Element i of the smaller tensor is element `starts + i * strides` of the larger. `shape` is the result's.
  Value slice(const Value& x, const Sizes& starts, const Sizes& strides, const Shape& shape);
  Value pad(const Value& x, const Value& fill, const Sizes& starts, const Sizes& strides, const Shape& shape);

  /// The location of the ops that follow, which the compiler repeats in its errors and profiles.
  void locate(std::string_view place);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::string location_;
  std::string indent_ = "    ";
  int64_t count_ = 0;
};

/// "tensor<2x3xf32>".
std::string type_text(const TensorType& type);

/// A string literal that holds any bytes as text.
std::string string_literal(std::string_view text);

/// "2, 3".
std::string numbers(std::span<const int64_t> values);
std::string numbers(std::span<const int> values);

/// "array<i64: 2, 3>".
std::string array(const Sizes& values);
std::string array(const std::vector<int>& values);

/// The padding before and after each axis of a window.
std::string padding(const Sizes& low, const Sizes& high);

/// The numbers from `begin` up to `end`.
std::vector<int> axis_range(int begin, int end);

Types types_of(const Values& values);

}  // namespace tahr::stablehlo
