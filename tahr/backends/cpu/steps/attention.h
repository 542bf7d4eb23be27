#pragma once

#include "tahr/backends/cpu/steps/step.h"

namespace tahr::cpu {

/// Gives attention, in place of a dropout's mask, the four words that it is drawn from: the key, the first index and
/// the threshold. The mask is then never stored.
Graph with_attention_drawing_dropout(const Graph& graph);

/// For either op. It works in tiles, and stores no scores.
StepPtr make_attention(const Operation& operation);

}  // namespace tahr::cpu
