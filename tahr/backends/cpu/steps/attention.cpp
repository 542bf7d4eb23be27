#include "tahr/backends/cpu/steps/attention.h"

#include <cmath>

#include "tahr/backends/cpu/simd/attention.h"
#include "tahr/backends/cpu/simd/blocks.h"
#include "tahr/backends/cpu/simd/gemm.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/graph/ops/attention.h"

namespace tahr::cpu {
namespace {

using simd::kTileQueries;

/// A tile of scores and one of their gradients fit in the first-level cache.
constexpr int64_t kTileKeys = 48;
constexpr int64_t kTileFloats = kTileKeys * kTileQueries;

/// What lies this far below a query's largest score has a weight of exactly zero.
constexpr float kNegligible = 110;

/// An operand as one matrix for each head of each row of the batch. What is broadcast has a step of zero.
class Matrices {
 public:
  Matrices() = default;
  Matrices(const View& view, const Shape& shape, const Shape& batch) : view_(view) {
    Strides strides = *view.layout.strides_for(shape);
    for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] *= shape[axis] > 1;
    steps = {strides[batch.size()], strides.back()};
    offsets_ = {0};
    for (int axis = batch.rank() - 1; axis >= 0; --axis) {
      const size_t inner = offsets_.size();
      for (size_t i = inner; i < inner * batch[axis]; ++i) offsets_.push_back(offsets_[i - inner] + strides[axis]);
    }
  }

  explicit operator bool() const { return !offsets_.empty(); }

  template <class T>
  T* at(const Addresses& frame, int64_t matrix, int64_t row = 0, int64_t column = 0) const {
    return frame.at<T>(view_) + offsets_[matrix] + row * steps.row + column * steps.column;
  }

  simd::Steps swapped() const { return {steps.column, steps.row}; }

  simd::Steps steps;

 private:
  View view_;
  std::vector<int64_t> offsets_;
};

/// What both directions share. A task is one matrix, or some of its blocks of queries where matrices are few.
class TiledAttention : public PlanStep {
 protected:
  /// The scores of some queries with some keys.
  struct Tile {
    const Addresses& frame;
    int64_t matrix;
    int64_t first_query;
    int64_t queries;
    int64_t first_key = 0;
    int64_t keys = 0;

    int64_t lanes() const { return divide_up(queries, 16) * 16; }
  };

  enum class Sight : uint8_t { None, Some, All };

  explicit TiledAttention(const Operation& operation)
      : spec_(operation.node->as<AttentionSpec>()), outputs_(operation.outputs) {
    using namespace attention;
    const Tensors& operands = operation.node->inputs;
    const Shape batch = operands[kQuery].shape().sub(0, -2);
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool is_matrices = operands[i].rank() > 1;
      inputs_.push_back(is_matrices ? Matrices(operation.inputs[i], operands[i].shape(), batch) : Matrices());
    }
    if (operands[kKept].dtype() == DType::UInt32) dropout_words_ = operation.inputs[kKept];
    matrices_ = batch.elements();
    queries_ = operands[kQuery].size(-2);
    keys_ = operands[kKey].size(-2);
    depth_ = operands[kKey].size(-1);
    width_ = operands[kValue].size(-1);
    threads_ = threads_to_multiply(static_cast<double>(matrices_ * queries_) *
                                   static_cast<double>(keys_ * (depth_ + width_ + 32)));
    // Four tasks a thread even out, unless the matrices do so by themselves.
    const int64_t wanted = matrices_ % threads_ == 0 ? 1 : divide_up(int64_t{4} * threads_, matrices_);
    parts_ = std::min(wanted, divide_up(queries_, kTileQueries));
  }

  /// Adds to each thread's own memory, and gives the offset in floats.
  int64_t reserve_own(int64_t floats) { return std::exchange(own_floats_, own_floats_ + divide_up(floats, 16) * 16); }

  void reserve_common() {
    dense_keys_ = reserve_own(keys_ * depth_);
    dense_values_ = reserve_own(keys_ * width_);
    query_columns_ = reserve_own(depth_ * kTileQueries);
    scores_ = reserve_own(kTileFloats);
    factors_ = reserve_own(kTileFloats);
    reserve_floats(threads_ * own_floats_);
  }

