#pragma once

#include <functional>
#include <memory>

namespace tahr {

/// A thread that works for its owner. The owner can leave it behind if it is stuck in the user's code, as in a
/// generator whose producer has died.
class Worker {
 public:
  /// Unwinds a thread that is no longer wanted. Its owner may be gone, so whoever catches it must throw it on.
  struct Dismissed {};

  Worker();
  Worker(const Worker&) = delete;

  /// Dismisses the thread and waits for it, but only for a moment if it is in `run_foreign`.
  ~Worker();

  void start(std::function<void()> work);
  bool is_started() const;

  /// Dismisses the thread, and waits until it has ended or the wait is interrupted.
  void finish();

  /// Runs `change` under the lock that the two threads share, and has them look at their conditions again.
  void announce(const std::function<void()>& change);

  /// For the owner. A signal can interrupt it.
  void wait_for(const std::function<bool()>& condition);

  /// For the thread. It throws `Dismissed` once the owner has no more use for it.
  void rest_until(const std::function<bool()>& condition);

  /// Runs code that may never return, and that holds on to all that it uses. Any thread may call it.
  static void run_foreign(const std::function<void()>& code);

 private:
  struct Shared;
  static thread_local Shared* own_;

  std::shared_ptr<Shared> shared_;
};

}  // namespace tahr
