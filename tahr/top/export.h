#pragma once

// A model's prediction, for programs that don't have tahr.

#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/model.h"

namespace tahr {

struct ExportOptions {
  /// Sizes for the axes that the model leaves open: the first, and any other. StableHLO needs them all.
  std::optional<int64_t> batch_size;
  std::optional<int64_t> length;
  /// A shape for each input, in place of those two. kAnySize leaves a size open.
  std::vector<Shape> shapes;
};

/// The ending chooses the format: ".onnx", or ".mlir" for StableHLO. The file holds the weights, and is replaced whole
/// or not at all.
void export_model(const Model& model, const std::string& path, const ExportOptions& options = {});

/// Whether the path has one of those endings.
bool is_export_path(const std::string& path);

}  // namespace tahr
