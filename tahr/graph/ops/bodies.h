#pragma once

#include <unordered_set>

#include "tahr/graph/graph.h"

namespace tahr {

/// Turns traced results into those of a closed graph. What they take from outside becomes further parameters.
class BodyCloser {
 public:
  /// With `hoists`, what doesn't depend on `own` stays outside, and is computed once. Otherwise every node from
  /// `first_id` on goes inside.
  BodyCloser(const Tensors& own, uint64_t first_id, bool hoists);

  /// It may be called for several bodies, which then share their parameters.
  Tensors close(const Tensors& results);

  /// `own`, and then one for each of `captured`.
  Tensors parameters;
  Tensors captured;

 private:
  void copy_inside(const Node& node);
  Tensors inside(const Tensors& tensors);

  const uint64_t first_id_;
  const bool hoists_;
  TensorMap<Tensor> inside_;
  std::unordered_set<const Node*> varying_;
};

}  // namespace tahr
