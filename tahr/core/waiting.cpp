#include "tahr/core/waiting.h"

#include <vector>

namespace tahr {
namespace {

/// Most waits end within this, and never trouble the interpreter.
constexpr std::chrono::milliseconds kBriefWait{2};
/// The interpreter's lock is taken no more often, since another thread may be using it.
constexpr std::chrono::milliseconds kBetweenChecks{20};

Interpreter current_interpreter{[](const std::function<void()>& wait) { wait(); }, [] {}};

thread_local std::vector<const std::function<void()>*> waiting_checks;

}  // namespace

void wait_to_the_end(const TimedWait& wait) {
  if (wait(kBriefWait)) return;
  current_interpreter.step_aside([&] {
    while (!wait(kBetweenChecks)) {
    }
  });
}

void wait_interruptibly(const TimedWait& wait) {
  if (wait(kBriefWait)) return;
  current_interpreter.step_aside([&] {
    while (!wait(kBetweenChecks)) {
      for (const auto* check : std::vector(waiting_checks)) (*check)();
      current_interpreter.run_signal_handlers();
    }
  });
}

void heed_signals() {
  thread_local std::chrono::steady_clock::time_point due;
  const auto now = std::chrono::steady_clock::now();
  if (now < due) return;
  due = now + kBetweenChecks;
  current_interpreter.run_signal_handlers();
}

WhileWaiting::WhileWaiting(std::function<void()> check) : check_(std::move(check)) {
  waiting_checks.push_back(&check_);
}

WhileWaiting::~WhileWaiting() { std::erase(waiting_checks, &check_); }

void set_interpreter(const Interpreter& interpreter) { current_interpreter = interpreter; }

}  // namespace tahr
