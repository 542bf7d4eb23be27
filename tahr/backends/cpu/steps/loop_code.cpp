// Compiles a group of fused operations to instructions on blocks.

#include "tahr/backends/cpu/steps/loop_code.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "tahr/backends/cpu/simd/level.h"

namespace tahr::cpu {
namespace {

using Kind = Operation::Kind;

/// A handful of blocks of this size fit in the first-level cache.
constexpr int64_t kBlock = 768;
constexpr int64_t kWidestBlock = 2048;

/// Tasks are many, for an even share among threads, and short, which keeps sums accurate.
constexpr int64_t kWantedTasks = 64;
constexpr int64_t kMostStripesPerRun = 64;
constexpr int64_t kLeastRowsPerRun = 16;

Op combining_op(Op reduction) {
  switch (reduction) {
    case Op::ReduceMax: return Op::Max;
    case Op::ReduceMin: return Op::Min;
    case Op::ReduceProd: return Op::Mul;
    default: return Op::Add;
  }
}

Formula formula_of(Op op, DType from, DType to) {
  using enum Formula;
  const auto by_type = [&](Formula of_floats, Formula of_integers) { return is_float(from) ? of_floats : of_integers; };
  switch (op) {
    case Op::Identity: return Copy;
    case Op::Select: return Select;
    case Op::Neg: return by_type(Neg, None);
    case Op::Abs: return by_type(Abs, None);
    case Op::Sqrt: return Sqrt;
    case Op::Add: return by_type(Add, IntAdd);
    case Op::Sub: return by_type(Sub, IntSub);
    case Op::Mul: return by_type(Mul, None);
    case Op::Div: return Div;
    case Op::Max: return by_type(Max, None);
    case Op::Min: return by_type(Min, None);
    case Op::Equal: return by_type(Equal, IntEqual);
    case Op::NotEqual: return by_type(NotEqual, None);
    case Op::Less: return by_type(Less, from == DType::UInt32 ? UnsignedLess : IntLess);
    case Op::LessEqual: return by_type(LessEqual, None);
    case Op::And: return And;
    case Op::Or: return Or;
    case Op::Not: return Not;
    case Op::Convert: return to != DType::Float32 || from == DType::UInt32 ? None : by_type(Copy, ToFloat);
    default: return None;
  }
}

class Coder {
 public:
  Coder(const Operations& operations, const Tiling& tiling) : operations_(operations), tiling_(tiling) {}

  LoopCode compile(const Group& group) {
    for (const auto& [operation, stored] : group.members) {
      if (operation->kind == Kind::Map) {
        add_map(*operation, stored);
      } else {
        add_fold(*operation);
      }
    }
    find_overwrites();
    code_.body.insert(code_.body.begin(), gathers_.begin(), gathers_.end());
    lay_out_registers();
    return std::move(code_);
  }

 private:
  struct Register {
    int64_t elements;
    /// The last instruction of the body that uses it; -1 if it lasts for the whole loop.
    int last_use;
  };

  Place new_register(bool is_lasting = false, int64_t elements = 0) {
    registers_.push_back({elements > 0 ? elements : tiling_.block, is_lasting ? -1 : 0});
    return {Place::kRegister, std::ssize(registers_) - 1};
  }

  static Place in_memory(const View& view) {
    return {view.value, view.layout.offset * view.width, view.layout.is_dense() ? view.width : 0};
  }

  /// A StridedCopy counts from a tensor's first element, so it needs to be told where that would be.
  static Place from_start(Place block, int width) {
    block.scale -= width;
    return block;
  }

  static Instruction mapping(simd::MapKernel kernel, Formula formula, const Place& from, const Place& to) {
    return {.in = {from}, .out = to, .map = kernel, .formula = formula};
  }

  static Instruction resizing(simd::MapKernel kernel, Formula of_bools, const View& view, const Place& from,
                              const Place& to) {
    // Bytes in a register move at another pace than the words that share it, so they go block by block.
    const bool is_in_memory = (of_bools == Formula::WidenBool ? from : to).value != Place::kRegister;
    return mapping(kernel, view.stored == DType::Bool && is_in_memory ? of_bools : Formula::None, from, to);
  }

  static Instruction copying(StridedCopy copy, const Place& from, const Place& to) {
    return {.kind = Instruction::Kind::Copy, .in = {from}, .out = to, .copy = std::move(copy)};
  }

  Place emit(Instruction instruction) { return code_.body.emplace_back(std::move(instruction)).out; }

