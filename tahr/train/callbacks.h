#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tahr/train/callback.h"

/// Keras's callbacks. A `mode` is "min", "max", or "auto" to ask the metric which way is better. A `monitor` that
/// names no score is an error.
namespace tahr {

struct EarlyStoppingOptions {
  std::string monitor = "val_loss";
  double min_delta = 0;
  /// How many epochs may pass with no improvement.
  int64_t patience = 0;
  int verbose = 0;
  std::string mode = "auto";
  /// An improvement that doesn't beat this doesn't renew the patience.
  std::optional<double> baseline;
  /// Puts the best epoch's weights back however training ends: early, at the last epoch, or by an exception.
  bool restore_best_weights = false;
  int64_t start_from_epoch = 0;
  void describe(Fields& fields);
};

/// Ends training when a score stops getting better.
struct EarlyStopping : Callback {
  explicit EarlyStopping(const EarlyStoppingOptions& options = {});

  /// Of the last run; none before a first score.
  std::optional<double> best() const;
  int64_t best_epoch() const;
  /// None unless this callback ended the run.
  std::optional<int64_t> stopped_epoch() const;
};

struct ReduceLROnPlateauOptions {
  std::string monitor = "val_loss";
  double factor = 0.1;
  int64_t patience = 10;
  int verbose = 0;
  std::string mode = "auto";
  double min_delta = 1e-4;
  /// How many epochs to let pass after a reduction.
  int64_t cooldown = 0;
  double min_lr = 0;
  void describe(Fields& fields);
};

/// Lowers the learning rate when a score stops getting better, and reports the rate as "learning_rate".
struct ReduceLROnPlateau : Callback {
  explicit ReduceLROnPlateau(const ReduceLROnPlateauOptions& options = {});
};

/// Sets the learning rate before each epoch, and reports it as "learning_rate".
struct LearningRateScheduler : Callback {
  using Function = std::function<double(int64_t epoch, double learning_rate)>;

  explicit LearningRateScheduler(Function schedule, int verbose = 0);
  explicit LearningRateScheduler(const std::function<double(int64_t epoch)>& schedule, int verbose = 0)
      : LearningRateScheduler(Function([schedule](int64_t epoch, double) { return schedule(epoch); }), verbose) {}
};

struct CSVLoggerOptions {
  std::string separator = ",";
  /// Keeps the rows that the file has.
  bool append = false;
  void describe(Fields& fields);
};

/// Writes a row of scores for each epoch. The file is whole at every moment.
struct CSVLogger : Callback {
  explicit CSVLogger(const std::string& filename, const CSVLoggerOptions& options = {});
};

struct TerminateOnNaNOptions {
  /// Throws, where otherwise `fit` returns.
  bool raise_error = false;
  void describe(Fields& fields) { fields("raise_error", raise_error); }
};

/// Ends training after the first step whose loss isn't finite. The host waits for each step to see that.
struct TerminateOnNaN : Callback {
  explicit TerminateOnNaN(const TerminateOnNaNOptions& options = {});
};

struct SwapEMAWeightsOptions {
  /// Also from the end of each epoch to the start of the next, so that later callbacks see or save the averages.
  bool swap_on_epoch = false;
  void describe(Fields& fields) { fields("swap_on_epoch", swap_on_epoch); }
};

/// Puts the moving averages of an optimizer with `use_ema` in place of the weights, for validation and prediction.
struct SwapEMAWeights : Callback {
  explicit SwapEMAWeights(const SwapEMAWeightsOptions& options = {});
};

struct LambdaCallbackOptions {
  std::function<void(Run& run, int64_t epoch)> on_epoch_begin;
  std::function<void(Run& run, int64_t epoch, Scores& scores)> on_epoch_end;
  std::function<void(Run& run)> on_train_begin;
  std::function<void(Run& run)> on_train_end;
  std::function<void(Run& run, int64_t step)> on_train_batch_begin;
  std::function<void(Run& run, int64_t step, const StepScores& scores)> on_train_batch_end;
};

/// A callback made of functions.
struct LambdaCallback : Callback {
  explicit LambdaCallback(LambdaCallbackOptions hooks);
};

}  // namespace tahr
