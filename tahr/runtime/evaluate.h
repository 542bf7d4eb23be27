#pragma once

#include "tahr/graph/tensor.h"

namespace tahr {

/// Computes tensors that were made from data outside any step, in one program on the current device, where their
/// values stay. The program is kept for the next computation of the same form.
void compute(const Tensors& tensors);

/// The same, and brings the values to the host.
Arrays evaluate(const Tensors& tensors);

/// How many programs `compute` has compiled in this process.
int64_t eager_compile_count();

}  // namespace tahr
