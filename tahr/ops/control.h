#pragma once

// Branches, loops and other functions of functions. A body is traced once, and may use tensors from outside. The
// variables that it assigns take their values only as far as it runs. On data, a loop is one compiled program.

#include <functional>
#include <optional>

#include "tahr/graph/ops/scan.h"

namespace tahr::ops {

using Branch = std::function<Tensors()>;
using TensorsFunction = std::function<Tensors(const Tensors&)>;

/// Only the branch that is taken has effects and gradients. If `pred` has a value, the other isn't even traced.
Tensors cond(const Tensor& pred, const Branch& if_true, const Branch& if_false);

/// Has what `action` assigns take effect only if `pred` is true.
inline void when(const Tensor& pred, const std::function<void()>& action) {
  cond(pred, [&] { return action(), Tensors(); }, [] { return Tensors(); });
}

/// `cond` for any number of branches. The index is clamped to them.
Tensors switch_case(const Tensor& index, const std::vector<Branch>& branches);

/// Applies `body` to the state for as long as `goes_on`. No gradient passes through it.
Tensors while_loop(const std::function<Tensor(const Tensors&)>& goes_on, const TensorsFunction& body,
                   const Tensors& state, const Tensor& maximum_iterations = {});

/// Applies `body` for each whole number from `lower` up to `upper`. A gradient passes through it if both have values.
Tensors fori_loop(const Tensor& lower, const Tensor& upper,
                  const std::function<Tensors(const Tensor& i, const Tensors& state)>& body, const Tensors& state);

/// A loop over the first axis of `sequences`, which gives the final carries and the stacked outputs. What `body`
/// computes from outer tensors alone is computed once.
ScanResult scan(const ScanBody& body, const Tensors& carries, const Tensors& sequences, ScanOptions options = {});

/// `function` on one row of each tensor after another, stacked.
Tensors map(const TensorsFunction& function, const Tensors& xs);

/// The same, on all the rows at once. All share the function's random numbers.
Tensors vectorized_map(const TensorsFunction& function, const Tensors& xs);

/// Running totals along an axis under an associative function of two whole batches, in steps that double.
Tensors associative_scan(const std::function<Tensors(const Tensors& earlier, const Tensors& later)>& function,
                         const Tensors& elements, bool reverse = false, int axis = 0);

struct WithGradient {
  Tensors results;
  /// From one cotangent for each result to one gradient for each input. An undefined one is zero.
  TensorsFunction backward;
};

/// The function's results, with the gradient that it gives for its inputs. Whatever else it uses gets the usual one.
Tensors custom_gradient(const std::function<WithGradient(const Tensors&)>& function, const Tensors& inputs);

/// The function's results. A gradient computes what lies between them and the inputs again, and so saves memory.
Tensors remat(const Branch& function);

}  // namespace tahr::ops

namespace tahr {

using ops::scan;

}  // namespace tahr