  /// Calls `run(block of queries, part, own memory)`, with the matrix's keys and values in that memory.
  template <class Run>
  void for_each_block(const Addresses& frame, const Run& run) const {
    share_on_demand(matrices_ * parts_, threads_, [&](int64_t task, int64_t, int thread) {
      float* own = frame.floats_at(0) + thread * own_floats_;
      const int64_t matrix = task / parts_;
      const Matrices& key = inputs_[attention::kKey];
      const Matrices& value = inputs_[attention::kValue];
      copy(key.at<float>(frame, matrix), key.steps, own + dense_keys_, {depth_, 1}, keys_, depth_);
      copy(value.at<float>(frame, matrix), value.steps, own + dense_values_, {width_, 1}, keys_, width_);
      for (int64_t first = task % parts_ * kTileQueries; first < queries_; first += parts_ * kTileQueries) {
        const Tile block{frame, matrix, first, std::min(kTileQueries, queries_ - first)};
        load_columns(inputs_[attention::kQuery], block, depth_, own + query_columns_);
        scale(own + query_columns_, depth_ * kTileQueries);
        run(block, task % parts_, own);
      }
    });
  }

  /// Calls `visit(tile, its scores)` along the keys. Gives whether it passed over any tile that is wholly hidden.
  template <class Visit>
  bool for_each_tile(Tile tile, bool may_skip, float* own, const Visit& visit) const {
    bool has_skipped = false;
    for (tile.first_key = 0; tile.first_key < keys_; tile.first_key += kTileKeys) {
      tile.keys = std::min(kTileKeys, keys_ - tile.first_key);
      const Sight sight = sight_of(tile);
      if (sight == Sight::None && may_skip) {
        has_skipped = true;
        continue;
      }
      float* scores = own + scores_;
      multiply({tile.keys, depth_, tile.lanes(), own + dense_keys_ + tile.first_key * depth_, depth_, 1,
                own + query_columns_, kTileQueries, scores, kTileQueries});
      if (inputs_[attention::kBias]) add_bias(tile, scores, own + factors_);
      if (sight != Sight::All) hide(tile, scores);
      visit(tile, simd::ScoreTile{scores, tile.keys, tile.lanes(), factors_of(tile, own + factors_),
                                  sight == Sight::All ? NAN : fill(), spec_.zeroes_hidden});
    }
    return has_skipped;
  }

  /// Whether some query sees so little that what is hidden from it has weight.
  bool needs_hidden_tiles(const float* largest, int64_t queries) const {
    return std::any_of(largest, largest + queries, [&](float score) {
      return score <= fill() + kNegligible && !(spec_.zeroes_hidden && score <= fill());
    });
  }

  /// A block's rows as the columns of a tile, with zeros beside them.
  void load_columns(const Matrices& from, const Tile& block, int64_t rows, float* to) const {
    if (block.queries < kTileQueries) std::fill_n(to, rows * kTileQueries, 0);
    copy(from.at<float>(block.frame, block.matrix, block.first_query), from.swapped(), to, {kTileQueries, 1}, rows,
         block.queries);
  }

  void scale(float* values, int64_t count) const {
    const auto factor = static_cast<float>(spec_.scale);
    for (int64_t i = 0; i < count; ++i) values[i] *= factor;
  }

  void copy(const float* from, simd::Steps from_steps, float* to, simd::Steps to_steps, int64_t rows,
            int64_t columns) const {
    copy_(reinterpret_cast<const uint32_t*>(from), from_steps, reinterpret_cast<uint32_t*>(to), to_steps, rows,
          columns);
  }

  /// The block's first row in a dense result with rows of this length.
  float* result(size_t index, const Tile& block, int64_t length) const {
    return block.frame.at<float>(outputs_[index]) + (block.matrix * queries_ + block.first_query) * length;
  }

  const AttentionSpec spec_;
  const std::vector<View> outputs_;
  const simd::AttentionKernels& kernels_ = simd::attention_kernels();
  void (*const multiply)(const simd::Gemm&) = simd::gemm_kernels().multiply;
  std::vector<Matrices> inputs_;
  int64_t matrices_, queries_, keys_, depth_, width_, parts_;
  int threads_;
  int64_t dense_keys_ = 0, dense_values_ = 0, query_columns_ = 0;

 private:
  float fill() const { return static_cast<float>(spec_.fill); }

