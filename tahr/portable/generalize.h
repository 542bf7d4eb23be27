#pragma once

// Code sees sizes as plain numbers, so one trace doesn't say how its graph follows from them. The function is traced at
// several sizes, terms are fitted to the numbers that differ, and the result is compared with further traces.

#include <vector>

#include "tahr/portable/samples.h"

namespace tahr::portable {

/// `types` has kAnySize where a size may vary. `examples` are shapes that the function must take. If there are any, an
/// axis that the code can't vary keeps its size. Throws what the function does, if it takes nothing that was tried.
OpenFunction generalize(const StepFunction& function, const std::vector<TensorType>& types,
                        const std::vector<Point>& examples = {}, const TraceOptions& options = {});

/// Shapes of those types that the function takes: two, unless it takes only one size.
std::vector<Point> find_examples(const StepFunction& function, const std::vector<TensorType>& types,
                                 const std::vector<Point>& examples = {});

/// Whether `function` still computes what `open` does, by one trace for each of its variants.
bool computes_the_same(const StepFunction& function, const OpenFunction& open, const TraceOptions& options = {});

}  // namespace tahr::portable
