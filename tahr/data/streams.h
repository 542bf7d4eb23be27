#pragma once

#include <functional>
#include <memory>

#include "tahr/data/batch.h"

// Sources whose batches are made on demand. `fit`, `evaluate` and `predict` read them a few batches ahead, on another
// thread, and narrow float64 to float32. What a function of yours returns is copied, so it may fill the same arrays
// again.
namespace tahr {

/// The batches that a function gives, one for each call. It never starts afresh: each pass, and each copy of this
/// source, goes on where the last one stopped. For a generator that restarts, use `Dataset::from_generator`.
class GeneratedBatches : public BatchSource {
 public:
  /// `next` returns a `Batch`, and so never ends, or a `std::optional<Batch>` that is empty at the end.
  template <std::invocable Next>
  explicit GeneratedBatches(Next next)
      : next_(std::make_shared<Reader>(std::move(next))), endless_(std::same_as<std::invoke_result_t<Next>, Batch>) {}

  Reader open(const Pass& pass) const override;
  bool is_endless() const override { return endless_; }

 private:
  std::shared_ptr<Reader> next_;
  bool endless_;
};

/// A source that may give its rows in another order than it holds them.
class ShufflingSource : public BatchSource {
 public:
  bool shuffles() const { return shuffles_; }

 protected:
  explicit ShufflingSource(bool shuffles) : shuffles_(shuffles) {}

  /// The numbers below `count`, in the order for this pass.
  std::vector<int64_t> order(int64_t count, const Pass& pass) const;

 private:
  bool shuffles_;
};

struct IndexedOptions {
  /// Takes the batches in a new order on each pass.
  bool shuffle = false;
  /// Runs after each whole pass, on the thread that reads.
  std::function<void()> on_pass_end;
};

/// `count` batches that can be made in any order, like Keras's `Sequence`.
class IndexedBatches : public ShufflingSource {
 public:
  IndexedBatches(int64_t count, std::function<Batch(int64_t index)> get, const IndexedOptions& options = {});

  Reader open(const Pass& pass) const override;
  std::optional<int64_t> batch_count() const override { return count_; }

 private:
  int64_t count_;
  /// Shared by the passes, so that a function with state of its own keeps it.
  std::shared_ptr<std::function<Batch(int64_t)>> get_;
  std::shared_ptr<std::function<void()>> on_pass_end_;
};

/// The numbers below `count`, in an order that follows from the pass's seed and index alone.
std::vector<int64_t> shuffled_order(int64_t count, const BatchSource::Pass& pass);

/// How many batches `rows` make, the last of which may be short. Throws unless `batch_size` is at least 1.
int64_t count_batches(int64_t rows, int64_t batch_size);

}  // namespace tahr
