#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <optional>

#include "tahr/core/engine_lock.h"
#include "tahr/core/worker.h"

namespace tahr {

/// Runs a producer on another thread, at most `depth` items ahead of the consumer.
template <class Item>
class Ahead {
 public:
  /// `produce` gives none at the end.
  Ahead(std::function<std::optional<Item>()> produce, size_t depth) : produce_(std::move(produce)), depth_(depth) {
    // Inside a host op, a producer that uses tahr would wait for the lock for ever.
    if (!EngineLock::is_held()) worker_.start([this] { work(); });
  }

  /// None at the end. What the producer threw is thrown here, after the items before it.
  std::optional<Item> next() {
    if (!worker_.is_started()) return produce_();
    worker_.wait_for([&] { return finished_ || !ready_.empty(); });
    std::optional<Item> item;
    worker_.announce([&] {
      if (ready_.empty() && failure_) std::rethrow_exception(failure_);
      if (ready_.empty()) return;
      item.emplace(std::move(ready_.front()));
      ready_.pop_front();
    });
    return item;
  }

  /// Waits for the item in progress, so that its source can be read again. The destructor may not wait as long.
  void finish() { worker_.finish(); }

 private:
  void work() {
    try {
      while (true) {
        worker_.rest_until([&] { return ready_.size() < depth_; });
        std::optional<Item> item = produce_();
        if (!item) break;
        worker_.announce([&] { ready_.push_back(*std::move(item)); });
      }
    } catch (const Worker::Dismissed&) {
      throw;
    } catch (...) {
      worker_.announce([&] { failure_ = std::current_exception(); });
    }
    worker_.announce([&] { finished_ = true; });
  }

  std::function<std::optional<Item>()> produce_;
  size_t depth_;
  std::deque<Item> ready_;
  std::exception_ptr failure_;
  bool finished_ = false;
  /// Last, so that its thread ends first.
  Worker worker_;
};

}  // namespace tahr
