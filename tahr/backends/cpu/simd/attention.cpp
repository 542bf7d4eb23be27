#include "tahr/backends/cpu/simd/attention.h"

#include "tahr/backends/cpu/simd/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tahr/backends/cpu/simd/attention.cpp"
#include <hwy/foreach_target.h>

#include "tahr/backends/cpu/simd/lanes-inl.h"
#include "tahr/backends/cpu/simd/math-inl.h"
#include "tahr/backends/cpu/simd/threefry-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE {
namespace {

void weigh(const ScoreTile& given, float* largest, float* total, float* sums, int64_t rows) {
  constexpr Floats d;
  const ScoreTile tile = given;
  const bool zeroes = tile.zeroes_hidden && !std::isnan(tile.fill);
  for (int64_t query = 0; query < tile.queries; query += kLanes) {
    const int64_t end = query + tile.keys * kTileQueries;
    const FloatVector before = hn::LoadU(d, largest + query);
    FloatVector top = before;
    for (int64_t at = query; at < end; at += kTileQueries) top = hn::Max(top, hn::LoadU(d, tile.scores + at));
    hn::StoreU(top, d, largest + query);
    FloatVector sum = hn::Zero(d);
    for (int64_t at = query; at < end; at += kTileQueries) {
      const FloatVector score = hn::LoadU(d, tile.scores + at);
      FloatVector weight = math::exp_without_overflow(hn::Sub(score, top));
      sum = hn::Add(sum, weight);
      if (zeroes) weight = hn::IfThenZeroElse(hn::Eq(score, hn::Set(d, tile.fill)), weight);
      if (tile.factors) weight = hn::Mul(weight, hn::LoadU(d, tile.factors + at));
      hn::StoreU(weight, d, tile.scores + at);
    }
    const FloatVector shrink = math::exp_without_overflow(hn::Sub(before, top));
    hn::StoreU(hn::MulAdd(hn::LoadU(d, total + query), shrink, sum), d, total + query);
    if (hn::AllTrue(d, hn::Eq(before, top))) continue;
    for (float* at = sums + query; at < sums + rows * kTileQueries; at += kTileQueries)
      hn::StoreU(hn::Mul(hn::LoadU(d, at), shrink), d, at);
  }
}

void pull_back(const ScoreTile& given, float* gradients, const float* largest, const float* inverse_total,
               const float* expected) {
  constexpr Floats d;
  const ScoreTile tile = given;
  const bool hides = !std::isnan(tile.fill);
  for (int64_t query = 0; query < tile.queries; query += kLanes) {
    const FloatVector top = hn::LoadU(d, largest + query);
    const FloatVector share = hn::LoadU(d, inverse_total + query);
    const FloatVector mean = hn::LoadU(d, expected + query);
    for (int64_t at = query; at < tile.keys * kTileQueries; at += kTileQueries) {
      const FloatVector score = hn::LoadU(d, tile.scores + at);
      const FloatVector probability = hn::Mul(math::exp_without_overflow(hn::Sub(score, top)), share);
      FloatVector weight = probability;
      FloatVector gradient = hn::LoadU(d, gradients + at);
      if (tile.factors) {
        weight = hn::Mul(weight, hn::LoadU(d, tile.factors + at));
        gradient = hn::Mul(gradient, hn::LoadU(d, tile.factors + at));
      }
      gradient = hn::Mul(probability, hn::Sub(gradient, mean));
      if (hides) {
        const auto is_hidden = hn::Eq(score, hn::Set(d, tile.fill));
        gradient = hn::IfThenZeroElse(is_hidden, gradient);
        if (tile.zeroes_hidden) weight = hn::IfThenZeroElse(is_hidden, weight);
      }
      hn::StoreU(weight, d, tile.scores + at);
      hn::StoreU(gradient, d, gradients + at);
    }
  }
}

void draw_factors(const TileDropout& dropout, float* factors, int64_t keys, int64_t queries) {
  constexpr hn::ScalableTag<uint32_t> words;
  const uint32_t schedule[]{dropout.key[0], dropout.key[1], dropout.key[0] ^ dropout.key[1] ^ threefry::kParity};
  // One hash gives the bits of an even index and of the next.
  const bool is_paired = dropout.first % 2 == 0 && dropout.query_step % 2 == 0;
  const auto store = [&](auto bits, float* to) TAHR_INLINE_LAMBDA {
    const auto is_kept = hn::RebindMask(Floats(), hn::Lt(bits, hn::Set(words, dropout.threshold)));
    hn::StoreU(hn::IfThenElseZero(is_kept, hn::Set(Floats(), dropout.factor)), Floats(), to);
  };
  for (int64_t key = 0; key < keys; key += is_paired ? 2 : 1) {
    for (int64_t query = 0; query < queries; query += kLanes) {
      const auto index = hn::MulAdd(hn::Iota(words, query), hn::Set(words, dropout.query_step),
                                    hn::Set(words, dropout.first + static_cast<uint32_t>(key)));
      auto a = hn::Add(hn::ShiftRight<1>(index), hn::Set(words, schedule[0]));
      auto b = hn::Set(words, schedule[1]);
      threefry_rounds(a, b, schedule);
      float* to = factors + key * kTileQueries + query;
      store(hn::IfThenElse(hn::TestBit(index, hn::Set(words, 1)), b, a), to);
      if (is_paired && key + 1 < keys) store(b, to + kTileQueries);
    }
  }
}

AttentionKernels all_attention_kernels() { return {weigh, pull_back, draw_factors}; }

}  // namespace
}  // namespace tahr::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tahr::cpu::simd {

const AttentionKernels& attention_kernels() {
  static const AttentionKernels kernels = TAHR_FOR_THIS_CPU(all_attention_kernels)();
  return kernels;
}

}  // namespace tahr::cpu::simd
#endif
