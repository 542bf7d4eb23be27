#pragma once

namespace tahr {

/// The process's one lock, held while a thread traces, runs a program or touches a variable's value. There is one
/// because models share layers, and programs share the CPU's memory and threads.
///
/// A thread may take it again. Threads get it in the order of asking, and `fork` waits for it too.
class EngineLock {
 public:
  EngineLock();
  EngineLock(const EngineLock&) = delete;
  ~EngineLock();

  /// By this thread.
  static bool is_held();
};

}  // namespace tahr
