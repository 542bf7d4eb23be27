#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/model.h"
#include "tahr/nn/objective.h"

namespace tahr {

/// What an array of `y` holds, as the loss of its output tells.
struct TargetKind {
  enum class Labels : uint8_t { Unknown, Sparse, Binary, Categorical };

  std::string output;
  Labels labels = Labels::Unknown;
  /// The axis of the predictions that has the classes.
  int axis = -1;
  /// The shape of the predictions, if the model has a graph.
  std::optional<Shape> scores;

  /// The class of each row, or of each step or pixel, as int64.
  Array classes_of(const Array& y) const;
};

/// Matches the arrays of batches with a model's outputs. It holds no reference to the model, so any thread may use it.
class TargetKinds {
 public:
  explicit TargetKinds(const Model& model);

  /// One for each of `count` arrays with these keys.
  std::vector<TargetKind> of(size_t count, const std::vector<std::string>& keys) const;

  /// Empty for a subclass whose `call` decides them.
  const std::vector<std::string>& output_names() const { return names_; }

 private:
  Loss loss_of(const std::string& output, size_t position) const;

  PerOutput<Loss> losses_;
  std::vector<std::string> names_;
  std::optional<Objective> objective_;
  Named<Shape> shapes_;
};

}  // namespace tahr
