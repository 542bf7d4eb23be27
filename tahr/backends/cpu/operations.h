#pragma once

#include <vector>

#include "tahr/backends/cpu/layout.h"
#include "tahr/graph/graph.h"

namespace tahr::cpu {

/// The elements of one tensor. Only those that must outlast a fused loop are ever given memory.
struct Value {
  int64_t size = 0;
  /// The bytes of an element.
  int width = 4;
  Array constant;

  size_t byte_count() const { return static_cast<size_t>(size) * static_cast<size_t>(width); }
};

/// Some elements of a value, in some order. Reshapes, broadcasts, slices and transposes only make views.
struct View {
  int value = -1;
  int width = 4;
  Layout layout;
  /// How a fused loop widens the elements, if they have fewer than four bytes. Otherwise it is Float32.
  DType stored = DType::Float32;

  bool operator==(const View&) const = default;
};

/// A tensor seen as (outer, length, inner), for an op along the middle axis.
struct Extent {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  bool operator==(const Extent&) const = default;
};

struct Operation {
  enum class Kind : uint8_t {
    /// Elementwise, in a fused loop.
    Map,
    /// Reduces whole rows of a loop's block.
    RowFold,
    /// Adds up, or otherwise combines, one block of a loop after another.
    ColumnFold,
    /// A step of its own, on operands in memory. Transpose stands for any strided copy.
    Whole,
  };

  Kind kind;
  Op op;
  /// The node that it computes, or helps to compute.
  const Node* node;
  std::vector<View> inputs;
  /// Several operations may each write a part of one value. A MaxPool may have a second output, the winner of each
  /// window, which a MaxPoolGrad takes in place of `x`.
  std::vector<View> outputs;
  Extent extent;
  /// See `runs_plainly`.
  bool is_plain = false;

  /// How many elements a fused loop goes through for it.
  int64_t loop_size() const { return inputs.front().layout.size(); }
};

/// A graph in the terms of this backend. The first values are its parameters.
struct Operations {
  std::vector<Value> values;
  /// Operands first.
  std::vector<Operation> list;
  /// A value of its own for each result. An update that changes nothing has its parameter's.
  std::vector<int> results;

  /// Whether the view is the whole value, in its own order.
  bool is_whole(const View& view) const { return view.layout == Layout::dense(values[view.value].size); }
};

/// Whether the node has no kernel of this backend's own, and runs as the reference backend's plain loop. Those are the
/// ops on 64-bit types, and rare ones such as sorting and factorizations.
bool runs_plainly(const Node& node);

/// `layouts` says how the leading parameters lie in memory; the rest are dense. `updates` is as in Program.
Operations lower(const Graph& graph, const std::vector<Layout>& layouts, const std::vector<int>& updates);

}  // namespace tahr::cpu
