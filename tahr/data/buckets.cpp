#include "tahr/data/buckets.h"

#include <cstring>

#include "tahr/core/text.h"

namespace tahr {
namespace {

constexpr int64_t kShortestDefault = 16;

int64_t length_of(const Array& array) { return array && array.rank() > 0 ? array.shape()[0] : -1; }

std::vector<Batch> paired(const Arrays& sequences, const Array& y) {
  if (y && length_of(y) != std::ssize(sequences)) {
    fail("y has the shape {}. Expected a row for each of the {}.", y.shape(), count_of(sequences.size(), "sequence"));
  }
  std::vector<Batch> rows;
  for (int64_t i = 0; i < std::ssize(sequences); ++i) {
    rows.push_back({sequences[i]});
    if (y) rows.back().y = y.rows(i, i + 1).reshape(y.shape().from(1));
  }
  return rows;
}

}  // namespace

struct BucketedBatches::Rows {
  Rows(std::vector<Batch> given, BucketOptions chosen) : rows(std::move(given)), options(std::move(chosen)) {
    if (rows.empty()) fail("The data is empty. Expected at least one sequence.");
    if (options.padding != "post" && options.padding != "pre")
      fail_unknown("padding", options.padding, {"post", "pre"});
    batch_count = count_batches(std::ssize(rows), options.batch_size);
    find_sequences();
    require_like_shapes();
    choose_lengths();
  }

  void find_sequences() {
    is_sequence.assign(rows[0].flatten().size(), true);
    for (size_t row = 0; row < rows.size(); ++row) {
      if (rows[row].x.empty() || length_of(rows[row].x[0]) < 0) fail("Row {} has no array of steps as its x.", row);
      const Arrays arrays = rows[row].flatten();
      const bool complete = std::ranges::all_of(arrays, [](const Array& array) { return static_cast<bool>(array); });
      if (!complete || arrays.size() != is_sequence.size() || rows[row].x.size() != rows[0].x.size() ||
          rows[row].y.size() != rows[0].y.size()) {
        fail("Expected row {} to have as many inputs, targets and weights as row 0, each with a value.", row);
      }
      for (size_t i = 0; i < arrays.size(); ++i) is_sequence[i] = is_sequence[i] && length_of(arrays[i]) == length(row);
      longest = std::max(longest, length(row));
    }
  }

  void require_like_shapes() const {
    const Arrays first = rows[0].flatten();
    for (size_t row = 1; row < rows.size(); ++row) {
      const Arrays arrays = rows[row].flatten();
      for (size_t i = 0; i < arrays.size(); ++i) {
        const int steps = is_sequence[i] ? 1 : 0;
        if (arrays[i].shape().from(steps) == first[i].shape().from(steps) && arrays[i].dtype() == first[i].dtype())
          continue;
        fail(
            "Row {} has an array of {} {} where row 0 has {} {}. Only the number of steps may differ, and it must be "
            "that of the row's first input.",
            row, arrays[i].dtype(), arrays[i].shape(), first[i].dtype(), first[i].shape());
      }
    }
  }

  void choose_lengths() {
    std::vector<int64_t>& lengths = options.lengths;
    if (lengths.empty()) {
      for (int64_t size = kShortestDefault; size < longest; size *= 2) lengths.push_back(size);
      lengths.push_back(std::max<int64_t>(longest, 1));
    }
    if (lengths[0] < 1 || !std::ranges::is_sorted(lengths)) {
      fail("Expected the buckets' lengths to rise from 1 or more, and got {}.", Shape(lengths));
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      if (length(row) <= lengths.back()) continue;
      fail("Sequence {} has {} steps, and the longest bucket takes {}. Add a longer one, or cut the sequences.", row,
           length(row), lengths.back());
    }
  }

  int64_t length(size_t row) const { return length_of(rows[row].x[0]); }
  int64_t padded_length(int64_t row) const { return *std::ranges::lower_bound(options.lengths, length(row)); }

  Batch gather(std::span<const int64_t> chosen) const {
    int64_t steps = 0;
    for (const int64_t row : chosen) steps = std::max(steps, padded_length(row));
    Batch batch = rows[0];
    size_t position = 0;
    for (OneOrMany<Array> Batch::* part : {&Batch::x, &Batch::y, &Batch::sample_weight}) {
      for (size_t i = 0; i < (batch.*part).size(); ++i) {
        Array& joined = (batch.*part)[i];
        const Shape shape = is_sequence[position++] ? joined.shape().with(0, steps) : joined.shape();
        joined = Array::full(Shape{std::ssize(chosen)} + shape, part == &Batch::x ? options.value : 0, joined.dtype());
        for (int64_t at = 0; at < std::ssize(chosen); ++at) place((rows[chosen[at]].*part)[i], joined.rows(at, at + 1));
      }
    }
    return batch;
  }

  void place(const Array& values, const Array& slot) const {
    const size_t offset = options.padding == "pre" ? slot.byte_count() - values.byte_count() : 0;
    std::memcpy(slot.bytes() + offset, values.bytes(), values.byte_count());
  }

  std::vector<Batch> rows;
  BucketOptions options;
  /// For each of a row's arrays.
  std::vector<bool> is_sequence;
  int64_t longest = 0;
  int64_t batch_count = 0;
};

BucketedBatches::BucketedBatches(std::shared_ptr<const Rows> rows)
    : ShufflingSource(rows->options.shuffle), rows_(std::move(rows)) {}

BucketedBatches::BucketedBatches(const Arrays& sequences, const Array& y, const BucketOptions& options)
    : BucketedBatches(from_rows(paired(sequences, y), options)) {}

BucketedBatches BucketedBatches::from_rows(std::vector<Batch> rows, const BucketOptions& options) {
  return BucketedBatches(std::make_shared<const Rows>(std::move(rows), options));
}

std::optional<int64_t> BucketedBatches::batch_count() const { return rows_->batch_count; }

Config BucketedBatches::traits() const {
  Arrays content;
  for (const Batch& row : rows_->rows) std::ranges::copy(row.flatten(), std::back_inserter(content));
  const BucketOptions& options = rows_->options;
  return Config::dict(
      {{"rows", rows_->rows.size()},
       {"content", checksum_of(content)},
       {"batch_size", options.batch_size},
       {"shuffle", options.shuffle},
       {"stages", sprint("padded {} with {} to {}", options.padding, options.value, Shape(options.lengths))}});
}

BatchSource::Reader BucketedBatches::open(const Pass& pass) const {
  std::vector<int64_t> rows = order(std::ssize(rows_->rows), pass);
  // A bucket's last rows share a batch with the next bucket's first, so only one batch in all is short.
  if (shuffles() && !pass.in_order)
    std::ranges::stable_sort(rows, {}, [&](int64_t row) { return rows_->padded_length(row); });
  return [all = rows_, rows = std::move(rows),
          batches = order(rows_->batch_count, {pass.index, ~pass.seed, 0, pass.in_order}),
          next = pass.first_batch]() mutable -> std::optional<Batch> {
    if (next >= std::ssize(batches)) return std::nullopt;
    const auto rest = std::span(rows).subspan(batches[next++] * all->options.batch_size);
    return all->gather(rest.first(std::min(std::ssize(rest), all->options.batch_size)));
  };
}

}  // namespace tahr
