#pragma once

#include "tahr/tune/trial.h"

namespace tahr {

/// The callbacks that `search` was given, which serve one trial after another. It leaves them as it found them.
class TrialCallbacks {
 public:
  /// Refuses those that would resume one trial from another.
  explicit TrialCallbacks(const Callbacks& callbacks);
  TrialCallbacks(const TrialCallbacks&) = delete;
  ~TrialCallbacks();

  /// Has each start afresh. A TensorBoard gets a folder for the trial. A ModelCheckpoint keeps the best score of the
  /// trials before, because its file holds that model.
  void prepare(const Trial& trial, const std::vector<Trial>& earlier);

  /// Notes those best scores in a trial that has ended.
  void note_results(Trial& trial) const;

 private:
  struct Given {
    Callback callback;
    CallbackImpl::State state;
    Config attributes;
  };

  static void renew(const Given& given, const std::string& trial_folder);

  std::vector<Given> given_;
};

[[noreturn]] void refuse_resuming_callback();

}  // namespace tahr
