#pragma once

// What a file carries in place of a layer's class: its calls, as functions that hold no code.

#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/model_impl.h"
#include "tahr/portable/open_function.h"

namespace tahr::carried {

using portable::OpenFunction;

/// What the results of a call's function are called. A mask follows its output, and a metric's own name follows this.
inline constexpr std::string_view kOutput = "output";
inline constexpr std::string_view kMask = "mask";
inline constexpr std::string_view kLoss = "loss";
inline constexpr std::string_view kMetric = "metric ";

/// One way in which a layer is called. Its functions take the inputs, and then the masks of those that have one.
struct Call {
  struct Training {
    /// The `trainable` of each of the code's `deciding` layers.
    std::vector<bool> trainable;
    OpenFunction function;
  };

  /// As `plain_arguments` gives them.
  Config arguments;
  std::vector<bool> is_masked;
  OpenFunction inference;
  std::vector<Training> training;
};

/// What a whole model adds.
struct Ends {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Whether those are the keys of dictionaries.
  bool has_input_keys = false;
  bool has_output_keys = false;
  bool has_own_steps = false;
  /// If its `predict_step` does more than call it.
  std::optional<OpenFunction> predict;
};

struct Code {
  std::vector<std::string> keywords;
  std::vector<Call> calls;
  /// The layers inside whose `trainable` changes what training computes. A batch normalization is one.
  std::vector<const LayerImpl*> deciding;
  /// What `reset_states` zeroes.
  Variables recurrent_states;
  /// Whether tahr has the layer's class, and lacks only something inside it.
  bool is_built_in = false;
  std::optional<Ends> ends;
};

/// The arguments of a call that aren't tensors or None.
Config plain_arguments(const CallOptions& options);

/// Ends the carrying of a layer on its own, so that the whole model is carried.
struct Entangled : InputError {
  using InputError::InputError;
};

}  // namespace tahr::carried
