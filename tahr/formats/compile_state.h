#pragma once

#include "tahr/formats/weights.h"

/// An optimizer's state, to and from a file's arrays.
namespace tahr {

/// The state in a file, as it is listed there. Of a LossScaleOptimizer, that of the optimizer inside.
std::vector<StoredArray> stored_optimizer_state(const KerasFile& file);

/// Gives the optimizer of a model that was just made from the file its state. If that doesn't fit, the model refuses to
/// train until it gets another optimizer.
void restore_optimizer(const Model& model, const KerasFile& file, const Layout& layout, const StoredNames& names);

/// For `load_weights`. As in Keras, an optimizer that hasn't stepped stays fresh. If the state doesn't fit one that
/// has, the model refuses to train until it is compiled again or gets a state that fits, unless `skip_mismatch` is set.
void update_optimizer(const Model& model, const KerasFile& file, const StoredNames& names, bool skip_mismatch);

/// Adds the state of the model's optimizer to `contents`, which hold its weights. An .h5 file of a whole model has
/// `lists_layers`.
void add_optimizer_state(Hdf5Contents& contents, const Model& model, bool lists_layers);

/// Whether a path is in one of the groups that those functions read.
bool is_optimizer_state(const std::string& path);

/// An optimizer's variables in the order of the model's file. Empty if it trains something outside the model.
Variables optimizer_state_to_store(const Model& model, const Optimizer& optimizer);

/// Whether `kOptimizerGroup` of the model's .keras file holds just that.
bool is_state_portable(const Model& model, const Optimizer& optimizer);

inline constexpr const char* kOptimizerGroup = "optimizer/vars";

}  // namespace tahr
