#include "tahr/tune/trial_training.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/runtime/random.h"
#include "tahr/train/checkpoint.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/progress.h"
#include "tahr/tune/own_files.h"
#include "tahr/tune/trial_callbacks.h"

namespace tahr {
namespace {

/// Follows a trial's `fit`: keeps its best epoch and its last, and ends it if it diverges.
class Recorder : public CallbackImpl {
 public:
  /// Its models replace those of an earlier execution only if they beat that one's `record`.
  Recorder(const TrialPlan& plan, const TrialStore& store, Trial& trial, int verbose, std::optional<double> record)
      : plan_(plan), store_(store), trial_(trial), verbose_(plan.after_step ? 0 : verbose), record_(record) {}

  bool has_saved() const { return has_saved_; }

  ~Recorder() override { remove_bar(); }

  void on_resume(Run& /*run*/) override { ending_search(refuse_resuming_callback); }

  void on_epoch_begin(Run& run, int64_t epoch) override {
    bar_.emplace(verbose_, sprint("{}  epoch {}/{}", trial_.name(), epoch + 1, run.epochs), run.steps);
  }

  void on_train_batch_end(Run& /*run*/, int64_t step, const StepScores& scores) override {
    if (bar_) bar_->update(step + 1, scores);
    if (plan_.after_step) plan_.after_step();
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    remove_bar();
    // A loop of the user's own has no history.
    if (run.history.epoch.empty()) {
      trial_.history.add(epoch, scores);
    } else {
      trial_.history = run.history;
    }
    batch_types_ = run.batch_types;
    const std::string& objective = plan_.objective.name;
    for (const std::string& name : {std::string("loss"), objective}) {
      if (!trial_.failure.empty() || !scores.contains(name) || std::isfinite(scores[name])) continue;
      trial_.failure = sprint("It diverged: {} is {} in epoch {}.", name, std::abs(scores[name]), epoch + 1);
    }
    if (scores.contains(objective) && (!trial_.score || plan_.objective.is_better(scores[objective], *trial_.score))) {
      trial_.score = scores[objective];
      trial_.best_epoch = epoch;
      save(run, store_.best_path(trial_));
    }
    // Here, and not at the end of training, when EarlyStopping may have put older weights back.
    has_checkpoint_ = plan_.may_go_on && (run.stop_training || epoch + 1 >= run.epochs);
    if (has_checkpoint_) save(run, store_.checkpoint_path(trial_));
    if (!trial_.failure.empty()) run.stop_training = true;
  }

  /// After the trainer has returned. If no epoch had the objective, the model is kept as the trainer left it.
  void finish(const TrialFit& fit) {
    if (!trial_.failure.empty()) return;
    const Run run{.model = fit.model, .history = trial_.history, .batch_types = batch_types_};
    if (!fit.scores.empty() && !store_.is_first_revision()) {
      const bool has_best_epoch = trial_.score.has_value();
      take_scores(fit.scores);
      if (!has_best_epoch) {
        trial_.best_epoch = trial_.history.epoch.empty() ? 0 : trial_.history.epoch.back();
        save(run, store_.best_path(trial_));
      }
    }
    if (trial_.score && plan_.may_go_on && !has_checkpoint_) save(run, store_.checkpoint_path(trial_));
  }

  bool runs_last() const override { return true; }
  bool may_add_scores() const override { return false; }

  /// Throws what ends the search.
  void require_no_fatal_error() const {
    if (fatal_error_) std::rethrow_exception(fatal_error_);
  }

 private:
  void remove_bar() noexcept {
    try {
      if (bar_) bar_->erase_bar();
    } catch (...) {
      // A bar that stays is no reason to lose a trial.
    }
    bar_.reset();
  }

