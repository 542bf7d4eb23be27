#pragma once

#include "tahr/formats/saving.h"

// A model's weights in a safetensors file. Each goes by the names of the layers that lead to it: "base/conv/kernel".
namespace tahr {

bool is_safetensors_path(const std::string& path);

void save_named_weights(const Model& model, const std::string& path);

/// A dot in the file's names stands for a slash. A file that tahr wrote also fits a model whose layers have other
/// names, by their order.
void load_named_weights(const Model& model, const std::string& path, const LoadWeightsOptions& options);

}  // namespace tahr
