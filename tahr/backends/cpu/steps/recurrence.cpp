// LSTM and GRU. Each thread takes blocks of rows through all the steps, so it never waits for another.

#include "tahr/backends/cpu/steps/recurrence.h"

#include <algorithm>
#include <array>
#include <span>

#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/gates.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/simd/level.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/core/log.h"
#include "tahr/graph/ops/recurrence.h"

namespace tahr::cpu {
namespace {

using namespace recurrence;
using simd::kSumSlots;
using simd::kTileColumns;
using simd::Rows;

/// Packing the weights costs about as much as multiplying so many rows by them.
constexpr int64_t kLeastRowSteps = 16;

/// So many weights stay in the second-level cache, beside a small block. More are worth a large one.
constexpr int64_t kMostCachedWeights = 1 << 17;
constexpr int64_t kSmallBlockRows = 36;
constexpr int64_t kLargeBlockRows = 96;

/// With fewer rows for each thread, weights that aren't cached are better shared out, as a scan's products do.
constexpr int64_t kLeastRowsPerThread = 4;

/// The weights' gradients take in as many steps at a time as have this many rows.
constexpr int64_t kChunkRows = 96;

constexpr int64_t whole_vectors(int64_t floats) { return divide_up(floats, simd::kMostLanes) * simd::kMostLanes; }

int64_t weight_count(const Node& node) {
  return node.inputs[kKernel].shape().elements() + node.inputs[kRecurrentKernel].shape().elements();
}

/// Calls `visit(first, count)` for each panel of a packed matrix, whose `columns` are whole vectors.
template <class Visit>
void for_each_panel(int64_t columns, const Visit& visit) {
  const int64_t vectors = columns / simd::kMostLanes;
  const int64_t panels = divide_up(columns, kTileColumns);
  for (int64_t panel = 0, first = 0; panel < panels; ++panel) {
    const int64_t end = vectors * (panel + 1) / panels * simd::kMostLanes;
    visit(first, end - first);
    first = end;
  }
}

/// What the two directions share.
class RecurrenceStep : public PlanStep {
 protected:
  /// The input or the state, with what multiplies it.
  struct Side {
    Operand weights;
    Operand dropout;
    int64_t width;
    /// None, one for all gates, or one for each.
    int64_t dropouts;
    /// In the scratch memory: a matrix for each gate.
    size_t packed = 0;

    bool is_state() const { return weights == kRecurrentKernel; }
  };

  /// Some rows of the batch.
  struct Block {
    const Addresses& frame;
    int64_t first;
    int64_t rows;
    /// The thread's own memory.
    float* own;
  };

  explicit RecurrenceStep(const Operation& operation)
      : inputs_(operation.inputs),
        outputs_(operation.outputs),
        spec_(operation.node->as<RecurrenceSpec>()),
        batch_(operation.node->inputs[kX].size(0)),
        length_(operation.node->inputs[kX].size(1)),
        units_(operation.node->inputs[kStates].size(1)),
        slot_(whole_vectors(units_)),
        sum_step_(padded_row(kSumSlots * slot_)) {
    const Tensors& operands = operation.node->inputs;
    sides_[0] = {kKernel, kInputDropout, operands[kX].size(2), operands[kInputDropout].size(0)};
    sides_[1] = {kRecurrentKernel, kStateDropout, units_, operands[kStateDropout].size(0)};
    wide_step_ = padded_row(std::max(sides_[0].width, units_));
    const int64_t weights = weight_count(*operation.node);
    threads_ = threads_to_multiply(static_cast<double>(weights) * static_cast<double>(batch_ * length_));
    parts_ = std::min<int64_t>(threads_, batch_);
    const int64_t most_rows = weights <= kMostCachedWeights ? kSmallBlockRows : kLargeBlockRows;
    blocks_per_part_ = divide_up(batch_, parts_ * most_rows);
    block_rows_ = divide_up(batch_, parts_ * blocks_per_part_);
  }

  /// Adds to each thread's own memory, and gives the offset in floats.
  int64_t reserve_own(int64_t floats) { return std::exchange(own_floats_, own_floats_ + whole_vectors(floats)); }
  void reserve_for_all_parts() { own_ = reserve_floats(parts_ * own_floats_); }
  float* own(const Addresses& frame, int64_t part) const { return frame.floats_at(own_) + part * own_floats_; }

