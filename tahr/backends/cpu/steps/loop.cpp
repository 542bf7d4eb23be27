// Runs a fused loop block by block, so that only its operands and its stored outputs leave the first-level cache.

#include <algorithm>
#include <cstring>

#include "tahr/backends/cpu/steps/loop_routines.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

constexpr int64_t kWord = sizeof(uint32_t);

class Loop : public PlanStep {
 public:
  Loop(const Group& group, const Operations& operations)
      : tiling_(Tiling::of(group)),
        code_(LoopCode::of(group, operations, tiling_)),
        routines_(routines_for(code_.body, group.last().loop_size())) {
    const double work = static_cast<double>(group.last().loop_size()) * static_cast<double>(code_.body.size() + 2);
    threads_ = tasks_ > 1 ? Team::threads_for(work) : 1;
    overwrites = code_.overwrites;
    reserve(code_.register_bytes * threads_);
    for (const LoopCode::Total& total : code_.totals) {
      partials_.push_back(runs_ > 1 ? reserve(tiling_.segments * runs_ * total.columns * kWord) : 0);
    }
  }

  void run(const Addresses& frame) override {
    share_evenly(tasks_, threads_, [&](int64_t begin, int64_t end, int thread) {
      std::byte* registers = frame.scratch + thread * code_.register_bytes;
      for (const auto& [instruction, count] : code_.prologue) execute(instruction, frame, registers, 0, count, true);
      for (int64_t task = begin; task < end; ++task) run_task(task, frame, registers);
    });
    for (size_t i = 0; runs_ > 1 && i < code_.totals.size(); ++i) {
      const auto& [accumulator, combine, output, columns, starts_at_zero] = code_.totals[i];
      for (int64_t segment = 0; segment < tiling_.segments; ++segment) {
        std::byte* partials = frame.scratch + partials_[i] + segment * runs_ * columns * kWord;
        simd::fold_rows(combine, partials, runs_, columns);
        std::memcpy(frame.at(output) + segment * columns * kWord, partials, columns * kWord);
      }
    }
  }

 private:
  void run_task(int64_t task, const Addresses& frame, std::byte* registers) const {
    const int64_t run = task / blocks_per_stripe_;
    const int64_t column = task % blocks_per_stripe_ * tiling_.block;
    const int64_t segment_start = run / runs_ * tiling_.segment;
    const int64_t run_length = tiling_.stripes_per_run * tiling_.stripe;
    const int64_t first = segment_start + run % runs_ * run_length + column;
    const int64_t end = std::min(first + run_length, segment_start + tiling_.segment);
    const int64_t width = std::min(tiling_.block, tiling_.stripe - column);
    const int64_t filled = std::min(width, end - first);
    for (const LoopCode::Total& total : code_.totals) {
      if (total.starts_at_zero) std::memset(registers + total.accumulator.offset, 0, filled * kWord);
    }
    for (int64_t begin = first; begin < end; begin += tiling_.stripe)
      run_block(frame, registers, begin, std::min(width, end - begin), begin == first);
    for (size_t i = 0; i < code_.totals.size(); ++i) {
      const auto& [accumulator, combine, output, columns, starts_at_zero] = code_.totals[i];
      simd::fold_rows(combine, registers + accumulator.offset, filled / columns, columns);
      std::byte* totals = runs_ > 1 ? frame.scratch + partials_[i] : frame.at(output);
      std::memcpy(totals + (run * columns + column) * kWord, registers + accumulator.offset,
                  std::min(filled, columns) * kWord);
    }
  }

  void run_block(const Addresses& frame, std::byte* registers, int64_t begin, int64_t count, bool is_first) const {
    auto routine = count % Routine::kStep == 0 ? routines_.begin() : routines_.end();
    for (size_t next = 0; next < code_.body.size();) {
      if (routine != routines_.end() && routine->first() == next) {
        next = routine++->run(frame, registers, begin, count);
      } else {
        execute(code_.body[next++], frame, registers, begin, count, is_first);
      }
    }
  }

  void execute(const Instruction& instruction, const Addresses& frame, std::byte* registers, int64_t begin,
               int64_t count, bool is_first) const {
    const auto address = [&](const Place& place) {
      return (place.value == Place::kRegister ? registers : frame.values[place.value]) +
             (place.offset + begin * place.scale);
    };
    const auto stream = [&](const Place& place) { return simd::Stream{address(place), place.uniform}; };
    const auto& [a, b, c] = instruction.in;
    std::byte* out = address(instruction.out);
    switch (instruction.kind) {
      case Instruction::Kind::Map: return instruction.map({{stream(a), stream(b), stream(c)}, out, count, begin});
      case Instruction::Kind::Copy: return instruction.copy->run(address(a), out, begin, begin + count);
      case Instruction::Kind::Rows: {
        const int64_t length = instruction.length;
        return instruction.rows(address(a), out + begin / length * kWord, count / length, length);
      }
      case Instruction::Kind::Accumulate:
        if (is_first && instruction.formula != Formula::Accumulate) {
          std::memcpy(out, address(a), count * kWord);
        } else {
          instruction.map({{{out}, stream(a)}, out, count});
        }
    }
  }

  const Tiling tiling_;
  const LoopCode code_;
  const std::vector<Routine> routines_;
  const int64_t blocks_per_stripe_ = tiling_.blocks_per_stripe();
  const int64_t runs_ = tiling_.runs();
  const int64_t tasks_ = tiling_.tasks();
  int threads_;
  /// For each total, where the runs leave their parts of it.
  std::vector<size_t> partials_;
};

}  // namespace

StepPtr make_loop(const Group& group, const Operations& operations) {
  return std::make_unique<Loop>(group, operations);
}

}  // namespace tahr::cpu
