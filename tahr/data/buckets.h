#pragma once

#include <string>

#include "tahr/data/streams.h"

namespace tahr {

struct BucketOptions {
  int64_t batch_size = 32;
  /// The lengths that batches are padded to, rising. The default is 16, 32, 64 and so on, up to the longest sequence.
  std::vector<int64_t> lengths;
  /// Batches sequences of like length together, in a new order on each pass. Without it, and in `predict`, the rows
  /// keep their order.
  bool shuffle = true;
  /// Whether `value` goes after a sequence ("post") or before it ("pre").
  std::string padding = "post";
  double value = 0;
};

/// Sequences of many lengths, as batches of few shapes: each is padded to the least of `lengths` that holds it.
class BucketedBatches : public ShufflingSource {
 public:
  /// Each sequence has its steps along its first axis. `y` has a row for each sequence.
  explicit BucketedBatches(const Arrays& sequences, const Array& y = {}, const BucketOptions& options = {});

  /// For several inputs, or a target for each step. A row's arrays have no batch axis. Those that are as long as the
  /// first input in every row are padded with it; targets and weights with zeros.
  static BucketedBatches from_rows(std::vector<Batch> rows, const BucketOptions& options = {});

  Reader open(const Pass& pass) const override;
  std::optional<int64_t> batch_count() const override;
  Config traits() const override;

 private:
  struct Rows;
  explicit BucketedBatches(std::shared_ptr<const Rows> rows);

  std::shared_ptr<const Rows> rows_;
};

}  // namespace tahr
