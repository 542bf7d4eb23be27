#include "tahr/tune/rehearsal.h"

#include <map>
#include <utility>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/formats/fingerprint.h"
#include "tahr/nn/layer_names.h"
#include "tahr/nn/model_impl.h"
#include "tahr/train/job_record.h"

namespace tahr {
namespace {

constexpr size_t kMostModels = 32;
constexpr std::string_view kValidation = "val_";

std::string without_prefix(const std::string& name) {
  return name.starts_with(kValidation) ? name.substr(kValidation.size()) : name;
}

/// Takes each parameter through all its choices, or both its ends, and then through values at random.
class Tour {
 public:
  Config next(const HyperParameter& parameter) {
    const Config::List stops =
        parameter.is_range() ? Config::List{parameter.value_at(0), parameter.value_at(1)} : parameter.choices();
    const size_t visit = visits_[parameter.name]++;
    has_more_ = has_more_ || visit + 1 < stops.size();
    return visit < stops.size() ? stops[visit] : parameter.value_at(random_.uniform());
  }

  /// Whether a parameter that was asked for since the last call has stops left.
  bool has_more() { return std::exchange(has_more_, false); }

 private:
  std::map<std::string, size_t> visits_;
  HostRandom random_{{0, 0}};
  bool has_more_ = true;
};

/// Learns what a `fit` reports and ends it: at once if a metric has the objective's name, and otherwise after a step.
struct Probe : CallbackImpl {
  void on_train_begin(Run& run) override {
    if (!std::exchange(has_run, true)) {
      job = run.job ? run.job() : Config();
      epochs = run.epochs;
    }
    has_validation = run.has_validation;
    take(run, run.model.impl().metrics().names());
    run.stop_training = reports_objective();
    if (reports_objective()) leave();
  }

  void on_train_batch_end(Run& run, int64_t /*step*/, const StepScores& /*scores*/) override {
    run.stop_training = true;
    if (may_come_later) on_scores(run, run.model.impl().metrics().names());
  }

  void on_epoch_end(Run& run, int64_t /*epoch*/, Scores& scores) override { on_scores(run, scores.names()); }

  void on_scores(const Run& run, const std::vector<std::string>& found) {
    has_run = true;
    take(run, found);
    if (may_come_later || reports_objective()) leave();
  }

  void leave() {
    has_left = !runs_to_end;
    if (has_left) throw Error("The tuner's rehearsal ends here.");
  }

  void take(const Run& run, const std::vector<std::string>& found) {
    names = found;
    if (has_validation && std::ranges::none_of(found, [](const auto& name) { return name.starts_with(kValidation); })) {
      for (const std::string& name : found) names.push_back(sprint("{}{}", kValidation, name));
    }
    const Named<Metric> metrics = run.model.impl().metrics();
    const std::string metric = without_prefix(objective);
    if (metrics.contains(metric)) higher_is_better = metrics[metric].higher_is_better();
  }

  bool reports_objective() const { return std::ranges::count(names, objective) > 0; }

