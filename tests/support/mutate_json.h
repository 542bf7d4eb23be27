#pragma once

#include "tahr/core/config.h"

namespace tahr::testing {

/// `value` after one to three seeded edits that keep it JSON: a number nudged or made extreme, a word swapped for one
/// of `words`, an item dropped, repeated or taken from elsewhere.
Config mutated_json(Config value, const std::vector<std::string>& words, uint32_t seed);

}  // namespace tahr::testing
