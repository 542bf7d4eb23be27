#include "tahr/train/checkpoint_callbacks.h"

#include <fmt/args.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/core/waiting.h"
#include "tahr/train/batch_size_watch.h"
#include "tahr/train/built_in_callback.h"
#include "tahr/train/finite_weights.h"
#include "tahr/train/held_signals.h"
#include "tahr/train/monitor.h"
#include "tahr/train/progress.h"
#include "tahr/train/save_timer.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

/// Fills in a path as Python's `format` does.
std::string fill_path(const std::string& pattern, int64_t epoch, std::optional<int64_t> batch, const Scores& scores) {
  std::string path;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const size_t end = pattern.find('}', at);
    const bool is_doubled = (pattern[at] == '{' || pattern[at] == '}') && pattern[at + 1] == pattern[at];
    if (is_doubled || pattern[at] != '{' || end == std::string::npos) {
      path += pattern[is_doubled ? at++ : at];
      continue;
    }
    const std::string field = pattern.substr(at + 1, end - at - 1);
    const std::string name = field.substr(0, field.find(':'));
    const std::string format = "{" + field.substr(name.size()) + "}";
    fmt::dynamic_format_arg_store<fmt::format_context> value;
    if (name == "epoch" || (name == "batch" && batch)) {
      value.push_back(name == "epoch" ? epoch + 1 : batch.value_or(0) + 1);
    } else if (scores.contains(name)) {
      value.push_back(scores[name]);
    } else {
      fail("ModelCheckpoint's path '{}' needs '{}', and there are only 'epoch', '{}'.", pattern, name,
           join(scores.names(), "', '"));
    }
    try {
      path += vsprint(format, value);
    } catch (const std::runtime_error&) {
      fail("ModelCheckpoint's path '{}' can't format '{}'. Write it like {{epoch:02d}} or {{loss:.2f}}.", pattern,
           field);
    }
    at = end;
  }
  return path;
}

/// Keeps weights that aren't finite out of a file, and says so once.
class FiniteGuard {
 public:
  bool allows(const Run& run, const std::string& owner) {
    const std::optional<std::string> weight = first_non_finite(run.model.weights());
    if (!std::exchange(has_refused_, weight.has_value()) && weight)
      warn(sprint("{} saves nothing while the weight '{}' isn't finite, and keeps what it saved before.", owner,
                  *weight));
    return !weight;
  }

 private:
  bool has_refused_ = false;
};

struct SaverAttributes : ModelCheckpointOptions {
  std::string filepath;
  std::optional<double> best;

  void describe(Fields& fields) {
    fields("filepath", filepath);
    ModelCheckpointOptions::describe(fields);
    fields("best", best);
  }
};

class Saver : public BuiltInCallback<SaverAttributes> {
 public:
  Saver(const std::string& filepath, const ModelCheckpointOptions& options) : BuiltInCallback("ModelCheckpoint") {
    adopt({options, filepath});
  }

  void on_train_begin(Run& run) override {
    require_fitting_ending();
    if (now.save_best_only) monitor_.begin(run);
    if (now.save_best_only && now.save_freq.steps && now.monitor.starts_with("val_")) {
      fail(
          "ModelCheckpoint monitors '{}', which exists only at the end of an epoch, so with a save_freq of {} it would "
          "never save. Leave out save_freq, or monitor a score of training.",
          now.monitor, *now.save_freq.steps);
    }
    const size_t field = now.filepath.find('{');
    const std::string fixed = field == std::string::npos ? now.filepath : now.filepath.substr(0, field) + "_";
    if (field == std::string::npos) run.claim_file(fixed, *this);
    make_folder_of(fixed);
    require_writable(fixed);
    if (run.job) run.job();
    timer_.restart();
  }

  void on_train_batch_begin(Run& /*run*/, int64_t step) override { timer_.begin_steps(step); }

  void on_train_batch_end(Run& run, int64_t step, const StepScores& scores) override {
    timer_.end_steps(step);
    if (!timer_.decide().is_due) return;
    timer_.restart();
    // By the clock, the score may be one that only the end of the epoch has.
    if (now.save_freq.steps || !now.save_best_only || scores.read().contains(now.monitor))
      save(run, run.position.epoch, step, scores.read());
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    if (now.save_freq.steps) return;
    timer_.restart();
    save(run, epoch, {}, scores);
  }

  void on_train_end(Run& run) override {
    if (now.save_best_only) monitor_.end(run);
  }

  State state() const override {
    return {.values =
                Config::dict({{"best", now.best ? Config(*now.best) : Config()}, {"steps_since", timer_.steps_since}}),
            .subject = now.save_best_only ? monitor_.subject() : ""};
  }

  void restore(const State& state) override {
    if (!state.values["best"].is_null()) now.best = state.values["best"].as_double();
    timer_.steps_since = state.values.at("steps_since").as_int();
  }

