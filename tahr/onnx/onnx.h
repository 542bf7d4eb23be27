#pragma once

#include <string>
#include <vector>

#include "tahr/portable/open_function.h"

namespace tahr::onnx {

/// What a traced graph goes through first. It leaves only those composites that ONNX has an operator for.
Graph prepare(const Graph& graph);

/// The bytes of a model for a function whose graphs are prepared, with the present values of its variables. Throws for
/// an op that has no form in ONNX.
std::string write(const portable::OpenFunction& function, const std::string& name,
                  const std::vector<std::string>& inputs, std::vector<std::string> outputs);

}  // namespace tahr::onnx
