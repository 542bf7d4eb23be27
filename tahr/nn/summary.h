#pragma once

#include <string>
#include <vector>

#include "tahr/nn/model.h"

namespace tahr {

/// A model's layers at every depth, and what a training step will update.
struct ModelSummary {
  struct Row {
    std::string name;
    std::string class_name;
    /// 0 for the model's own layers.
    int depth = 0;
    /// Of its first call in its model; none if that isn't known.
    std::vector<Shape> output_shapes;
    /// The layers that it takes its inputs from.
    std::vector<std::string> connected_to;
    int64_t params = 0;
    int64_t trained_params = 0;
    bool frozen = false;
    /// An earlier row has this layer too, and counts its weights.
    bool shared = false;
    Layer layer;
  };

  std::string name;
  std::vector<Row> rows;
  bool built = false;
  int64_t params = 0;
  int64_t trained_params = 0;
  double bytes = 0;

  /// The table that `Model::summary` prints.
  std::string str() const;
  Config to_config() const;
};

ModelSummary summarize(const Model& model);

}  // namespace tahr
