#pragma once

#include "tahr/tune/trial_training.h"

/// What a search finds out before its first trial, so that mistakes show at once.
namespace tahr {

/// Builds models until every choice and both ends of every range have been taken, and gives all that they declared.
/// It throws for a faulty declaration, and if no model can be built. `inspect` sees each model, and may throw too.
std::vector<HyperParameter> explore_space(
    const HyperModel& hypermodel, const TunerOptions& options,
    const std::function<void(const Model& model, const HyperParameters& hp)>& inspect = {});

struct Rehearsal {
  std::vector<HyperParameter> space;
  /// With its direction.
  SearchObjective objective;
  /// Of the model that was fitted: its fingerprint, the record of that `fit`'s job, and the epochs that it was asked
  /// for.
  Config architecture;
  Config job;
  int64_t epochs = 0;
  /// The record of each model that was built, under its values.
  Config models = Config::dict();
};

/// Explores the space, has `fit` check the data against a model, and checks that the model reports the objective.
/// Unless it `runs_to_end`, the trainer is left in its `fit`, so that what follows never saves or scores an untrained
/// model.
Rehearsal rehearse(const SearchTask& task, bool runs_to_end);

/// Whether the search draws this parameter, and doesn't leave it at its default.
bool is_tuned(const TunerOptions& options, const HyperParameter& parameter);

}  // namespace tahr
