#include "tahr/core/threefry.h"

#include <cmath>
#include <numbers>

namespace tahr {
namespace {

constexpr uint32_t kBatch = 256;

/// The top 53 bits of some hashes, in two parts that vectors can convert to doubles.
struct Fractions {
  int32_t high[kBatch];
  int32_t low[kBatch];
};

// The loader chooses a clone before ThreadSanitizer has started, which would crash.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
void hash_batch(threefry::Words key, uint64_t first, Fractions& fractions) {
  const auto first_low = static_cast<uint32_t>(first);
  const auto first_high = static_cast<uint32_t>(first >> 32);
  for (uint32_t i = 0; i < kBatch; ++i) {
    const auto [low, high] = threefry::hash(key, {first_low + i, first_high + (first_low + i < i ? 1 : 0)});
    fractions.high[i] = static_cast<int32_t>(high >> 1);
    fractions.low[i] = static_cast<int32_t>((high & 1) << 21 | low >> 11);
  }
}

}  // namespace

void HostRandom::fill_uniform(std::span<float> values, double center, double spread) {
  for (; values.size() >= kBatch; values = values.subspan(kBatch), count_ += kBatch) {
    Fractions fractions;
    hash_batch(key_, count_, fractions);
    for (uint32_t i = 0; i < kBatch; ++i) {
      const double doubled = fractions.high[i] * 0x1p-30 + fractions.low[i] * 0x1p-52;
      values[i] = static_cast<float>(center + spread * (doubled - 1));
    }
  }
  for (float& value : values) value = static_cast<float>(center + spread * (2 * uniform() - 1));
}

double HostRandom::normal() {
  const uint64_t word = bits();
  const float radius = std::sqrt(-2 * std::log(static_cast<float>((word >> 32) + 1) * 0x1p-32F));
  const float angle = static_cast<float>(word & 0xffffffff) * 0x1p-31F * std::numbers::pi_v<float>;
  return radius * std::cos(angle);
}

}  // namespace tahr
