#pragma once

// A layer has no shape rule. It is traced with two different sizes standing in for the open ones, and a size is open
// where the two traces disagree. No size is taken for an open one because of its value.

#include <functional>
#include <string>
#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr {

/// The types of what `trace` gives. It calls a layer on inputs of these shapes, with its argument for each open size.
std::vector<TensorType> probe_types(const std::vector<Shape>& inputs, const std::function<Tensors(int64_t)>& trace);

/// Whether this thread is tracing a layer only to infer its shapes.
bool is_probing();

/// Each layer's call starts with this, so that its inputs can be compared with those in the other trace.
void note_probed_call(const std::string& class_name, const std::vector<Shape>& shapes);

/// The input shapes of the call that has just started, with kAnySize where they are open. To find out, it may end this
/// trace with an exception: `probe_types` then runs the other one, and this one again.
std::vector<Shape> open_shapes(const std::vector<Shape>& shapes);

/// Runs a layer's `build`, which only one of the traces does.
void build_while_probing(const std::function<void()>& build);

/// With "None" in place of the size that stands in for open ones.
std::string with_none_for_open(std::string message);

}  // namespace tahr
