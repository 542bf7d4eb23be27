#pragma once

#include <optional>
#include <string>

#include "tahr/formats/keras_file.h"
#include "tahr/train/estimator_model.h"

namespace tahr {

struct TrainingProgress {
  int64_t global_step = 0;
  /// Where the next batch comes from.
  BatchSource::Pass data;
  /// The record of the data that this is a place in.
  Config source;
};

/// A checkpoint that holds its variables by name, because a `model_fn` may make different ones in each mode.
class EstimatorCheckpoint {
 public:
  explicit EstimatorCheckpoint(const std::string& path);

  const TrainingProgress& progress() const { return progress_; }
  Named<Array> variables() const;

  /// Sets the variables that the model has so far, or none if one doesn't fit. Only training takes the optimizer's.
  void restore(const EstimatorModel& model, StepKind kind) const;

 private:
  const StoredArray& array(const std::string& name) const;

  KerasFile file_;
  FileExtras extras_;
  TrainingProgress progress_;
};

bool is_random_state(const Variable& variable);

/// Makes the folder, and throws now if a checkpoint couldn't be written there.
void prepare_model_dir(const std::string& folder);

/// The one of the highest step.
std::optional<std::string> latest_checkpoint_in(const std::string& folder);

/// Writes "checkpoint-<step>.keras", and then removes all but the `keep` latest that an Estimator wrote.
void save_estimator_checkpoint(const EstimatorModel& model, const TrainingProgress& progress, const std::string& folder,
                               int64_t keep);

}  // namespace tahr
