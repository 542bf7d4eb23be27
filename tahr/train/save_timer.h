#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

namespace tahr {

/// Says when a save is due between the ends of epochs.
class SaveTimer {
 public:
  struct Decision {
    bool is_due = false;
    /// A held signal that waits for the save, or 0.
    int signal = 0;
  };

  void set(std::optional<int64_t> steps, std::optional<double> seconds, bool heeds_signals = false) {
    steps_ = steps;
    seconds_ = seconds;
    heeds_signals_ = heeds_signals;
  }

  void restart() {
    steps_since = 0;
    restart_clock();
  }
  void restart_clock() { started_ = Clock::now(); }
  void begin_steps(int64_t first) { first_ = first; }
  void end_steps(int64_t last) { steps_since += last - std::exchange(first_, std::nullopt).value_or(last) + 1; }

  /// Nothing else about a save depends on a clock or a signal. All ranks get the same answer.
  Decision decide() const;

  int64_t steps_since = 0;

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<int64_t> steps_;
  std::optional<double> seconds_;
  bool heeds_signals_ = false;
  std::optional<int64_t> first_;
  Clock::time_point started_ = Clock::now();
};

}  // namespace tahr
