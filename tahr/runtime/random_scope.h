#pragma once

#include <functional>
#include <optional>

#include "tahr/graph/context.h"
#include "tahr/runtime/random.h"

namespace tahr {

/// While it lives, it decides where this thread's random ops draw from. `Lambda` runs its function in one.
class RandomScope {
 public:
  /// Runs once for each random op, with the generator that the op was given, if any.
  using Choose = std::function<SeedGenerator(const std::optional<SeedGenerator>& given)>;

  /// With a symbolic `anchor`, ops of a fixed shape become layers of its model too, and not constants.
  explicit RandomScope(Choose choose, Tensor anchor = {});

  /// The generator for an op that was given this one.
  static std::optional<SeedGenerator> resolve(const std::optional<SeedGenerator>& given);

 private:
  Choose choose_;
  Scoped<RandomScope*> current_;
  Scoped<Tensor> anchor_;
};

/// Whether the step being traced sets the variable to fixed data before anything else, as it does with the state of a
/// generator that stands for a plain number as a seed.
bool is_reset_by_step(const Variable& variable);

}  // namespace tahr