  Place load(const View& view) {
    for (const auto& [layout, place] : loaded_[view.value]) {
      if (layout == view.layout) return place;
    }
    const bool is_dense = view.layout.is_dense();
    const bool is_uniform = !is_dense && view.layout.is_uniform();
    const bool is_fixed = is_uniform || (!is_dense && tiling_.keeps_phase(view.layout.period()));
    const int64_t count = is_uniform ? simd::kMostLanes : std::min(tiling_.block, view.layout.size());
    const auto add = [&](const Instruction& instruction) {
      if (is_fixed) {
        code_.prologue.emplace_back(instruction, count);
      } else {
        (is_dense ? code_.body : gathers_).push_back(instruction);
      }
    };
    const auto target = [&] { return new_register(is_fixed, is_fixed ? count : 0); };
    Place place = in_memory(view);
    if (!is_dense) {
      const Layout layout = is_uniform ? Layout::of({count}, {0}) : view.layout;
      const Place source = std::exchange(place, target());
      add(copying(StridedCopy::gathering(layout, view.width), source, from_start(place, view.width)));
    }
    if (view.width < 4) {
      const Place bytes = std::exchange(place, target());
      add(resizing(simd::widen_kernel(view.stored), Formula::WidenBool, view, bytes, place));
    }
    place.uniform = is_uniform;
    is_read_in_order_.try_emplace(view.value, true).first->second &= operations_.is_whole(view);
    loaded_[view.value].emplace_back(view.layout, place);
    return place;
  }

  /// The operand as a whole block, even if it is uniform.
  Place load_block(const View& view) {
    const Place place = load(view);
    if (!place.uniform) return place;
    const simd::MapKernel copy = simd::map_kernel(Op::Identity, DType::UInt32, DType::UInt32);
    return emit(mapping(copy, Formula::Copy, place, new_register()));
  }

  void store(Place place, const View& view) {
    const bool is_dense = view.layout.is_dense();
    if (view.width < 4) {
      place = emit(resizing(simd::narrow_kernel(view.stored), Formula::NarrowBool, view, place,
                            is_dense ? in_memory(view) : new_register()));
    }
    if (is_dense) return;
    emit(copying(StridedCopy::scattering(view.layout, view.width), from_start(place, view.width), in_memory(view)));
  }

  void add_map(const Operation& operation, bool stored) {
    const View& output = operation.outputs[0];
    const bool is_direct = stored && output.layout.is_dense() && output.width == 4;
    Place place;
    if (operation.op == Op::Identity && !is_direct) {
      place = stored ? load_block(operation.inputs[0]) : load(operation.inputs[0]);
    } else {
      const Node& node = *operation.node;
      const DType from = operation.op == Op::Identity ? DType::UInt32 : node.inputs.back().dtype();
      Instruction instruction{.arity = static_cast<int>(operation.inputs.size()),
                              .map = simd::map_kernel(operation.op, from, node.type().dtype),
                              .formula = formula_of(operation.op, from, node.type().dtype)};
      for (int i = 0; i < instruction.arity; ++i) instruction.in[i] = load(operation.inputs[i]);
      instruction.out = is_direct ? in_memory(output) : new_register();
      place = emit(instruction);
    }
    loaded_[output.value].emplace_back(output.layout, place);
    if (!stored) return;
    store(place, output);
    if (operations_.is_whole(output)) written_at_[output.value] = static_cast<int>(code_.body.size()) - 1;
  }

  void add_fold(const Operation& operation) {
    const DType dtype = operation.node->inputs[0].dtype();
    const View& output = operation.outputs[0];
    Instruction instruction{.in = {load_block(operation.inputs[0])}};
    if (operation.kind == Kind::RowFold) {
      instruction.kind = Instruction::Kind::Rows;
      instruction.rows = simd::row_kernel(operation.op, dtype);
      instruction.length = operation.extent.length;
      instruction.out = {output.value};
    } else {
      instruction.kind = Instruction::Kind::Accumulate;
      instruction.map = simd::map_kernel(combining_op(operation.op), dtype, dtype);
      if (operation.op == Op::ReduceSum && dtype == DType::Float32) instruction.formula = Formula::Accumulate;
      instruction.out = new_register(true);
      code_.totals.push_back({instruction.out, instruction.map, output, operation.extent.inner,
                              instruction.formula == Formula::Accumulate});
    }
    emit(instruction);
  }

  /// An output may replace an input of which each block is read in order, and no later than the output's is written.
  void find_overwrites() {
    std::vector<std::pair<int, int>> reads;
    std::map<int, int> last_read;
    for (int i = 0; i < std::ssize(code_.body); ++i) {
      for (const Place& place : code_.body[i].in) last_read[place.value] = i;
    }
    for (const auto& [input, in_order] : is_read_in_order_) {
      if (in_order) reads.emplace_back(last_read[input], input);
    }
    std::ranges::sort(reads);
    for (const auto& [output, written] : written_at_) {
      // The latest few are enough, and keep the list in proportion to the loop.
      auto read = std::ranges::upper_bound(reads, written, {}, &std::pair<int, int>::first);
      for (int tried = 0; tried < 8 && read != reads.begin(); ++tried) {
        const int input = (--read)->second;
        if (operations_.values[input].width == operations_.values[output].width) {
          code_.overwrites.emplace_back(output, input);
        }
      }
    }
  }

