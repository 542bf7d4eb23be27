#pragma once

#include "tahr/graph/graph.h"

namespace tahr::cpu {

/// Kernels compute on 32 bits. An op on narrower numbers becomes that op on 32, between conversions, which fuse with
/// it. Afterwards, narrow types are only moved, chosen between, and converted from and to `widened` ones.
Graph with_wide_arithmetic(const Graph& graph);

}  // namespace tahr::cpu
