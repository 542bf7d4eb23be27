#pragma once

// Each of tahr's primitives in ONNX's operators.

#include <functional>
#include <memory>

#include "tahr/onnx/builder.h"

namespace tahr::onnx {

/// A tensor of the graph being written.
struct Value {
  OpenType type;
  /// A form that broadcasts to the type's shape, which is all that an elementwise operator needs.
  std::string small;
  /// One of that very shape. Either is empty until it is needed.
  std::string whole;
  /// For a weight or a constant.
  Array data;
};

using Values = std::vector<std::shared_ptr<Value>>;

std::shared_ptr<Value> named_value(const OpenType& type, const std::string& name);
std::string whole_form(Builder& out, Value& value);

/// The results at these positions. It writes only what they need.
Values lower(Builder& out, const OpenGraph& graph, Values arguments, const std::vector<size_t>& results);

/// One node on its way.
struct Lowering {
  Builder& out;
  const OpenNode& node;
  Values in;

  std::string x(size_t index = 0) const { return whole_form(out, *in[index]); }
  std::string small(size_t index = 0) const;
  const SizeList& sizes(size_t index = 0) const { return in[index]->type.sizes; }
  const OpenType& type() const { return node.types.front(); }
  /// Some of the node's numbers, which must be fixed.
  std::vector<int64_t> numbers(size_t begin = 0, size_t end = SIZE_MAX) const;

  /// An operand of a fixed shape after `change`, which is done now if it is a weight.
  std::string arranged(size_t index, const std::function<Tensor(const Tensor&)>& change) const;

  [[noreturn]] void refuse() const;
};

std::string elementwise(const Lowering& step);
std::string movement(const Lowering& step);
std::string reduction(const Lowering& step);
std::string window(const Lowering& step);
Names recurrent_layer(const Lowering& step);
Names control(const Lowering& step);

}  // namespace tahr::onnx
