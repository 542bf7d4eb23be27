#pragma once

// Functions that ride in a model's .keras file beside its layers, such as one step of text generation.

#include <string>
#include <vector>

#include "tahr/nn/model.h"
#include "tahr/runtime/jit.h"

namespace tahr {

/// Traces `body` for arguments of these types, with kAnySize where a size may vary. It may read and assign the model's
/// weights. Any other variable is saved with its value.
void add_function(const Model& model, const std::string& name, const JitFunction::Body& body,
                  const std::vector<TensorType>& arguments);

/// A function that was added to the model or came with its file. It uses the model's weights as they are at each call.
JitFunction get_function(const Model& model, const std::string& name);

/// The types that it takes, with kAnySize where a size may vary.
std::vector<TensorType> function_arguments(const Model& model, const std::string& name);

std::vector<std::string> function_names(const Model& model);

}  // namespace tahr
