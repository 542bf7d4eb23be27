#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tahr/data/batch.h"
#include "tahr/nn/summary.h"
#include "tahr/runtime/step.h"

namespace tahr {

/// All that `check` and `verify` need of a model, which may be another library's.
struct Subject {
  using Types = std::vector<TensorType>;

  struct Step {
    StepFunction function;
    Types arguments;
  };

  static Subject of(const Model& model);

  std::string name;
  std::function<Strategy()> strategy;
  /// With kAnySize where a size is open. Empty if the model doesn't say.
  Named<TensorType> inputs;
  /// These three are asked after a trace, which may have built the model.
  std::function<std::vector<ModelSummary::Row>()> layers;
  std::function<Variables()> weights;
  std::function<Variables()> trained;
  std::function<Tensors(const Tensors& inputs, bool training)> call;
  StepFunction predict;
  /// The step for a batch, whose targets it makes up if there are none. Null if the model isn't compiled.
  std::function<Step(BatchOf<TensorType> batch, const TracedStep& predict)> training;
};

/// The step's results that aren't updates.
Tensors outputs_of(const TracedStep& step);

}  // namespace tahr
