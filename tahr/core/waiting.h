#pragma once

#include <chrono>
#include <functional>

namespace tahr {

/// Waits for at most the given time, and says whether the wait is over.
using TimedWait = std::function<bool(std::chrono::milliseconds)>;

/// Waits for another thread, which may need the interpreter to get on.
void wait_to_the_end(const TimedWait& wait);

/// The same for a wait that may never end. It throws what a signal's handler or a `WhileWaiting` throws.
void wait_interruptibly(const TimedWait& wait);

/// Throws what the interpreter's signal handlers throw, such as KeyboardInterrupt. It is cheap enough for every step.
void heed_signals();

/// While it lives, this thread's interruptible waits run `check` now and then.
class WhileWaiting {
 public:
  explicit WhileWaiting(std::function<void()> check);
  WhileWaiting(const WhileWaiting&) = delete;
  ~WhileWaiting();

 private:
  std::function<void()> check_;
};

/// A language that calls tahr, and has a lock and signal handlers of its own.
struct Interpreter {
  /// Runs `wait` without the interpreter's lock, whether or not this thread holds it.
  void (*step_aside)(const std::function<void()>& wait);
  void (*run_signal_handlers)();
};

/// Before any other thread uses tahr.
void set_interpreter(const Interpreter& interpreter);

}  // namespace tahr
