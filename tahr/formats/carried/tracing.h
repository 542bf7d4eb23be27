#pragma once

// Finds the parts of a model that tahr has no class for, and traces them.

#include "tahr/formats/carried/code.h"

namespace tahr::carried {

struct Part {
  Layer layer;
  /// The names that lead to it from the model, joined by "/", for each place where it stands. The model's own is empty.
  std::vector<std::string> paths;
  Code code;
};

struct Parts {
  std::vector<Part> parts;
  /// A sentence, if they take fewer sizes than the model says.
  std::string limit;
};

/// The outermost such layers, or the whole model if one of them can't stand alone. Without `may_trace` it gives only
/// stand-ins. Throws if the code can't be traced.
Parts trace_parts(const Model& model, bool may_trace);

/// Whether the layer, or anything in it, is code of the user's.
bool needs_code(const Layer& layer);

}  // namespace tahr::carried
