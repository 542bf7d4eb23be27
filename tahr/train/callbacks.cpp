#include "tahr/train/callbacks.h"

#include <cmath>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"
#include "tahr/train/built_in_callback.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/monitor.h"
#include "tahr/train/progress.h"

namespace tahr {
namespace {

/// As text, which keeps infinities whatever JSON a checkpoint is written in.
Config to_state(std::optional<double> score) { return score ? Config(Config(*score).dump()) : Config(); }

std::optional<double> from_state(const Config& score) {
  return score.is_null() ? std::nullopt : std::optional(Config::parse(score.as_string()).as_double());
}

/// A second optimizer's is "learning_rate_1".
void report_rates(const Run& run, Scores& scores) {
  int count = 0;
  for (const Optimizer& optimizer : run.model.impl().optimizers()) {
    scores.entry(count == 0 ? "learning_rate" : sprint("learning_rate_{}", count)) = optimizer.learning_rate();
    ++count;
  }
}

struct StopperAttributes : EarlyStoppingOptions {
  std::optional<double> best;
  int64_t best_epoch = 0;
  int64_t wait = 0;
  /// 0 unless it ended the run, which it never does after the first epoch.
  int64_t stopped_epoch = 0;

  void describe(Fields& fields) {
    EarlyStoppingOptions::describe(fields);
    fields("best", best);
    fields("best_epoch", best_epoch);
    fields("wait", wait);
    fields("stopped_epoch", stopped_epoch);
  }
};

class Stopper : public BuiltInCallback<StopperAttributes> {
 public:
  explicit Stopper(const EarlyStoppingOptions& options) : BuiltInCallback("EarlyStopping") { adopt({options}); }

  void on_train_begin(Run& run) override {
    now.best.reset();
    best_weights_.clear();
    now.best_epoch = now.wait = now.stopped_epoch = 0;
    monitor_.begin(run);
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    const std::optional<double> score = monitor_.read(run, scores);
    if (!score || epoch < now.start_from_epoch) return;
    ++now.wait;
    // A score may be finite when the weights no longer are.
    if (monitor_.is_better(*score, now.best) && !(now.restore_best_weights && first_non_finite(run.model.weights()))) {
      now.best = score;
      now.best_epoch = epoch;
      if (now.restore_best_weights) best_weights_ = run.model.get_weights();
      if (monitor_.is_better(*score, now.baseline)) now.wait = 0;
    } else if (now.wait >= now.patience && epoch > 0) {
      now.stopped_epoch = epoch;
      run.stop_training = true;
      if (now.verbose > 0) print_progress_line(sprint("Stopping early after epoch {}.", epoch + 1));
    }
  }

  void on_train_end(Run& run) override {
    on_train_abort(run);
    monitor_.end(run);
  }

  void on_train_abort(Run& run) override {
    if (!now.restore_best_weights || best_weights_.empty()) return;
    if (now.verbose > 0) print_progress_line(sprint("Restoring the weights of epoch {}.", now.best_epoch + 1));
    run.model.set_weights(best_weights_);
  }

  State state() const override {
    return {Config::dict({{"best", to_state(now.best)},
                          {"best_epoch", now.best_epoch},
                          {"waited", now.wait},
                          {"stopped_epoch", now.stopped_epoch}}),
            best_weights_, monitor_.subject()};
  }

  void restore(const State& state) override {
    now.best = from_state(state.values["best"]);
    now.best_epoch = state.values.at("best_epoch").as_int();
    now.wait = state.values.at("waited").as_int();
    now.stopped_epoch = state.values.contains("stopped_epoch") ? state.values["stopped_epoch"].as_int() : 0;
    best_weights_ = state.arrays;
  }

  // A run that it ended goes on only with more patience.
  void on_resume(Run& run) override {
    if (now.wait < now.patience) now.stopped_epoch = 0;
    if (now.stopped_epoch > 0) run.stop_training = true;
  }

 private:
  void prepare(StopperAttributes& next) override { monitor_.follow(next.monitor, next.mode, next.min_delta); }

