#include "tahr/data/dataset.h"

#include <limits>

#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/data/ahead.h"
#include "tahr/data/streams.h"

namespace tahr {
namespace {

using Pass = BatchSource::Pass;
using Reader = BatchSource::Reader;

constexpr int64_t kMostCount = std::numeric_limits<int64_t>::max();

void require_at_least(int64_t least, int64_t value, std::string_view what) {
  if (value < least) fail("Expected {} to be {} or more, and got {}.", what, least, value);
}

int64_t capped_product(int64_t a, int64_t b) { return b > 0 && a > kMostCount / b ? kMostCount : a * b; }

Pass from_element(const Pass& pass, int64_t first) { return {pass.index, pass.seed, first, pass.in_order}; }

/// For a stage that can't tell its source where to resume.
Reader after_discarding(Reader reader, int64_t count) {
  return [reader = std::move(reader), count]() mutable -> std::optional<Batch> {
    for (; count > 0; --count) {
      if (!reader()) return std::nullopt;
    }
    return reader();
  };
}

/// Never calls `reader` again once it has ended.
Reader fused(Reader reader) {
  return [reader = std::move(reader)]() mutable {
    std::optional<Batch> element = reader ? reader() : std::nullopt;
    if (!element) reader = nullptr;
    return element;
  };
}

/// A function may fill the same arrays again while its element waits in a later stage.
Reader copying(Reader reader) {
  return [reader = std::move(reader)] {
    const std::optional<Batch> element = reader();
    return element ? std::optional(copy_of(*element)) : std::nullopt;
  };
}

Batch row_of(const Batch& data, int64_t row) {
  Batch element = slice_rows(data, row, row + 1);
  for (Arrays* part : {&element.x, &element.y, &element.sample_weight}) {
    for (Array& array : *part) array = array.reshape(array.shape().from(1));
  }
  return element;
}

Arrays stack_part(const std::vector<Batch>& elements, OneOrMany<Array> Batch::* part, const char* name) {
  const Arrays& first = elements.front().*part;
  std::vector<Arrays> columns(first.size());
  for (const Batch& element : elements) {
    const Arrays& arrays = element.*part;
    if (arrays.size() != first.size()) {
      fail("Can't batch elements whose {} holds {} in one and {} in another.", name, count_of(first.size(), "array"),
           arrays.size());
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!arrays[i]) fail("Can't batch an element whose {} is an array that was never given a value.", name);
      if (arrays[i].shape() != first[i].shape() || arrays[i].dtype() != first[i].dtype()) {
        fail("Can't batch elements whose {} is {} {} in one and {} {} in another. Pad or convert them first, with map.",
             name, first[i].dtype(), first[i].shape(), arrays[i].dtype(), arrays[i].shape());
      }
      columns[i].push_back(arrays[i].reshape(Shape{1} + arrays[i].shape()));
    }
  }
  Arrays stacked;
  for (const Arrays& column : columns) stacked.push_back(Array::concatenate(column));
  return stacked;
}

Reader shuffled(Reader reader, int64_t buffer_size, HostRandom random) {
  return [=, reader = fused(std::move(reader)), buffer = std::vector<Batch>()]() mutable -> std::optional<Batch> {
    while (std::ssize(buffer) < buffer_size) {
      std::optional<Batch> element = reader();
      if (!element) break;
      buffer.push_back(*std::move(element));
    }
    if (buffer.empty()) return std::nullopt;
    std::swap(buffer[random.below(std::ssize(buffer))], buffer.back());
    Batch drawn = std::move(buffer.back());
    buffer.pop_back();
    return drawn;
  };
}

/// Passes `done` up to `count` of `source`, the first of them from `first`.
Reader repeated(const Dataset& source, const Pass& first, int64_t done, std::optional<int64_t> count) {
  return [=, pass = first, reader = Reader()]() mutable -> std::optional<Batch> {
    while (!count || done < *count) {
      const bool is_new = !reader && pass.first_batch == 0;
      if (!reader) reader = source.elements(pass);
      if (std::optional<Batch> element = reader()) return element;
      if (is_new && done > 0) {
        fail("A repeated dataset gave nothing on pass {}. Its generator must start afresh each time.", done + 1);
      }
      if (is_new) break;
      reader = nullptr;
      pass = {pass.index + 1, pass.seed, 0, pass.in_order};
      ++done;
    }
    return std::nullopt;
  };
}

}  // namespace