  /// Calls `run(block)` on all threads, each after `start(own memory)`.
  template <class Start, class Run>
  void for_each_block(const Addresses& frame, const Start& start, const Run& run) const {
    share_evenly(parts_, threads_, [&](int64_t begin, int64_t end, int) {
      const int64_t blocks = parts_ * blocks_per_part_;
      for (int64_t block = begin * blocks_per_part_; block < end * blocks_per_part_; ++block) {
        float* memory = own(frame, block / blocks_per_part_);
        if (block % blocks_per_part_ == 0) start(memory);
        const int64_t first = batch_ * block / blocks;
        run(Block{frame, first, batch_ * (block + 1) / blocks - first, memory});
      }
    });
  }

  static bool is_present(const View& view) { return view.layout.size() > 0; }
  bool is_lstm() const { return spec_.cell == RecurrenceSpec::Cell::Lstm; }

  /// Where a gate's product with a side goes in a row of sums.
  int64_t slot_of(const Side& side, int gate) const {
    return slot_ * (!is_lstm() && side.is_state() && gate == 2 ? 3 : gate);
  }

  /// Calls `visit(offset in the bias, offset in a row of sums)` for each gate's part of the bias.
  template <class Visit>
  void for_each_bias(const Visit& visit) const {
    for (int64_t i = 0; i < inputs_[kBias].layout.size() / units_; ++i) {
      visit(i * units_, slot_of(sides_[i / spec_.gates()], static_cast<int>(i % spec_.gates())));
    }
  }

  /// The block's rows of a (batch, width) tensor.
  template <class T = const float>
  Rows<T> rows_of(const Block& block, const View& view) const {
    const int64_t width = view.layout.size() / batch_;
    return {block.frame.at<T>(view) + block.first * width, width};
  }

  /// The same of a (batch, time, width) tensor, at a step that counts in the order of the forward pass.
  template <class T = const float>
  Rows<T> rows_at(const Block& block, const View& view, int64_t step) const {
    if (!is_present(view)) return {};
    const Rows<T> rows = rows_of<T>(block, view);
    return {rows.first + (spec_.reverse ? length_ - 1 - step : step) * (rows.step / length_), rows.step};
  }

  /// What the side's weights multiply at a step, before dropout.
  Rows<const float> source(const Block& block, const Side& side, int64_t step) const {
    if (!side.is_state()) return rows_at(block, inputs_[kX], step);
    return step == 0 ? rows_of(block, inputs_[kStates]) : rows_at(block, sequence_, step - 1);
  }

  Rows<const float> dropout(const Block& block, const Side& side, int gate) const {
    if (side.dropouts == 0) return {};
    const int64_t row = gate % side.dropouts * batch_ + block.first;
    return {block.frame.at<float>(inputs_[side.dropout]) + row * side.width, side.width};
  }

  /// All but the sums, the cells and the bias. A block has a stretch of the tape to itself.
  simd::GateRows gate_rows(const Block& block, int64_t step) const {
    simd::GateRows gates{block.rows, units_, slot_, rows_at<const uint8_t>(block, inputs_[kMask], step),
                         source(block, sides_[1], step)};
    if (tape_.value >= 0) {
      const int64_t row = tape_row(spec_, units_);
      gates.tape = {block.frame.at<float>(tape_) + (block.first * length_ + step * block.rows) * row, row};
    }
    return gates;
  }

  /// Padding that all the rows have costs no products.
  static bool is_idle(const simd::GateRows& gates) {
    for (int64_t row = 0; gates.mask.first && row < gates.rows; ++row) {
      if (*gates.mask[row]) return false;
    }
    return gates.mask.first != nullptr;
  }

  /// A sequence's rows are too many and too far apart for the processor to see what comes next.
  template <class T>
  static void prefetch(const Block& block, Rows<T> rows, int64_t width) {
    for (int64_t row = 0; rows.first && row < block.rows; ++row) {
      for (int64_t i = 0; i < width; i += simd::kMostLanes) __builtin_prefetch(rows[row] + i, 0, 2);
    }
  }

  void copy(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to, bool adds = false) const {
    kernels_.scale(rows, columns, from, {}, to, adds);
  }

  /// Puts a state, or its gradient, into rows of whole vectors.
  void widen(const Block& block, const View& state, float* rows) const {
    std::fill_n(rows, block.rows * slot_, 0.0F);
    copy(block.rows, units_, rows_of(block, state), {rows, slot_});
  }