  Monitor monitor_{"EarlyStopping"};
  Arrays best_weights_;
};

struct ReducerAttributes : ReduceLROnPlateauOptions {
  std::optional<double> best;
  int64_t wait = 0;
  int64_t cooldown_counter = 0;

  void describe(Fields& fields) {
    ReduceLROnPlateauOptions::describe(fields);
    fields("best", best);
    fields("wait", wait);
    fields("cooldown_counter", cooldown_counter);
  }
};

class Reducer : public BuiltInCallback<ReducerAttributes> {
 public:
  explicit Reducer(const ReduceLROnPlateauOptions& options) : BuiltInCallback("ReduceLROnPlateau") { adopt({options}); }

  void on_train_begin(Run& run) override {
    monitor_.begin(run);
    // A rate that follows a schedule is refused now, and not at the first plateau.
    for (const Optimizer& each : run.model.impl().optimizers()) each.set_learning_rate(each.learning_rate());
    now.best.reset();
    now.wait = now.cooldown_counter = 0;
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    report_rates(run, scores);
    const std::optional<double> score = monitor_.read(run, scores);
    if (!score) return;
    if (now.cooldown_counter > 0) {
      --now.cooldown_counter;
      now.wait = 0;
    }
    if (monitor_.is_better(*score, now.best)) {
      now.best = score;
      now.wait = 0;
    } else if (now.cooldown_counter <= 0 && ++now.wait >= now.patience) {
      for (const Optimizer& optimizer : run.model.impl().optimizers()) reduce(optimizer, epoch);
    }
  }

  void on_train_end(Run& run) override { monitor_.end(run); }

  State state() const override {
    return {
        .values = Config::dict({{"best", to_state(now.best)}, {"waited", now.wait}, {"cooling", now.cooldown_counter}}),
        .subject = monitor_.subject()};
  }

  void restore(const State& state) override {
    now.best = from_state(state.values["best"]);
    now.wait = state.values.at("waited").as_int();
    now.cooldown_counter = state.values.at("cooling").as_int();
  }

 private:
  void prepare(ReducerAttributes& next) override {
    if (next.factor >= 1) fail("ReduceLROnPlateau's option 'factor': Expected less than 1, and got {}.", next.factor);
    monitor_.follow(next.monitor, next.mode, next.min_delta);
  }

  void reduce(const Optimizer& optimizer, int64_t epoch) {
    // The rate is kept as a float, which may lie just above the limit that it was set to.
    if (optimizer.learning_rate() <= static_cast<float>(now.min_lr)) return;
    const double rate = std::max(optimizer.learning_rate() * now.factor, now.min_lr);
    optimizer.set_learning_rate(rate);
    now.cooldown_counter = now.cooldown;
    now.wait = 0;
    if (now.verbose > 0) print_progress_line(sprint("After epoch {}, the learning rate is {:g}.", epoch + 1, rate));
  }

  Monitor monitor_{"ReduceLROnPlateau"};
};

class Scheduler : public CallbackImpl {
 public:
  Scheduler(LearningRateScheduler::Function schedule, int verbose) : schedule_(std::move(schedule)), verbose_(verbose) {
    if (!schedule_) fail("LearningRateScheduler needs a function of the epoch.");
  }

  void on_epoch_begin(Run& run, int64_t epoch) override {
    // An epoch that is resumed has its rate already.
    if (run.position.step > 0) return;
    for (const Optimizer& optimizer : run.model.impl().optimizers()) {
      const double rate = schedule_(epoch, optimizer.learning_rate());
      optimizer.set_learning_rate(rate);
      if (verbose_ > 0) print_progress_line(sprint("In epoch {}, the learning rate is {:g}.", epoch + 1, rate));
    }
  }

  void on_epoch_end(Run& run, int64_t /*epoch*/, Scores& scores) override { report_rates(run, scores); }

  /// A `Monitor` expects the learning rate anyway.
  bool may_add_scores() const override { return false; }
  std::string class_name() const override { return "LearningRateScheduler"; }
  /// Empty and not null, so that it reports the rate of an epoch whose end a checkpoint came before.
  State state() const override { return {Config::dict()}; }

