#pragma once

#include "tahr/formats/layout.h"
#include "tahr/formats/legacy/origin.h"
#include "tahr/formats/saving.h"

namespace tahr {
namespace carried {
class MemberReader;
}

/// The most layers in a config, and the most layer calls in one run of its model, nested models included.
inline constexpr size_t kMostLayers = 20000;
inline constexpr size_t kMostCalls = 100000;

struct Deserialized {
  Model model;
  Layout layout;
  /// What the config's compile settings call the outputs.
  std::vector<std::string> output_names;
  /// Whether two layers were taken for one by their configs alone. Only their weights can tell if that was right.
  bool has_guessed = false;
};

/// Makes the model that a config describes. Layers that tahr can't make come from `graphs`, or one error lists them.
Deserialized deserialize_model(const Config& entry, const FileOrigin& origin, const Replacements& replacements,
                               bool may_guess = true, carried::MemberReader* graphs = nullptr);

}  // namespace tahr
