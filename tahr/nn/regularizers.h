#pragma once

#include "tahr/graph/tensor.h"
#include "tahr/nn/named_function.h"

namespace tahr {

struct RegularizerKind {
  /// Gives the penalty for a weight or an output.
  using Function = std::function<Tensor(const Tensor&)>;
  static constexpr const char* kName = "Regularizer";
  static Registry<NamedFunction<RegularizerKind>>& registry();
};

/// What a layer's `kernel_regularizer` takes: "l2", or `regularizers::L2(1e-4)`.
using Regularizer = NamedFunction<RegularizerKind>;

namespace regularizers {

/// A penalty on the sum of absolute values.
Regularizer L1(double l1 = 0.01);
/// A penalty on the sum of squares.
Regularizer L2(double l2 = 0.01);
/// A penalty on both the absolute values and the squares.
Regularizer L1L2(double l1 = 0, double l2 = 0);
/// Penalizes the overlap of a matrix's "rows" or "columns".
Regularizer OrthogonalRegularizer(double factor = 0.01, const std::string& mode = "rows");

}  // namespace regularizers
}  // namespace tahr
