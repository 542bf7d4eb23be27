#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace tahr::cpu {

/// A weight in the forms that kernels prefer, such as packed or transformed. They are kept while no step changes the
/// weight, and serve every program that reads it.
class PreparedWeights {
 public:
  /// Tells one form from another: its kind, and all the numbers that it depends on.
  using Key = std::vector<int64_t>;

  PreparedWeights() = default;
  PreparedWeights(const PreparedWeights&) = delete;
  ~PreparedWeights() { note_change(); }

  void note_reading_run() { ++unchanged_runs_; }
  /// No run may be reading the weight.
  void note_change();

  /// The form, which `prepare` writes if it is new. Null if it isn't worth keeping, or if there is no room.
  float* find(const Key& key, int64_t floats, const std::function<void(float*)>& prepare);

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<std::byte>> forms_;
  size_t bytes_ = 0;
  std::atomic<int64_t> unchanged_runs_ = 0;
};

}  // namespace tahr::cpu
