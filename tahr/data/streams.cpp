#include "tahr/data/streams.h"

#include <numeric>

#include "tahr/core/text.h"
#include "tahr/core/threefry.h"

namespace tahr {
namespace {

std::vector<int64_t> plain_order(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

BatchSource::Reader GeneratedBatches::open(const Pass& pass) const {
  return [next = next_, to_skip = pass.first_batch]() mutable {
    std::optional<Batch> batch = *next ? (*next)() : std::nullopt;
    for (; batch && to_skip > 0; --to_skip) batch = (*next)();
    if (!batch) *next = nullptr;
    return batch ? std::optional(copy_of(*batch)) : std::nullopt;
  };
}

std::vector<int64_t> ShufflingSource::order(int64_t count, const Pass& pass) const {
  return shuffles_ && !pass.in_order ? shuffled_order(count, pass) : plain_order(count);
}

IndexedBatches::IndexedBatches(int64_t count, std::function<Batch(int64_t)> get, const IndexedOptions& options)
    : ShufflingSource(options.shuffle),
      count_(count),
      get_(std::make_shared<decltype(get)>(std::move(get))),
      on_pass_end_(std::make_shared<std::function<void()>>(options.on_pass_end)) {
  if (count < 1) fail("Expected an indexed source to have 1 batch or more, and got {}.", count);
}

BatchSource::Reader IndexedBatches::open(const Pass& pass) const {
  return [source = *this, indices = shuffles() ? order(count_, pass) : std::vector<int64_t>(),
          next = pass.first_batch]() mutable -> std::optional<Batch> {
    const int64_t step = next++;
    if (step < source.count_) return copy_of((*source.get_)(indices.empty() ? step : indices[step]));
    if (step == source.count_ && *source.on_pass_end_) (*source.on_pass_end_)();
    return std::nullopt;
  };
}

std::vector<int64_t> shuffled_order(int64_t count, const BatchSource::Pass& pass) {
  std::vector<int64_t> order = plain_order(count);
  HostRandom random({pass.seed, static_cast<uint32_t>(pass.index)});
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1)]);
  return order;
}

int64_t count_batches(int64_t rows, int64_t batch_size) {
  if (batch_size < 1) fail("Expected a batch_size of 1 or more, and got {}.", batch_size);
  return rows / batch_size + (rows % batch_size != 0);
}

}  // namespace tahr
