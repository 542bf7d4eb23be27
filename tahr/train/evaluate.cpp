// The loops that change no weights, and single steps.

#include "tahr/train/evaluate.h"

#include <cmath>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/train/loader.h"
#include "tahr/train/progress.h"

namespace tahr {
namespace {

constexpr int64_t kStepsBetweenWaits = 16;

std::optional<int64_t> steps_in(const BatchSource& batches, std::optional<int64_t> most) {
  const std::optional<int64_t> count = batches.batch_count();
  return count && most ? std::min(count, most) : count ? count : most;
}

Named<BufferPtr> run_on_batch(const Model& model, StepKind kind, const Batch& batch) {
  count_rows(batch);
  const Strategy strategy = model.impl().strategy();
  const Strategy::Scope scope(strategy);
  const Feed feed(batch.flatten(), strategy, model.impl().wide_types());
  if (kind == StepKind::Predict) return run_step(model, StepLayout::of(kind, batch), feed);
  const EngineLock lock;
  Named<BufferPtr> scores;
  OwnTotals(model, OwnTotals::Of::Evaluation).use([&] {
    model.impl().reset_metrics();
    scores = run_step(model, StepLayout::of(kind, batch), feed);
  });
  return scores;
}

/// Each output's rows from batch after batch.
class Predictions {
 public:
  void add(const Named<BufferPtr>& outputs) {
    parts_.resize(std::max(parts_.size(), outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Array part = outputs.data()[i].second->take();
      parts_[i].push_back(part.rank() == 0 ? part.reshape({1}) : part);
      if (part.rank() > 0 && part.shape().from(1) != parts_[i].front().shape().from(1)) {
        fail(
            "Output {} has the shape {} for the first batch and {} for a later one, so they can't be joined. Pad the "
            "batches to one shape, or use predict_on_batch.",
            i, parts_[i].front().shape(), part.shape());
      }
    }
  }

  Arrays joined() {
    Arrays outputs;
    for (Arrays& parts : parts_)
      outputs.push_back(parts.size() == 1 ? parts[0] : Array::concatenate(std::exchange(parts, {})));
    return outputs;
  }

 private:
  std::vector<Arrays> parts_;
};

}  // namespace

void require_positive(std::optional<int64_t> count, std::string_view option) {
  if (count && *count < 1) fail("Expected {} to be 1 or more, and got {}.", option, *count);
}

void require_end(const BatchSource& batches, std::optional<int64_t> steps, std::string_view option) {
  if (batches.is_endless() && !steps) fail("The data never ends. Give {}, or data that doesn't repeat.", option);
}

void Pacer::after_step(const StepScores& scores) {
  if (++count_ % kStepsBetweenWaits == 0) std::exchange(marker_, scores).read();
}

Scores evaluate_within(Run& run, OwnTotals& totals, const BatchSource& batches, std::optional<int64_t> steps,
                       int verbose) {
  const Model& model = run.model;
  const Strategy strategy = model.impl().strategy();
  const auto group = static_cast<size_t>(model.compile_options().steps_per_execution);
  run.stop_evaluating = false;
  for (const Callback& callback : run.callbacks) callback.impl().on_test_begin(run);
  totals.reset();
  Progress progress(verbose, "Evaluating on " + strategy.description(), steps_in(batches, steps));
  Cursor cursor(batches, {});
  Loader loader(cursor, {StepKind::Test, strategy, group, steps, false, model.impl().wide_types()});
  Pacer pacer;
  StepScores scores;
  int64_t done = 0;
  while (const std::optional<Load> load = loader.next()) {
    for (const Callback& callback : run.callbacks) callback.impl().on_test_batch_begin(run, done);
    totals.use([&] { scores = StepScores(run_step(model, *load)); });
    done += static_cast<int64_t>(load->layout.repeats);
    for (const Callback& callback : run.callbacks) callback.impl().on_test_batch_end(run, done - 1, scores);
    progress.update(done, scores);
    pacer.after_step(scores);
    if (run.stop_evaluating) break;
  }
  progress.finish(done, scores.read());
  for (const Callback& callback : run.callbacks) callback.impl().on_test_end(run, scores.read());
  return scores.read();
}

Scores evaluate(const Model& model, const BatchSource& batches, const EvaluateOptions& options) {
  require_positive(options.steps, "steps");
  require_end(batches, options.steps, "steps");
  if (!options.sample_weight.empty() && (!batches.whole() || batches.whole()->sample_weight != options.sample_weight)) {
    fail("sample_weight works only with arrays. With batches, put the weights in the batches.");
  }
  const Strategy::Scope scope(model.impl().strategy());
  check_before_steps(model, StepKind::Test, batches);
  Run run{.model = model, .callbacks = options.callbacks, .steps = steps_in(batches, options.steps)};
  OwnTotals totals(model, OwnTotals::Of::Evaluation);
  return evaluate_within(run, totals, batches, options.steps, options.verbose);
}

Arrays predict(const Model& model, const BatchSource& batches, const PredictOptions& options) {
  require_positive(options.steps, "steps");
  require_end(batches, options.steps, "steps");
  const Strategy strategy = model.impl().strategy();
  const Strategy::Scope scope(strategy);
  // A single batch is checked as it runs, which spares small calls a second trace.
  if (batches.batch_count() != 1) check_before_steps(model, StepKind::Predict, batches);
  Run run{.model = model, .callbacks = options.callbacks, .steps = steps_in(batches, options.steps)};
  for (const Callback& callback : run.callbacks) callback.impl().on_predict_begin(run);
  Progress progress(options.verbose, "Predicting on " + strategy.description(), run.steps);
  Cursor cursor(batches, {.in_order = true});
  Loader loader(cursor, {StepKind::Predict, strategy, 1, options.steps, false, model.impl().wide_types()});
  Predictions predictions;
  Named<BufferPtr> unread;
  run.read_outputs = [&] {
    Arrays outputs;
    for (const auto& output : unread) outputs.push_back(output.second->read());
    return outputs;
  };
  int64_t done = 0;
  while (const std::optional<Load> load = loader.next()) {
    for (const Callback& callback : run.callbacks) callback.impl().on_predict_batch_begin(run, done);
    // A batch is read while the next one runs.
    predictions.add(std::exchange(unread, run_step(model, *load)));
    for (const Callback& callback : run.callbacks) callback.impl().on_predict_batch_end(run, done);
    progress.update(++done, {});
    if (run.stop_predicting) break;
  }
  predictions.add(unread);
  progress.finish(done, {});
  for (const Callback& callback : run.callbacks) callback.impl().on_predict_end(run);
  return predictions.joined();
}

Scores train_on_batch(const Model& model, const Batch& batch) {
  Scores scores = StepScores(run_on_batch(model, StepKind::Train, batch)).read();
  if (scores.contains("loss") && !std::isfinite(scores["loss"]) && model.impl().first_mention("bad loss")) {
    warn(sprint("The loss of '{}' turned {} at step {}. Look for NaN in the data, or lower the learning rate.",
                model.name(), scores["loss"], model.optimizer().iterations()));
  }
  return scores;
}

Scores test_on_batch(const Model& model, const Batch& batch) {
  return StepScores(run_on_batch(model, StepKind::Test, batch)).read();
}

Arrays predict_on_batch(const Model& model, const Data& x, const BatchKeys& keys) {
  Arrays outputs;
  for (const auto& output : run_on_batch(model, StepKind::Predict, {.x = x, .keys = keys}))
    outputs.push_back(output.second->take());
  return outputs;
}

}  // namespace tahr
