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
  void prepare(const std::string& folder, const std::vector<Trial>& earlier);

  /// Refuses those that trials can't use at the same time. `are_shared` if several would hold the same objects.
  void require_fit_for_side_by_side(bool are_shared) const;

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