  int64_t packed_floats(const Side& side, bool transposed) const {
    return transposed ? units_ * whole_vectors(side.width) : side.width * slot_;
  }

  /// Copies each gate's weights into panels that a product reads from start to end.
  void pack(const Addresses& frame, bool transposed) const {
    const int64_t gates = spec_.gates();
    for (const Side& side : sides_) {
      const simd::Steps steps = transposed ? simd::Steps{1, gates * units_} : simd::Steps{gates * units_, 1};
      const int64_t depth = transposed ? units_ : side.width;
      const int64_t columns = transposed ? side.width : units_;
      share_parts(gates, depth, threads_, [&](int64_t gate, int64_t row, int64_t end, int) {
        const auto* from = frame.at<uint32_t>(inputs_[side.weights]) + gate * units_ + row * steps.row;
        auto* to = reinterpret_cast<uint32_t*>(frame.floats_at(side.packed)) + gate * packed_floats(side, transposed);
        for_each_panel(whole_vectors(columns), [&](int64_t first, int64_t count) {
          uint32_t* panel = to + first * depth + row * count;
          if (first + count > columns) std::fill_n(panel, (end - row) * count, 0);
          simd::block_kernels().copy(from + first * steps.column, steps, panel, {count, 1}, end - row,
                                     std::min(count, columns - first));
        });
      });
    }
  }

  /// to = from · the gate's packed weights, or adds that.
  void multiply(const Block& block, const Side& side, int gate, bool transposed, Rows<float> from, Rows<float> to,
                bool adds) const {
    const float* packed = block.frame.floats_at(side.packed) + gate * packed_floats(side, transposed);
    const int64_t depth = transposed ? units_ : side.width;
    for_each_panel(transposed ? whole_vectors(side.width) : slot_, [&](int64_t first, int64_t count) {
      multiply_({block.rows, depth, count, from.first, from.step, 1, packed + first * depth, count, to.first + first,
                 to.step, adds});
    });
  }

  const std::vector<View> inputs_;
  const std::vector<View> outputs_;
  const RecurrenceSpec spec_;
  const int64_t batch_, length_, units_, slot_, sum_step_;
  /// The distance between rows that can hold either side.
  int64_t wide_step_;
  std::array<Side, 2> sides_;
  /// The outputs of all steps.
  View sequence_;
  View tape_;
  int threads_;
  int64_t parts_, block_rows_;
  const simd::GateKernels& kernels_ = simd::gate_kernels();
  const decltype(simd::GemmKernels::multiply) multiply_ = simd::gemm_kernels().multiply;

 private:
  int64_t blocks_per_part_;
  int64_t own_floats_ = 0;
  size_t own_ = 0;
};

class Forward : public RecurrenceStep {
 public:
  explicit Forward(const Operation& operation) : RecurrenceStep(operation) {
    sequence_ = outputs_.front();
    if (std::ssize(outputs_) > 1 + spec_.states()) tape_ = outputs_.back();
    for (Side& side : sides_) side.packed = reserve_floats(spec_.gates() * packed_floats(side, false));
    reserve_for_all_parts();
  }

  void run(const Addresses& frame) override {
    pack(frame, false);
    const auto lay_out_bias = [&](float* memory) {
      std::fill_n(memory + bias_, kSumSlots * slot_, 0.0F);
      for_each_bias([&](int64_t from, int64_t to) {
        copy(1, units_, {frame.at<float>(inputs_[kBias]) + from}, {memory + bias_ + to}, true);
      });
    };
    for_each_block(frame, lay_out_bias, [&](const Block& block) { run_block(block); });
  }

 private:
  void run_block(const Block& block) const {
    if (is_lstm()) widen(block, inputs_[kStates + 1], block.own + cells_);
    for (int64_t step = 0; step < length_; ++step) {
      simd::GateRows gates = gate_rows(block, step);
      gates.sums = {block.own + sums_, sum_step_};
      gates.cells = block.own + cells_;
      gates.bias = block.own + bias_;
      if (step + 1 < length_) prefetch(block, source(block, sides_[0], step + 1), sides_[0].width);
      if (!is_idle(gates)) add_up(block, step, gates.sums);
      (is_lstm() ? kernels_.lstm : kernels_.gru)(gates, rows_at<float>(block, sequence_, step));
    }
    copy(block.rows, units_, source(block, sides_[1], length_), rows_of<float>(block, outputs_[1]));
    if (is_lstm()) copy(block.rows, units_, {block.own + cells_, slot_}, rows_of<float>(block, outputs_[2]));
  }

