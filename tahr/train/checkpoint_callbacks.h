#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tahr/train/checkpoint.h"

namespace tahr {

/// How often to save: "epoch", or a number of steps.
struct SaveFrequency {
  static constexpr const char* kFieldType = "int | str";

  SaveFrequency(const char* name = "epoch") : SaveFrequency(from_config(name)) {}
  SaveFrequency(int count) : steps(count) {}

  static SaveFrequency from_config(const Config& config);
  Config to_config() const { return steps ? Config(*steps) : Config("epoch"); }

  std::optional<int64_t> steps;

 private:
  explicit SaveFrequency(std::optional<int64_t> count) : steps(count) {}
};

struct ModelCheckpointOptions {
  std::string monitor = "val_loss";
  int verbose = 0;
  /// Saves only when `monitor` is the best so far.
  bool save_best_only = false;
  bool save_weights_only = false;
  std::string mode = "auto";
  SaveFrequency save_freq;
  /// The score that a first save must beat.
  std::optional<double> initial_value_threshold;
  /// Saves also after the first step that ends this long after the last save.
  std::optional<double> save_seconds;
  void describe(Fields& fields);
};

/// Saves the model during training. A .keras file is a whole checkpoint. The path may hold the epoch, the batch and
/// scores, as in "runs/{epoch:02d}-{val_loss:.2f}.keras". Missing folders are made. Weights that aren't
/// finite are never saved.
struct ModelCheckpoint : Callback {
  explicit ModelCheckpoint(const std::string& filepath, const ModelCheckpointOptions& options = {});

  std::optional<double> best() const;

  /// Has a ModelCheckpoint save through your function, or without one by itself again.
  using Write = std::function<void(const std::string& path, bool weights_only)>;
  static void write_with(const Callback& checkpoint, Write write);
};

struct BackupAndRestoreOptions {
  /// With a number of steps, the end of each epoch is saved too.
  SaveFrequency save_freq;
  /// Accepted for Keras. A backup is always replaced whole, so a second one is never needed.
  bool double_checkpoint = false;
  /// Removes the backup when training ends well, unless a signal came during it. Weights that aren't finite are no
  /// good end.
  bool delete_checkpoint = true;
  /// Saves also after the first step that ends this long after the last save.
  std::optional<double> save_seconds;
  /// On SIGTERM or Ctrl-C, finishes the step and saves before the signal takes effect.
  bool save_on_signal = true;
  void describe(Fields& fields);
};

/// Keeps a checkpoint in a folder. A `fit` that finds one there goes on from it, and refuses another job's.
struct BackupAndRestore : Callback {
  explicit BackupAndRestore(const std::string& backup_dir, const BackupAndRestoreOptions& options = {});

  /// The checkpoint's path in such a folder.
  static std::string path_in(const std::string& backup_dir) { return backup_dir + "/latest.keras"; }
};

/// For a backup that was kept past the end of training, with `delete_checkpoint` off.
void remove_backup(const std::string& backup_dir);

/// Has `fit` go on from a checkpoint.
struct ResumeFrom : Callback {
  explicit ResumeFrom(const Checkpoint& checkpoint);
  explicit ResumeFrom(const std::string& path) : ResumeFrom(Checkpoint(path)) {}
};

}  // namespace tahr
