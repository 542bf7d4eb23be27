#include "tahr/core/worker.h"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "tahr/core/text.h"
#include "tahr/core/waiting.h"

namespace tahr {
namespace {

/// A generator that ends its batch within this can be read again at once.
constexpr std::chrono::milliseconds kPatienceWithForeignCode{500};

}  // namespace

enum class Whereabouts : uint8_t { OwnCode, ForeignCode, LeftBehind };

struct Worker::Shared {
  TimedWait until(const std::function<bool()>& condition) {
    return [this, &condition](std::chrono::milliseconds most) {
      std::unique_lock lock(mutex);
      return changed.wait_for(lock, most, condition);
    };
  }

  bool is_in_forked_child() const { return process != getpid(); }

  const pid_t process = getpid();
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> dismissed = false;
  std::atomic<Whereabouts> whereabouts = Whereabouts::OwnCode;
  bool ended = false;
  std::thread thread;
};

thread_local Worker::Shared* Worker::own_ = nullptr;

Worker::Worker() : shared_(std::make_shared<Shared>()) {}

Worker::~Worker() {
  if (!is_started() || shared_->is_in_forked_child()) return;
  announce([&] { shared_->dismissed = true; });
  const auto deadline = std::chrono::steady_clock::now() + kPatienceWithForeignCode;
  wait_to_the_end(shared_->until([&] {
    Whereabouts stuck = Whereabouts::ForeignCode;
    if (std::chrono::steady_clock::now() > deadline) {
      shared_->whereabouts.compare_exchange_strong(stuck, Whereabouts::LeftBehind);
    }
    return shared_->ended || shared_->whereabouts == Whereabouts::LeftBehind;
  }));
  if (shared_->whereabouts == Whereabouts::LeftBehind) {
    shared_->thread.detach();
  } else {
    shared_->thread.join();
  }
}

void Worker::start(std::function<void()> work) {
  shared_->thread = std::thread([shared = shared_, work = std::move(work)] {
    own_ = shared.get();
    const WhileWaiting unless_dismissed([&] {
      if (shared->dismissed && shared->whereabouts == Whereabouts::OwnCode) throw Dismissed();
    });
    try {
      work();
    } catch (const Dismissed&) {
      // That is how it ends early.
    }
    const std::scoped_lock lock(shared->mutex);
    shared->ended = true;
    shared->changed.notify_all();
  });
}

bool Worker::is_started() const { return shared_->thread.joinable(); }

void Worker::finish() {
  if (!is_started()) return;
  announce([&] { shared_->dismissed = true; });
  wait_for([&] { return shared_->ended; });
}

void Worker::announce(const std::function<void()>& change) {
  const std::scoped_lock lock(shared_->mutex);
  change();
  shared_->changed.notify_all();
}

void Worker::wait_for(const std::function<bool()>& condition) {
  if (shared_->is_in_forked_child()) {
    fail("This pass over the data began before the process forked, and its thread is gone. Start a new pass.");
  }
  wait_interruptibly(shared_->until(condition));
}

void Worker::rest_until(const std::function<bool()>& condition) {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait(lock, [&] { return shared_->dismissed || condition(); });
  if (shared_->dismissed) throw Dismissed();
}

void Worker::run_foreign(const std::function<void()>& code) {
  if (!own_ || own_->whereabouts != Whereabouts::OwnCode) return code();
  if (own_->dismissed) throw Dismissed();
  own_->whereabouts = Whereabouts::ForeignCode;
  const auto come_back = [] {
    Whereabouts expected = Whereabouts::ForeignCode;
    if (!own_->whereabouts.compare_exchange_strong(expected, Whereabouts::OwnCode)) throw Dismissed();
  };
  try {
    code();
  } catch (...) {
    come_back();
    throw;
  }
  come_back();
}

}  // namespace tahr
