#include "tahr/train/fit.h"

#include <cmath>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/runtime/random.h"
#include "tahr/train/evaluate.h"
#include "tahr/train/held_out.h"
#include "tahr/train/job_record.h"
#include "tahr/train/loader.h"
#include "tahr/train/monitor.h"
#include "tahr/train/progress.h"

namespace tahr {
namespace {

BatchOf<TensorType> batch_types(const Load& load) {
  BatchOf<TensorType> types{.keys = load.layout.keys};
  auto next = load.feed.types.begin();
  for (size_t i = 0; i < load.layout.inputs; ++i) types.x.push_back(*next++);
  for (size_t i = 0; i < load.layout.targets; ++i) types.y.push_back(*next++);
  for (size_t i = 0; i < load.layout.weights; ++i) types.sample_weight.push_back(*next++);
  return types;
}

void require_valid(const FitOptions& options) {
  if (options.epochs < 0 || options.initial_epoch < 0) {
    fail("Expected epochs and initial_epoch to be 0 or more, and got {} and {}.", options.epochs,
         options.initial_epoch);
  }
  require_positive(options.steps_per_epoch, "steps_per_epoch");
  require_positive(options.validation_steps, "validation_steps");
  require_positive(options.validation_batch_size, "validation_batch_size");
  require_positive(options.validation_freq, "validation_freq");
}

/// Puts the optimizers' moving averages in place. A weight that has been frozen since they met it keeps its value.
void finalize_trained_weights(const Model& model) {
  for (const Optimizer& optimizer : model.impl().optimizers()) {
    if (optimizer.config()["use_ema"] != Config(true)) continue;
    const Variables own = model.weights();
    const Variables trained = model.trained_variables();
    std::vector<std::pair<Variable, Array>> frozen;
    for (const Variable& weight : optimizer.trained_variables()) {
      if (std::ranges::count(own, weight) > std::ranges::count(trained, weight))
        frozen.emplace_back(weight, weight.array());
    }
    optimizer.finalize_variable_values();
    for (const auto& [weight, value] : frozen) weight.assign(value);
  }
}

class Training {
 public:
  Training(const Model& model, const BatchSource& batches, const FitOptions& options)
      : batches_(batches), options_(options), strategy_(model.impl().strategy()) {
    require_valid(options);
    require_end(batches, options.steps_per_epoch, "steps_per_epoch");
    if (!options.class_weight.empty() || !options.class_weight_by_output.empty()) {
      prepare_ = class_weights_.emplace(model, options.class_weight, options.class_weight_by_output);
    }
    check_before_steps(model, StepKind::Train, batches, prepare_);
    take_validation_data(model);
    const int64_t first = options.initial_epoch;
    run_ = {.model = model,
            .callbacks = options.callbacks,
            .epochs = options.epochs,
            .steps = options.steps_per_epoch ? options.steps_per_epoch : batches.batch_count(),
            .has_validation = validation_ != nullptr,
            .position = {.epoch = first, .data = {.index = options.steps_per_epoch ? 0 : first, .seed = next_seed()}}};
    run_.job = [this, start = record_start(model), record = Config()]() mutable {
      if (record.is_null()) record = record_job(run_.model, start, batches_, options_);
      return record;
    };
    if (!options.validate)
      run_.score_names = [this] { return traced_score_names(run_.model, batches_, validation_.get()); };
    std::ranges::stable_partition(run_.callbacks, [](const Callback& each) { return !each.impl().runs_last(); });
  }

  History run() {
    size_t ended = 0;
    try {
      for (const Callback& callback : run_.callbacks) callback.impl().on_train_begin(run_);
      announce();
      run_epochs();
      finalize_trained_weights(run_.model);
      while (ended < run_.callbacks.size()) run_.callbacks[ended++].impl().on_train_end(run_);
    } catch (...) {
      for (; ended < run_.callbacks.size(); ++ended) run_.callbacks[ended].impl().on_train_abort(run_);
      throw;
    }
    return run_.history;
  }

 private:
  void take_validation_data(const Model& model) {
    const ValidationData& given = options_.validation_data;
    try {
      validation_ = given.batches;
      if (!given.arrays.x.empty()) {
        validation_ =
            std::make_shared<ArrayBatches>(given.arrays, options_.validation_batch_size.value_or(options_.batch_size));
      }
      if (!validation_) return;
      require_end(*validation_, options_.validation_steps, "validation_steps");
      check_before_steps(model, StepKind::Test, *validation_);
    } catch (const InputError& error) {
      fail("In the validation data: {}", error.what());
    }
  }

  void announce() const {
    const FitPosition& at = run_.position;
    if (options_.verbose == 0) return;
    const std::string rows = batches_.whole() ? sprint(": {} rows", with_commas(count_rows(*batches_.whole()))) : "";
    print_progress_line(sprint("Training '{}' on {}{}", run_.model.name(), strategy_.description(), rows));
    if (!run_.is_resumed) return;
    print_progress_line(at.step > 0 ? sprint("Resuming after step {} of epoch {}", at.step, at.epoch + 1)
                                    : sprint("Resuming after epoch {}", at.epoch));
  }

  void run_epochs() {
    Cursor cursor(batches_, run_.position.data, prepare_);
    while (run_.position.epoch < run_.epochs && !run_.stop_training) run_epoch(cursor);
  }

