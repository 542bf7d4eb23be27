#include "tahr/tune/search.h"

#include <chrono>

#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/nn/layer_names.h"
#include "tahr/runtime/random.h"
#include "tahr/tune/own_files.h"
#include "tahr/tune/report.h"
#include "tahr/tune/settings.h"
#include "tahr/tune/table.h"
#include "tahr/tune/trial_callbacks.h"

namespace tahr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kTimeBetweenReports = std::chrono::seconds(5);
/// Draws for each trial so far, before the space counts as exhausted. A last combination is missed once in e^30 times.
constexpr uint32_t kDrawsPerTrial = 30;

/// Every trial would give the same warnings again.
class WarnOnce {
 public:
  WarnOnce()
      : outer_(set_warning_handler([this](std::string_view message) {
          if (seen_.emplace(message).second) outer_(message);
        })) {}
  WarnOnce(const WarnOnce&) = delete;
  ~WarnOnce() { set_warning_handler(outer_); }

 private:
  std::set<std::string> seen_;
  WarningHandler outer_;
};

class Search {
 public:
  Search(const SearchTask& task, const Tuner::Algorithm& algorithm, TrialStore& store)
      : task_(task), algorithm_(algorithm), store_(store), callbacks_(task.fit.callbacks) {
    for (SearchRound& round : algorithm_.rounds) {
      if (round.epochs > 0) continue;
      if (task.fit.epochs <= task.fit.initial_epoch) fail("A search with epochs={} trains nothing.", task.fit.epochs);
      round.epochs = task.fit.epochs;
      algorithm_.settings.set("epochs", round.epochs);
    }
    if (!algorithm_.settings.contains("epochs") && task.fit.initial_epoch != 0) {
      fail("Hyperband sets each trial's epochs itself. Leave out initial_epoch.");
    }
  }

  void open() {
    const uint32_t next = next_seed();
    // Nothing is made or deleted until the search is known to be sound.
    const Rehearsal rehearsal = rehearse(task_, /*runs_to_end=*/!task_.options.overwrite && store_.is_first_revision());
    objective_ = rehearsal.objective;
    int64_t planned = 0;
    for (const SearchRound& round : algorithm_.rounds) planned += round.trials;
    job::on_first_rank("locking the tuner's directory", [&] { lock_ = store_.claim(planned); });
    if (!task_.options.overwrite) store_.read();
    // Failures alone are worth nothing, and their cause may have been mended.
    if (task_.options.overwrite || best_of(store_.trials(), objective_, 1).empty()) store_.clear();
    task_.options.overwrite = false;
    job::meet(sprint("going on with a search of which it finds {}", count_of(store_.trials().size(), "trial")));
    const Config& stored = store_.settings();
    seed_ = task_.options.seed.value_or(stored.is_null() ? next : static_cast<uint32_t>(stored["seed"].as_int()));
    settings_ = search_settings(task_, algorithm_.settings, rehearsal, seed_);
    stored.is_null() ? store_.set_settings(settings_) : require_same_search(store_, task_, rehearsal, settings_);
    const auto has_model = [&](const Trial& trial) { return is_taken(store_.best_path(trial)); };
    keep_best_ = std::max<int64_t>(task_.options.keep_best, std::ranges::count_if(store_.trials(), has_model));
    prune();
  }

  void run() {
    const LiveTable table(store_, objective_, algorithm_, task_.fit.verbose);
    for (int64_t stage = 0; stage < std::ssize(algorithm_.rounds); ++stage) {
      while (const std::optional<Trial> trial = run_next(stage)) {
        store_.add(*trial);
        // A store that had no record of the job takes that of the search which adds to it.
        if (!store_.settings().contains("job")) store_.set_settings(settings_);
        prune();
        table.add_row();
        if (task_.traits.on_trial_end) task_.traits.on_trial_end(*trial);
        if (job::highest("timing the tuner's report", Clock::now() - reported_at_ > kTimeBetweenReports) != 0)
          write_report();
      }
    }
    write_report();
    // What the program draws next doesn't depend on which trials this process ran.
    set_random_seed(seed_for(-1));
    if (best_of(store_.trials(), objective_, 1).empty()) {
      fail<Error>("All {} failed. The first, with {}: {}", count_of(store_.trials().size(), "trial"),
                  values_text(store_.trials().front().values), store_.trials().front().failure);
    }
    table.finish();
  }

 private:
  uint32_t seed_for(int64_t trial) const {
    return threefry::hash({seed_, 0}, {static_cast<uint32_t>(trial), UINT32_MAX})[0];
  }

