#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tahr/formats/hdf5/hdf5.h"
#include "tahr/formats/legacy/origin.h"

namespace tahr {
class NameIndex;
}

/// All that tahr knows of how Keras's files have changed. The rest of the code sees Keras 3's names and meanings.
namespace tahr::legacy {

/// tahr's name for Keras 2's `hard_sigmoid`, whose slope is 1/5 where Keras 3's is 1/6.
inline constexpr const char* kOldHardSigmoid = "hard_sigmoid_keras2";

/// Keys for what Keras 3 can't express, which tahr writes where Keras doesn't look: beside a call, that its `training`
/// is meant; beside a model's config, its AddLoss and AddMetric layers, its attachments, and compile settings that it
/// can't use.
inline constexpr const char* kPinsTraining = "tahr_pins_training";
inline constexpr const char* kAdditions = "tahr_additions";
/// In the entry of a Functional or a Sequential: the weights that were added to the model itself.
inline constexpr const char* kAddedWeights = "tahr_weights";

/// In a described model's entry and among its compile settings: the name of its subclass, if that has its own steps.
inline constexpr const char* kOwnSteps = "tahr_class_with_own_steps";
/// In the entry of a model that stands for an activation function: that function's config.
inline constexpr const char* kFunction = "tahr_function";
inline constexpr const char* kAttachments = "tahr_attachments";
inline constexpr const char* kOwnCompile = "tahr_compile_config";

/// Offers `rewrite` each part of a value from the top, and goes no deeper where it returns true.
Config rewritten(Config value, const std::function<bool(Config&)>& rewrite);

/// A value with Python's tuples and NumPy's arrays as plain lists.
Config plain(const Config& value);

/// "Custom>Adam" gives "Adam".
std::string bare_name(const Config& registered_name);

/// Whether a Functional's layer is one of `keras.ops`, some of which are named as layers are.
bool is_keras_op(const Config& entry, const FileOrigin& origin);

/// Whether an object's class is the author's own, whatever its name.
bool is_custom(const Config& entry, const FileOrigin& origin);

/// A layer's {class_name, config} as Keras 3 has it. Layers inside it stay as they are. Options at values that do
/// nothing are dropped; any other is kept, so a layer that doesn't know it refuses it.
Config upgrade_layer(const Config& entry, const FileOrigin& origin);

/// The same for one of `keras.ops`.
Config upgrade_op(const Config& entry);

/// The reverse, for the few settings that Keras 3 has no name for.
Config spell_for_keras3(const std::string& class_name, Config layer_config);

/// A Sequential's or a Functional's config in one form, with its layers' own configs as they are:
///  - a Sequential has `layers`, which start with an InputLayer if its input's shape is known;
///  - a Functional's calls are {args, kwargs}, and its `input_layers` and `output_layers` are flat lists of tensors.
///    A tensor is a `tensor_reference`, whose call counts from 0 within this model. `input_keys` and `output_keys`
///    hold the keys if these were dictionaries, and `output_names` what the compile settings call the outputs.
Config upgrade_model(const Config& entry, const FileOrigin& origin);

/// An .h5 file's own model has no `build_config` that Keras reads, so a Sequential states its input in the older way.
Config spell_model_for_h5(Config entry);

/// A stored layer, loss or metric without the options that Keras 3.4 refuses, where they are at their defaults.
Config without_newer_defaults(Config stored);

/// From Keras 3.8 on, MultiHeadAttention takes the masks off its inputs, so the layers that use them later see none.
/// Models were trained that way, so this spells it out in the config that `upgrade_model` gave, with Copy ops.
bool attention_strips_masks(const Config& whole_model, const FileOrigin& origin);
Config with_masks_stripped(Config functional);

/// Keras 3's way to name one output of one call of a layer, and the [layer, call, output] in it, or null.
Config tensor_reference(const std::string& layer, int64_t call, int64_t output);
const Config& history_of(const Config& value);

/// Refuses an object or a function of the author's own, if `known` would give one of tahr's that has a like name.
void refuse_lookalike(const Config& stored, const NameIndex& known, const FileOrigin& origin);

/// One loss, loss weight or metric as it is stored, and the position of its output. One for all outputs has none.
struct Setting {
  std::optional<size_t> output;
  Config stored;
};

/// The items of a compile setting, which may be given once, in a list, or by the names in `outputs`. A loss or a loss
/// weight that isn't given once has an item for each output, which may be null.
std::vector<Setting> settings_per_output(const Config& compile, const std::string& key,
                                         const std::vector<std::string>& outputs, const FileOrigin& origin);

/// Each as Keras 3 has it. A loss or a metric is to be made from the registry `known`.
Config upgrade_optimizer(const Config& optimizer, const FileOrigin& origin);
Config upgrade_measure(const Config& measure, const NameIndex& known, const FileOrigin& origin);

/// An object or a function's name from Keras 3's .h5 file, in the form that its .keras files need.
Config with_module(const Config& stored, std::string_view module);

/// A metric's name in a form that Keras 3 finds in an .h5 file, where it doesn't know "mae" and the other short ones.
Config spell_metric_for_h5(const std::string& name);

/// Turns the arrays of a layer's own weights into Keras 3's layout, from cuDNN's or Theano's.
void upgrade_weights(const std::string& class_name, const std::vector<Shape>& wanted, const FileOrigin& origin,
                     std::vector<StoredArray>& weights);

/// How an optimizer's variables are listed: single numbers, and a slot of each kind for each trained variable.
struct OptimizerLayout {
  size_t trained = 0;
  size_t kinds = 0;
  /// The single numbers before the slots: the iteration count, then maybe the learning rate.
  size_t leading = 0;
  /// Slots are listed kind by kind, except that two kinds, from this one on, may alternate.
  std::optional<size_t> paired;

  /// Nothing if arrays of these `shapes` can't be the state for the `trained` ones. `is_grouped` is for the optimizers
  /// before Keras 2.11, which paired nothing.
  static std::optional<OptimizerLayout> of(const std::string& class_name, const Config& config,
                                           const std::vector<Shape>& shapes, const std::vector<Shape>& trained,
                                           bool is_grouped);

  size_t position(size_t kind, size_t variable) const;
};

/// Whether a file's compile settings are those of an optimizer from before Keras 2.11.
bool has_grouped_slots(const Config& compile, const FileOrigin& origin);

/// The product of Nadam's momentum coefficients after so many steps, which Keras 2 doesn't store.
double nadam_product(const Config& options, int64_t iterations);

}  // namespace tahr::legacy
