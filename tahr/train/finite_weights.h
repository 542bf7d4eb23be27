#pragma once

#include <optional>
#include <string>

#include "tahr/nn/model.h"

namespace tahr {

/// The path of the first of these that holds NaN or infinity. Minus infinity in one that isn't trainable is taken for a
/// mask. It waits for the device, and reads them all.
std::optional<std::string> first_non_finite(const Variables& weights);

}  // namespace tahr