  /// A parameter's value depends on its name, and not on what was declared before it.
  HyperParameters::Picker picker(int64_t trial, uint32_t draw) const {
    return [key = threefry::hash({seed_, 1}, {static_cast<uint32_t>(trial), draw}),
            options = task_.options](const HyperParameter& parameter) {
      if (!is_tuned(options, parameter)) return parameter.value_by_default();
      return parameter.value_at(HostRandom(threefry::hash(key, {stable_digest(parameter.name), 0})).uniform());
    };
  }

  /// Whether `pick` would give the values of an earlier trial. It replays that trial's declarations, to spare a build.
  bool repeats(const HyperParameters::Picker& pick) const {
    return std::ranges::any_of(store_.trials(), [&](const Trial& earlier) {
      return !earlier.parent && std::ranges::all_of(earlier.space, [&](const HyperParameter& parameter) {
        const bool was_active = std::ranges::all_of(parameter.conditions, [&](const auto& condition) {
          return earlier.values.contains(condition.parent) &&
                 std::ranges::count(condition.values, earlier.values[condition.parent]) > 0;
        });
        return !was_active || pick(parameter) == earlier.values[parameter.name];
      });
    });
  }

  /// Empty if the space is exhausted and the algorithm ends then.
  HyperParameters::Picker new_values(int64_t trial) const {
    for (uint32_t draw = 0; draw < kDrawsPerTrial * (trial + 1); ++draw) {
      if (HyperParameters::Picker pick = picker(trial, draw); !repeats(pick)) return pick;
    }
    return algorithm_.ends_when_exhausted ? HyperParameters::Picker() : picker(trial, 0);
  }

  bool promotes(int64_t stage) const {
    return stage >= 0 && stage + 1 < std::ssize(algorithm_.rounds) && algorithm_.rounds[stage + 1].round > 0;
  }

  /// The trials of a stage that the next one continues, as far as can be told yet.
  std::vector<const Trial*> promoted_from(int64_t stage) const {
    return best_of(store_.trials(), objective_, algorithm_.rounds[stage + 1].trials, stage);
  }

  /// None when the stage is complete.
  std::optional<Trial> run_next(int64_t stage) {
    const std::vector<Trial>& trials = store_.trials();
    Trial trial{.id = std::ssize(trials), .stage = stage, .round = algorithm_.rounds[stage]};
    const int64_t slot = std::ranges::count(trials, stage, &Trial::stage);
    if (slot >= trial.round.trials) return {};
    HyperParameters::Picker pick;
    if (promotes(stage - 1)) {
      const std::vector<const Trial*> parents = promoted_from(stage - 1);
      if (slot >= std::ssize(parents)) return {};
      trial.parent = parents[slot]->id;
      trial.seed = parents[slot]->seed;
      pick = [values = parents[slot]->values](const HyperParameter& parameter) {
        return values.contains(parameter.name) ? values[parameter.name] : parameter.value_by_default();
      };
    } else {
      trial.seed = seed_for(trial.id);
      pick = new_values(trial.id);
      if (!pick) return {};
    }
    store_.require_room_for(trial);
    callbacks_.prepare(trial, trials);
    const auto restore_names = remember_layer_names();
    train_trial(task_, {objective_, HyperParameters(pick, task_.options.hyperparameters.space()), promotes(stage)},
                store_, trial);
    restore_names();
    callbacks_.note_results(trial);
    return trial;
  }

  void prune() const {
    const std::vector<Trial>& trials = store_.trials();
    std::set<std::string> kept;
    for (const Trial* best : best_of(trials, objective_, keep_best_)) kept.insert(store_.best_path(*best));
    // Stages run in order, so only the last two can have trials that still wait to be continued.
    const int64_t last = trials.empty() ? 0 : trials.back().stage;
    for (const int64_t stage : {last - 1, last}) {
      if (!promotes(stage)) continue;
      for (const Trial* waiting : promoted_from(stage)) {
        if (std::ranges::count(trials, std::optional(waiting->id), &Trial::parent) == 0)
          kept.insert(store_.checkpoint_path(*waiting));
      }
    }
    store_.keep_only(kept);
  }

  void write_report() {
    store_.write_report(report_of(store_.trials(), objective_));
    reported_at_ = Clock::now();
  }

  const SearchTask& task_;
  Tuner::Algorithm algorithm_;
  TrialStore& store_;
  TrialCallbacks callbacks_;
  std::shared_ptr<void> lock_;
  Config settings_;
  SearchObjective objective_;
  uint32_t seed_ = 0;
  int64_t keep_best_ = 0;
  Clock::time_point reported_at_;
};

}  // namespace

void run_search(const SearchTask& task, const Tuner::Algorithm& algorithm, TrialStore& store) {
  const WarnOnce warn_once;
  Search search(task, algorithm, store);
  search.open();
  search.run();
}

}  // namespace tahr
