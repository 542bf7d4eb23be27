#pragma once

#include <string_view>

// The enumeration `Op`: what a node computes. Operands never broadcast or convert implicitly. In each one's comment,
// the name in brackets is the node's attribute, from attributes.h.
#include "tahr/graph/op_list.h"

namespace tahr {

/// Ops that backends treat alike.
enum class Family : uint8_t {
  Source,
  Elementwise,
  /// Picks and places elements.
  Movement,
  /// Along axes: reductions, running totals and sorting.
  Reduction,
  /// Matrix products and convolutions.
  Product,
  Pooling,
  /// Holds graphs of its own.
  Control,
  /// Computed by a library, on the host unless the backend has a kernel.
  Library,
  /// Defined by its decomposition, which a backend gets unless it has a kernel.
  Composite,
  Host,
};

/// "reduce_sum".
std::string_view op_name(Op op);
Family family_of(Op op);

inline bool is_elementwise(Op op) { return family_of(op) == Family::Elementwise; }
inline bool is_movement(Op op) { return family_of(op) == Family::Movement; }
inline bool is_control(Op op) { return family_of(op) == Family::Control; }
inline bool is_composite(Op op) { return family_of(op) == Family::Composite; }

}  // namespace tahr
