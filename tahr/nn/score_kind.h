#pragma once

#include "tahr/data/labels.h"
#include "tahr/nn/model.h"

namespace tahr {

/// The loss that was compiled for one of the model's outputs; undefined if there is none.
Loss compiled_loss(const Model& model, size_t output);

/// Whether that output gives logits or probabilities, and for one class or several, as its last layer and its loss
/// show.
ScoreKind score_kind(const Model& model, size_t output);

}  // namespace tahr
