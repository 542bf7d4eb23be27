#pragma once

// Each writes one family of ops. The node's result has at least one element.

#include "tahr/backends/pjrt/stablehlo/platform.h"
#include "tahr/backends/pjrt/stablehlo/writer.h"
#include "tahr/graph/graph.h"
#include "tahr/graph/precision.h"

namespace tahr::stablehlo {

Value elementwise(Writer& out, const Node& node, const Values& in);
Value movement(Writer& out, const Node& node, const Values& in);
Value reduction(Writer& out, const Node& node, const Values& in);
Value pooling(Writer& out, const Node& node, const Values& in);

/// A maximum or minimum of floats, which is NaN if any device holds one.
Value extreme_across_devices(Writer& out, const Node& node, const Values& in);

/// Matrix products and convolutions.
Value product(Writer& out, const Node& node, Values in, Precision precision, Platform platform);

/// Whether XLA can run this op of the family Library.
bool has_library_op(Op op);

/// Those for which `has_library_op`.
Values library(Writer& out, const Node& node, const Values& in);

/// A loop or a Case. `write` writes one of its bodies.
Values control(Writer& out, const Node& node, const Values& in,
               const std::function<Values(const Graph& body, const Values& arguments)>& write);

/// `x`, such that all its readers on a CPU see the same bits. `never` is a false that the compiler can't see.
Value computed_once(Writer& out, const Value& x, const Value& never);

}  // namespace tahr::stablehlo
