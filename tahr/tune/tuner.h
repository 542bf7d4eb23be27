#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/runtime/strategy.h"
#include "tahr/train/fit.h"
#include "tahr/tune/trial.h"

namespace tahr {

class TrialStore;

/// Makes and compiles a model with the values that it asks `hp` for. The same values must give the same model.
using HyperModel = std::function<Model(HyperParameters& hp)>;

struct TunerOptions {
  SearchObjective objective;
  /// The trial store. If it holds this search already, the search resumes.
  std::string directory;
  /// Starts over, whatever search the directory holds. Files that no search wrote always stay.
  bool overwrite = false;
  /// Decides the values, initial weights, shuffles and dropout masks. Without it, it follows from `set_random_seed`.
  std::optional<uint32_t> seed;
  /// Without it, trials run under the scope around `search`, else the one around the tuner's making, else the default.
  std::optional<Strategy> strategy;
  /// How many of the best trials keep their model on disk. A folder that has more goes on keeping that many.
  int64_t keep_best = 5;
  /// Definitions that replace those of the same name in the hypermodel.
  HyperParameters hyperparameters;
  /// Without it, only `hyperparameters` are tuned, and the others keep their defaults.
  bool tune_new_entries = true;
  /// How often each trial is trained, from other initial weights. Its score is their mean, and its model the best one.
  int64_t executions_per_trial = 1;
  /// Each device of the strategy, on every rank, trains a trial of its own. Otherwise they share each trial's batches.
  bool side_by_side = false;
};

/// What a function that trains a trial's model is given.
struct TrialFit {
  Model model;
  HyperParameters hyperparameters;
  /// Those of `search`, with this trial's epochs. One of the callbacks is the tuner's, and must stay.
  FitOptions options;
  /// None for the rehearsal, which checks the model and the data before the first trial.
  std::optional<int64_t> trial;
  /// Which of the `executions_per_trial` this is, from 0.
  int64_t execution = 0;
  /// The trainer may give the score itself: for each of its runs, such as folds, one number or one for each epoch. The
  /// trial's score is then the mean of the runs' best.
  std::vector<std::vector<double>> scores;
};

/// What a search can't see of a function that trains.
struct TrainerTraits {
  /// Whether it may fill in `TrialFit::scores`, so that the objective needn't be among `fit`'s.
  bool may_give_scores = false;
  /// Whatever else decides its results, by name. A search resumes only with the same.
  Config arguments;
  /// Called when a trial has been stored.
  std::function<void(const Trial& trial)> on_trial_end;
  /// Whether it trains with copies of the search's callbacks, as trials side by side in one process need.
  bool copies_callbacks = false;
};

struct BayesianOptimizationOptions {
  int64_t max_trials = 10;
  /// So many trials have random values. The default is three for each hyperparameter.
  std::optional<int64_t> num_initial_points;
  /// The noise in a score, as a share of the scores' variance.
  double alpha = 1e-4;
  /// How many deviations of hope an untried value gets. More explores more.
  double beta = 2.6;
};

/// Searches for the hyperparameters that give the best score. It is a handle.
class Tuner {
 public:
  using Trainer = std::function<void(TrialFit& fit)>;

  /// These take what `fit` takes. `verbose` is for the table of trials.
  void search(const Data& x, const Data& y, const FitOptions& options = {}) const;
  void search(const BatchSource& batches, const FitOptions& options = {}) const;

  /// `train` calls `fit` itself, so it can tune the batch size or make new callbacks. The rehearsal leaves it
  /// by an exception from that `fit`. A search that resumes compares `data` with what it started on.
  void search(const Trainer& train, const FitOptions& options = {}, const Arrays& data = {},
              const TrainerTraits& traits = {}) const;

  /// All that have ended, in order. Like the rest, it works on a stored search without a call of `search`.
  const std::vector<Trial>& trials() const;

  /// Best first. A trial that failed is never among them.
  std::vector<Trial> get_best_trials(int64_t count = 1) const;
  std::vector<HyperParameters> get_best_hyperparameters(int64_t count = 1) const;
  /// Each as it was at its trial's best epoch, with its optimizer's state.
  std::vector<Model> get_best_models(int64_t count = 1) const;
  Model load_model(const Trial& trial) const;

  /// These print to standard output what `results_text` and `search_space_text` give.
  void results_summary(int64_t count = 10) const;
  void search_space_summary() const;
  std::string results_text(int64_t count = 10) const;
  std::string search_space_text() const;

  /// One page that needs no other file. A search keeps it up to date as report.html in its directory.
  std::string report_html() const;

  /// With its direction, once that is known.
  SearchObjective objective() const;

  /// How trials are laid out.
  struct Algorithm {
    /// What a search must share with the one that it resumes.
    Config settings;
    /// A round with 0 epochs trains for as long as `search` is told.
    std::vector<SearchRound> rounds;
    /// Whether to end when every combination of values has been tried, where otherwise they repeat.
    bool ends_when_exhausted = false;
    /// Without one of these, values are drawn at random.
    bool is_grid = false;
    std::optional<BayesianOptimizationOptions> bayesian;
  };

 protected:
  Tuner(HyperModel hypermodel, TunerOptions options, Algorithm algorithm);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

struct HyperbandOptions {
  /// The most epochs that one model trains for. `search`'s own `epochs` is not used.
  int64_t max_epochs = 100;
  /// Each round keeps one trial in `factor`, and trains it `factor` times as long.
  int64_t factor = 3;
  int64_t hyperband_iterations = 1;
};

/// Trains many models briefly, and lets the best go on (Li et al., 2018), on KerasTuner's schedule.
struct Hyperband : Tuner {
  Hyperband(HyperModel hypermodel, const TunerOptions& options, const HyperbandOptions& hyperband = {});
};

struct RandomSearchOptions {
  int64_t max_trials = 10;
};

/// Trains models with random values, each set of values at most once.
struct RandomSearch : Tuner {
  RandomSearch(HyperModel hypermodel, const TunerOptions& options, const RandomSearchOptions& random = {});
};

struct GridSearchOptions {
  /// With none, the whole grid.
  std::optional<int64_t> max_trials;
};

/// Tries every combination of values, in order. A range without a step gives 10 values.
struct GridSearch : Tuner {
  GridSearch(HyperModel hypermodel, const TunerOptions& options, const GridSearchOptions& grid = {});
};

/// Fits a Gaussian process to the scores so far, and tries the values with the best upper confidence bound.
struct BayesianOptimization : Tuner {
  BayesianOptimization(HyperModel hypermodel, const TunerOptions& options,
                       const BayesianOptimizationOptions& bayesian = {});
};

}  // namespace tahr
