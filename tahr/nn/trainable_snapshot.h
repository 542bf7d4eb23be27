#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "tahr/nn/layer.h"
#include "tahr/runtime/flag.h"

namespace tahr {

/// Which of a model's layers were frozen when it was compiled. A step follows the layers' present flags, except where
/// another compiled model holds a layer in the opposite state, as in the three-model recipe for a GAN. There each model
/// keeps the state that it was compiled with.
class TrainableSnapshot {
 public:
  /// Takes the place of the model's snapshot so far.
  void take(const Layer& model);

  /// While it lives, the layers that models disagree about are as in the snapshot.
  class Applied {
   public:
    explicit Applied(const TrainableSnapshot& snapshot);
    Applied(const Applied&) = delete;
    ~Applied() { swap(); }

   private:
    void swap();

    std::vector<std::pair<Flag, bool>> others_;
  };

 private:
  struct States;
  std::shared_ptr<States> states_;
};

}  // namespace tahr
