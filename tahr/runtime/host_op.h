#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr {

/// Runs a function of your own on the host, in the middle of a step on any device. The step is split around it, so it
/// costs a round trip. It sees the whole batch, and no gradient passes through it. Its results must have the shapes
/// in `results`, and are converted to their types, which have 64 bits only if an input has.
Tensors host_op(const std::string& name, const std::function<Arrays(const Arrays&)>& function, const Tensors& inputs,
                const std::vector<TensorType>& results);

/// A host op whose result has the type and shape of `x`.
Tensor host_op(const std::string& name, const std::function<Array(const Array&)>& function, const Tensor& x);

}  // namespace tahr
