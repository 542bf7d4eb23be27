#include <filesystem>

#include "cli/inputs.h"
#include "tahr/core/text.h"
#include "tahr/tune/best_file.h"
#include "tahr/tune/space_file.h"

namespace tahr::cli {
namespace {

constexpr double kDefaultValidationSplit = 0.2;

/// A model that tells how to shape the rows of a table. If the defaults give none, the search will say why.
Model sample_model(const SpaceFile& space) {
  try {
    return space(HyperParameters());
  } catch (const InputError&) {
    return Sequential();
  }
}

Tuner make_tuner(const SpaceFile& space, const Options& options) {
  const TunerOptions common{.objective = space.objective(),
                            .directory = options.directory,
                            .overwrite = options.overwrite,
                            .seed = options.seed,
                            .executions_per_trial = options.executions_per_trial,
                            .side_by_side = options.side_by_side};
  if (options.algorithm == "grid") return GridSearch(space, common, {options.max_trials});
  const int64_t max_trials = options.max_trials.value_or(RandomSearchOptions().max_trials);
  if (options.algorithm == "bayesian") return BayesianOptimization(space, common, {max_trials});
  if (options.algorithm == "random" || options.max_trials) return RandomSearch(space, common, {max_trials});
  return Hyperband(space, common, {options.max_epochs, options.factor, options.iterations});
}

}  // namespace

Result run_tune(const Options& options) {
  SpaceFile space(options.space);
  if (options.batch_size) space.set_batch_size(*options.batch_size);
  const auto scope = chosen_strategy(options).scope();
  const Model sample = sample_model(space);
  const Batch data = read_data(options, sample);
  const bool needs_split = options.validation_split == 0 && space.objective().name.starts_with("val_");

  const Tuner tuner = make_tuner(space, options);
  const BestFile best_file(options.directory);
  tuner.search(
      [&](TrialFit& trial) {
        space.apply_fit_options(trial.hyperparameters, trial.options);
        fit(trial.model, data.x, data.y, trial.options);
      },
      {.epochs = options.max_epochs,
       .validation_split = needs_split ? kDefaultValidationSplit : options.validation_split,
       .verbose = options.quiet ? 0 : 1},
      data.flatten());

  const std::filesystem::path directory = options.directory;
  const std::string& out = best_file.path();
  best_file.replace_with(tuner.get_best_models().front());
  const Trial best = tuner.get_best_trials().front();
  return {sprint("{}Wrote {}\n", tuner.results_text(), out),
          Config::dict({{"trials", tuner.trials().size()},
                        {"failed", std::ranges::count(tuner.trials(), std::optional<double>(), &Trial::score)},
                        {"objective", tuner.objective().name},
                        {"best", Config::dict({{"trial", best.id},
                                               {"score", best.score.value_or(0)},
                                               {"values", best.values},
                                               {"epochs", best.best_epoch + 1},
                                               {"device", best.device}})},
                        {"out", out},
                        {"report", (directory / "report.html").string()}})};
}

}  // namespace tahr::cli
