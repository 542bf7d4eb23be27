#pragma once

#include "tahr/formats/keras_file.h"
#include "tahr/nn/model.h"

/// A model's optimizer, losses and metrics, to and from a file's JSON. compile_state.h has the optimizer's state.
namespace tahr {

/// Compiles the model as the file says. `outputs` are the file's names for the outputs of a Functional or a Sequential.
/// What tahr lacks doesn't stop the model from predicting, and is kept for the next save: a loss or an optimizer is an
/// error when it is used, and a metric isn't computed. `weights` are the model's, in the file's order.
void restore_compile(const Model& model, const KerasFile& file, const std::vector<std::string>& outputs,
                     const Variables& weights);

/// Has the model refuse to train with `message` until it gets another optimizer. Saving writes the present one.
void withhold_optimizer(const Model& model, const std::string& message);

/// The same for an optimizer with a state of its own, which saving writes too.
void pause_optimizer(const Model& model, const std::string& message);

/// Whether it only stands in for another optimizer.
bool is_withheld(const Optimizer& optimizer);

/// The paused optimizer that this one stands in for, or else itself.
Optimizer unpaused(const Optimizer& optimizer);

struct StoredCompile {
  /// Keras's `compile_config`, or for an .h5 file its `training_config`. Null if Keras would fail on it or train
  /// otherwise.
  Config for_keras;
  /// All the settings. Null if `for_keras` has them all.
  Config own;
};

StoredCompile compile_to_config(const Model& model, bool for_h5);

/// Settings that tahr couldn't compile a model with, in the same form. `for_keras` is as a .keras file has it.
StoredCompile unused_compile(const KerasFile& file);

/// Runs `action`, and gives the message if it refuses.
std::optional<std::string> refusal(const std::function<void()>& action);

}  // namespace tahr
