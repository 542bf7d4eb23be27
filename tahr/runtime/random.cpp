#include "tahr/runtime/random.h"

#include <cmath>
#include <numbers>

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/symbolic.h"
#include "tahr/runtime/random_scope.h"

namespace tahr {
namespace {

/// Keeps the host's seeds apart from any key that a SeedGenerator reaches.
constexpr uint32_t kSeedStream = 0x5eed5eed;

HostRandom& seeds() {
  static HostRandom stream({job::random_seed(), kSeedStream});
  return stream;
}

Array first_key(uint32_t seed) { return Array({2}, {seed, uint32_t{0}}); }

/// In [0, 1), from the 24 bits that a float32 holds.
Tensor unit_interval(const Shape& shape, const std::optional<SeedGenerator>& seed) {
  const Tensor bits = ops::random_bits((seed ? *seed : SeedGenerator::global()).next(), shape);
  return ops::cast(ops::bitcast(ops::right_shift(bits, 8), DType::Int32), DType::Float32) * 0x1p-24;
}

bool is_recorded(const Dims& shape) { return shape.is_symbolic() || RandomScope::anchor().defined(); }

/// In a model's description, the op becomes a layer with a generator of its own.
Tensor record_random(std::string_view op_class, const Tensors& inputs, Config config,
                     const std::optional<SeedGenerator>& seed) {
  config.set("seed", seed ? Config(seed->state().array().data<uint32_t>()[0]) : Config());
  return record_op(op_class, inputs, config);
}

Tensor record_draw(std::string_view op_class, const Dims& shape, Config config,
                   const std::optional<SeedGenerator>& seed) {
  Tensors inputs;
  config.set("shape", dims_to_config(shape, inputs));
  return record_random(op_class, inputs.empty() ? Tensors{RandomScope::anchor()} : inputs, config, seed);
}

SeedGenerator unrecorded(std::string_view op, const SeedGenerator& given) {
  if (is_recorded({})) fail("A model's description has no op for random::{}. Derive it from random::uniform.", op);
  return RandomScope::resolve(given).value();
}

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

namespace random {

Tensor normal(const Dims& shape, const NormalOptions& options) {
  const std::optional<SeedGenerator> seed = RandomScope::resolve(options.seed);
  if (is_recorded(shape)) {
    return record_draw("RandomNormal", shape, Config::dict({{"mean", options.mean}, {"stddev", options.stddev}}), seed);
  }
  // Box and Muller's transform.
  const Tensor radius = ops::sqrt(-2 * ops::log(1 - unit_interval(shape.shape(), seed)));
  const Tensor angle = unit_interval(shape.shape(), seed) * (2 * std::numbers::pi);
  return radius * ops::cos(angle) * options.stddev + options.mean;
}

Tensor uniform(const Dims& shape, const UniformOptions& options) {
  const std::optional<SeedGenerator> seed = RandomScope::resolve(options.seed);
  if (is_recorded(shape)) {
    return record_draw("RandomUniform", shape, Config::dict({{"minval", options.minval}, {"maxval", options.maxval}}),
                       seed);
  }
  return unit_interval(shape.shape(), seed) * (options.maxval - options.minval) + options.minval;
}

Tensor randint(const Shape& shape, int64_t minval, int64_t maxval, const SeedGenerator& seed) {
  constexpr int64_t kWidest = 1 << 24;
  if (minval < INT32_MIN || maxval > INT32_MAX || minval >= maxval || maxval - minval > kWidest) {
    fail("randint needs a range of 1 to {} int32 values, and got {} up to {}.", kWidest, minval, maxval);
  }
  const int64_t width = maxval - minval;
  return ops::minimum(ops::cast(unit_interval(shape, unrecorded("randint", seed)) * width, DType::Int32), width - 1) +
         minval;
}

Tensor bernoulli(const Shape& shape, double probability, const SeedGenerator& seed) {
  if (!(probability >= 0 && probability <= 1))
    fail("A probability must be from 0 to 1, and this one is {}.", probability);
  const Tensor bits = ops::random_bits(unrecorded("bernoulli", seed).next(), shape);
  // Integers compare alike on every device.
  const double threshold = std::round(probability * 0x1p32);
  return threshold > UINT32_MAX ? ops::ones(shape, DType::Bool) : bits < static_cast<uint32_t>(threshold);
}

Tensor dropout(const Tensor& x, double rate, const DropoutOptions& options) {
  if (!(rate >= 0 && rate <= 1)) fail("A dropout rate must be from 0 to 1, and this one is {}.", rate);
  if (rate == 0) return x;
  if (x.is_symbolic()) {
    const Config noise_shape = options.noise_shape ? Config::list_of(*options.noise_shape) : Config();
    return record_random("RandomDropout", {x}, Config::dict({{"rate", rate}, {"noise_shape", noise_shape}}),
                         RandomScope::resolve(options.seed));
  }
  Shape shape = options.noise_shape.value_or(x.shape());
  for (int back = 1; back <= std::min(shape.rank(), x.rank()); ++back) {
    if (shape[shape.rank() - back] == kAnySize) shape[shape.rank() - back] = x.size(-back);
  }
  const Tensor kept = bernoulli(shape, 1 - rate, options.seed ? *options.seed : SeedGenerator::global());
  return ops::where(ops::broadcast_to(kept, x.shape()), x * (rate < 1 ? 1 / (1 - rate) : 0), 0);
}

}  // namespace random
}  // namespace tahr
