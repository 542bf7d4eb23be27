#pragma once

#include "tahr/nn/activations.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct RecurrentOptions {
  int64_t units = 0;
  ActivationFunction activation = "tanh";
  /// For the gates of LSTM and GRU.
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  /// LSTM only: the forget gate's bias starts at one.
  bool unit_forget_bias = true;
  Regularizer kernel_regularizer;
  Regularizer recurrent_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint recurrent_constraint;
  Constraint bias_constraint;
  /// Of the inputs and of the state. A sequence keeps its masks for all of its steps.
  double dropout = 0;
  double recurrent_dropout = 0;
  std::optional<int64_t> seed;
  bool return_sequences = false;
  /// The final states follow the output. Use `call`, which gives them all.
  bool return_state = false;
  /// Reads the sequence from its end. The outputs come in that order too.
  bool go_backwards = false;
  /// Each batch starts from the states that the last one left, until `reset_states`.
  bool stateful = false;
  /// Kept for Keras. tahr always runs a loop.
  bool unroll = false;
  /// GRU only: the reset gate applies after the recurrent product, which has a bias of its own.
  bool reset_after = true;
  /// A masked step gives zeros, and not the last output again.
  bool zero_output_for_mask = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The recurrent layers take (batch, time, features). As in Keras 3, a call with an `initial_state` skips steps only
/// if it is also given a `mask`; an undefined one stands for the mask that the input carries.
struct SimpleRNN : Layer {
  explicit SimpleRNN(int64_t units, const RecurrentOptions& options = {});
};

/// Its states are the output and the cell.
struct LSTM : Layer {
  explicit LSTM(int64_t units, const RecurrentOptions& options = {});
};

/// A gated recurrent layer over (batch, steps, features), with one state.
struct GRU : Layer {
  explicit GRU(int64_t units, const RecurrentOptions& options = {});
};

/// The cells take one step's input and then their states, and give the output and then the next states. Of the options,
/// those from `return_sequences` to `unroll` are for the `RNN` around them.
struct SimpleRNNCell : Layer {
  explicit SimpleRNNCell(int64_t units, const RecurrentOptions& options = {});
};

/// One step of an LSTM.
struct LSTMCell : Layer {
  explicit LSTMCell(int64_t units, const RecurrentOptions& options = {});
};

/// One step of a GRU.
struct GRUCell : Layer {
  explicit GRUCell(int64_t units, const RecurrentOptions& options = {});
};

struct StackedRNNCellsOptions {
  Layers cells;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Cells that each feed the next, as one cell. Its states are theirs, one after another.
struct StackedRNNCells : Layer {
  explicit StackedRNNCells(const Layers& cells, const StackedRNNCellsOptions& options = {});
};

struct RNNOptions {
  Layer cell;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool unroll = false;
  bool zero_output_for_mask = false;
  Regularizer activity_regularizer;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Runs a cell over (batch, time, ...). A cell of your own is a layer that overrides `LayerImpl::initial_states`.
struct RNN : Layer {
  explicit RNN(const Layer& cell, const RNNOptions& options = {});
};

struct ConvLSTMOptions {
  int64_t filters = 0;
  Ints kernel_size;
  Ints strides = 1;
  std::string padding = "valid";
  std::string data_format = "channels_last";
  Ints dilation_rate = 1;
  ActivationFunction activation = "tanh";
  ActivationFunction recurrent_activation = "sigmoid";
  bool use_bias = true;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer recurrent_initializer = "orthogonal";
  Initializer bias_initializer = "zeros";
  bool unit_forget_bias = true;
  Regularizer kernel_regularizer;
  Regularizer recurrent_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint recurrent_constraint;
  Constraint bias_constraint;
  double dropout = 0;
  double recurrent_dropout = 0;
  std::optional<int64_t> seed;
  bool return_sequences = false;
  bool return_state = false;
  bool go_backwards = false;
  bool stateful = false;
  bool unroll = false;
  bool zero_output_for_mask = false;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// An LSTM whose products are convolutions, over (batch, time, positions..., channels).
struct ConvLSTM1D : Layer {
  ConvLSTM1D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options = {});
};

/// An LSTM that convolves, and so takes an image at each step.
struct ConvLSTM2D : Layer {
  ConvLSTM2D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options = {});
};

/// An LSTM that convolves, and so takes a volume at each step.
struct ConvLSTM3D : Layer {
  ConvLSTM3D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options = {});
};

struct BidirectionalOptions {
  Layer layer;
  /// "concat", "sum", "mul" or "ave". With none, both outputs come apart.
  std::optional<std::string> merge_mode = "concat";
  /// By default, a copy of `layer` that goes backwards.
  Layer backward_layer;
  Regularizer activity_regularizer;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Runs copies of a recurrent layer in both directions. Its states are the forward ones, then the backward ones.
struct Bidirectional : Layer {
  explicit Bidirectional(const Layer& layer, const BidirectionalOptions& options = {});
};

}  // namespace tahr
