#pragma once

#include "tahr/graph/passes/patterns.h"

namespace tahr {

/// Matches the product of a softmax's weights with values, where the scores are a product too. They may be scaled, get
/// a bias and be masked, and the weights may be masked again and have a dropout.
std::optional<Match> match_attention(const Node& dot);

}  // namespace tahr