  void add_up(const Block& block, int64_t step, Rows<float> sums) const {
    const Rows<float> kept{block.own + kept_, wide_step_};
    for (const Side& side : sides_) {
      for (int gate = 0; gate < spec_.gates(); ++gate) {
        if (gate == 0 || side.dropouts > 1) {
          kernels_.scale(block.rows, side.width, source(block, side, step), dropout(block, side, gate), kept, false);
        }
        const int64_t slot = slot_of(side, gate);
        const bool adds = side.is_state() && slot == slot_of(sides_[0], gate);
        multiply(block, side, gate, false, kept, {sums.first + slot, sums.step}, adds);
      }
    }
  }

  const int64_t kept_ = reserve_own(block_rows_ * wide_step_);
  const int64_t sums_ = reserve_own(block_rows_ * sum_step_);
  const int64_t cells_ = reserve_own(block_rows_ * slot_);
  const int64_t bias_ = reserve_own(kSumSlots * slot_);
};

class Backward : public RecurrenceStep {
 public:
  explicit Backward(const Operation& operation) : RecurrenceStep(operation) {
    sequence_ = inputs_[inputs_.size() - 2];
    tape_ = inputs_.back();
    for (Side& side : sides_) side.packed = reserve_floats(spec_.gates() * packed_floats(side, true));
    reserve_for_all_parts();
  }

  void run(const Addresses& frame) override {
    pack(frame, true);
    for_each_block(
        frame, [&](float* memory) { std::fill_n(memory + totals_, total_floats_, 0.0F); },
        [&](const Block& block) { run_block(block); });
    for (const Side& side : sides_) give_weight_gradient(frame, side);
    for_each_bias([&](int64_t to, int64_t from) {
      for (int64_t part = 0; part < parts_; ++part) {
        copy(1, units_, {own(frame, part) + totals_ + from}, {frame.at<float>(outputs_[kBias]) + to}, part > 0);
      }
    });
  }

 private:
  /// Where a thread adds up the gradient of one gate's weights, after that of the bias.
  int64_t total_of(const Side& side, int gate) const {
    return totals_ + slot_ * (kSumSlots + (side.is_state() ? spec_.gates() * sides_[0].width : 0) + gate * side.width);
  }

  void give_weight_gradient(const Addresses& frame, const Side& side) const {
    const int64_t step = spec_.gates() * units_;
    share_parts(spec_.gates(), side.width, threads_, [&](int64_t gate, int64_t first, int64_t end, int) {
      const Rows<float> to{frame.at<float>(outputs_[side.weights]) + first * step + gate * units_, step};
      const int64_t from = total_of(side, static_cast<int>(gate)) + first * slot_;
      for (int64_t part = 0; part < parts_; ++part)
        copy(end - first, units_, {own(frame, part) + from, slot_}, to, part > 0);
    });
  }

  void run_block(const Block& block) const {
    const int cotangents = operand_count(spec_);
    const View& given = inputs_[cotangents + spec_.states()];
    float* carried = block.own + states_;
    for (int i = 0; i < spec_.states(); ++i) widen(block, inputs_[cotangents + i], carried + i * block_rows_ * slot_);
    std::array<int64_t, kChunkRows> waiting;
    int64_t count = 0;
    int64_t step = length_ - 1;
    for (; step >= 0 && (is_present(given) || !may_end_early_ || !has_vanished(block)); --step) {
      simd::GateRows gates = gate_rows(block, step);
      gates.sums = {block.own + sums_ + count * block.rows * sum_step_, sum_step_};
      gates.cells = carried + block_rows_ * slot_;
      gates.bias = block.own + totals_;
      (is_lstm() ? kernels_.lstm_backward : kernels_.gru_backward)(gates, rows_at(block, given, step), carried);
      if (is_idle(gates)) {
        clear_input_gradient(block, step);
        continue;
      }
      for (const Side& side : sides_) prefetch(block, source(block, side, step), side.width);
      pull_back(block, sides_[1], gates.sums, {carried, slot_});
      if (is_present(outputs_[kX])) pull_back(block, sides_[0], gates.sums, rows_at<float>(block, outputs_[kX], step));
      waiting[count++] = step;
      if (count == chunk_steps_) add_weight_gradients(block, std::span(waiting).first(std::exchange(count, 0)));
    }
    if (count > 0) add_weight_gradients(block, std::span(waiting).first(count));
    for (; step >= 0; --step) clear_input_gradient(block, step);
    for (int i = 0; i < spec_.states(); ++i) {
      copy(block.rows, units_, {carried + i * block_rows_ * slot_, slot_},
           rows_of<float>(block, outputs_[kStateGradients + i]));
    }
  }