  Sight sight_of(const Tile& tile) const {
    if (spec_.is_causal && tile.first_key >= tile.first_query + tile.queries) return Sight::None;
    bool sees_all = !spec_.is_causal || tile.first_key + tile.keys <= tile.first_query + 1;
    for (const Matrices* mask : {&inputs_[attention::kMask], &inputs_[attention::kOtherMask]}) {
      if (!*mask) continue;
      const auto [row_step, column_step] = mask->steps;
      const int64_t rows = row_step == 0 ? 1 : tile.queries;
      const int64_t columns = column_step == 0 ? 1 : tile.keys;
      const uint8_t* row = mask->at<uint8_t>(tile.frame, tile.matrix, tile.first_query, tile.first_key);
      // A flag is 0 or 1, so eight that lie side by side are read at once.
      constexpr uint64_t kAllSet = 0x0101010101010101;
      const int64_t in_words = column_step == 1 ? columns / 8 * 8 : 0;
      uint64_t any = 0;
      uint64_t all = kAllSet;
      for (int64_t i = 0; i < rows; ++i, row += row_step) {
        for (int64_t j = 0; j < in_words; j += 8) {
          uint64_t flags = 0;
          std::memcpy(&flags, row + j, sizeof flags);
          any |= flags;
          all &= flags;
        }
        for (int64_t j = in_words; j < columns; ++j) {
          any |= row[j * column_step];
          all &= row[j * column_step] * kAllSet;
        }
      }
      if (any == 0) return Sight::None;
      sees_all &= all == kAllSet;
    }
    return sees_all ? Sight::All : Sight::Some;
  }

  /// Calls `set(place in the tile, flag)` for each query and key.
  template <class Set>
  static void for_each_flag(const Matrices& flags, const Tile& tile, const Set& set) {
    const int64_t step = flags.steps.row;
    for (int64_t key = 0; key < tile.keys; ++key) {
      const uint8_t* column = flags.at<uint8_t>(tile.frame, tile.matrix, tile.first_query, tile.first_key + key);
      for (int64_t query = 0; query < tile.queries; ++query) set(key * kTileQueries + query, column[query * step] != 0);
    }
  }

  void hide(const Tile& tile, float* scores) const {
    const float hidden = fill();
    for (int64_t key = 0; spec_.is_causal && key < tile.keys; ++key)
      std::fill_n(scores + key * kTileQueries,
                  std::clamp<int64_t>(tile.first_key + key - tile.first_query, 0, tile.queries), hidden);
    for (const Matrices* mask : {&inputs_[attention::kMask], &inputs_[attention::kOtherMask]}) {
      if (*mask)
        for_each_flag(*mask, tile, [=](int64_t at, bool is_seen) { scores[at] = is_seen ? scores[at] : hidden; });
    }
  }

  void add_bias(const Tile& tile, float* scores, float* room) const {
    const Matrices& bias = inputs_[attention::kBias];
    if (tile.queries < kTileQueries) std::fill_n(room, kTileFloats, 0);
    copy(bias.at<float>(tile.frame, tile.matrix, tile.first_query, tile.first_key), bias.swapped(), room,
         {kTileQueries, 1}, tile.keys, tile.queries);
    for (int64_t i = 0; i < tile.keys * kTileQueries; ++i) scores[i] += room[i];
  }

  const float* factors_of(const Tile& tile, float* factors) const {
    const auto factor = static_cast<float>(spec_.keep_factor);
    if (dropout_words_) {
      const uint32_t* words = tile.frame.at<uint32_t>(*dropout_words_);
      const auto first =
          static_cast<uint32_t>(words[2] + (tile.matrix * queries_ + tile.first_query) * keys_ + tile.first_key);
      kernels_.draw_factors({{words[0], words[1]}, first, static_cast<uint32_t>(keys_), words[3], factor}, factors,
                            tile.keys, tile.lanes());
      return factors;
    }
    if (!inputs_[attention::kKept]) return nullptr;
    std::fill_n(factors, kTileFloats, 0);
    for_each_flag(inputs_[attention::kKept], tile,
                  [=](int64_t at, bool is_kept) { factors[at] = is_kept ? factor : 0; });
    return factors;
  }

  const decltype(simd::BlockKernels::copy) copy_ = simd::block_kernels().copy;
  std::optional<View> dropout_words_;
  int64_t own_floats_ = 0, scores_ = 0, factors_ = 0;
};

