#include "tahr/runtime/random.h"

#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/ops.h"
#include "tahr/runtime/devices.h"

namespace tahr {
namespace {

/// Keeps the host's seeds apart from any key that a SeedGenerator reaches.
constexpr uint32_t kSeedStream = 0x5eed5eed;

/// Both are empty until first needed.
struct Randomness {
  std::optional<HostRandom> seeds;
  std::optional<SeedGenerator> generator;
};

thread_local Randomness* own_randomness = nullptr;

Randomness& randomness() {
  // Never destroyed, because the generator's state may be on a device that is gone by then.
  static Randomness& shared = *new Randomness;
  return own_randomness != nullptr ? *own_randomness : shared;
}

std::optional<HostRandom>& seeds() { return randomness().seeds; }

Array first_key(uint32_t seed) { return Array({2}, {seed, uint32_t{0}}); }

}  // namespace

void set_random_seed(uint32_t seed) {
  const EngineLock lock;
  // Making the global generator draws a seed too.
  seeds() = HostRandom({seed, kSeedStream});
  const Variable& global_state = SeedGenerator::global().state();
  seeds() = HostRandom({seed, kSeedStream});
  global_state.assign(first_key(next_seed()));
}

uint32_t next_seed() {
  const EngineLock lock;
  if (!seeds()) {
    join_pod();
    seeds() = HostRandom({job::random_seed(), kSeedStream});
  }
  return static_cast<uint32_t>(seeds()->bits());
}

OwnRandomness::OwnRandomness() { own_randomness = new Randomness; }

OwnRandomness::~OwnRandomness() { delete std::exchange(own_randomness, nullptr); }

SeedGenerator::SeedGenerator(std::optional<int64_t> seed)
    : state_(first_key(seed ? static_cast<uint32_t>(*seed) : next_seed()), "seed_generator_state", false) {}

const SeedGenerator& SeedGenerator::global() {
  const EngineLock lock;
  std::optional<SeedGenerator>& generator = randomness().generator;
  return generator ? *generator : generator.emplace();
}

SeedGenerator SeedGenerator::from_key(const Tensor& key) {
  if (key.shape() != Shape{2} || !is_integer(key.dtype()))
    fail("A tensor as a seed must be two whole numbers, and this one is {}.", key.type());
  return {Variable(), std::make_shared<Tensor>(ops::cast(key, DType::UInt32))};
}

const Variable& SeedGenerator::state() const {
  if (key_) fail("A model can't store a tensor as a seed. Give a whole number or a SeedGenerator.");
  return state_;
}

Tensor SeedGenerator::next() const {
  const EngineLock lock;
  const Tensor key = key_ ? *key_ : state_.value();
  if (key_) {
    // The key after it is likely to be another stream's first.
    *key_ = ops::random_bits(ops::bitwise_invert(key), {2});
  } else {
    state_.assign(key + Tensor(Array({2}, {0U, 1U})));
  }
  return key;
}

}  // namespace tahr
