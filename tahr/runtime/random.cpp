#include "tahr/runtime/random.h"

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/ops.h"

namespace tahr {
namespace {

/// Keeps the host's seeds apart from any key that a SeedGenerator reaches.
constexpr uint32_t kSeedStream = 0x5eed5eed;

HostRandom& seeds() {
  static HostRandom stream({job::random_seed(), kSeedStream});
  return stream;
}

Array first_key(uint32_t seed) { return Array({2}, {seed, uint32_t{0}}); }

}  // namespace

void set_random_seed(uint32_t seed) {
  const EngineLock lock;
  const Variable& global_state = SeedGenerator::global().state();
  seeds() = HostRandom({seed, kSeedStream});
  global_state.assign(first_key(next_seed()));
}

uint32_t next_seed() {
  const EngineLock lock;
  return static_cast<uint32_t>(seeds().bits());
}

SeedGenerator::SeedGenerator(std::optional<int64_t> seed)
    : state_(first_key(seed ? static_cast<uint32_t>(*seed) : next_seed()), "seed_generator_state", false) {}

const SeedGenerator& SeedGenerator::global() {
  const EngineLock lock;
  // Never destroyed, because its state may be on a device that is gone by then.
  static const SeedGenerator& generator = *new SeedGenerator;
  return generator;
}

Tensor SeedGenerator::next() const {
  const EngineLock lock;
  const Tensor key = state_.value();
  state_.assign(key + Tensor(Array({2}, {0U, 1U})));
  return key;
}

}  // namespace tahr
