#pragma once

// What autodiff, the passes and the partitioners need to know of a kind of node. Each one's rules stand beside the
// function that checks its operands and gives it its type.

#include <vector>

#include "tahr/graph/axis_rules.h"
#include "tahr/graph/declare.h"
#include "tahr/graph/node.h"

namespace tahr {

/// One node's turn in reverse-mode differentiation.
struct Backprop {
  const Node& node;
  /// One for each result; undefined for zeros.
  Tensors cotangents;
  /// Which operands a gradient is wanted for.
  std::vector<bool> needed;

  const Tensor& dy() const { return cotangents.front(); }
  const Tensor& x(size_t index = 0) const { return node.inputs[index]; }
  Tensor y(int index = 0) const { return node.output(index); }
};

struct Primitive {
  Family family;
  /// The gradients of the leading operands; one that is missing or undefined is zero. Null if all are.
  Tensors (*gradient)(const Backprop& step) = nullptr;
  /// Null if it can be shared out along every axis, for an elementwise op, and along none for any other.
  AxisRules (*axis_rules)(const Node& node) = nullptr;
  /// A composite applied to `inputs`, written in simpler ops.
  Tensors (*decomposition)(const Node& node, const Tensors& inputs) = nullptr;
};

struct NamedPrimitive {
  std::string_view name;
  const Primitive* rules;
};

extern const NamedPrimitive kPrimitives[kOpCount];

inline const Primitive& rules_of(Op op) { return *kPrimitives[static_cast<size_t>(op)].rules; }

Tensors decompose(const Node& composite, const Tensors& inputs);

}  // namespace tahr
