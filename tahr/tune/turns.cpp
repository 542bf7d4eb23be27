#include "tahr/tune/turns.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "tahr/core/waiting.h"

namespace tahr {
namespace {

class Turns {
 public:
  using Task = std::function<void(const PassTurn&)>;

  explicit Turns(size_t count) : has_ended_(count) {}

  void run(size_t own, const Task& task) {
    try {
      wait(own);
      task([&] {
        hand_on(own, false);
        wait(own);
      });
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    hand_on(own, true);
  }

  bool others_have_ended() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(has_ended_, false) <= 1;
  }

  void require_success() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// No std::exception, which a task might take for a failure of its own.
  struct Unwinding {};

  void wait(size_t own) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return turn_ == own; });
    if (failure_) throw Unwinding();
  }

  void hand_on(size_t own, bool ends) {
    const std::scoped_lock lock(mutex_);
    has_ended_[own] = ends;
    do turn_ = (turn_ + 1) % has_ended_.size();
    while (has_ended_[turn_] && turn_ != own);
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> has_ended_;
  size_t turn_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void take_turns(const std::vector<std::function<void(const PassTurn& pass)>>& tasks) {
  Turns turns(tasks.size() + 1);
  {
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < tasks.size(); ++i) threads.emplace_back([&, i] { turns.run(i + 1, tasks[i]); });
    // Only the calling thread may hear of Ctrl-C.
    turns.run(0, [&](const PassTurn& pass) {
      for (; !turns.others_have_ended(); pass()) heed_signals();
    });
  }
  turns.require_success();
}

}  // namespace tahr
