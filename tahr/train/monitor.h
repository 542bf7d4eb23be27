#pragma once

#include <optional>
#include <string>

#include "tahr/train/callback.h"

namespace tahr {

/// Whether a higher `score` is better, if the model's metric of that name or the name itself tells.
std::optional<bool> is_higher_better(const Model& model, const std::string& score);

/// The names of the scores that training on `batches` and any `validation` give. None unless their rows are at hand.
std::optional<std::vector<std::string>> traced_score_names(const Model& model, const BatchSource& batches,
                                                           const BatchSource* validation);

/// Whether `value` beats `reference` by more than `margin`. Any finite number beats none, and one that isn't finite
/// beats nothing.
bool is_better(double value, std::optional<double> reference, bool higher_is_better, double margin);

/// Follows one score from epoch to epoch, for a callback that acts when it gets better or stops doing so. A score that
/// doesn't exist is an error as soon as that is certain: while another callback may add it, at the end of training.
class Monitor {
 public:
  /// `owner` is the callback, for messages.
  explicit Monitor(std::string owner) : owner_(std::move(owner)) {}

  /// `mode` is "min", "max", or "auto" to ask the metric.
  void follow(const std::string& score, const std::string& mode, double min_delta = 0);

  /// Call these in `on_train_begin` and `on_train_end`.
  void begin(const Run& run);
  void end(const Run& run) const;

  /// None if the score is missing this time, as in an epoch without validation.
  std::optional<double> read(const Run& run, const Scores& scores);

  /// For a value that `read` gave.
  bool is_better(double value, std::optional<double> reference) const;

  /// For `State::subject`.
  std::string subject() const { return score_; }

 private:
  void find_direction(const Run& run, bool must);
  std::string complaint(const std::string& reason) const;

  std::string owner_;
  std::string score_;
  std::string mode_;
  double min_delta_ = 0;
  std::optional<bool> higher_is_better_;
  bool was_seen_ = false;
  /// What was said when the score was first missing.
  std::string missed_;
};

}  // namespace tahr
