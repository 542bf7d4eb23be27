#pragma once

// The distributions with their options by name. distributions.cpp has them all, as ops.

#include "tahr/ops/distributions.h"

namespace tahr {

/// Each element is a hash of the key and its index, so the values don't depend on the device or on how many there are.
namespace random {

struct NormalOptions {
  double mean = 0;
  double stddev = 1;
  std::optional<SeedGenerator> seed;
};

struct UniformOptions {
  double minval = 0;
  double maxval = 1;
  std::optional<SeedGenerator> seed;
};

struct DropoutOptions {
  /// The mask's shape, which broadcasts over the input. kAnySize stands for the input's own size.
  std::optional<Shape> noise_shape;
  std::optional<SeedGenerator> seed;
};

Tensor normal(const Dims& shape, const NormalOptions& options = {});

/// From `minval` up to, but without, `maxval`.
Tensor uniform(const Dims& shape, const UniformOptions& options = {});
Tensor randint(const Shape& shape, int64_t minval, int64_t maxval, const SeedGenerator& seed = SeedGenerator::global());

/// Bool: true with the given probability.
Tensor bernoulli(const Shape& shape, double probability, const SeedGenerator& seed = SeedGenerator::global());

/// Zeroes a share `rate` of the elements, and scales the rest to keep the mean.
Tensor dropout(const Tensor& x, double rate, const DropoutOptions& options = {});

}  // namespace random
}  // namespace tahr
