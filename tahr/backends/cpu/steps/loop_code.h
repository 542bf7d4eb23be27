#pragma once

#include <optional>
#include <vector>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/elementwise.h"
#include "tahr/backends/cpu/steps/step.h"

namespace tahr::cpu {

/// How a fused loop goes through its elements. They form segments, over which column reductions run. A segment is cut
/// into stripes, and a stripe is one block, or several if it is a row too wide for one. A task takes the same block of
/// each stripe in one run of stripes. None of this depends on the number of threads, so neither do the sums.
struct Tiling {
  int64_t segments = 1;
  int64_t segment = 1;
  int64_t stripe = 1;
  int64_t block = 1;
  int64_t stripes_per_run = 1;

  static Tiling of(const Group& group);

  int64_t blocks_per_stripe() const { return divide_up(stripe, block); }
  int64_t runs() const { return divide_up(segment, stripe * stripes_per_run); }
  int64_t tasks() const { return segments * runs() * blocks_per_stripe(); }

  /// Whether all blocks start at the same place in something of this period.
  bool keeps_phase(int64_t period) const {
    return block % period == 0 && stripe % period == 0 && segment % period == 0;
  }
};

/// Where a block is: in a value, or in a register, which is a block-sized part of the thread's scratch memory.
struct Place {
  static constexpr int kRegister = -1;

  int value = kRegister;
  /// In bytes. Until registers are laid out, a register's number.
  int64_t offset = 0;
  /// The bytes that it moves for each element that the block's start moves.
  int64_t scale = 0;
  bool uniform = false;
};

/// What an instruction does to each element, if machine code can do that without a call. Arithmetic is on floats.
enum class Formula : uint8_t {
  None,
  Copy,
  WidenBool,
  NarrowBool,
  Accumulate,
  Neg,
  Abs,
  Sqrt,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  IntAdd,
  IntSub,
  IntEqual,
  IntLess,
  UnsignedLess,
  And,
  Or,
  Not,
  Select,
  ToFloat,
};

struct Instruction {
  enum class Kind : uint8_t {
    Map,
    Copy,
    /// Reduces each row of `length` elements.
    Rows,
    /// Combines the block with those before it in its task, in the register `out`.
    Accumulate,
  };

  Kind kind = Kind::Map;
  int arity = 1;
  Place in[3];
  Place out;
  simd::MapKernel map = nullptr;
  Formula formula = Formula::None;
  simd::RowKernel rows = nullptr;
  int64_t length = 0;
  std::optional<StridedCopy> copy;
};

/// What a fused loop does with one block.
struct LoopCode {
  /// What is left to do for a column reduction at the end of a task, and at the end of the loop.
  struct Total {
    Place accumulator;
    simd::MapKernel combine;
    View output;
    int64_t columns;
    /// Otherwise the first block takes the place of what the accumulator holds.
    bool starts_at_zero;
  };

  /// Each thread runs these once, for the operands that are the same in every block, and on this many elements.
  std::vector<std::pair<Instruction, int64_t>> prologue;
  std::vector<Instruction> body;
  std::vector<Total> totals;
  size_t register_bytes = 0;
  /// As in PlanStep.
  std::vector<std::pair<int, int>> overwrites;

  static LoopCode of(const Group& group, const Operations& operations, const Tiling& tiling);
};

}  // namespace tahr::cpu
