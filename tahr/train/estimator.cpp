#include "tahr/train/estimator.h"

#include <chrono>
#include <set>
#include <utility>

#include "tahr/core/job.h"
#include "tahr/core/text.h"
#include "tahr/train/estimator_checkpoints.h"
#include "tahr/train/estimator_model.h"
#include "tahr/train/evaluate.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/job_record.h"
#include "tahr/train/progress.h"

namespace tahr {
namespace {

using Clock = std::chrono::steady_clock;

/// Data that has been opened to look at its first batch. It can be read once, from that batch on.
class PreviewedBatches : public BatchSource {
 public:
  PreviewedBatches(const Dataset& data, const Pass& pass, std::optional<int64_t> most)
      : rest_(data.open(pass)), first_(rest_()), most_(most), size_(data.batch_count()) {}

  Reader open(const Pass& /*pass*/) const override {
    return [this, done = int64_t{0}]() mutable -> std::optional<Batch> {
      if (most_ == done) return std::nullopt;
      return done++ == 0 ? first_ : rest_();
    };
  }
  std::optional<int64_t> batch_count() const override { return size_; }

  bool empty() const { return !first_; }

  const Batch& first() const {
    if (!first_) fail("input_fn's dataset is empty: it gave no batch.");
    count_rows(*first_);
    return *first_;
  }

 private:
  Reader rest_;
  std::optional<Batch> first_;
  std::optional<int64_t> most_;
  std::optional<int64_t> size_;
};

Config with_batch_size(Config params, std::optional<int64_t> batch_size) {
  return batch_size ? params.set("batch_size", *batch_size) : params;
}

bool crosses(int64_t from, int64_t to, int64_t period) { return from / period != to / period; }

/// Puts variables back as they were, when it goes.
class KeptValues {
 public:
  KeptValues() = default;
  KeptValues(const KeptValues&) = delete;
  ~KeptValues() {
    for (const auto& [variable, value] : values_) variable.assign(value);
  }

  void keep(const Variable& variable) { values_.emplace_back(variable, variable.array().copy()); }

 private:
  std::vector<std::pair<Variable, Array>> values_;
};

/// Counts the steps of one call of `train`, logs them and writes its checkpoints.
class Bookkeeper : public CallbackImpl {
 public:
  Bookkeeper(const EstimatorOptions& options, TrainingProgress& progress, std::function<void()> save)
      : options_(options), progress_(progress), save_(std::move(save)) {}

  void on_train_batch_begin(Run& run, int64_t /*step*/) override {
    if (std::exchange(starts_window_, false)) run.model.impl().reset_metrics();
  }

  void on_train_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    const int64_t before = std::exchange(progress_.global_step, start_.global_step + step + 1);
    progress_.data.first_batch = start_.data.first_batch + step + 1;
    last = scores;
    if (crosses(before, progress_.global_step, options_.log_step_count_steps)) log(run);
    const std::optional<int64_t>& period = options_.save_checkpoints_steps;
    if (period ? crosses(before, progress_.global_step, *period)
               : job::highest("timing a checkpoint", seconds_since(saved_at_) >= options_.save_checkpoints_secs) != 0) {
      require_finite_loss(run);
      save_();
      saved_at_ = Clock::now();
    }
  }

  void on_train_end(Run& run) override {
    if (logged_step_ != progress_.global_step) log(run);
    was_stopped = run.stop_training;
  }

  bool may_add_scores() const override { return false; }

  StepScores last;
  bool was_stopped = false;

 private:
  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

  /// So that no checkpoint of ruined weights takes the place of a good one.
  void require_finite_loss(const Run& run) const {
    if (const std::optional<int64_t> step = run.model.impl().first_bad_step()) {
      fail("The loss isn't finite at step {}, so training stops. Look for NaN in the data, or lower the learning rate.",
           logged_step_ + *step);
    }
  }

  void log(const Run& run) {
    require_finite_loss(run);
    const auto steps = static_cast<double>(progress_.global_step - logged_step_);
    std::string line =
        sprint("Step {} - {:.0f} ms/step", progress_.global_step, 1000 * seconds_since(logged_at_) / steps);
    for (const auto& [name, value] : last.read()) line += sprint(" - {}: {:.4f}", name, value);
    if (options_.verbose > 0) print_progress_line(line);
    logged_step_ = progress_.global_step;
    logged_at_ = Clock::now();
    starts_window_ = true;
  }

  const EstimatorOptions& options_;
  TrainingProgress& progress_;
  const TrainingProgress start_ = progress_;
  std::function<void()> save_;
  int64_t logged_step_ = start_.global_step;
  bool starts_window_ = false;
  Clock::time_point logged_at_ = Clock::now();
  Clock::time_point saved_at_ = logged_at_;
};

}  // namespace

