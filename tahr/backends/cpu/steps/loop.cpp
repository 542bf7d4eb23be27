// Runs a fused loop block by block, so that only its operands and its stored outputs leave the first-level cache.

#include <algorithm>
#include <cstring>

#include "tahr/backends/cpu/steps/loop_code.h"
#include "tahr/backends/cpu/threads.h"

namespace tahr::cpu {
namespace {

constexpr int64_t kWord = sizeof(uint32_t);

class Loop : public PlanStep {
 public:
  Loop(const Group& group, const Operations& operations)
      : tiling_(Tiling::of(group)), code_(LoopCode::of(group, operations, tiling_)) {
    const double work = static_cast<double>(group.last().loop_size()) * static_cast<double>(code_.body.size() + 2);
    threads_ = tasks_ > 1 ? Team::threads_for(work) : 1;
    overwrites = code_.overwrites;
    reserve(thread_bytes_ * threads_);
    for (const LoopCode::Total& total : code_.totals) {
      partials_.push_back(runs_ > 1 ? reserve(tiling_.segments * runs_ * total.columns * kWord) : 0);
    }
  }

  void run(const Addresses& frame) override {
    share_evenly(tasks_, threads_, [&](int64_t begin, int64_t end, int thread) {
      std::byte* registers = frame.scratch + thread * thread_bytes_;
      place_links(frame, registers);
      for (const auto& [instruction, count] : code_.prologue) execute(instruction, frame, registers, 0, count, true);
      for (int64_t task = begin; task < end; ++task) run_task(task, frame, registers);
    });
    for (size_t i = 0; runs_ > 1 && i < code_.totals.size(); ++i) {
      const auto& [accumulator, combine, output, columns] = code_.totals[i];
      for (int64_t segment = 0; segment < tiling_.segments; ++segment) {
        std::byte* partials = frame.scratch + partials_[i] + segment * runs_ * columns * kWord;
        simd::fold_rows(combine, partials, runs_, columns);
        std::memcpy(frame.at(output) + segment * columns * kWord, partials, columns * kWord);
      }
    }
  }

 private:
  simd::Link* links_in(std::byte* registers) const { return reinterpret_cast<simd::Link*>(registers + links_offset_); }

  void place_links(const Addresses& frame, std::byte* registers) const {
    simd::Link* link = links_in(registers);
    for (const auto& [code, places, kernel] : code_.links) {
      std::construct_at(link, simd::Link{.code = code, .kernel = kernel});
      for (int i = 0; i < std::ssize(places); ++i) {
        if (!places[i]) continue;
        const auto& [value, offset, scale, uniform] = *places[i];
        if (value == Place::kStrip) {
          link->at[i] = registers + code_.register_bytes + offset;
        } else if (value == Place::kRegister) {
          link->at[i] = registers + offset;
          link->motions[i] = uniform ? simd::Link::kStill : simd::Link::kInBlock;
        } else {
          link->at[i] = frame.values[value] + offset;
          link->motions[i] = scale == kWord ? simd::Link::kInWords : simd::Link::kInBytes;
        }
      }
      ++link;
    }
  }

  void run_task(int64_t task, const Addresses& frame, std::byte* registers) const {
    const int64_t run = task / blocks_per_stripe_;
    const int64_t column = task % blocks_per_stripe_ * tiling_.block;
    const int64_t segment_start = run / runs_ * tiling_.segment;
    const int64_t run_length = tiling_.stripes_per_run * tiling_.stripe;
    const int64_t first = segment_start + run % runs_ * run_length + column;
    const int64_t end = std::min(first + run_length, segment_start + tiling_.segment);
    const int64_t width = std::min(tiling_.block, tiling_.stripe - column);
    for (int64_t begin = first; begin < end; begin += tiling_.stripe) {
      const int64_t count = std::min(width, end - begin);
      const bool is_chained = count % simd::kStrip == 0 && !code_.chained.empty();
      for (const Instruction& instruction : is_chained ? code_.chained : code_.body) {
        execute(instruction, frame, registers, begin, count, begin == first);
      }
    }
    const int64_t filled = std::min(width, end - first);
    for (size_t i = 0; i < code_.totals.size(); ++i) {
      const auto& [accumulator, combine, output, columns] = code_.totals[i];
      simd::fold_rows(combine, registers + accumulator.offset, filled / columns, columns);
      std::byte* totals = runs_ > 1 ? frame.scratch + partials_[i] : frame.at(output);
      std::memcpy(totals + (run * columns + column) * kWord, registers + accumulator.offset,
                  std::min(filled, columns) * kWord);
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
      case Instruction::Kind::Chain:
        return run_chain_({links_in(registers) + instruction.first_link, static_cast<size_t>(instruction.length)},
                          begin, count, is_first);
      case Instruction::Kind::Accumulate:
        if (is_first) std::memcpy(out, address(a), count * kWord);
        if (!is_first) instruction.map({{{out}, stream(a)}, out, count});
    }
  }

  const Tiling tiling_;
  const LoopCode code_;
  const int64_t blocks_per_stripe_ = tiling_.blocks_per_stripe();
  const int64_t runs_ = tiling_.runs();
  const int64_t tasks_ = tiling_.tasks();
  const simd::ChainKernel run_chain_ = simd::chain_kernel();
  /// A thread's scratch memory holds its registers, its strips and its links.
  const size_t links_offset_ = code_.register_bytes + code_.strips * simd::kStrip * kWord;
  const size_t thread_bytes_ = links_offset_ + whole_lines(code_.links.size() * sizeof(simd::Link));
  int threads_;
  /// For each total, where the runs leave their parts of it.
  std::vector<size_t> partials_;
};

}  // namespace

StepPtr make_loop(const Group& group, const Operations& operations) {
  return std::make_unique<Loop>(group, operations);
}

}  // namespace tahr::cpu
