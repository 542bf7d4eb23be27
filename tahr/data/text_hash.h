#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tahr/core/array.h"

// The hashes that TensorFlow puts text into bins with. Keras's layers use those, so a saved model's weights fit no
// others.
namespace tahr {

/// FarmHash's Fingerprint64.
uint64_t fingerprint64(std::string_view text);

/// SipHash-2-4.
uint64_t keyed_hash(std::string_view text, const std::array<uint64_t, 2>& key);

/// Texts as a model takes them, for an `Input` of the dtype "string": a uint64 fingerprint of each, as one row each.
Array text_array(const std::vector<std::string>& texts);

}  // namespace tahr
