#include "tahr/ops/random.h"

namespace tahr::random {

Tensor normal(const Dims& shape, const NormalOptions& options) {
  return ops::random_normal(shape, options.mean, options.stddev, {}, options.seed);
}

Tensor uniform(const Dims& shape, const UniformOptions& options) {
  return ops::random_uniform(shape, options.minval, options.maxval, {}, options.seed);
}

Tensor randint(const Shape& shape, int64_t minval, int64_t maxval, const SeedGenerator& seed) {
  return ops::random_randint(shape, minval, maxval, DType::Int32, seed);
}

Tensor bernoulli(const Shape& shape, double probability, const SeedGenerator& seed) {
  return ops::random_bernoulli(shape, probability, seed);
}

Tensor dropout(const Tensor& x, double rate, const DropoutOptions& options) {
  if (rate == 0) return x;
  return ops::random_dropout(x, rate, options.noise_shape ? Tree::list_of(*options.noise_shape) : Tree(), options.seed);
}

}  // namespace tahr::random
