#pragma once

#include <vector>

#include "tahr/graph/graph.h"

namespace tahr::portable {

/// What a graph computes, without the reshapes and the axes of size one, which ops leave out or put in as they need.
/// Graphs with equal outlines give the same results.
class Outline {
 public:
  explicit Outline(const Graph& graph) { add(graph); }

  /// Small float constants may differ in their last bits.
  bool operator==(const Outline& other) const;

 private:
  void add(const Graph& graph);
  void add(const Node& node);
  void add_constant(const Array& value);
  void add_list(const std::vector<int64_t>& numbers);

  std::vector<int64_t> numbers_;
  std::vector<double> reals_;
};

/// Constants of up to so many elements may each follow from the sizes.
inline constexpr int64_t kMostFittedElements = 32;

/// Whether they are the same float32, but for rounding.
bool are_close(double a, double b);

}  // namespace tahr::portable
