#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "tahr/nn/model.h"

namespace tahr {

/// What one epoch or one evaluation has added up so far. The steps keep that in the model's variables, so when another
/// run needs those, from a callback or another thread, these totals are set aside and put back later.
class OwnTotals {
 public:
  /// An epoch's totals go back into the variables after every other run's step, where its callbacks expect them.
  enum class Of : uint8_t { Epoch, Evaluation };

  OwnTotals(Model model, Of run);
  OwnTotals(const OwnTotals&) = delete;
  ~OwnTotals();

  /// Runs `action` with these totals in the model's variables, and no other thread in the engine.
  void use(const std::function<void()>& action);

  void reset();

  /// Before a step that isn't an epoch's: the running epochs note what the model's stateful layers hold, and put that
  /// back before their next step.
  static void spare_running_epochs(const Model& model);

 private:
  static void move_epochs_in();
  void move_in();
  bool set_aside(const Variable& total);

  Model model_;
  Of run_;
  bool has_moved_in_ = false;
  /// The variables that hold this run's values. For the run that moved in last, the list may lack new ones.
  Variables held_;
  std::vector<std::pair<Variable, Array>> aside_;
  std::vector<std::pair<Variable, Array>> layer_states_;
};

}  // namespace tahr
