#include "tahr/backends/cpu/prepared_weights.h"

#include <atomic>
#include <utility>

#include "tahr/core/memory.h"

namespace tahr::cpu {
namespace {

/// A weight that is read only once or twice between updates, as in a GAN, would pay for the memory and gain nothing.
constexpr int64_t kLeastUnchangedRuns = 3;

constexpr size_t kMostPreparedBytes = 512 << 20;

std::atomic<size_t> all_prepared_bytes = 0;

}  // namespace

void PreparedWeights::note_change() {
  unchanged_runs_ = 0;
  if (forms_.empty()) return;
  forms_.clear();
  all_prepared_bytes -= std::exchange(bytes_, 0);
}

float* PreparedWeights::find(const Key& key, int64_t floats, const std::function<void(float*)>& prepare) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = forms_.find(key); found != forms_.end()) return reinterpret_cast<float*>(found->second.get());
  const size_t bytes = floats * sizeof(float);
  if (unchanged_runs_ < kLeastUnchangedRuns || all_prepared_bytes + bytes > kMostPreparedBytes) return nullptr;
  auto* form = reinterpret_cast<float*>((forms_[key] = allocate_bytes(bytes)).get());
  bytes_ += bytes;
  all_prepared_bytes += bytes;
  prepare(form);
  return form;
}

}  // namespace tahr::cpu
