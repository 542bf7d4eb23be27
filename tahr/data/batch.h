#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tahr/core/array.h"
#include "tahr/core/config.h"
#include "tahr/core/job.h"
#include "tahr/core/one_or_many.h"

namespace tahr {

/// What a batch's arrays are called. Targets and weights without keys go to the outputs in order.
struct BatchKeys {
  /// The output that each array is for.
  std::vector<std::string> y;
  std::vector<std::string> sample_weight;
  /// Stands for the way that the caller's arrays nest. Batches that differ in it get steps of their own.
  std::string nesting;

  bool operator==(const BatchKeys&) const = default;
};

/// What one step takes: an item for each of the model's inputs, and for each of its targets.
template <class T>
struct BatchOf {
  OneOrMany<T> x;
  OneOrMany<T> y;
  /// None, one for all outputs, or one for each.
  OneOrMany<T> sample_weight;
  BatchKeys keys;

  std::vector<T> flatten() const {
    std::vector<T> all = x;
    all.insert(all.end(), y.begin(), y.end());
    all.insert(all.end(), sample_weight.begin(), sample_weight.end());
    return all;
  }
};

using Batch = BatchOf<Array>;

/// The type to trace a step with for such data: one of at most 32 bits, unless it is text.
inline DType step_dtype(const Array& data) {
  return data.dtype() == DType::UInt64 ? data.dtype() : graph_dtype(data.dtype());
}

/// The number of rows. Throws an error that names the array if they differ in it, or if there are none.
int64_t count_rows(const Batch& batch);

/// The rows from `begin` up to `end`, without a copy.
Batch slice_rows(const Batch& batch, int64_t begin, int64_t end);

/// With arrays of its own.
Batch copy_of(const Batch& batch);

/// Of the arrays' types, shapes and all their elements. It is the same in every run.
std::string checksum_of(const Arrays& arrays);

/// Where `fit`, `evaluate` and `predict` get their batches.
class BatchSource {
 public:
  /// Gives the next batch, or none at the end. It may be called from another thread, but from one at a time.
  using Reader = std::function<std::optional<Batch>()>;

  struct Pass {
    /// How many passes came before. With `seed`, it decides the order of a shuffled source.
    int64_t index = 0;
    uint32_t seed = 0;
    /// The batches before this one are left out, because training resumes here.
    int64_t first_batch = 0;
    /// A source that shuffles gives its rows in the order in which it holds them, as `predict` needs.
    bool in_order = false;
  };

  virtual ~BatchSource() = default;
  virtual Reader open(const Pass& pass) const = 0;

  /// Says which of a batch's rows this rank computes.
  using Share = std::function<job::Rows(int64_t rows)>;

  /// Like `open`, for a rank that needs only its share of `x`. The other rows of `x` may be left as zeros.
  virtual Reader open_share(const Pass& pass, const Share& /*share*/) const { return open(pass); }

  /// The batches in one pass, if that is known.
  virtual std::optional<int64_t> batch_count() const { return std::nullopt; }

  /// Whether a pass is known to go on for ever.
  virtual bool is_endless() const { return false; }

  /// All the rows, if they are at hand, so that they can be checked before the first step.
  virtual const Batch* whole() const { return nullptr; }

  /// What tells this data from other data in a later run: a dictionary with those of "rows", "content" (a checksum),
  /// "batch_size", "shuffle" and "stages" that are known. It may read all the rows.
  virtual Config traits() const { return Config::dict(); }
};

/// Arrays cut into batches. The last one may be short: every row counts once.
class ArrayBatches : public BatchSource {
 public:
  ArrayBatches(Batch data, int64_t batch_size, bool shuffle = false);

  Reader open(const Pass& pass) const override { return ArrayBatches::open_share(pass, {}); }
  Reader open_share(const Pass& pass, const Share& share) const override;
  std::optional<int64_t> batch_count() const override { return (rows_ - 1) / batch_size_ + 1; }
  const Batch* whole() const override { return &data_; }
  Config traits() const override;

 private:
  Batch data_;
  int64_t rows_;
  int64_t batch_size_;
  bool shuffle_;
};

}  // namespace tahr
