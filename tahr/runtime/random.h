#pragma once

#include <cstdint>
#include <optional>

#include "tahr/runtime/variable.h"

namespace tahr {

/// Makes all that follows repeatable: initial weights, dropout masks, noise and shuffles, on every device.
void set_random_seed(uint32_t seed);

/// The next of the seeds that follow from `set_random_seed`, for something that wasn't given its own.
uint32_t next_seed();

/// A stream of random keys. Its state is a variable, (seed, number of draws), so it advances with each run of a
/// compiled step and can be saved.
class SeedGenerator {
 public:
  explicit SeedGenerator(std::optional<int64_t> seed = {});

  /// The one that random ops use when they are given none.
  static const SeedGenerator& global();

  /// A key for `ops::random_bits`. The next call gives another.
  Tensor next() const;

  const Variable& state() const { return state_; }

 private:
  Variable state_;
};

}  // namespace tahr