class ForwardAttention : public TiledAttention {
 public:
  explicit ForwardAttention(const Operation& operation)
      : TiledAttention(operation), sums_(reserve_own(width_ * kTileQueries)) {
    reserve_common();
  }

  void run(const Addresses& frame) override {
    for_each_block(frame, [&](const Tile& block, int64_t /*part*/, float* own) { run_block(block, own); });
  }

 private:
  void run_block(const Tile& block, float* own) const {
    float largest[kTileQueries];
    float total[kTileQueries];
    float* sums = own + sums_;
    const auto add_up = [&](bool may_skip) {
      std::ranges::fill(largest, std::numeric_limits<float>::lowest());
      std::ranges::fill(total, 0);
      std::fill_n(sums, width_ * kTileQueries, 0);
      return for_each_tile(block, may_skip, own, [&](const Tile& tile, const simd::ScoreTile& scores) {
        kernels_.weigh(scores, largest, total, sums, width_);
        multiply({width_, tile.keys, tile.lanes(), own + dense_values_ + tile.first_key * width_, 1, width_,
                  scores.scores, kTileQueries, sums, kTileQueries, true});
      });
    };
    if (add_up(true) && needs_hidden_tiles(largest, block.queries)) add_up(false);
    float* statistics = result(1, block, 2);
    for (int64_t query = 0; query < block.queries; ++query) {
      statistics[2 * query] = largest[query];
      statistics[2 * query + 1] = total[query] = total[query] == 0 && spec_.zeroes_hidden ? 0 : 1 / total[query];
    }
    for (int64_t row = 0; row < width_; ++row) {
      for (int64_t query = 0; query < kTileQueries; ++query) sums[row * kTileQueries + query] *= total[query];
    }
    copy(sums, {1, kTileQueries}, result(0, block, width_), {width_, 1}, block.queries, width_);
  }

  const int64_t sums_;
};

class BackwardAttention : public TiledAttention {
 public:
  explicit BackwardAttention(const Operation& operation)
      : TiledAttention(operation),
        query_rows_(reserve_own(kTileQueries * depth_)),
        cotangent_rows_(reserve_own(kTileQueries * width_)),
        cotangent_columns_(reserve_own(width_ * kTileQueries)),
        output_columns_(reserve_own(width_ * kTileQueries)),
        d_query_(reserve_own(depth_ * kTileQueries)),
        d_scores_(reserve_own(kTileFloats)) {
    reserve_common();
    partials_ = reserve_floats(matrices_ * (parts_ - 1) * keys_ * (depth_ + width_));
  }

