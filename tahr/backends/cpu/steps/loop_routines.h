#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tahr/backends/cpu/steps/loop_code.h"

namespace tahr::cpu {

class MachineCode;

/// Neighbouring instructions of a fused loop as machine code, which keeps their values in vector registers. It gives
/// the same bits as the instructions do one by one.
class Routine {
 public:
  /// The elements of a block must be a multiple of this.
  static constexpr int64_t kStep = 16;
  /// Each value in memory takes one of the processor's registers.
  static constexpr size_t kMostStreams = 11;

  Routine(std::span<const Instruction> body, size_t first, size_t end, bool prefetches);

  size_t first() const { return first_; }

  /// Gives the place of the instruction that comes next.
  size_t run(const Addresses& frame, std::byte* registers, int64_t begin, int64_t count) const {
    std::byte* streams[kMostStreams];
    for (size_t i = 0; i < streams_.size(); ++i)
      streams[i] = frame.values[streams_[i].value] + streams_[i].offset + begin * streams_[i].scale;
    entry_(streams, registers, count);
    return end_;
  }

 private:
  size_t first_;
  size_t end_;
  std::vector<Place> streams_;
  std::shared_ptr<const MachineCode> code_;
  void (*entry_)(std::byte* const* streams, std::byte* registers, int64_t count);
};

/// In the order of the body. There are none for a short loop, without AVX2, or if TAHR_MACHINE_CODE is 0.
std::vector<Routine> routines_for(std::span<const Instruction> body, int64_t loop_size);

}  // namespace tahr::cpu
