#pragma once

#include <cstddef>
#include <memory>

namespace tahr::cpu {

/// A program's claim on the memory for whatever lives only during a run. All programs share that memory: there is one
/// block for each run at a time, and the blocks shrink when the program that needed most is gone.
class Workspace {
 public:
  explicit Workspace(size_t bytes);
  Workspace(const Workspace&) = delete;
  ~Workspace();

  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t size = 0;
  };

  /// A block for one run. The EngineLock must be held at both ends of its life.
  class Loan {
   public:
    explicit Loan(const Workspace& claim);
    Loan(const Loan&) = delete;
    ~Loan();

    std::byte* memory() const { return block_.memory.get(); }

   private:
    Block block_;
  };

 private:
  const size_t bytes_;
};

}  // namespace tahr::cpu
