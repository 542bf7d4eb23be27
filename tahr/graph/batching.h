#pragma once

#include "tahr/graph/tensor.h"

namespace tahr {

/// `results` were traced from `rows`, which stand for one row of each of `batches`, and from older tensors. This gives
/// them for all the rows at once, along a new first axis. An op that has no batched form becomes a loop.
Tensors batched(const Tensors& results, const Tensors& rows, const Tensors& batches);

}  // namespace tahr
