#pragma once

#include "tahr/tune/store.h"
#include "tahr/tune/tuner.h"

namespace tahr {

/// All that the user gave a search.
struct SearchTask {
  const HyperModel& hypermodel;
  const Tuner::Trainer& train;
  TunerOptions& options;
  const FitOptions& fit;
  const Arrays& data;
  const TrainerTraits& traits;
};

Model build_with(const HyperModel& hypermodel, HyperParameters hp);

struct TrialPlan {
  SearchObjective objective;
  HyperParameters hyperparameters;
  /// Whether a later round may continue the trial, so that it needs a checkpoint.
  bool may_go_on = false;
  /// Makes a fresh start for each of the trial's executions.
  std::function<void(int64_t execution)> prepare;
  /// For a trial that runs beside others: called after each step, in place of drawing a progress bar.
  std::function<void()> after_step;
};

/// Builds and trains the trial's model, writes its files, and fills in its results. What goes wrong in the model is the
/// trial's failure. What would go wrong in any trial, such as a full disk, is thrown.
void train_trial(const SearchTask& task, const TrialPlan& plan, const TrialStore& store, Trial& trial);

}  // namespace tahr
