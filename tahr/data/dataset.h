#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tahr/data/batch.h"

namespace tahr {

/// A recipe for a stream of elements: `Dataset::from_arrays(x, y).shuffle(10000).repeat().batch(128)`. An element is a
/// `Batch`, which before `batch` holds one row and has no axis for the rows. Each method gives a new dataset, and
/// nothing is read until it is opened.
class Dataset : public BatchSource {
 public:
  /// The batches of any other source.
  template <std::derived_from<BatchSource> Source>
    requires(!std::same_as<Source, Dataset>)
  explicit Dataset(Source source) : Dataset(from_source(std::make_shared<Source>(std::move(source)))) {}
  static Dataset from_source(std::shared_ptr<const BatchSource> source);

  /// The arrays' rows, without a copy.
  static Dataset from_arrays(const OneOrMany<Array>& x, const OneOrMany<Array>& y = {},
                             const OneOrMany<Array>& sample_weight = {});

  /// `start` runs at the beginning of each pass, and gives a function that yields rows or batches until it gives none.
  static Dataset from_generator(std::function<Reader()> start);

  /// `change` runs on the host, off the thread that trains. Both functions get arrays of their own, and so can't harm
  /// those that the dataset was made from.
  Dataset map(std::function<Batch(Batch)> change) const;
  Dataset filter(std::function<bool(const Batch&)> keep) const;

  /// Draws each element from the next `buffer_size`, in a new order for each pass. Without a `seed`, the order follows
  /// from that of the run, and so from `set_random_seed`. `predict` leaves this stage out.
  Dataset shuffle(int64_t buffer_size, std::optional<uint32_t> seed = {}) const;

  /// The same in one order, for every pass and every run, as a split by `take` and `skip` needs.
  Dataset shuffle_once(int64_t buffer_size, uint32_t seed = 0) const;

  /// Stacks elements, which must have equal shapes. The last batch may be short.
  Dataset batch(int64_t batch_size, bool drop_remainder = false) const;

  /// So many passes in a row, or without end.
  Dataset repeat(std::optional<int64_t> count = {}) const;
  Dataset take(int64_t count) const;
  Dataset skip(int64_t count) const;

  /// Reads up to `buffer_size` elements ahead, on a thread of its own.
  Dataset prefetch(int64_t buffer_size = 2) const;

  /// One pass over the elements, whether or not they are batches.
  Reader elements(const Pass& pass) const { return start_(pass); }
  Reader elements() const { return start_({}); }

  /// The same, but it refuses a dataset of single rows, and one that skips other elements on each pass.
  Reader open(const Pass& pass) const override;
  std::optional<int64_t> batch_count() const override { return size_; }
  bool is_endless() const override { return endless_; }
  Config traits() const override;

 private:
  using Start = std::function<Reader(const Pass&)>;

  Dataset() = default;

  /// A stage on top of this one, which has as many elements. `stage` describes it, unless it changes no element.
  Dataset then(const std::string& stage, Start start) const;

  Start start_;
  std::function<Config()> source_traits_ = [] { return Config::dict(); };
  std::string stages_;
  std::optional<int64_t> size_;
  bool endless_ = false;
  bool holds_rows_ = false;
  /// The elements may be parts of the caller's arrays.
  bool borrows_ = true;
  bool reshuffles_ = false;
  bool skips_at_random_ = false;
  /// Keeps two shuffles of one dataset from drawing the same numbers.
  uint32_t depth_ = 0;
};

}  // namespace tahr
