#include "tahr/tune/search.h"

#include <chrono>

#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/backend.h"
#include "tahr/nn/layer_names.h"
#include "tahr/runtime/random.h"
#include "tahr/tune/own_files.h"
#include "tahr/tune/proposals.h"
#include "tahr/tune/report.h"
#include "tahr/tune/settings.h"
#include "tahr/tune/table.h"
#include "tahr/tune/trial_callbacks.h"
#include "tahr/tune/turns.h"

namespace tahr {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kTimeBetweenReports = std::chrono::seconds(5);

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

/// A strategy for each device of this rank. None if the job has only one.
std::vector<Strategy> lanes_of(const Strategy& strategy) {
  if (strategy.splitting().splits())
    fail(
        "A trial can't split its weights among devices that each run a trial. Leave out side_by_side or the "
        "splitting.");
  std::vector<Strategy> lanes;
  for (const std::shared_ptr<Backend>& device : strategy.backend()->single_devices())
    lanes.emplace_back(device, strategy.precision());
  return lanes;
}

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
    if (!task.options.side_by_side) return;
    lanes_ = lanes_of(Strategy::current());
    callbacks_.require_fit_for_side_by_side(lanes_.size() > 1 && !task.traits.copies_callbacks);
  }

  void open() {
    const uint32_t next = next_seed();
    // Nothing is made or deleted until the search is known to be sound.
    const Rehearsal rehearsal = rehearse(task_, /*runs_to_end=*/!task_.options.overwrite && store_.is_first_revision());
    objective_ = rehearsal.objective;
    if (!lanes_.empty()) find_trainers_parameters(rehearsal);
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
      for (Wave wave = plan_wave(stage); !wave.trials.empty(); wave = plan_wave(stage)) {
        run_wave(wave);
        for (const Trial& trial : wave.trials) {
          store_.add(trial);
          // A store that had no record of the job takes that of the search which adds to it.
          if (!store_.settings().contains("job")) store_.set_settings(settings_);
          if (&trial == &wave.trials.back()) prune();
          table.add_row();
          if (task_.traits.on_trial_end) task_.traits.on_trial_end(trial);
        }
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
  /// The trials that run at the same time, and how each gets its values.
  struct Wave {
    std::vector<Trial> trials;
    std::vector<HyperParameters::Picker> picks;
  };

  uint32_t seed_for(int64_t trial) const {
    return threefry::hash({seed_, 0}, {static_cast<uint32_t>(trial), UINT32_MAX})[0];
  }

  void find_trainers_parameters(const Rehearsal& rehearsal) {
    const std::vector<HyperParameter> in_builds = explore_space(task_.hypermodel, task_.options);
    for (const HyperParameter& parameter : rehearsal.space) {
      if (std::ranges::count(in_builds, parameter.name, &HyperParameter::name) == 0)
        trainers_parameters_.push_back(parameter);
    }
  }

  HyperParameters with_values_from(const HyperParameters::Picker& pick) const {
    return HyperParameters(pick, task_.options.hyperparameters.space());
  }

  /// The trial with the values that it will have. Only a build shows which parameters those are.
  Trial foreseen(Trial trial, const HyperParameters::Picker& pick) const {
    const HyperParameters hp = with_values_from(pick);
    const auto restore_names = remember_layer_names();
    try {
      build_with(task_.hypermodel, hp);
      for (const HyperParameter& parameter : trainers_parameters_) hp.declare(parameter);
    } catch (const std::exception& error) {
      trial.failure = error.what();
    }
    restore_names();
    trial.space = hp.space();
    trial.values = hp.values();
    return trial;
  }

  bool promotes(int64_t stage) const {
    return stage >= 0 && stage + 1 < std::ssize(algorithm_.rounds) && algorithm_.rounds[stage + 1].round > 0;
  }

  /// The trials of a stage that the next one continues, as far as can be told yet.
  std::vector<const Trial*> promoted_from(int64_t stage) const {
    return best_of(store_.trials(), objective_, algorithm_.rounds[stage + 1].trials, stage);
  }

  /// Gives `trial` its seed and its parent. Empty when its stage is complete.
  HyperParameters::Picker plan(Trial& trial, const std::vector<Trial>& earlier) const {
    const int64_t slot = std::ranges::count(earlier, trial.stage, &Trial::stage);
    if (slot >= trial.round.trials) return {};
    if (!promotes(trial.stage - 1)) {
      trial.seed = seed_for(trial.id);
      return Proposals{task_.options, algorithm_, objective_, seed_, earlier}.next();
    }
    const std::vector<const Trial*> parents = promoted_from(trial.stage - 1);
    if (slot >= std::ssize(parents)) return {};
    trial.parent = parents[slot]->id;
    trial.seed = parents[slot]->seed;
    return [values = parents[slot]->values](const HyperParameter& parameter) {
      return values.contains(parameter.name) ? values[parameter.name] : parameter.value_by_default();
    };
  }

  Wave plan_wave(int64_t stage) const {
    const size_t width = lanes_.empty() ? 1 : lanes_.size() * job::size();
    Wave wave;
    std::vector<Trial> with_wave;
    const std::vector<Trial>* earlier = &store_.trials();
    while (wave.trials.size() < width) {
      Trial trial{.id = std::ssize(*earlier), .stage = stage, .round = algorithm_.rounds[stage]};
      const HyperParameters::Picker pick = plan(trial, *earlier);
      if (!pick) break;
      store_.require_room_for(trial);
      wave.trials.push_back(trial);
      wave.picks.push_back(pick);
      if (wave.trials.size() == width) break;
      if (with_wave.empty()) with_wave = store_.trials();
      with_wave.push_back(trial.parent ? trial : foreseen(trial, pick));
      earlier = &with_wave;
    }
    return wave;
  }

  void run_wave(Wave& wave) {
    const auto restore_names = remember_layer_names();
    const auto train = [&](size_t place, const PassTurn& pass) {
      Trial& trial = wave.trials[place];
      const auto prepare = [&](int64_t execution) {
        restore_names();
        const bool has_one = task_.options.executions_per_trial == 1;
        callbacks_.prepare(has_one ? trial.name() : sprint("{}/execution{}", trial.name(), execution), store_.trials());
      };
      train_trial(task_, {objective_, with_values_from(wave.picks[place]), promotes(trial.stage), prepare, pass},
                  store_, trial);
      callbacks_.note_results(trial);
    };
    lanes_.empty() ? train(0, {}) : run_side_by_side(wave.trials, train);
    restore_names();
  }

  /// The ranks are dealt the trials in turn, and afterwards all have every result.
  void run_side_by_side(std::vector<Trial>& trials, const std::function<void(size_t, const PassTurn&)>& train) const {
    std::vector<std::function<void(const PassTurn&)>> tasks;
    std::vector<size_t> places;
    for (size_t place = job::rank(); place < trials.size(); place += job::size()) {
      places.push_back(place);
      tasks.emplace_back([&, place, lane = tasks.size()](const PassTurn& pass) {
        const Strategy::Scope scope(lanes_[lane]);
        const OwnRandomness randomness;
        train(place, pass);
      });
    }
    {
      const job::Apart apart;
      take_turns(tasks);
    }
    Config own = Config::list();
    for (const size_t place : places) own.push_back(trials[place].to_config());
    const int64_t first = trials.front().id;
    for (const std::string& text : job::exchange_results("waiting for the other trials", own.dump())) {
      const Config results = Config::parse(text);
      for (const Config& result : results.as_list()) trials[result["id"].as_int() - first] = Trial::from_config(result);
    }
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
  /// Empty unless trials run side by side.
  std::vector<Strategy> lanes_;
  /// Those that the trainer declares, and no build does.
  std::vector<HyperParameter> trainers_parameters_;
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