  template <class Visit>
  static void for_each_register(Instruction& instruction, const Visit& visit) {
    if (instruction.out.value == Place::kRegister) visit(instruction.out);
    for (int i = 0; i < instruction.arity; ++i) {
      if (instruction.in[i].value == Place::kRegister) visit(instruction.in[i]);
    }
  }

  /// Registers whose uses don't overlap share their memory, so that few are in the cache.
  void lay_out_registers() {
    for (int i = 0; i < std::ssize(code_.body); ++i) {
      for_each_register(code_.body[i], [&](const Place& place) {
        if (int& last_use = registers_[place.offset].last_use; last_use >= 0) last_use = i;
      });
    }
    std::vector<int64_t> offsets(registers_.size(), -1);
    std::vector<int64_t> spare;
    int now = -1;
    const auto lay_out = [&](Place& place) {
      Register& own = registers_[place.offset];
      int64_t& offset = offsets[place.offset];
      if (offset < 0 && own.last_use >= 0 && !spare.empty()) {
        offset = spare.back();
        spare.pop_back();
      } else if (offset < 0) {
        offset = static_cast<int64_t>(code_.register_bytes);
        code_.register_bytes += whole_lines(own.elements * sizeof(uint32_t));
      }
      if (now >= 0 && own.last_use == now) {
        spare.push_back(offset);
        own.last_use = -1;
      }
      place.offset = offset;
    };
    for (auto& [instruction, count] : code_.prologue) for_each_register(instruction, lay_out);
    for (now = 0; now < std::ssize(code_.body); ++now) for_each_register(code_.body[now], lay_out);
    for (LoopCode::Total& total : code_.totals) lay_out(total.accumulator);
  }

  const Operations& operations_;
  const Tiling& tiling_;
  LoopCode code_;
  /// The loads that take a call. They go first, so that they cut no machine code in two.
  std::vector<Instruction> gathers_;
  std::vector<Register> registers_;
  /// By value, the views of it that are at hand.
  std::map<int, std::vector<std::pair<Layout, Place>>> loaded_;
  std::map<int, bool> is_read_in_order_;
  std::map<int, int> written_at_;
};

}  // namespace

Tiling Tiling::of(const Group& group) {
  const int64_t size = group.last().loop_size();
  Tiling tiling{.segment = size};
  int64_t columns = 0;
  int64_t row = 1;
  for (const auto& [operation, stored] : group.members) {
    if (operation->kind == Kind::RowFold) row = operation->extent.length;
    if (operation->kind != Kind::ColumnFold) continue;
    columns = operation->extent.inner;
    tiling.segments = operation->extent.outer;
    tiling.segment = size / tiling.segments;
  }
  if (columns > kWidestBlock && row == 1) {
    tiling.stripe = columns;
    tiling.block = kBlock;
  } else {
    // Blocks hold whole rows of reductions and, where that keeps them small, of broadcast operands and of vectors.
    int64_t unit = std::max(row, columns);
    const auto include = [&](int64_t period) {
      if (period <= kWidestBlock && std::lcm(unit, period) <= kWidestBlock) unit = std::lcm(unit, period);
    };
    for (const auto& [operation, stored] : group.members) {
      for (const View& input : operation->inputs) {
        if (input.layout.period() < size) include(input.layout.period());
      }
    }
    include(simd::kMostLanes);
    tiling.stripe = tiling.block = std::min(std::max<int64_t>(kBlock / unit, 1) * unit, tiling.segment);
  }
  const int64_t least = std::max<int64_t>(divide_up(kLeastRowsPerRun * columns, tiling.stripe), 1);
  const int64_t blocks = divide_up(size, tiling.block);
  const int64_t tasks = divide_up(blocks, kWantedTasks * kMostStripesPerRun) * kWantedTasks;
  const int64_t stripes = columns > 0 ? divide_up(blocks, tasks) : blocks / (4 * tasks);
  tiling.stripes_per_run = std::clamp(stripes, least, kMostStripesPerRun);
  return tiling;
}

LoopCode LoopCode::of(const Group& group, const Operations& operations, const Tiling& tiling) {
  return Coder(operations, tiling).compile(group);
}

}  // namespace tahr::cpu
