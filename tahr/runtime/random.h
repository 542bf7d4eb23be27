#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "tahr/runtime/variable.h"

namespace tahr {

/// Makes all that follows repeatable: initial weights, dropout masks, noise and shuffles, on every device.
void set_random_seed(uint32_t seed);

/// The next of the seeds that follow from `set_random_seed`, for something that wasn't given its own.
uint32_t next_seed();

/// While it lives, this thread has seeds and a global generator of its own, which no other thread's draws disturb.
class OwnRandomness {
 public:
  OwnRandomness();
  OwnRandomness(const OwnRandomness&) = delete;
  ~OwnRandomness();
};

/// A stream of random keys. Its state is a variable, (seed, number of draws), so it advances with each run of a
/// compiled step and can be saved.
class SeedGenerator {
 public:
  explicit SeedGenerator(std::optional<int64_t> seed = {});

  /// A stream that follows from a key of two uint32 alone, and lasts for no longer than that tensor's trace. The
  /// streams of neighbouring keys have nothing in common.
  static SeedGenerator from_key(const Tensor& key);

  /// The one that random ops use when they are given none.
  static const SeedGenerator& global();

  /// A key for `ops::random_bits`. The next call gives another.
  Tensor next() const;

  /// False if it is from a key.
  bool has_state() const { return !key_; }
  const Variable& state() const;

 private:
  SeedGenerator(Variable state, std::shared_ptr<Tensor> key) : state_(std::move(state)), key_(std::move(key)) {}

  Variable state_;
  std::shared_ptr<Tensor> key_;
};

}  // namespace tahr