Dataset Dataset::from_source(std::shared_ptr<const BatchSource> source) {
  Dataset dataset;
  dataset.size_ = source->batch_count();
  dataset.endless_ = source->is_endless();
  dataset.source_traits_ = [source] { return source->traits(); };
  const auto* shuffling = dynamic_cast<const ShufflingSource*>(source.get());
  dataset.reshuffles_ = shuffling && shuffling->shuffles();
  // A reader may refer to its source.
  dataset.start_ = [source = std::move(source)](const Pass& pass) -> Reader {
    return [source, reader = source->open(pass)] { return reader(); };
  };
  return dataset;
}

Dataset Dataset::from_arrays(const OneOrMany<Array>& x, const OneOrMany<Array>& y,
                             const OneOrMany<Array>& sample_weight) {
  const Batch data{x, y, sample_weight};
  const int64_t rows = count_rows(data);
  Dataset dataset;
  dataset.size_ = rows;
  dataset.holds_rows_ = true;
  dataset.source_traits_ = [=] { return Config::dict({{"rows", rows}, {"content", checksum_of(data.flatten())}}); };
  dataset.start_ = [=](const Pass& pass) -> Reader {
    return [=, next = pass.first_batch]() mutable {
      return next < rows ? std::optional(row_of(data, next++)) : std::nullopt;
    };
  };
  return dataset;
}

Dataset Dataset::from_generator(std::function<Reader()> start) {
  Dataset dataset;
  dataset.start_ = [start = std::move(start)](const Pass& pass) {
    return copying(after_discarding(fused(start()), pass.first_batch));
  };
  dataset.borrows_ = false;
  return dataset;
}

Dataset Dataset::then(const std::string& stage, Start start) const {
  Dataset next = *this;
  if (!stage.empty()) next.stages_ += stages_.empty() ? stage : ", " + stage;
  next.start_ = std::move(start);
  ++next.depth_;
  return next;
}

Dataset Dataset::map(std::function<Batch(Batch)> change) const {
  Dataset next = then("map", [start = start_, borrows = borrows_, change = std::move(change)](const Pass& pass) {
    return copying([reader = borrows ? copying(start(pass)) : start(pass), change] {
      std::optional<Batch> element = reader();
      return element ? std::optional(change(*std::move(element))) : std::nullopt;
    });
  });
  next.borrows_ = false;
  return next;
}

Dataset Dataset::filter(std::function<bool(const Batch&)> keep) const {
  Dataset next = then("filter", [start = start_, keep = std::move(keep)](const Pass& pass) {
    const auto kept = [reader = start(from_element(pass, 0)), keep] {
      std::optional<Batch> element = reader();
      while (element && !keep(copy_of(*element))) element = reader();
      return element;
    };
    return after_discarding(kept, pass.first_batch);
  });
  next.size_.reset();
  return next;
}

Dataset Dataset::shuffle(int64_t buffer_size, std::optional<uint32_t> seed) const {
  require_at_least(1, buffer_size, "shuffle's buffer_size");
  Dataset next = then(sprint("shuffle({})", buffer_size), [=, start = start_, depth = depth_](const Pass& pass) {
    if (pass.in_order) return start(pass);
    const HostRandom random(threefry::hash({seed.value_or(pass.seed), depth}, {static_cast<uint32_t>(pass.index), 0}));
    return after_discarding(shuffled(start(from_element(pass, 0)), buffer_size, random), pass.first_batch);
  });
  next.reshuffles_ |= buffer_size > 1;
  return next;
}

Dataset Dataset::shuffle_once(int64_t buffer_size, uint32_t seed) const {
  require_at_least(1, buffer_size, "shuffle's buffer_size");
  return then(sprint("shuffle_once({}, {})", buffer_size, seed), [=, start = start_, depth = depth_](const Pass& pass) {
    const HostRandom random(threefry::hash({seed, depth}, {0, 0}));
    return after_discarding(shuffled(start(from_element(pass, 0)), buffer_size, random), pass.first_batch);
  });
}

