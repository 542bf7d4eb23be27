#include "tahr/train/batch_size_watch.h"

#include <utility>

namespace tahr {

std::optional<int64_t> BatchSizeWatch::see(int64_t rows) {
  if (size_ == 0) size_ = rows;
  if (rows == size_) {
    ++full_batches_;
    on_trial_ = false;
  } else if (rows > size_ || std::exchange(has_short_batch_, true)) {
    if (on_trial_) return size_;
    varies_ = true;
  }
  return {};
}

Config BatchSizeWatch::state() const {
  return Config::dict({{"size", size_}, {"full_batches", full_batches_}, {"varies", varies_}});
}

void BatchSizeWatch::restore(const Config& state) {
  size_ = state.at("size").as_int();
  full_batches_ = state.at("full_batches").as_int();
  varies_ = state.at("varies").as_bool();
  on_trial_ = !varies_ && full_batches_ > 1;
}

}  // namespace tahr
