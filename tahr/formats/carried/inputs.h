#pragma once

#include "tahr/nn/model_impl.h"
#include "tahr/portable/generalize.h"

namespace tahr::carried {

/// What a whole model takes: its Inputs, or for a subclass what it was last given.
struct ModelInputs {
  /// Throws for a subclass that has not been called.
  explicit ModelInputs(const Model& model);

  static bool are_known(const Model& model);

  /// Whether the function leaves open all the sizes that the model does.
  bool are_open_in(const portable::OpenFunction& function) const;

  std::vector<std::string> names;
  bool has_keys = false;
  /// With kAnySize where a size may vary.
  std::vector<TensorType> types;
  /// Those of them that have to, as the user sees it.
  std::vector<Shape> promised;
  /// One point that the model takes, if one is known or needed.
  std::vector<portable::Point> examples;
  CallOptions options;
  /// The step that `predict` runs.
  StepFunction predict;
};

/// `keys` are the names that the predicting step gives, which may be empty.
std::vector<std::string> output_names(const Model& model, std::vector<std::string> keys);

}  // namespace tahr::carried
