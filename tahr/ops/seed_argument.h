#pragma once

#include "tahr/graph/op_call.h"
#include "tahr/ops/op_types.h"

namespace tahr {

/// A plain number stands for a generator that starts afresh at each call, and in each run of a step.
TAHR_ARGUMENT(SeedGenerator);

}  // namespace tahr