 private:
  LearningRateScheduler::Function schedule_;
  int verbose_;
};

class Terminator : public BuiltInCallback<TerminateOnNaNOptions> {
 public:
  explicit Terminator(const TerminateOnNaNOptions& options) : BuiltInCallback("TerminateOnNaN") { adopt(options); }

  void on_train_batch_end(Run& run, int64_t step, const StepScores& step_scores) override {
    for (const auto& [name, value] : step_scores.read()) {
      if (!name.ends_with("loss") || std::isfinite(value)) continue;
      const std::string message = sprint("Training ends at step {} of epoch {}, because '{}' is {}.", step + 1,
                                         run.position.epoch + 1, name, value);
      if (now.raise_error) fail<Error>("{}", message);
      run.stop_training = true;
      return warn(message);
    }
  }
};

class Hooks : public CallbackImpl {
 public:
  explicit Hooks(LambdaCallbackOptions hooks) : hooks_(std::move(hooks)) {}

  void on_train_begin(Run& run) override { call(hooks_.on_train_begin, run); }
  void on_train_end(Run& run) override { call(hooks_.on_train_end, run); }
  void on_epoch_begin(Run& run, int64_t epoch) override { call(hooks_.on_epoch_begin, run, epoch); }
  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override { call(hooks_.on_epoch_end, run, epoch, scores); }
  void on_train_batch_begin(Run& run, int64_t step) override { call(hooks_.on_train_batch_begin, run, step); }
  void on_train_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    call(hooks_.on_train_batch_end, run, step, scores);
  }

  bool may_add_scores() const override { return static_cast<bool>(hooks_.on_epoch_end); }

 private:
  template <class Hook, class... Args>
  static void call(const Hook& hook, Args&... args) {
    if (hook) hook(args...);
  }

  LambdaCallbackOptions hooks_;
};

const StopperAttributes& stopper(const Callback& callback) { return static_cast<const Stopper&>(callback.impl()).now; }

}  // namespace

void EarlyStoppingOptions::describe(Fields& fields) {
  fields("monitor", monitor);
  fields("min_delta", min_delta);
  fields("patience", patience).at_least(0);
  fields("verbose", verbose);
  fields("mode", mode).one_of({"auto", "min", "max"});
  fields("baseline", baseline);
  fields("restore_best_weights", restore_best_weights);
  fields("start_from_epoch", start_from_epoch).at_least(0);
}

void ReduceLROnPlateauOptions::describe(Fields& fields) {
  fields("monitor", monitor);
  fields("factor", factor).at_least(0);
  fields("patience", patience).at_least(0);
  fields("verbose", verbose);
  fields("mode", mode).one_of({"auto", "min", "max"});
  fields("min_delta", min_delta);
  fields("cooldown", cooldown).at_least(0);
  fields("min_lr", min_lr).at_least(0);
}

EarlyStopping::EarlyStopping(const EarlyStoppingOptions& options) : Callback(std::make_shared<Stopper>(options)) {}
std::optional<double> EarlyStopping::best() const { return stopper(*this).best; }
int64_t EarlyStopping::best_epoch() const { return stopper(*this).best_epoch; }

std::optional<int64_t> EarlyStopping::stopped_epoch() const {
  const int64_t epoch = stopper(*this).stopped_epoch;
  return epoch > 0 ? std::optional(epoch) : std::nullopt;
}

ReduceLROnPlateau::ReduceLROnPlateau(const ReduceLROnPlateauOptions& options)
    : Callback(std::make_shared<Reducer>(options)) {}

LearningRateScheduler::LearningRateScheduler(Function schedule, int verbose)
    : Callback(std::make_shared<Scheduler>(std::move(schedule), verbose)) {}

TerminateOnNaN::TerminateOnNaN(const TerminateOnNaNOptions& options)
    : Callback(std::make_shared<Terminator>(options)) {}

LambdaCallback::LambdaCallback(LambdaCallbackOptions hooks) : Callback(std::make_shared<Hooks>(std::move(hooks))) {}

}  // namespace tahr
