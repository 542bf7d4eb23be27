// The hash of core/threefry.h, on vectors.

#if defined(TAHR_CPU_SIMD_THREEFRY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAHR_CPU_SIMD_THREEFRY_INL_H
#undef TAHR_CPU_SIMD_THREEFRY_INL_H
#else
#define TAHR_CPU_SIMD_THREEFRY_INL_H
#endif

#include <hwy/highway.h>

#include "tahr/core/threefry.h"

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `schedule` is the key's two words and their parity, of which `a` and `b` have had the first two added.
template <int kRound = 0, class V>
HWY_INLINE void threefry_rounds(V& a, V& b, const uint32_t* schedule) {
  a = hn::Add(a, b);
  b = hn::Xor(hn::RotateRight<32 - threefry::kRotations[kRound % 8]>(b), a);
  if constexpr (kRound % 4 == 3) {
    constexpr uint32_t kInjection = kRound / 4 + 1;
    a = hn::Add(a, hn::Set(hn::DFromV<V>(), schedule[kInjection % 3]));
    b = hn::Add(b, hn::Set(hn::DFromV<V>(), schedule[(kInjection + 1) % 3] + kInjection));
  }
  if constexpr (kRound + 1 < threefry::kRounds) threefry_rounds<kRound + 1>(a, b, schedule);
}

}  // namespace tahr::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
