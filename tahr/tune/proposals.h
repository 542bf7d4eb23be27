#pragma once

#include "tahr/tune/tuner.h"

namespace tahr {

/// Chooses the values of new trials, from the seed and the trials before them alone.
struct Proposals {
  const TunerOptions& options;
  const Tuner::Algorithm& algorithm;
  const SearchObjective& objective;
  uint32_t seed;
  /// Those that have ended, and then those that are to run beside the new one, with their values and no result.
  const std::vector<Trial>& earlier;

  /// Empty if the space is exhausted and the algorithm ends then.
  HyperParameters::Picker next() const;

 private:
  using Picker = HyperParameters::Picker;

  Picker drawn(uint32_t draw) const;
  bool repeats(const Picker& pick) const;
  Picker at_random() const;
  Picker next_on_grid() const;
  Picker most_promising(const BayesianOptimizationOptions& bayesian) const;
};

}  // namespace tahr