  /// Whether the states' gradients have all shrunk to exactly zero, so that earlier steps would add nothing.
  bool has_vanished(const Block& block) const {
    for (int64_t i = 0; i < spec_.states(); ++i) {
      const std::span<const float> gradient(block.own + states_ + i * block_rows_ * slot_, block.rows * slot_);
      if (std::ranges::any_of(gradient, [](float value) { return value != 0; })) return false;
    }
    return true;
  }

  void clear_input_gradient(const Block& block, int64_t step) const {
    const Rows<float> rows = rows_at<float>(block, outputs_[kX], step);
    for (int64_t row = 0; rows.first && row < block.rows; ++row) std::fill_n(rows[row], sides_[0].width, 0.0F);
  }

  /// Takes the gradients of the sums through a side's weights and dropout. That of the state is added to `to`.
  void pull_back(const Block& block, const Side& side, Rows<float> sums, Rows<float> to) const {
    const Rows<float> product{block.own + kept_, wide_step_};
    const bool each_alone = side.dropouts > 1;
    for (int gate = 0; gate < spec_.gates(); ++gate) {
      multiply(block, side, gate, true, {sums.first + slot_of(side, gate), sums.step}, product,
               gate > 0 && !each_alone);
      if (!each_alone && gate + 1 < spec_.gates()) continue;
      kernels_.scale(block.rows, side.width, {product.first, product.step}, dropout(block, side, gate), to,
                     side.is_state() || (each_alone && gate > 0));
    }
  }

  void add_weight_gradients(const Block& block, std::span<const int64_t> steps) const {
    const Rows<float> kept{block.own + kept_, wide_step_};
    for (const Side& side : sides_) {
      for (int gate = 0; gate < spec_.gates(); ++gate) {
        for (int64_t i = 0; (gate == 0 || side.dropouts > 1) && i < std::ssize(steps); ++i) {
          kernels_.scale(block.rows, side.width, source(block, side, steps[i]), dropout(block, side, gate),
                         {kept[i * block.rows], kept.step}, false);
        }
        multiply_({side.width, std::ssize(steps) * block.rows, slot_, kept.first, 1, kept.step,
                   block.own + sums_ + slot_of(side, gate), sum_step_, block.own + total_of(side, gate), slot_, true});
      }
    }
  }

  const bool may_end_early_ = environment("TAHR_END_EARLY") != "0";
  const int64_t chunk_steps_ = std::max<int64_t>(kChunkRows / block_rows_, 1);
  const int64_t total_floats_ = slot_ * (kSumSlots + spec_.gates() * (sides_[0].width + units_));
  const int64_t kept_ = reserve_own(chunk_steps_ * block_rows_ * wide_step_);
  const int64_t sums_ = reserve_own(chunk_steps_ * block_rows_ * sum_step_);
  const int64_t states_ = reserve_own(2 * block_rows_ * slot_);
  const int64_t totals_ = reserve_own(total_floats_);
};

}  // namespace

bool suits_recurrence_kernels(const Node& node, int threads) {
  const RecurrenceSpec::Cell cell = node.as<RecurrenceSpec>().cell;
  if (cell != RecurrenceSpec::Cell::Lstm && cell != RecurrenceSpec::Cell::Gru) return false;
  const Tensor& x = node.inputs[kX];
  const bool has_rows_for_all = threads == 1 || x.size(0) >= kLeastRowsPerThread * threads;
  return x.size(0) * x.size(1) >= kLeastRowSteps && (has_rows_for_all || weight_count(node) <= 2 * kMostCachedWeights);
}

int64_t tape_row(const RecurrenceSpec& spec, int64_t units) {
  return whole_vectors(units) * (spec.cell == RecurrenceSpec::Cell::Lstm ? simd::kLstmTapeSlots : simd::kGruTapeSlots);
}

StepPtr make_recurrence(const Operation& operation) {
  if (operation.op == Op::Recurrence) return std::make_unique<Forward>(operation);
  return std::make_unique<Backward>(operation);
}

}  // namespace tahr::cpu
