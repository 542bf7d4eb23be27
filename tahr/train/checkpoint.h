#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tahr/formats/saving.h"
#include "tahr/train/callback.h"

namespace tahr {

/// Writes a .keras file that also holds the random state, the layers' states and every optimizer's state. The file is
/// replaced whole or not at all. `notes` are yours, and come back from `Checkpoint::notes`. Weights that aren't finite
/// don't replace a file that is there: that is an error. One with notes is for the program that wrote it, and gets no
/// graphs of its layers.
void save_checkpoint(const Model& model, const std::string& path, const Config& notes = {});

/// From a callback: the same, with the position in the data, the history, the epoch's totals, the callbacks' state
/// and the record of the job.
void save_checkpoint(const Run& run, const std::string& path, const Config& notes = {});

/// Takes all of that but the weights and the optimizers now, and gives a function that writes it as a backup.
/// Validation may come between the two, and a training step may not.
std::function<void(const std::string& path)> prepare_backup(const Run& run);

/// A file from `save_checkpoint`. Training on from it equals not having stopped, on any device.
class Checkpoint {
 public:
  /// Refuses a model file that isn't a checkpoint.
  explicit Checkpoint(const std::string& path);

  const FitPosition& position() const;
  const History& history() const;
  const Config& notes() const;

  /// Gives a model that your code built the stored state. A different model is refused, and stays as it was. Layer
  /// names and initializers may differ.
  void restore(const Model& model) const;

  /// Makes the model from the file, and restores it.
  Model load_model(const LoadOptions& options = {}) const;

  /// Restores the run's model, position, history and callbacks. Call it in `on_train_begin` of a callback that
  /// `runs_last`, such as `ResumeFrom`. A run that asks for a new learning rate keeps it. The data and the loss may
  /// differ only if the checkpoint is from the end of a pass.
  void resume(Run& run) const;

  /// The same for a backup, which only the job that wrote it may resume.
  void resume_backup(Run& run) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace tahr