  std::string objective;
  /// Whether something other than `fit` may give the objective.
  bool may_come_later = false;
  bool runs_to_end = false;
  bool has_left = false;
  bool gave_scores = false;
  Config job;
  int64_t epochs = 0;
  std::vector<std::string> names;
  std::optional<bool> higher_is_better;
  bool has_validation = false;
  bool has_run = false;
};

SearchObjective checked_objective(SearchObjective objective, const Probe& probe) {
  const std::string& name = objective.name;
  if (!probe.has_run && !probe.gave_scores)
    fail("The tuner saw no fit. Pass it the callbacks and the epochs that the tuner gives.");
  if (!probe.may_come_later && !probe.gave_scores && !probe.reports_objective()) {
    fail("The objective '{}' is not a score that the model reports. It reports: {}. {}", name, join(probe.names),
         name.starts_with(kValidation) && !probe.has_validation
             ? "Give the search a validation_split or validation_data."
             : "Name one of those, or add the metric to compile.");
  }
  if (objective.direction != "auto") return objective;
  const bool is_accuracy = name.ends_with("accuracy") || name.ends_with("acc");
  if (!probe.higher_is_better && !is_accuracy && !name.ends_with("loss")) {
    fail(
        "The tuner doesn't know whether a higher or a lower '{}' is better. Give the objective the direction \"max\" "
        "or \"min\".",
        name);
  }
  objective.direction = probe.higher_is_better.value_or(is_accuracy) ? "max" : "min";
  return objective;
}

Probe probe_fit(const SearchTask& task, const Model& model, const HyperParameters& hp, bool runs_to_end) {
  Probe probe;
  probe.objective = task.options.objective.name;
  probe.may_come_later = task.options.objective.from_callback || task.traits.may_give_scores;
  probe.runs_to_end = runs_to_end;
  TrialFit fit{model, hp, task.fit};
  fit.options.epochs = fit.options.initial_epoch + 1;
  fit.options.callbacks = {probe};
  fit.options.verbose = 0;
  try {
    task.train(fit);
  } catch (const std::exception&) {
    if (!probe.has_left) throw;
  }
  probe.gave_scores = !fit.scores.empty();
  return probe;
}

/// Finds a weight that belongs to two of the hypermodel's models, and that one of them trains.
class SharedWeights {
 public:
  void add(const Model& model) {
    if (!first_) {
      first_ = model.weights();
      for (const Variable& weight : *first_) is_trained_[weight.identity()] = false;
      for (const Variable& weight : model.trained_variables()) is_trained_[weight.identity()] = true;
      return;
    }
    for (const Variable& weight : model.trained_variables()) {
      if (is_trained_.contains(weight.identity())) shared_ = weight.path();
    }
    for (const Variable& weight : model.weights()) {
      if (is_trained_.contains(weight.identity()) && is_trained_[weight.identity()]) shared_ = weight.path();
    }
  }

  void require_none() const {
    if (shared_.empty()) return;
    fail(
        "The hypermodel's models share the trainable weight '{}', so each trial would go on from the ones before. Make "
        "or load its layer inside the hypermodel, or freeze it.",
        shared_);
  }

 private:
  /// The first model's weights. They are held, so that no later weight gets the address of one.
  std::optional<Variables> first_;
  std::map<const void*, bool> is_trained_;
  std::string shared_;
};

}  // namespace

bool is_tuned(const TunerOptions& options, const HyperParameter& parameter) {
  return options.tune_new_entries ||
         std::ranges::count(options.hyperparameters.space(), parameter.name, &HyperParameter::name) > 0;
}

std::vector<HyperParameter> explore_space(const HyperModel& hypermodel, const TunerOptions& options,
                                          const std::function<void(const Model&, const HyperParameters&)>& inspect) {
  Tour tour;
  const auto pick = [&](const HyperParameter& parameter) {
    return is_tuned(options, parameter) ? tour.next(parameter) : parameter.value_by_default();
  };
  const auto restore_names = remember_layer_names();
  std::vector<Trial> tried;
  std::exception_ptr first_error;
  std::string first_failure;
  bool any_works = false;
  while (tried.size() < kMostModels && (tour.has_more() || !any_works)) {
    const HyperParameters hp(pick, options.hyperparameters.space());
    try {
      const Model model = build_with(hypermodel, hp);
      if (inspect) inspect(model, hp);
      any_works = true;
    } catch (const std::exception& error) {
      if (!first_error) {
        first_error = std::current_exception();
        first_failure = sprint("{}: {}", values_text(hp.values()), error.what());
      }
    }
    restore_names();
    hp.require_no_mistake();
    tried.push_back({.space = hp.space()});
    if (hp.space().empty()) break;
  }
  if (!any_works) std::rethrow_exception(first_error);
  if (first_error)
    warn("Some values of the search space give no model, and their trials will fail. With " + first_failure);
  return space_of(tried);
}

Rehearsal rehearse(const SearchTask& task, bool runs_to_end) {
  Rehearsal found;
  std::optional<Probe> passed;
  SharedWeights shared;
  found.space = explore_space(task.hypermodel, task.options, [&](const Model& model, const HyperParameters& hp) {
    found.models.set(values_text(hp.values()), record_model(model));
    if (!passed) {
      passed = probe_fit(task, model, hp, runs_to_end);
      found.architecture = fingerprint(model);
    }
    shared.add(model);
  });
  shared.require_none();
  found.job = passed.value().job;
  found.epochs = passed.value().epochs;
  found.objective = checked_objective(task.options.objective, passed.value());
  return found;
}

}  // namespace tahr
