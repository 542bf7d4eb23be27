#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tahr/nn/model.h"

namespace tahr {

class Buffer;
class Callback;
class CallbackImpl;

/// What a step gave. It stays on the device until `read`, which waits for the step.
class StepScores {
 public:
  StepScores() = default;
  explicit StepScores(Named<std::shared_ptr<Buffer>> outputs) : outputs_(std::move(outputs)) {}
  explicit StepScores(Scores known) : scores_(std::move(known)) {}

  /// A result with several elements gives their mean under its name, and then "name_0", "name_1" and so on.
  const Scores& read() const;

 private:
  Named<std::shared_ptr<Buffer>> outputs_;
  mutable std::optional<Scores> scores_;
};

/// The scores of each epoch. Those of the validation data start with "val_".
struct History {
  std::vector<int64_t> epoch;
  Named<std::vector<double>> history;

  const std::vector<double>& operator[](std::string_view name) const { return history.at(name); }

  /// Adds an epoch.
  void add(int64_t number, const Scores& scores);

  /// Changes the last epoch's scores from `before` to `after`.
  void amend(const Scores& before, const Scores& after);
};

/// How far `fit` has come. With the model's state, it is all that training needs to go on as if it hadn't stopped.
struct FitPosition {
  /// The epoch in progress, and the steps of it that are done. From `on_epoch_end` on, that is the next epoch.
  int64_t epoch = 0;
  int64_t step = 0;
  /// Where the next batch comes from. Passes and epochs differ only with `steps_per_epoch`.
  BatchSource::Pass data;
};

/// The end of an epoch, while the callbacks hear of it in turn.
struct EpochEnd {
  /// The place of the one whose turn it is, and the scores as those before it left them.
  size_t callback = 0;
  Scores scores;
  /// What callbacks have to say besides numbers. `CSVLogger` writes it too.
  Named<std::string> texts;
};

/// A `fit`, `evaluate` or `predict` in progress, as its callbacks see it.
struct Run {
  Model model;
  std::vector<Callback> callbacks;
  int64_t epochs = 1;
  /// In an epoch, if that is known.
  std::optional<int64_t> steps;
  bool has_validation = false;
  /// A callback may change these two in `on_train_begin`, to resume.
  FitPosition position;
  History history;
  /// Whether a checkpoint has set them.
  bool is_resumed = false;
  /// Set it to end training after the present step.
  bool stop_training = false;
  /// Those of the first training batch, once there has been one.
  BatchOf<TensorType> batch_types;
  /// Of the training batch in progress.
  int64_t batch_rows = 0;
  /// Set these to end an evaluation (or one round of validation) or a prediction after the present step.
  bool stop_evaluating = false;
  bool stop_predicting = false;
  /// In `on_predict_batch_end`: waits for that batch's outputs.
  std::function<Arrays()> read_outputs;

  /// In `fit`: the record of its job, as in job_record.h. The first call reads the data.
  std::function<Config()> job;
  /// In `fit`: the scores that an epoch will have before any callback adds to them, if a trace can tell.
  std::function<std::optional<std::vector<std::string>>()> score_names;
  std::optional<EpochEnd> ending;
  /// Who writes each file. See `claim_file`.
  Named<const CallbackImpl*> files;

  /// Throws if another callback of this run writes to `path`. Call it in `on_train_begin`.
  void claim_file(const std::string& path, const CallbackImpl& writer);

  /// Calls `on_epoch_end` of the callbacks that `is_due` picks by their place, and keeps the history in step.
  void end_epoch(int64_t epoch, Scores scores, const std::function<bool(size_t place)>& is_due = {});
};

/// Code that runs between steps. Epochs and steps count from 0. An exception from a hook ends the run.
class CallbackImpl {
 public:
  virtual ~CallbackImpl() = default;

  virtual void on_train_begin(Run& /*run*/) {}
  virtual void on_train_end(Run& /*run*/) {}
  /// In place of `on_train_end`, when an exception ends training.
  virtual void on_train_abort(Run& /*run*/) {}
  virtual void on_epoch_begin(Run& /*run*/, int64_t /*epoch*/) {}
  /// Scores that are added here reach later callbacks and the history.
  virtual void on_epoch_end(Run& /*run*/, int64_t /*epoch*/, Scores& /*scores*/) {}
  /// With `steps_per_execution`, these come once for each call to the device, with its first and its last step.
  virtual void on_train_batch_begin(Run& /*run*/, int64_t /*step*/) {}
  virtual void on_train_batch_end(Run& /*run*/, int64_t /*step*/, const StepScores& /*scores*/) {}

  virtual void on_test_begin(Run& /*run*/) {}
  virtual void on_test_batch_begin(Run& /*run*/, int64_t /*step*/) {}
  virtual void on_test_batch_end(Run& /*run*/, int64_t /*step*/, const StepScores& /*scores*/) {}
  virtual void on_test_end(Run& /*run*/, const Scores& /*scores*/) {}

  virtual void on_predict_begin(Run& /*run*/) {}
  virtual void on_predict_batch_begin(Run& /*run*/, int64_t /*step*/) {}
  virtual void on_predict_batch_end(Run& /*run*/, int64_t /*step*/) {}
  virtual void on_predict_end(Run& /*run*/) {}

  /// Puts it after the others in `fit`, as one that saves or restores their state must be.
  virtual bool runs_last() const { return false; }

  /// False lets others refuse a score that doesn't exist before the first step, without waiting for it.
  virtual bool may_add_scores() const { return true; }

  /// What a checkpoint holds of this callback. `restore` comes after `on_train_begin`.
  struct State {
    Config values;
    Arrays arrays;
    /// It goes only to a callback whose own state has the same subject, such as the score that it follows.
    std::string subject;
  };
  virtual State state() const { return {}; }
  virtual void restore(const State& /*state*/) {}

  /// The name that a checkpoint files the state under.
  virtual std::string class_name() const;

  /// After the run has taken a checkpoint's position and history, and every callback its state.
  virtual void on_resume(Run& /*run*/) {}

  /// A built-in callback's options and findings, under Keras's names. `set_attributes` takes all of them.
  virtual Config attributes() const { return Config::dict(); }
  virtual void set_attributes(const Config& /*attributes*/) {}
};

/// A handle to a callback: a built-in one, or an object of your own subclass.
class Callback {
 public:
  explicit Callback(std::shared_ptr<CallbackImpl> impl) : impl_(std::move(impl)) {}

  /// Your object, which must outlive the run.
  Callback(CallbackImpl& own) : impl_(std::shared_ptr<CallbackImpl>(), &own) {}

  CallbackImpl& impl() const { return *impl_; }

 private:
  std::shared_ptr<CallbackImpl> impl_;
};

using Callbacks = std::vector<Callback>;

}  // namespace tahr
