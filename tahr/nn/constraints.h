#pragma once

#include "tahr/graph/tensor.h"
#include "tahr/nn/named_function.h"

namespace tahr {

struct ConstraintKind {
  /// Gives the value that a weight takes after each update.
  using Function = std::function<Tensor(const Tensor&)>;
  static constexpr const char* kName = "Constraint";
  static Registry<NamedFunction<ConstraintKind>>& registry();
};

/// What a layer's `kernel_constraint` takes: "non_neg", or `constraints::MaxNorm(3)`.
using Constraint = NamedFunction<ConstraintKind>;

/// Norms are taken over `axis`: 0 for the inputs of each unit of a Dense layer, {0, 1, 2} for each filter of a Conv2D.
namespace constraints {

/// Sets negative weights to zero.
Constraint NonNeg();
/// Scales the weights to a norm of one along an axis.
Constraint UnitNorm(const Ints& axis = 0);
/// Scales down the weights whose norm along an axis is above a limit.
Constraint MaxNorm(double max_value = 2, const Ints& axis = 0);
/// Each update moves a norm that is out of range by the share `rate` of the way back.
Constraint MinMaxNorm(double min_value = 0, double max_value = 1, double rate = 1, const Ints& axis = 0);

}  // namespace constraints
}  // namespace tahr
