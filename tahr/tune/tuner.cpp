#include "tahr/tune/tuner.h"

#include <cstdio>

#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/train/checkpoint.h"
#include "tahr/tune/own_files.h"
#include "tahr/tune/rehearsal.h"
#include "tahr/tune/report.h"
#include "tahr/tune/search.h"
#include "tahr/tune/table.h"
#include "tahr/tune/trial_training.h"

namespace tahr {
namespace {

Tuner::Algorithm hyperband_algorithm(const HyperbandOptions& options) {
  return {Config::dict({{"algorithm", "Hyperband"}, {"max_epochs", options.max_epochs}, {"factor", options.factor}}),
          hyperband_schedule(options.max_epochs, options.factor, options.hyperband_iterations)};
}

Tuner::Algorithm one_round(const char* name, int64_t max_trials) {
  if (max_trials < 1 || max_trials > kMostTrials)
    fail("Expected {}'s max_trials to be from 1 to {}, and got {}.", name, with_commas(kMostTrials), max_trials);
  return {Config::dict({{"algorithm", name}}), {{.trials = max_trials}}, true};
}

Tuner::Algorithm grid_algorithm(const GridSearchOptions& options) {
  Tuner::Algorithm algorithm = one_round("GridSearch", options.max_trials.value_or(kMostTrials));
  algorithm.is_grid = true;
  return algorithm;
}

Tuner::Algorithm bayesian_algorithm(const BayesianOptimizationOptions& options) {
  if (options.num_initial_points.value_or(1) < 1 || !(options.alpha >= 0) || !(options.beta >= 0))
    fail("Expected BayesianOptimization's num_initial_points to be 1 or more, and its alpha and beta 0 or more.");
  Tuner::Algorithm algorithm = one_round("BayesianOptimization", options.max_trials);
  algorithm.settings.set("num_initial_points", options.num_initial_points.value_or(0));
  algorithm.settings.set("alpha", options.alpha).set("beta", options.beta);
  algorithm.bayesian = options;
  return algorithm;
}

void require_valid(const TunerOptions& options) {
  const std::vector<std::string> directions{"auto", "min", "max"};
  const std::string& direction = options.objective.direction;
  if (std::ranges::count(directions, direction) == 0) fail_unknown("objective direction", direction, directions);
  if (options.keep_best < 1) fail("Expected the tuner's keep_best to be 1 or more, and got {}.", options.keep_best);
  if (options.executions_per_trial < 1)
    fail("Expected the tuner's executions_per_trial to be 1 or more, and got {}.", options.executions_per_trial);
  if (!options.tune_new_entries && options.hyperparameters.space().empty()) {
    fail("Without tune_new_entries, the tuner needs hyperparameters that say what to tune.");
  }
  for (const auto& [name, value] : options.hyperparameters.values().as_dict()) {
    if (std::ranges::count(options.hyperparameters.space(), name, &HyperParameter::name) > 0) continue;
    fail("The tuner's hyperparameters set '{0}' and don't declare it. Declare it as Fixed(\"{0}\", {1}).", name, value);
  }
}

void print(const std::string& text) {
  std::fputs(printable_lines(text).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

struct Tuner::State {
  HyperModel hypermodel;
  TunerOptions options;
  Algorithm algorithm;
  TrialStore store;
  std::optional<Strategy> made_under = Strategy::in_scope();

  Strategy strategy() const { return options.strategy ? *options.strategy : Strategy::current(made_under); }
};

Tuner::Tuner(HyperModel hypermodel, TunerOptions options, Algorithm algorithm) {
  require_valid(options);
  TrialStore store(options.directory);
  if (!options.overwrite) store.read();
  state_ = std::make_shared<State>(State{std::move(hypermodel), std::move(options), std::move(algorithm), store});
}

Hyperband::Hyperband(HyperModel hypermodel, const TunerOptions& options, const HyperbandOptions& hyperband)
    : Tuner(std::move(hypermodel), options, hyperband_algorithm(hyperband)) {}

RandomSearch::RandomSearch(HyperModel hypermodel, const TunerOptions& options, const RandomSearchOptions& random)
    : Tuner(std::move(hypermodel), options, one_round("RandomSearch", random.max_trials)) {}

GridSearch::GridSearch(HyperModel hypermodel, const TunerOptions& options, const GridSearchOptions& grid)
    : Tuner(std::move(hypermodel), options, grid_algorithm(grid)) {}

BayesianOptimization::BayesianOptimization(HyperModel hypermodel, const TunerOptions& options,
                                           const BayesianOptimizationOptions& bayesian)
    : Tuner(std::move(hypermodel), options, bayesian_algorithm(bayesian)) {}

void Tuner::search(const Data& x, const Data& y, const FitOptions& options) const {
  search([&](TrialFit& trial) { fit(trial.model, x, y, trial.options); }, options, Batch{x, y}.flatten());
}

void Tuner::search(const BatchSource& batches, const FitOptions& options) const {
  search([&](TrialFit& trial) { fit(trial.model, batches, trial.options); }, options,
         batches.whole() ? batches.whole()->flatten() : Arrays());
}

void Tuner::search(const Trainer& train, const FitOptions& options, const Arrays& data,
                   const TrainerTraits& traits) const {
  const Strategy::Scope scope(state_->strategy());
  run_search({state_->hypermodel, train, state_->options, options, data, traits}, state_->algorithm, state_->store);
}

const std::vector<Trial>& Tuner::trials() const { return state_->store.trials(); }

SearchObjective Tuner::objective() const {
  const Config& settings = state_->store.settings();
  if (settings.is_null()) return state_->options.objective;
  return {settings["objective"].as_string(), settings["direction"].as_string()};
}

std::vector<Trial> Tuner::get_best_trials(int64_t count) const {
  if (count < 1) fail("Expected to be asked for 1 or more of the best, and got {}.", count);
  const SearchObjective& asked = state_->options.objective;
  const SearchObjective stored = objective();
  const bool is_default = asked.name == SearchObjective().name && asked.direction == "auto";
  if (!is_default &&
      (asked.name != stored.name || (asked.direction != "auto" && asked.direction != stored.direction))) {
    fail<FileError>(
        "'{}' holds another search: its objective is '{}' ({}), and this one's is '{}' ({}). Give the tuner that "
        "objective, or name another directory.",
        state_->store.directory(), stored.name, stored.direction, asked.name, asked.direction);
  }
  std::vector<Trial> best;
  for (const Trial* trial : best_of(trials(), stored, count)) best.push_back(*trial);
  if (best.empty()) fail("No trial in '{}' has a score yet. Call search first.", state_->store.directory());
  return best;
}

std::vector<HyperParameters> Tuner::get_best_hyperparameters(int64_t count) const {
  std::vector<HyperParameters> best;
  for (const Trial& trial : get_best_trials(count)) best.push_back(trial.hyperparameters());
  return best;
}

std::vector<Model> Tuner::get_best_models(int64_t count) const {
  std::vector<Model> models;
  for (const Trial& trial : get_best_trials(count)) models.push_back(load_model(trial));
  return models;
}

Model Tuner::load_model(const Trial& trial) const {
  const TrialStore& store = state_->store;
  store.require_current(trial);
  if (!trial.score) fail("Trial {} has no model, because it failed: {}", trial.name(), trial.failure);
  const std::string path = store.best_path(trial);
  if (!is_taken(path)) {
    fail<FileError>(
        "The model of trial {}, '{}', isn't there. A search keeps those of the best keep_best ({}) trials. Train the "
        "trial's hyperparameters again, or raise keep_best before a search.",
        trial.name(), path, state_->options.keep_best);
  }
  const Strategy::Scope scope(state_->strategy());
  const Model model = build_with(state_->hypermodel, trial.hyperparameters());
  Checkpoint(path).restore(model);
  return model;
}

std::string Tuner::results_text(int64_t count) const { return summary_of(state_->store, objective(), count); }

std::string Tuner::search_space_text() const {
  std::vector<HyperParameter> space = space_of(trials());
  if (space.empty()) {
    const Strategy::Scope scope(state_->strategy());
    space = explore_space(state_->hypermodel, state_->options);
  }
  std::string text = sprint("The search space has {}.\n", count_of(space.size(), "hyperparameter"));
  for (const HyperParameter& parameter : space) text += sprint("{}: {}\n", parameter.name, parameter);
  return text;
}

void Tuner::results_summary(int64_t count) const { print(results_text(count)); }

void Tuner::search_space_summary() const { print(search_space_text()); }

std::string Tuner::report_html() const { return report_of(trials(), objective()); }

}  // namespace tahr
