#pragma once

// Loops and branches as nodes. These know nothing of variables: tahr/ops/control.h has the functions for users.

#include <functional>

#include "tahr/graph/tensor.h"

namespace tahr {

struct ScanResult {
  Tensors carries;
  Tensors outputs;
};

struct ScanOptions {
  /// Runs from the last row to the first. Outputs stay in the order of the sequences.
  bool reverse = false;
  /// The number of steps; needed only when there are no sequences.
  int64_t length = -1;
};

/// Takes the carries and one row of each sequence, and gives the next carries and one row of each output.
using ScanBody = std::function<ScanResult(const Tensors& carries, const Tensors& rows)>;

/// A loop's body, once it has been applied to parameters. No node of its own is older than `first_id`.
struct TracedBody {
  uint64_t first_id = 0;
  Tensors carries;
  Tensors rows;
  ScanResult results;

  /// Applies `body`, and checks that the carries keep their types. A bare number takes its carry's.
  static TracedBody of(const ScanBody& body, const Tensors& carries, const Tensors& sequences);
};

/// The final carries and the stacked outputs. What the body computes from outer tensors alone is computed once.
ScanResult make_scan(const TracedBody& body, const Tensors& carries, const Tensors& sequences, ScanOptions options);

/// Runs for as long as the first carry, a bool, is true, and gives the final carries.
Tensors make_while(const TracedBody& body, const Tensors& carries);

/// The results of the branch that `index` chooses, clamped to their number. A branch is its results, and all nodes
/// from `first_id` on that they depend on.
Tensors make_case(const Tensor& index, std::vector<Tensors> branches, uint64_t first_id);

/// `results`, whose gradient reaches `sources` as `backward` says. They must not depend on those in any other way that
/// a gradient can take.
Tensors make_custom_gradient(const Tensors& results, const Tensors& sources,
                             const std::function<Tensors(const Tensors& cotangents)>& backward);

inline ScanResult pure_scan(const ScanBody& body, const Tensors& carries, const Tensors& sequences,
                            ScanOptions options = {}) {
  return make_scan(TracedBody::of(body, carries, sequences), carries, sequences, options);
}

}  // namespace tahr