Dataset Dataset::batch(int64_t batch_size, bool drop_remainder) const {
  require_at_least(1, batch_size, "batch_size");
  Dataset next =
      then(sprint("batch({}{})", batch_size, drop_remainder ? ", drop_remainder" : ""),
           [=, start = start_](const Pass& pass) -> Reader {
             Reader reader = fused(start(from_element(pass, capped_product(pass.first_batch, batch_size))));
             return [=, reader = std::move(reader)]() -> std::optional<Batch> {
               std::vector<Batch> elements;
               while (std::ssize(elements) < batch_size) {
                 std::optional<Batch> element = reader();
                 if (!element) break;
                 elements.push_back(*std::move(element));
               }
               if (elements.empty() || (drop_remainder && std::ssize(elements) < batch_size)) return std::nullopt;
               return Batch{stack_part(elements, &Batch::x, "x"), stack_part(elements, &Batch::y, "y"),
                            stack_part(elements, &Batch::sample_weight, "sample_weight"), elements.front().keys};
             };
           });
  if (size_) next.size_ = *size_ / batch_size + (!drop_remainder && *size_ % batch_size != 0);
  next.holds_rows_ = false;
  next.borrows_ = false;
  return next;
}

Dataset Dataset::repeat(std::optional<int64_t> count) const {
  if (count) require_at_least(0, *count, "repeat's count");
  Dataset next = then("", [count, source = *this](const Pass& pass) {
    const int64_t size = source.size_.value_or(0);
    const int64_t done = size > 0 ? pass.first_batch / size : 0;
    const int64_t index = static_cast<uint32_t>(capped_product(pass.index, count.value_or(1))) + done;
    if (size > 0) return repeated(source, {index, pass.seed, pass.first_batch % size, pass.in_order}, done, count);
    return after_discarding(repeated(source, {index, pass.seed, 0, pass.in_order}, 0, count), pass.first_batch);
  });
  const bool is_empty = count == 0 || size_ == 0;
  next.endless_ = !is_empty && (endless_ || !count);
  next.size_ = is_empty ? 0 : count && size_ ? std::optional(capped_product(*size_, *count)) : std::nullopt;
  return next;
}

Dataset Dataset::take(int64_t count) const {
  require_at_least(0, count, "take's count");
  Dataset next = then(sprint("take({})", count), [count, start = start_](const Pass& pass) -> Reader {
    return [reader = start(pass), left = count - pass.first_batch]() mutable {
      return left-- > 0 ? reader() : std::nullopt;
    };
  });
  if (size_ || endless_) next.size_ = std::min(count, size_.value_or(count));
  next.endless_ = false;
  return next;
}

Dataset Dataset::skip(int64_t count) const {
  require_at_least(0, count, "skip's count");
  Dataset next = then(sprint("skip({})", count), [count, start = start_](const Pass& pass) {
    return start(from_element(pass, pass.first_batch + std::min(count, kMostCount - pass.first_batch)));
  });
  if (size_) next.size_ = std::max<int64_t>(*size_ - count, 0);
  next.skips_at_random_ |= reshuffles_ && !endless_ && count > 0;
  return next;
}

Dataset Dataset::prefetch(int64_t buffer_size) const {
  require_at_least(1, buffer_size, "prefetch's buffer_size");
  return then("", [buffer_size, start = start_](const Pass& pass) -> Reader {
    return [ahead = std::make_shared<Ahead<Batch>>(start(pass), buffer_size)] { return ahead->next(); };
  });
}

BatchSource::Reader Dataset::open(const Pass& pass) const {
  if (holds_rows_) fail("The dataset gives single rows. Expected batches: call its batch method first.");
  if (skips_at_random_) {
    fail(
        "The dataset is shuffled anew on each pass before its skip, so a split by take and skip would train on the "
        "rows that it holds out. Split it before shuffling, or use shuffle_once (in Python, "
        "reshuffle_each_iteration=False).");
  }
  return start_(pass);
}

Config Dataset::traits() const {
  Config traits = source_traits_();
  if (stages_.empty()) return traits;
  return traits.set("stages", traits.contains("stages") ? traits["stages"].as_string() + ", " + stages_ : stages_);
}

}  // namespace tahr
