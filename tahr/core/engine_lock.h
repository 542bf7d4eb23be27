#pragma once

namespace tahr {

/// The process's one lock, held while a thread traces, compiles, touches a variable's value or runs a program that
/// changes one. There is one because models share layers.
///
/// A thread may take it again. Threads get it in the order of asking, and `fork` waits for it too.
class EngineLock {
 public:
  EngineLock();
  EngineLock(const EngineLock&) = delete;
  ~EngineLock();

  /// By this thread.
  static bool is_held();

  /// While it lives, `held` is let go. The thread must not take the lock meanwhile, because `fork` waits for the end.
  class Lapse {
   public:
    explicit Lapse(const EngineLock& held);
    Lapse(const Lapse&) = delete;
    ~Lapse();

    /// How many threads are in one.
    static int count();
  };
};

}  // namespace tahr