void EstimatorOptions::describe(Fields& fields) {
  fields("model_dir", model_dir);
  fields("train_batch_size", train_batch_size).at_least(1);
  fields("eval_batch_size", eval_batch_size).at_least(1);
  fields("predict_batch_size", predict_batch_size).at_least(1);
  fields("save_checkpoints_steps", save_checkpoints_steps).at_least(1);
  fields("save_checkpoints_secs", save_checkpoints_secs).above(0);
  fields("keep_checkpoint_max", keep_checkpoint_max).at_least(0);
  fields("log_step_count_steps", log_step_count_steps).at_least(1);
  fields("iterations_per_loop", iterations_per_loop).at_least(1);
  fields("verbose", verbose);
}

struct Estimator::Impl {
  Impl(ModelFn model_fn, EstimatorOptions given)
      : options(std::move(given)),
        network(std::make_shared<EstimatorModel>(std::move(model_fn), options.params)),
        model(Layer(network)) {
    Fields::write("Estimator", options);
    if (!options.params.is_dict())
      fail("Expected the Estimator's params to be a dictionary, and got {}.", options.params);
    if (!options.eval_batch_size) options.eval_batch_size = options.train_batch_size;
    if (!options.predict_batch_size) options.predict_batch_size = options.eval_batch_size;
    model.compile({.optimizer = Optimizer(), .steps_per_execution = options.iterations_per_loop});
  }

  std::optional<EstimatorCheckpoint> open_checkpoint(const std::string& chosen = "") const {
    const std::optional<std::string> path = chosen.empty() ? latest_checkpoint_in(options.model_dir) : chosen;
    return path ? std::optional(EstimatorCheckpoint(*path)) : std::nullopt;
  }

  /// Opens the data for a run that doesn't train, and gives the model its weights. It gives their global step.
  std::pair<PreviewedBatches, int64_t> prepare(StepKind kind, const InputFn& input_fn, const EstimatorRunOptions& run,
                                               KeptValues& kept) const {
    const Dataset data = input_fn(
        with_batch_size(options.params, kind == StepKind::Test ? options.eval_batch_size : options.predict_batch_size));
    require_positive(run.steps, "steps");
    require_end(data, run.steps, "steps");
    PreviewedBatches batches(data, {}, run.steps);
    network->discover(kind, kind == StepKind::Test ? batches.first() : Batch{batches.first().x});
    const std::optional<EstimatorCheckpoint> checkpoint = open_checkpoint(run.checkpoint_path);
    // Without a checkpoint of their own, the weights that were trained exist only here.
    if (!run.checkpoint_path.empty() && !latest_checkpoint_in(options.model_dir)) {
      for (const auto& named : network->named_variables()) kept.keep(named.second);
    }
    if (checkpoint) {
      checkpoint->restore(*network, kind);
    } else {
      require_known_weights();
      start_warm();
    }
    return {std::move(batches), checkpoint ? checkpoint->progress().global_step : progress.global_step};
  }

  /// For a run that doesn't train and has no checkpoint.
  void require_known_weights() const {
    const bool has_folder = !options.model_dir.empty();
    for (const auto& [name, variable] : network->named_variables()) {
      // One from outside `model_fn` is the user's to load, unless a folder should have held it.
      const bool is_given = options.warm_start.contains(name) || (name.starts_with("outer/") && !has_folder);
      if (is_given || trained.contains(name) || is_random_state(variable)) continue;
      if (!trained.empty()) {
        fail(
            "The Estimator never trained '{}'. Layers are matched by name, so give those a name that only some modes "
            "make.",
            name);
      }
      fail(
          "The Estimator has {}, so '{}' was never trained or loaded. Call train first, or give the model_dir or "
          "checkpoint_path of a trained one, or warm_start.",
          has_folder ? sprint("no checkpoint in '{}'", options.model_dir) : "not been trained", name);
    }
  }

  /// A mode may lack some of the variables, but training must know every name.
  void start_warm(bool needs_all = false) const {
    if (progress.global_step > 0) return;
    const Named<Variable>& variables = network->named_variables();
    for (const auto& [name, value] : options.warm_start) {
      if (variables.contains(name)) {
        variables[name].assign(value);
      } else if (needs_all) {
        fail_unknown("variable in warm_start", name, variables.names());
      }
    }
  }

  void save() const {
    Variables weights;
    for (const auto& named : network->named_variables()) weights.push_back(named.second);
    if (const std::optional<std::string> weight = first_non_finite(weights)) {
      fail(
          "The weight '{}' isn't finite after step {}, so training stops. Look for NaN in the data, or lower the "
          "learning rate.",
          *weight, progress.global_step);
    }
    if (!options.model_dir.empty())
      save_estimator_checkpoint(*network, progress, options.model_dir, options.keep_checkpoint_max);
  }

  EstimatorOptions options;
  std::shared_ptr<EstimatorModel> network;
  Model model;
  TrainingProgress progress{.data = {.seed = next_seed()}};
  /// The variables that `train` has worked on.
  std::set<std::string> trained;
};

