#pragma once

#include <cstdint>

/// What attention does to one tile of scores between its products. A tile has a row for each key, so that all that
/// belongs to one query stays in one lane.
namespace tahr::cpu::simd {

/// The floats in a tile's row, and in each array that has a value for each query.
inline constexpr int64_t kTileQueries = 64;

struct ScoreTile {
  float* scores;
  int64_t keys;
  /// A multiple of 16.
  int64_t queries;
  /// Dropout's, laid out like the scores. Null if there is none.
  const float* factors;
  /// The score of what is hidden, or NaN if nothing here is.
  float fill;
  bool zeroes_hidden;
};

/// The random bits of a tile. That of query q and key k has the index `first + q * query_step + k`.
struct TileDropout {
  uint32_t key[2];
  uint32_t first;
  uint32_t query_step;
  /// Bits below this keep a weight.
  uint32_t threshold;
  float factor;
};

struct AttentionKernels {
  /// Turns the scores into weights that aren't yet divided by their sum. It adds them to the running `largest` and
  /// `total`, and rescales the `rows` sums of values that earlier tiles have made.
  void (*weigh)(const ScoreTile& tile, float* largest, float* total, float* sums, int64_t rows);

  /// Turns the scores into weights, and `gradients` from those of the weights into those of the scores. `expected` is
  /// each query's mean of the former.
  void (*pull_back)(const ScoreTile& tile, float* gradients, const float* largest, const float* inverse_total,
                    const float* expected);

  void (*draw_factors)(const TileDropout& dropout, float* factors, int64_t keys, int64_t queries);
};

const AttentionKernels& attention_kernels();

}  // namespace tahr::cpu::simd
