#pragma once

#include "tahr/nn/layers/registry.h"

// Layers that make one tensor of several: `Add()({a, b})`. The elementwise ones broadcast, and give an input with fewer
// axes new ones after its batch axis.
namespace tahr {

/// The sum of its inputs.
struct Add : Layer {
  explicit Add(const LayerOptions& options = {});
};

/// Its first input less its second.
struct Subtract : Layer {
  explicit Subtract(const LayerOptions& options = {});
};

/// The product of its inputs, element by element.
struct Multiply : Layer {
  explicit Multiply(const LayerOptions& options = {});
};

/// The mean of its inputs, element by element.
struct Average : Layer {
  explicit Average(const LayerOptions& options = {});
};

/// The largest of its inputs, element by element.
struct Maximum : Layer {
  explicit Maximum(const LayerOptions& options = {});
};

/// The smallest of its inputs, element by element.
struct Minimum : Layer {
  explicit Minimum(const LayerOptions& options = {});
};

struct ConcatenateOptions {
  int axis = -1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Joins its inputs along an axis.
struct Concatenate : Layer {
  explicit Concatenate(const ConcatenateOptions& options = {});
  explicit Concatenate(int axis) : Concatenate(ConcatenateOptions{.axis = axis}) {}
};

struct DotOptions {
  Ints axes;
  /// Scales both inputs to unit length first, which gives their cosine.
  bool normalize = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// For each sample, the product of two inputs, summed over one axis of each.
struct Dot : Layer {
  explicit Dot(const Ints& axes, const DotOptions& options = {});
};

}  // namespace tahr
