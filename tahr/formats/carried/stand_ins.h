#pragma once

// The layers that a loaded model has in place of those whose classes tahr lacks.

#include "tahr/formats/carried/code.h"

namespace tahr::carried {

/// What every stand-in has. One that is inside another only holds weights.
class StandIn {
 public:
  virtual ~StandIn() = default;

  /// Null for any other layer.
  static StandIn* of(const Layer& layer) { return dynamic_cast<StandIn*>(&layer.impl()); }

  /// Gives the outermost one its code, once its weights and the layers inside it are there.
  virtual void set_code(Code given) { code = std::move(given); }

  /// The layer as its file has it, with `trainable` as it is now.
  virtual Config present_entry() = 0;

  std::optional<Code> code;
  Config entry;
  Named<Layer> inside;
  Named<Layer> inside_by_key;
  /// The keys of its own weights in the file, unless those are their numbers.
  std::vector<std::string> weight_keys;
};

/// With `ends` it is a model.
Layer make_stand_in(const std::string& class_name, const std::string& name, const Ends* ends);

}  // namespace tahr::carried