  /// Not in `prepare`, since the path and `save_weights_only` are changed one after the other.
  void require_fitting_ending() const {
    const std::string name = lowercase(now.filepath);
    const bool is_weights = name.ends_with(".weights.h5");
    if (is_weights != now.save_weights_only || !(name.ends_with(".keras") || name.ends_with(".h5"))) {
      fail("ModelCheckpoint's path must end in {}, and is '{}'.",
           now.save_weights_only ? ".weights.h5 with save_weights_only"
                                 : ".keras or .h5 (or in .weights.h5 with save_weights_only)",
           now.filepath);
    }
  }

  ModelCheckpoint::Write write;

 private:
  void prepare(SaverAttributes& next) override {
    if (next.initial_value_threshold != now.initial_value_threshold) next.best = next.initial_value_threshold;
    monitor_.follow(next.monitor, next.mode);
    timer_.set(next.save_freq.steps, next.save_seconds);
  }

  void save(const Run& run, int64_t epoch, std::optional<int64_t> step, const Scores& scores) {
    const std::optional<double> score = now.save_best_only ? monitor_.read(run, scores) : std::nullopt;
    if (now.save_best_only && !(score && monitor_.is_better(*score, now.best))) return;
    if (!guard_.allows(run, class_name())) return;
    require_fitting_ending();
    const std::string path = fill_path(now.filepath, epoch, step, scores);
    make_folder_of(path);
    if (score) now.best = score;
    if (write) {
      write(path, now.save_weights_only);
    } else if (now.save_weights_only) {
      save_weights(run.model, path);
    } else if (!lowercase(path).ends_with(".keras")) {
      save_model(run.model, path);
    } else {
      // Hooks that are called by hand, outside `fit`, have no position to save.
      run.callbacks.empty() ? save_checkpoint(run.model, path) : save_checkpoint(run, path);
    }
    if (now.verbose > 0) print_progress_line(sprint("Saved epoch {} to '{}'.", epoch + 1, path));
    timer_.restart_clock();
  }

  Monitor monitor_{"ModelCheckpoint"};
  SaveTimer timer_;
  FiniteGuard guard_;
};

struct BackupAttributes : BackupAndRestoreOptions {
  std::string backup_dir;

  void describe(Fields& fields) {
    fields("backup_dir", backup_dir);
    BackupAndRestoreOptions::describe(fields);
  }
};

class Backup : public BuiltInCallback<BackupAttributes> {
 public:
  Backup(const std::string& folder, const BackupAndRestoreOptions& options) : BuiltInCallback("BackupAndRestore") {
    adopt({options, folder});
  }

  bool runs_last() const override { return true; }

  void on_train_begin(Run& run) override {
    run.claim_file(path(), *this);
    make_folder_of(path());
    require_writable(path());
    knows_batch_size_ = !run.job || !run.job()["batch_size"].is_null();
    sizes_ = {};
    std::error_code error;
    const bool is_there = fs::exists(path(), error);
    job::meet(is_there ? "resuming from the backup" : "starting anew, as it sees no backup in the folder");
    if (is_there) Checkpoint(path()).resume_backup(run);
    timer_.restart();
    was_signalled_ = false;
    if (now.save_on_signal) hold_signals(run);
  }

  void on_epoch_begin(Run& /*run*/, int64_t /*epoch*/) override { sizes_.begin_epoch(); }

  void on_train_batch_begin(Run& run, int64_t step) override {
    timer_.begin_steps(step);
    if (const std::optional<int64_t> size = knows_batch_size_ ? std::nullopt : sizes_.see(run.batch_rows)) {
      fail(
          "'{}' is the backup of another job: its batch size is {}, and this one's is {}. To go on with it, run the "
          "job as it was. To start this one, give it another folder, or delete that file.",
          path(), *size, run.batch_rows);
    }
  }

  void on_train_batch_end(Run& run, int64_t step, const StepScores& /*scores*/) override {
    timer_.end_steps(step);
    if (const auto [is_due, signal] = timer_.decide(); is_due) save(run, signal);
  }

  // Validation can outlast a notice of preemption, and it overwrites the epoch's totals.
  void on_test_begin(Run& run) override {
    if (signals_) before_validation_ = prepare_backup(run);
  }
  void on_test_batch_end(Run& run, int64_t /*step*/, const StepScores& /*scores*/) override {
    if (const int signal = before_validation_ ? timer_.decide().signal : 0) save(run, signal);
  }
  void on_test_end(Run& /*run*/, const Scores& /*scores*/) override { before_validation_ = nullptr; }

  void on_epoch_end(Run& run, int64_t /*epoch*/, Scores& /*scores*/) override { save(run, timer_.decide().signal); }

  void on_train_end(Run& run) override {
    // A handler, such as Python's, may end the program only later, and before the trained model is saved.
    const bool is_kept = !now.delete_checkpoint || was_signalled_ || timer_.decide().signal != 0;
    release_signals();
    if (!is_kept && guard_.allows(run, class_name())) remove_backup(now.backup_dir);
  }

  void on_train_abort(Run& /*run*/) override {
    before_validation_ = nullptr;
    release_signals();
  }

  State state() const override { return {knows_batch_size_ ? Config() : sizes_.state()}; }
  void restore(const State& state) override {
    if (!state.values.is_null()) sizes_.restore(state.values);
  }

