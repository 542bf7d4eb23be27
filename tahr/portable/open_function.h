#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/portable/open_graph.h"
#include "tahr/runtime/step.h"

namespace tahr::portable {

/// A function's graph for some of the sizes that its arguments can have. Code may take other turns for the others.
struct Variant {
  struct Range {
    Size size;
    int64_t least = 1;
    int64_t most = INT64_MAX;
  };

  /// A `require_ids`, with `limit` in place of the check's own.
  struct Check {
    IdCheck check;
    Size limit;
    std::string origin;
  };

  Terms terms;
  std::vector<Range> ranges;
  /// From (variables, arguments) to (updates, outputs, the ids of each check).
  OpenGraph graph;
  Variables variables;
  /// Positions among the variables.
  std::vector<int> updates;
  std::vector<std::string> output_names;
  std::vector<Check> checks;
  /// Shapes of arguments that it takes.
  std::vector<Shape> example;

  std::vector<OpenType> argument_types() const;
  std::vector<OpenType> output_types() const;
  /// Nothing if it isn't for arguments of these shapes.
  std::optional<Sizes> sizes_for(const std::vector<Shape>& arguments) const;
};

/// A traced function whose arguments may have other sizes than it was traced with. It is data, and holds no code.
struct OpenFunction {
  /// The first that takes the arguments serves. All have the same types of arguments, but for the sizes.
  std::vector<Variant> variants;

  /// Adds its ops to the step being traced, or runs them. Arguments are cast to its types.
  Logs operator()(Tensors arguments) const;

  bool takes(const std::vector<Shape>& arguments) const;

  /// With kAnySize where a size varies.
  std::vector<TensorType> argument_types() const;
  std::vector<TensorType> output_types() const;

  /// The shapes that it takes, for messages: "(None, 1 to 512, 8)".
  std::string str() const;
};

std::vector<Shape> shapes_of(const std::vector<TensorType>& types);
std::vector<TensorType> with_shapes(std::vector<TensorType> types, const std::vector<Shape>& shapes);

}  // namespace tahr::portable
