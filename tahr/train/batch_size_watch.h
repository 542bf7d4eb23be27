#pragma once

#include <cstdint>
#include <optional>

#include "tahr/core/config.h"

namespace tahr {

/// Learns the batch size of a source that doesn't tell it, so that a resumed run can notice another one. A source has a
/// size if its batches are alike, but for one shorter batch in an epoch.
class BatchSizeWatch {
 public:
  void begin_epoch() { has_short_batch_ = false; }

  /// Gives the stopped run's size, if the first batches of a resumed run show that it has another.
  std::optional<int64_t> see(int64_t rows);

  /// Whether the only batch since the resume was short, so that the next one must tell.
  bool is_in_doubt() const { return on_trial_ && has_short_batch_; }

  Config state() const;
  void restore(const Config& state);

 private:
  int64_t size_ = 0;
  int64_t full_batches_ = 0;
  bool varies_ = false;
  bool has_short_batch_ = false;
  bool on_trial_ = false;
};

}  // namespace tahr