Estimator::Estimator(ModelFn model_fn, const EstimatorOptions& options)
    : impl_(std::make_shared<Impl>(std::move(model_fn), options)) {}

Scores Estimator::train(const InputFn& input_fn, const EstimatorTrainOptions& options) const {
  require_positive(options.steps, "steps");
  require_positive(options.max_steps, "max_steps");
  if (options.steps && options.max_steps) fail("train got both steps and max_steps. Give one of them.");
  const EstimatorOptions& settings = impl_->options;
  if (!settings.model_dir.empty()) prepare_model_dir(settings.model_dir);
  std::optional<EstimatorCheckpoint> checkpoint = impl_->open_checkpoint();
  TrainingProgress& progress = impl_->progress;
  if (checkpoint) progress = checkpoint->progress();
  const int64_t first_step = progress.global_step;
  const std::optional<int64_t> steps = options.max_steps ? *options.max_steps - first_step : options.steps;
  if (steps && *steps <= 0) return {{"global_step", static_cast<double>(first_step)}};

  const Dataset data = input_fn(with_batch_size(settings.params, settings.train_batch_size));
  require_end(data, steps, "steps or max_steps");
  const auto start_next_pass = [&] { progress.data = {progress.data.index + 1, progress.data.seed, 0}; };
  // A place in one dataset means nothing in another.
  Config source = record_data(data, {});
  if (settings.train_batch_size) source.set("train_batch_size", *settings.train_batch_size);
  if (progress.data.first_batch > 0 && job_difference(progress.source, source)) start_next_pass();
  progress.source = source;
  PreviewedBatches batches(data, progress.data, steps);
  if (batches.empty() && progress.data.first_batch > 0) {
    start_next_pass();
    batches = PreviewedBatches(data, progress.data, steps);
  }
  impl_->network->discover(StepKind::Train, batches.first());
  if (!checkpoint) impl_->start_warm(true);
  if (checkpoint) std::exchange(checkpoint, std::nullopt)->restore(*impl_->network, StepKind::Train);
  for (const auto& named : impl_->network->named_variables()) impl_->trained.insert(named.first);
  if (settings.verbose > 0) {
    print_progress_line(sprint("Training on {} from step {}", impl_->network->strategy().description(), first_step));
  }

  Bookkeeper bookkeeper(settings, progress, [&] { impl_->save(); });
  Callbacks callbacks{bookkeeper};
  callbacks.insert(callbacks.end(), options.callbacks.begin(), options.callbacks.end());
  fit(impl_->model, batches, {.callbacks = callbacks, .verbose = 0});
  if (!bookkeeper.was_stopped && steps != progress.global_step - first_step) start_next_pass();
  impl_->save();
  Scores scores = bookkeeper.last.read();
  scores.entry("global_step") = static_cast<double>(progress.global_step);
  return scores;
}

Scores Estimator::evaluate(const InputFn& input_fn, const EstimatorRunOptions& options) const {
  KeptValues kept;
  const auto [batches, step] = impl_->prepare(StepKind::Test, input_fn, options, kept);
  Scores scores =
      tahr::evaluate(impl_->model, batches,
                     {.steps = options.steps, .callbacks = options.callbacks, .verbose = impl_->options.verbose});
  scores.entry("global_step") = static_cast<double>(step);
  return scores;
}

Named<Array> Estimator::predict(const InputFn& input_fn, const EstimatorRunOptions& options) const {
  KeptValues kept;
  const PreviewedBatches batches = impl_->prepare(StepKind::Predict, input_fn, options, kept).first;
  const Arrays outputs =
      tahr::predict(impl_->model, batches,
                    {.steps = options.steps, .callbacks = options.callbacks, .verbose = impl_->options.verbose});
  Named<Array> named;
  for (const std::string& name : impl_->network->prediction_names()) named.emplace_back(name, outputs[named.size()]);
  return named;
}

int64_t Estimator::global_step() const {
  const std::optional<std::string> path = latest_checkpoint();
  return path ? EstimatorCheckpoint(*path).progress().global_step : impl_->progress.global_step;
}

std::optional<std::string> Estimator::latest_checkpoint() const {
  return latest_checkpoint_in(impl_->options.model_dir);
}

Named<Array> Estimator::variables() const {
  if (const std::optional<EstimatorCheckpoint> checkpoint = impl_->open_checkpoint()) return checkpoint->variables();
  if (impl_->trained.empty()) {
    const std::string& folder = impl_->options.model_dir;
    fail(
        "The Estimator has {}, so it has no variables to give. Call train first, or give the model_dir of a trained "
        "one.",
        folder.empty() ? "not been trained" : sprint("no checkpoint in '{}'", folder));
  }
  Named<Array> values;
  for (const auto& [name, variable] : impl_->network->named_variables()) values.emplace_back(name, variable.array());
  return values;
}

}  // namespace tahr
