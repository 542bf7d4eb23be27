#include "tahr/train/monitor.h"

#include <cmath>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"
#include "tahr/runtime/step.h"

namespace tahr {
namespace {

constexpr std::string_view kValidation = "val_";

bool is_validation(const std::string& score) { return score.starts_with(kValidation); }

std::string without_validation(const std::string& score) {
  return is_validation(score) ? score.substr(kValidation.size()) : score;
}

/// A run has no callbacks when hooks are called by hand, with any scores.
bool may_get_more_scores(const Run& run) {
  return run.callbacks.empty() ||
         std::ranges::any_of(run.callbacks, [](const Callback& each) { return each.impl().may_add_scores(); });
}

std::string only_these(const std::vector<std::string>& names) {
  return sprint("the scores are '{}'. Monitor one of those", join(names, "', '"));
}

/// Whether `score` is the result `name`, or one of its elements: "f1_score_2".
bool is_part_of(const std::string& score, const std::string& name) {
  return score == name ||
         (score.starts_with(name + "_") && score.find_first_not_of("0123456789", name.size() + 1) == std::string::npos);
}

std::vector<std::string> step_score_names(const Model& model, StepKind kind, const BatchSource& source) {
  const Batch first = source.open({})().value();
  std::vector<TensorType> types;
  for (const Array& array : first.flatten()) types.push_back({step_dtype(array), array.shape()});
  return TracedStep(model.impl().step(StepLayout::of(kind, first)).function(), types).output_names;
}

}  // namespace

std::optional<bool> is_higher_better(const Model& model, const std::string& score) {
  const std::string name = without_validation(score);
  const Named<Metric> metrics = model.defined() ? model.impl().metrics() : Named<Metric>();
  if (metrics.contains(name) && metrics[name].higher_is_better()) return metrics[name].higher_is_better();
  const std::string words = "_" + name + "_";
  for (const char* reversal : {"_neg_", "_negative_", "_negated_", "_minus_", "_inv_", "_inverse_"}) {
    if (words.find(reversal) != std::string::npos) return {};
  }
  if (words.ends_with("_loss_")) return false;
  if (words.ends_with("_accuracy_") || words.ends_with("_acc_")) return true;
  return {};
}

std::optional<std::vector<std::string>> traced_score_names(const Model& model, const BatchSource& batches,
                                                           const BatchSource* validation) {
  if (!batches.whole() || (validation && !validation->whole())) return {};
  std::vector<std::string> names = step_score_names(model, StepKind::Train, batches);
  if (!validation) return names;
  for (const std::string& name : step_score_names(model, StepKind::Test, *validation))
    names.push_back(std::string(kValidation) + name);
  return names;
}

bool is_better(double value, std::optional<double> reference, bool higher_is_better, double margin) {
  if (!std::isfinite(value)) return false;
  if (!reference || std::isnan(*reference)) return true;
  return higher_is_better ? value - margin > *reference : value + margin < *reference;
}

void Monitor::follow(const std::string& score, const std::string& mode, double min_delta) {
  min_delta_ = std::abs(min_delta);
  if (score == score_ && mode == mode_) return;
  score_ = score;
  mode_ = mode;
  higher_is_better_.reset();
  missed_.clear();
}

void Monitor::begin(const Run& run) {
  was_seen_ = false;
  missed_.clear();
  higher_is_better_.reset();
  find_direction(run, false);
  if (may_get_more_scores(run) || score_.starts_with("learning_rate")) return;
  if (is_validation(score_) && !run.has_validation) {
    fail("{}", complaint(sprint("fit has no validation data. Give it validation_split or validation_data, or monitor "
                                "'{}'",
                                without_validation(score_))));
  }
  // That spares most runs a trace.
  if (run.model.impl().metrics().contains(without_validation(score_)) || !run.score_names) return;
  const std::optional<std::vector<std::string>> names = run.score_names();
  if (names && std::ranges::none_of(*names, [&](const std::string& name) { return is_part_of(score_, name); }))
    fail("{}", complaint(only_these(*names)));
}

void Monitor::end(const Run& run) const {
  if (was_seen_ || missed_.empty() || run.stop_training || run.history.history.contains(score_)) return;
  fail("{} No epoch had it. A callback that adds it must come before {} in the list.", missed_, owner_);
}

std::optional<double> Monitor::read(const Run& run, const Scores& scores) {
  if (scores.contains(score_)) {
    was_seen_ = true;
    find_direction(run, true);
    return scores[score_];
  }
  const bool skips_validation =
      run.has_validation && is_validation(score_) && std::ranges::none_of(scores.names(), is_validation);
  if (skips_validation || scores.empty() || was_seen_ || !missed_.empty()) return {};
  const bool lacks_validation = is_validation(score_) && !run.has_validation;
  const std::string message =
      complaint((lacks_validation ? "fit has no validation data, and " : "") + only_these(scores.names()));
  if (!may_get_more_scores(run)) fail("{}", message);
  missed_ = message;
  warn(missed_ + " It waits, as another callback may still add it.");
  return {};
}

bool Monitor::is_better(double value, std::optional<double> reference) const {
  return tahr::is_better(value, reference, higher_is_better_.value_or(false), min_delta_);
}

void Monitor::find_direction(const Run& run, bool must) {
  if (higher_is_better_) return;
  higher_is_better_ = mode_ == "auto" ? is_higher_better(run.model, score_) : mode_ == "max";
  if (!higher_is_better_ && (must || run.model.impl().metrics().contains(without_validation(score_)))) {
    fail("{} doesn't know whether a higher or a lower '{}' is better. Set its mode to \"max\" or \"min\".", owner_,
         score_);
  }
}

std::string Monitor::complaint(const std::string& reason) const {
  return sprint("{} monitors the score '{}', but {}.", owner_, score_, reason);
}

}  // namespace tahr