 private:
  void prepare(BackupAttributes& next) override {
    if (next.backup_dir.empty()) fail("BackupAndRestore needs the path of a folder, and got an empty one.");
    if (signals_ && (next.backup_dir != now.backup_dir || !next.save_on_signal))
      fail("BackupAndRestore's backup_dir and save_on_signal can't change during training. Set them before fit.");
    timer_.set(next.save_freq.steps, next.save_seconds, next.save_on_signal);
  }

  std::string path() const { return BackupAndRestore::path_in(now.backup_dir); }

  void hold_signals(const Run& run) {
    signals_.emplace();
    // Ranks save together, and can agree on that only between steps.
    if (job::size() > 1) return;
    while_waiting_.emplace([this, &run] {
      if (const int signal = HeldSignals::pending()) save(run, signal);
    });
  }

  void release_signals() {
    while_waiting_.reset();
    signals_.reset();
  }

  bool is_worth_saving(const Run& run) {
    // Before an epoch's first step, the last backup is up to date.
    if (run.position.step == 0 && !run.ending) return false;
    // From the backup before, a rerun comes to the same stop. From this one, it would train on.
    if (run.stop_training && now.delete_checkpoint) return false;
    return !sizes_.is_in_doubt() && guard_.allows(run, class_name());
  }

  void save(const Run& run, int signal) {
    try {
      if (is_worth_saving(run)) (before_validation_ ? before_validation_ : prepare_backup(run))(path());
    } catch (const Error& error) {
      // The signal would end the program before anyone saw the error.
      if (signal != 0) warn(error.what());
      throw;
    }
    timer_.restart();
    if (signal == 0) return;
    was_signalled_ = true;
    print_progress_line(
        sprint("\nGot {}. The backup is in '{}'.", signal == SIGINT ? "Ctrl-C" : "SIGTERM", now.backup_dir));
    // A launcher kills all ranks once one has ended.
    job::meet("stopping on a signal");
    HeldSignals::release(signal);
  }

  SaveTimer timer_;
  FiniteGuard guard_;
  bool knows_batch_size_ = true;
  BatchSizeWatch sizes_;
  std::optional<HeldSignals> signals_;
  std::optional<WhileWaiting> while_waiting_;
  bool was_signalled_ = false;
  std::function<void(const std::string& path)> before_validation_;
};

class Resumer : public CallbackImpl {
 public:
  explicit Resumer(Checkpoint checkpoint) : checkpoint_(std::move(checkpoint)) {}

  bool runs_last() const override { return true; }
  bool may_add_scores() const override { return false; }

  void on_train_begin(Run& run) override {
    // A backup of this same run is further on.
    if (!run.is_resumed) checkpoint_.resume(run);
  }

 private:
  Checkpoint checkpoint_;
};

}  // namespace

SaveFrequency SaveFrequency::from_config(const Config& config) {
  if (config == Config("epoch")) return SaveFrequency(std::optional<int64_t>());
  if (!config.is_int() || config.as_int() < 1) fail("Expected \"epoch\" or a number of steps, and got {}.", config);
  return SaveFrequency(std::optional(config.as_int()));
}

void ModelCheckpointOptions::describe(Fields& fields) {
  fields("monitor", monitor);
  fields("verbose", verbose);
  fields("save_best_only", save_best_only);
  fields("save_weights_only", save_weights_only);
  fields("mode", mode).one_of({"auto", "min", "max"});
  const Fields::Rules frequency = fields("save_freq", save_freq);
  if (save_freq.steps) frequency.at_least(1);
  fields("initial_value_threshold", initial_value_threshold);
  fields("save_seconds", save_seconds).at_least(0);
}

void BackupAndRestoreOptions::describe(Fields& fields) {
  const Fields::Rules frequency = fields("save_freq", save_freq);
  if (save_freq.steps) frequency.at_least(1);
  fields("double_checkpoint", double_checkpoint);
  fields("delete_checkpoint", delete_checkpoint);
  fields("save_seconds", save_seconds).at_least(0);
  fields("save_on_signal", save_on_signal);
}

ModelCheckpoint::ModelCheckpoint(const std::string& filepath, const ModelCheckpointOptions& options)
    : Callback(std::make_shared<Saver>(filepath, options)) {
  static_cast<const Saver&>(impl()).require_fitting_ending();
}

std::optional<double> ModelCheckpoint::best() const { return static_cast<const Saver&>(impl()).now.best; }

void ModelCheckpoint::write_with(const Callback& checkpoint, Write write) {
  dynamic_cast<Saver&>(checkpoint.impl()).write = std::move(write);
}

BackupAndRestore::BackupAndRestore(const std::string& backup_dir, const BackupAndRestoreOptions& options)
    : Callback(std::make_shared<Backup>(backup_dir, options)) {}

void remove_backup(const std::string& backup_dir) {
  job::on_first_rank("removing a backup", [&] {
    const std::string path = BackupAndRestore::path_in(backup_dir);
    std::error_code ignored;
    if (!is_write_protected(path)) fs::remove(path, ignored);
  });
}

ResumeFrom::ResumeFrom(const Checkpoint& checkpoint) : Callback(std::make_shared<Resumer>(checkpoint)) {}

}  // namespace tahr
