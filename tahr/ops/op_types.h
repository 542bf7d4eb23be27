#pragma once

#include "tahr/graph/op_types.h"
#include "tahr/runtime/random.h"

namespace tahr {

/// Where an op draws from. Without one, it is the global generator.
using Seed = std::optional<SeedGenerator>;

/// "channels_last", which None stands for too, or "channels_first".
using DataFormat = std::optional<std::string_view>;

}  // namespace tahr
