#pragma once

#include "tahr/formats/carried/cargo.h"

namespace tahr::carried {

/// The model's losses that tahr has no class for. One that can't be traced is left out, with a sentence in `caveats`.
std::vector<Cargo::CarriedLoss> trace_losses(const Model& model, bool may_trace, std::vector<std::string>& caveats);

/// The loss that a file's compile settings store so, if the model's file carried it.
std::optional<Loss> carried_loss(const Model& model, const Config& stored);

}  // namespace tahr::carried