  void take_scores(const std::vector<std::vector<double>>& runs) {
    double sum = 0;
    for (const std::vector<double>& scores : runs) {
      if (scores.empty() || (scores.size() > 1 && !trial_.score)) {
        fail(
            "Trial {} gave '{}' for {}, and the tuner's callback saw it in none, so the best epoch's model is gone. "
            "Pass "
            "fit the tuner's callbacks and have one add the score, or give one number.",
            trial_.name(), plan_.objective.name, count_of(scores.size(), "epoch"));
      }
      if (!std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
        trial_.failure = sprint("It diverged: the {} that it gave isn't finite.", plan_.objective.name);
      sum += plan_.objective.direction == "max" ? std::ranges::max(scores) : std::ranges::min(scores);
    }
    trial_.score = sum / static_cast<double>(runs.size());
  }

  void save(Run run, const std::string& path) {
    if (!trial_.failure.empty()) return;
    if (!has_saved_ && record_ && !(trial_.score && plan_.objective.is_better(*trial_.score, *record_))) return;
    // A step's loss comes from the weights before its update, and an accuracy is finite whatever the outputs are.
    if (const std::optional<std::string> weight = first_non_finite(run.model.weights())) {
      trial_.failure = sprint("It diverged: the weight '{}' isn't finite.", *weight);
      return;
    }
    // The next trial has fresh callbacks, and the search has the record of the job.
    run.callbacks.clear();
    run.ending.reset();
    run.job = nullptr;
    ending_search([&] { save_checkpoint(run, path, model_mark(trial_.id)); });
    has_saved_ = true;
  }

  /// What `action` throws would go wrong in any trial.
  void ending_search(const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      fatal_error_ = std::current_exception();
      throw;
    }
  }

  const TrialPlan& plan_;
  const TrialStore& store_;
  Trial& trial_;
  int verbose_;
  std::optional<double> record_;
  bool has_saved_ = false;
  std::optional<Progress> bar_;
  BatchOf<TensorType> batch_types_;
  bool has_checkpoint_ = false;
  std::exception_ptr fatal_error_;
};

/// Runs `action`, and notes an exception as the trial's failure.
bool attempt(Trial& trial, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    if (trial.failure.empty()) trial.failure = *error.what() != '\0' ? error.what() : "It threw an exception.";
    return false;
  }
}

/// Trains the trial once. Gives whether its model is now the one that is stored.
bool execute(const SearchTask& task, const TrialPlan& plan, const TrialStore& store, Trial& trial, int64_t execution,
             std::optional<double> record) {
  plan.prepare(execution);
  // A promoted trial has its parent's seed, so it shuffles as if training had never paused.
  set_random_seed(trial.seed + static_cast<uint32_t>(execution));
  Recorder recorder(plan, store, trial, task.fit.verbose, record);
  TrialFit fit{.hyperparameters = plan.hyperparameters, .options = task.fit, .trial = trial.id, .execution = execution};
  fit.options.epochs = trial.round.epochs;
  fit.options.verbose = 0;
  fit.options.callbacks.emplace_back(recorder);
  if (attempt(trial, [&] { fit.model = build_with(task.hypermodel, plan.hyperparameters); })) {
    if (trial.parent) {
      const Trial& parent = store.trials()[*trial.parent];
      const std::string path = store.checkpoint_path(parent);
      if (!is_taken(path)) {
        fail<FileError>("Trial {} goes on from '{}', which is missing. Put it back, or start over with overwrite.",
                        trial.name(), path);
      }
      Checkpoint(path).restore(fit.model);
      fit.options.initial_epoch = parent.history.epoch.empty() ? parent.round.epochs : parent.history.epoch.back() + 1;
    }
    attempt(trial, [&] { task.train(fit); });
  }
  plan.hyperparameters.require_no_mistake();
  recorder.require_no_fatal_error();
  recorder.finish(fit);

  if (!trial.failure.empty()) {
    trial.score.reset();
  } else if (!trial.score) {
    fail("Trial {} never reported the objective '{}'. Its scores were: {}.", trial.name(), plan.objective.name,
         trial.history.epoch.empty() ? "none, because it ran no epoch" : join(trial.history.history.names()));
  }
  return recorder.has_saved();
}

}  // namespace

Model build_with(const HyperModel& hypermodel, HyperParameters hp) {
  const Model model = hypermodel(hp);
  if (!model.defined()) fail("The hypermodel gave no model. Return the model that it builds.");
  return model;
}

void train_trial(const SearchTask& task, const TrialPlan& plan, const TrialStore& store, Trial& trial) {
  const auto start = std::chrono::steady_clock::now();
  const Strategy strategy = Strategy::current();
  trial.device = strategy.name();
  trial.precision = to_string(strategy.precision());
  const Trial untrained = trial;
  const int64_t executions = task.options.executions_per_trial;
  double sum = 0;
  for (int64_t execution = 0; execution < executions && trial.failure.empty(); ++execution) {
    Trial once = untrained;
    const bool is_best = execute(task, plan, store, once, execution, trial.score);
    sum += once.score.value_or(0);
    if (is_best || !once.score) trial = once;
  }
  if (trial.score) trial.score = sum / static_cast<double>(executions);
  trial.space = plan.hyperparameters.space();
  trial.values = plan.hyperparameters.values();
  trial.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tahr
