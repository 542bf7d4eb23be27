#pragma once

#include "tahr/graph/ops/scan.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/recurrent.h"

// How the recurrent layers run their cells.
namespace tahr {

/// Runs any cell over `x`, which is (batch, time, ...) and may carry a mask (batch, time). It gives the output of every
/// step, in the order of `x`, and then the last states. A masked step keeps the states.
Tensors run_cell(const Layer& cell, const Tensor& x, const Tensors& states, bool go_backwards);

/// The cell inside a SimpleRNN, an LSTM or a GRU, or inside a ConvLSTM.
Layer make_cell(const std::string& owner, RecurrentOptions options);
Layer make_cell(const std::string& owner, const ConvLSTMOptions& options);

/// For an RNN of several cells, or for those cells: how many of the states belong to each. Keras nests them so.
std::vector<size_t> state_groups(const Layer& layer);

/// A base of tahr's own cells, which work on whole sequences, as their kernels need. One step is a sequence of one.
class SequenceCell : public LayerImpl {
 public:
  /// The keyword by which `run_cell` asks for a whole sequence. It says whether to go backwards.
  static constexpr const char* kBackwards = "whole_sequence_backwards";

  using LayerImpl::LayerImpl;

  Tensors call(const Tensors& inputs, const Call& call) final;
  bool takes_keyword(std::string_view name) const final { return name == kBackwards; }

 protected:
  /// As `run_cell`.
  virtual Tensors run(const Tensor& x, const Tensors& states, bool go_backwards, bool training) = 0;

  Tensors zero_states(size_t count, const Shape& shape) const;

  /// `count` masks of this shape, stacked, which hold for all steps. Undefined at a rate of zero.
  Tensor dropout_masks(const Shape& shape, double rate, int count) const;

  /// For the four gates of an LSTM, of which the second starts open.
  static Initializer with_unit_forget_bias(const Initializer& given);

  std::optional<SeedGenerator> seed_;
};

/// Lists the options from `activation` to `recurrent_dropout`, which the recurrent layers and their cells share.
template <class Options>
void describe_cell(Fields& fields, Options& options) {
  const std::string& owner = fields.owner();
  fields("activation", options.activation);
  if (!owner.starts_with("Simple")) fields("recurrent_activation", options.recurrent_activation);
  fields("use_bias", options.use_bias);
  fields("kernel_initializer", options.kernel_initializer);
  fields("recurrent_initializer", options.recurrent_initializer);
  fields("bias_initializer", options.bias_initializer);
  if (owner.find("LSTM") != std::string::npos) fields("unit_forget_bias", options.unit_forget_bias);
  fields("kernel_regularizer", options.kernel_regularizer);
  fields("recurrent_regularizer", options.recurrent_regularizer);
  fields("bias_regularizer", options.bias_regularizer);
  if (!owner.ends_with("Cell")) fields("activity_regularizer", options.activity_regularizer);
  fields("kernel_constraint", options.kernel_constraint);
  fields("recurrent_constraint", options.recurrent_constraint);
  fields("bias_constraint", options.bias_constraint);
  fields("dropout", options.dropout).between(0, 1);
  fields("recurrent_dropout", options.recurrent_dropout).between(0, 1);
}

}  // namespace tahr