  void run(const Addresses& frame) override {
    for_each_block(frame, [&](const Tile& block, int64_t part, float* own) { run_block(block, part, own); });
    if (parts_ == 1) return;
    share_evenly(matrices_ * keys_, threads_, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        for (const auto& [index, length] : {std::pair(attention::kKey, depth_), std::pair(attention::kValue, width_)}) {
          float* sum = sums(frame, index, row / keys_, 0) + row % keys_ * length;
          for (int64_t part = 1; part < parts_; ++part) {
            const float* share = sums(frame, index, row / keys_, part) + row % keys_ * length;
            for (int64_t i = 0; i < length; ++i) sum[i] += share[i];
          }
        }
      }
    });
  }

 private:
  /// Where a task adds up the gradients of the keys, or of the values.
  float* sums(const Addresses& frame, attention::Operand index, int64_t matrix, int64_t part) const {
    const bool is_key = index == attention::kKey;
    if (part == 0) return frame.at<float>(outputs_[index]) + matrix * keys_ * (is_key ? depth_ : width_);
    return frame.floats_at(partials_) +
           ((matrix * (parts_ - 1) + part - 1) * (depth_ + width_) + (is_key ? 0 : depth_)) * keys_;
  }

  void run_block(const Tile& block, int64_t part, float* own) const {
    using namespace attention;
    float* d_keys = sums(block.frame, kKey, block.matrix, part);
    float* d_values = sums(block.frame, kValue, block.matrix, part);
    if (block.first_query == part * kTileQueries) {
      std::fill_n(d_keys, keys_ * depth_, 0);
      std::fill_n(d_values, keys_ * width_, 0);
    }
    float statistics[2 * kTileQueries];
    float expected[kTileQueries] = {};
    load_columns(inputs_[kStatistics], block, 2, statistics);
    load_columns(inputs_[kCotangent], block, width_, own + cotangent_columns_);
    load_columns(inputs_[kOutput], block, width_, own + output_columns_);
    for (int64_t row = 0; row < width_ * kTileQueries; row += kTileQueries) {
      for (int64_t i = 0; i < kTileQueries; ++i)
        expected[i] += own[cotangent_columns_ + row + i] * own[output_columns_ + row + i];
    }
    copy(own + query_columns_, {1, kTileQueries}, own + query_rows_, {depth_, 1}, block.queries, depth_);
    copy(own + cotangent_columns_, {1, kTileQueries}, own + cotangent_rows_, {width_, 1}, block.queries, width_);
    std::fill_n(own + d_query_, depth_ * kTileQueries, 0);
    float* d_bias = outputs_[kBias].layout.size() > 0 ? result(kBias, block, keys_) : nullptr;
    if (d_bias) std::fill_n(d_bias, block.queries * keys_, 0);

    float* gradients = own + d_scores_;
    const auto pull_back = [&](const Tile& tile, const simd::ScoreTile& scores) {
      const int64_t first = tile.first_key;
      multiply({tile.keys, width_, tile.lanes(), own + dense_values_ + first * width_, width_, 1,
                own + cotangent_columns_, kTileQueries, gradients, kTileQueries});
      kernels_.pull_back(scores, gradients, statistics, statistics + kTileQueries, expected);
      multiply({tile.keys, tile.queries, width_, scores.scores, kTileQueries, 1, own + cotangent_rows_, width_,
                d_values + first * width_, width_, true});
      multiply({tile.keys, tile.queries, depth_, gradients, kTileQueries, 1, own + query_rows_, depth_,
                d_keys + first * depth_, depth_, true});
      multiply({depth_, tile.keys, tile.lanes(), own + dense_keys_ + first * depth_, 1, depth_, gradients, kTileQueries,
                own + d_query_, kTileQueries, true});
      if (d_bias) copy(gradients, {1, kTileQueries}, d_bias + first, {keys_, 1}, tile.queries, tile.keys);
    };
    for_each_tile(block, !needs_hidden_tiles(statistics, block.queries), own, pull_back);
    scale(own + d_query_, depth_ * kTileQueries);
    copy(own + d_query_, {1, kTileQueries}, result(kQuery, block, depth_), {depth_, 1}, block.queries, depth_);
  }

  const int64_t query_rows_, cotangent_rows_, cotangent_columns_, output_columns_, d_query_, d_scores_;
  size_t partials_;
};

/// Undefined unless the mask is `random_bits(...) < threshold`, for each score.
Tensor dropout_words(const Tensors& operands) {
  Tensor kept = operands[attention::kKept];
  const int64_t scores = operands[attention::kQuery].shape().sub(0, -1).elements() * operands[attention::kKey].size(-2);
  while (kept.node().op == Op::Reshape) kept = Tensor(kept.node().inputs[0]);
  const Node& comparison = kept.node();
  if (comparison.op != Op::Less || kept.shape().elements() != scores) return {};
  const Node& bits = comparison.inputs[0].node();
  const Node& threshold = comparison.inputs[1].node();
  if (bits.op != Op::RandomBits || threshold.op != Op::Broadcast || threshold.inputs[0].rank() > 0) return {};
  const Tensor first = bits.inputs.size() > 1 ? bits.inputs[1] : scalar(0, DType::UInt32);
  return ops::concatenate({bits.inputs[0], ops::ravel(first), ops::ravel(threshold.inputs[0])});
}

}  // namespace

Graph with_attention_drawing_dropout(const Graph& graph) {
  if (std::ranges::none_of(ordered_nodes(graph.results), is_attention, &Node::op)) return graph;
  return rewrite(graph, [](const Node& node, Tensors inputs) {
    const Tensor words = is_attention(node.op) ? dropout_words(inputs) : Tensor();
    if (words.defined()) inputs[attention::kKept] = words;
    return clone(node, std::move(inputs));
  });
}

StepPtr make_attention(const Operation& operation) {
  if (operation.op == Op::Attention) return std::make_unique<ForwardAttention>(operation);
  return std::make_unique<BackwardAttention>(operation);
}

}  // namespace tahr::cpu
