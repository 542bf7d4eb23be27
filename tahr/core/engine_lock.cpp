#include "tahr/core/engine_lock.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "tahr/core/waiting.h"

namespace tahr {
namespace {

/// With a plain mutex, a thread that trains would take it again at once, and one that predicts would never get it.
struct Tickets {
  std::mutex mutex;
  std::condition_variable called;
  uint64_t issued = 0;
  uint64_t serving = 0;
};

/// Never destroyed, since other threads may outlive `main`.
Tickets*& tickets() {
  static Tickets* instance = new Tickets;
  return instance;
}

thread_local int times_held = 0;
std::atomic<int> lapses = 0;

void take_engine() {
  if (times_held++ > 0) return;
  Tickets& line = *tickets();
  std::unique_lock lock(line.mutex);
  const uint64_t ticket = line.issued++;
  if (line.serving == ticket) return;
  lock.unlock();
  wait_to_the_end([&](std::chrono::milliseconds most) {
    std::unique_lock again(line.mutex);
    return line.called.wait_for(again, most, [&] { return line.serving == ticket; });
  });
}

void leave_engine() {
  if (--times_held > 0) return;
  Tickets& line = *tickets();
  const std::scoped_lock lock(line.mutex);
  ++line.serving;
  line.called.notify_all();
}

void take_idle_engine() {
  take_engine();
  while (lapses > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// The threads that were in line don't exist in a forked child.
void leave_engine_in_child() {
  tickets() = new Tickets{.issued = 1};
  leave_engine();
}

[[maybe_unused]] const int kForkWaits = pthread_atfork(take_idle_engine, leave_engine, leave_engine_in_child);

}  // namespace

EngineLock::EngineLock() { take_engine(); }

EngineLock::~EngineLock() { leave_engine(); }

bool EngineLock::is_held() { return times_held > 0; }

EngineLock::Lapse::Lapse(const EngineLock& /*held*/) {
  ++lapses;
  leave_engine();
}

EngineLock::Lapse::~Lapse() {
  --lapses;
  take_engine();
}

int EngineLock::Lapse::count() { return lapses; }

}  // namespace tahr
