#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>

#include "tahr/nn/model.h"

namespace tahr {

struct FileExtras;

/// What stands in for a layer that a file names and tahr can't make: a layer of yours, or a function that makes one
/// from the stored config. It receives the stored layer's weights. For a functional model of the author's own class, an
/// empty `Layer()` opens it as a plain model.
struct Replacement {
  using Factory = std::function<Layer(const Config& config)>;

  template <class Given>
    requires(std::is_convertible_v<Given, Layer> || std::is_invocable_r_v<Layer, Given, const Config&>)
  Replacement(Given given) {
    if constexpr (std::is_convertible_v<Given, Layer>) {
      make = [layer = Layer(given)](const Config&) { return layer; };
    } else {
      make = std::move(given);
    }
  }

  Factory make;
};

/// By a layer's name, or else by its class.
using Replacements = std::map<std::string, Replacement>;

struct LoadOptions {
  /// Whether to restore the optimizer with its state, the loss and the metrics.
  bool compile = true;
  Replacements replacements;
};

struct SaveOptions {
  /// Without it, the file holds neither the compile settings nor the optimizer's state.
  bool include_optimizer = true;
  /// Whether a .keras file gets the traced graphs of the layers and losses that tahr has no class for.
  bool trace_code = true;
  /// Data that rides in a .keras file, where Keras doesn't look. `save_checkpoint` uses it.
  const FileExtras* extras = nullptr;
};

struct LoadWeightsOptions {
  /// Matches layers by name alone, and leaves the others as they are.
  bool by_name = false;
  /// Warns of a layer or an optimizer that the file doesn't fit, and leaves it as it is.
  bool skip_mismatch = false;
};

/// Opens a .keras or .h5 file from Keras 2.0 or later, whatever its name. It runs no code from the file.
Model load_model(const std::string& path, const LoadOptions& options = {});

/// The ending chooses the format: ".keras", or ".h5" or ".hdf5". The file is replaced whole or not at all. It keeps
/// what the model's own file held and tahr doesn't use. A model past the limits of loading is refused.
void save_model(const Model& model, const std::string& path, const SaveOptions& options = {});

/// Copies the .keras file that Keras wrote to `source`, and adds the traced graphs of `model`, which was loaded from
/// it.
void add_graphs(const Model& model, const std::string& source, const std::string& path);

/// Throws now if `save_model` would refuse the path or couldn't write to it.
void require_model_path(const std::string& path);

/// The path ends in ".weights.h5", for a file that holds the optimizer's state too, or in ".safetensors".
void save_weights(const Model& model, const std::string& path);

/// From a file of weights, a list of shards, or a whole model's file. It changes nothing unless all fit.
void load_weights(const Model& model, const std::string& path, const LoadWeightsOptions& options = {});

/// Any arrays by name, to and from a .safetensors file. A .safetensors.index.json that lists several is read too.
Named<Array> load_safetensors(const std::string& path);
void save_safetensors(const std::string& path, const Named<Array>& arrays);

/// Whether the path is one that `save_weights` takes.
bool is_weights_path(const std::string& path);

/// The architecture, as Keras's `to_json` gives it.
Config model_to_config(const Model& model);

/// A model with fresh weights, from the config of any version of Keras.
Model model_from_config(const Config& config, const Replacements& replacements = {});

/// The same architecture with fresh weights, not compiled. It goes through the config, so a Lambda or a layer of an
/// unregistered class needs a replacement.
Model clone_model(const Model& model, const Replacements& replacements = {});

}  // namespace tahr