  void run_epoch(Cursor& cursor) {
    const int64_t epoch = run_.position.epoch;
    const Scores scores = train_and_validate(cursor);
    if (!run_.steps && !run_.stop_training) run_.steps = run_.position.step;
    run_.position = {epoch + 1, 0, cursor.position()};
    run_.history.add(epoch, scores);
    run_.end_epoch(epoch, scores);
  }

  Scores train_and_validate(Cursor& cursor) {
    const FitPosition& position = run_.position;
    const int64_t epoch = position.epoch;
    OwnTotals totals(run_.model, OwnTotals::Of::Epoch);
    // An epoch that is resumed keeps its totals.
    if (position.step == 0) totals.reset();
    for (const Callback& callback : run_.callbacks) callback.impl().on_epoch_begin(run_, epoch);
    Progress progress(options_.verbose, sprint("Epoch {}/{}", epoch + 1, run_.epochs), run_.steps, position.step);
    Scores scores = run_steps(cursor, totals, progress);
    warn_of_bad_loss(scores);
    if (validation_ && (epoch + 1) % options_.validation_freq == 0) {
      const Scores validated = options_.validate
                                   ? options_.validate(options_.validation_data.arrays)
                                   : evaluate_within(run_, totals, *validation_, options_.validation_steps, 0);
      for (const auto& [name, value] : validated) scores.entry("val_" + name) = value;
    }
    totals.use([] {});  // Puts back the states that a callback's calls changed after the last step.
    progress.finish(position.step, scores);
    return scores;
  }

  Scores run_steps(Cursor& cursor, OwnTotals& totals, Progress& progress) {
    FitPosition& position = run_.position;
    const auto group = static_cast<size_t>(run_.model.compile_options().steps_per_execution);
    std::optional<int64_t> steps = options_.steps_per_epoch;
    if (steps) *steps -= position.step;
    Loader loader(cursor,
                  {StepKind::Train, strategy_, group, steps, steps.has_value(), run_.model.impl().wide_types()});
    Pacer pacer;
    std::optional<StepScores> scores;
    while (!run_.stop_training) {
      const std::optional<Load> load = loader.next();
      if (!load) break;
      if (run_.batch_types.x.empty()) run_.batch_types = batch_types(*load);
      run_.batch_rows = load->feed.types.front().shape[0];
      if (class_weights_ && !scores) class_weights_->require_known_classes(run_.model, batch_types(*load));
      for (const Callback& callback : run_.callbacks) callback.impl().on_train_batch_begin(run_, position.step);
      totals.use([&] { scores = StepScores(run_step(run_.model, *load)); });
      position.step += static_cast<int64_t>(load->layout.repeats);
      position.data = load->next;
      for (const Callback& callback : run_.callbacks)
        callback.impl().on_train_batch_end(run_, position.step - 1, *scores);
      if (progress.update(position.step, *scores)) warn_of_bad_loss(scores->read());
      pacer.after_step(*scores);
    }
    return scores ? scores->read() : totals_so_far();
  }

  /// For an epoch that was resumed after its last step.
  Scores totals_so_far() const {
    Scores scores;
    if (run_.position.step == 0) return scores;
    for (const auto& [name, value] : run_.model.impl().metrics_result()) {
      if (value.rank() == 0) scores.entry(name) = value.item();
    }
    return scores;
  }

  void warn_of_bad_loss(const Scores& scores) {
    const auto bad = std::ranges::find_if(
        scores, [](const auto& score) { return score.first.ends_with("loss") && !std::isfinite(score.second); });
    if (warned_ || bad == scores.end()) return;
    warned_ = true;
    warn(sprint(
        "The loss of '{}' turned {} at step {} of epoch {}. Look for NaN in the data, or lower the learning rate.",
        run_.model.name(), std::isnan(bad->second) ? "NaN" : "infinite",
        run_.model.impl().first_bad_step().value_or(run_.position.step), run_.position.epoch + 1));
  }

  const BatchSource& batches_;
  const FitOptions& options_;
  const Strategy strategy_;
  const Strategy::Scope scope_{strategy_};
  std::optional<ClassWeights> class_weights_;
  std::function<Batch(Batch)> prepare_;
  std::shared_ptr<const BatchSource> validation_;
  Run run_;
  bool warned_ = false;
};

}  // namespace

History fit(const Model& model, const Data& x, const Data& y, const FitOptions& options) {
  return fit_arrays(model, {x, y, options.sample_weight}, options);
}

History fit_arrays(const Model& model, const Batch& data, const FitOptions& options) {
  if (options.validation_split == 0) {
    return Training(model, ArrayBatches(data, options.batch_size, options.shuffle), options).run();
  }
  if (!options.validation_data.arrays.x.empty() || options.validation_data.batches) {
    fail("fit got both validation_split and validation_data. Give one of them.");
  }
  const HeldOutSplit split = hold_out(model, data, options.validation_split);
  // On all the data, so that an error counts rows as the user does.
  check_before_steps(model, StepKind::Test, ArrayBatches(data, options.batch_size));
  FitOptions rest = options;
  rest.validation_data.arrays = split.validation;
  return Training(model, ArrayBatches(split.training, options.batch_size, options.shuffle), rest).run();
}

History fit(const Model& model, const BatchSource& batches, const FitOptions& options) {
  if (options.validation_split != 0 || !options.sample_weight.empty()) {
    fail(
        "validation_split and sample_weight work only with arrays. With batches, give validation_data, and put the "
        "weights in the batches.");
  }
  return Training(model, batches, options).run();
}

}  // namespace tahr
