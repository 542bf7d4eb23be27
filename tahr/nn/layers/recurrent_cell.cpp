#include "tahr/nn/layers/recurrent_cell.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/ops/random.h"

namespace tahr {

RecurrentCell::RecurrentCell(const std::string& owner, RecurrentOptions options)
    : LayerImpl(owner + "Cell", owner == "SimpleRNN" ? "simple_rnn_cell" : lowercase(owner) + "_cell"),
      options_(std::move(options)),
      gates_(owner == "LSTM" ? kLstmGates : (owner == "GRU" ? kGruGates : 1)) {
  if (options_.dropout > 0 || options_.recurrent_dropout > 0) seed_ = add_seed_generator(options_.seed);
}

void RecurrentCell::build(const std::vector<Shape>& input_shapes) {
  const int64_t width = options_.units * gates_;
  kernel_ = add_weight("kernel", {known_size(input_shapes.at(0), -1), width},
                       {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
  recurrent_kernel_ =
      add_weight("recurrent_kernel", {options_.units, width},
                 {options_.recurrent_initializer, options_.recurrent_regularizer, options_.recurrent_constraint});
  if (!options_.use_bias) return;
  bias_ = add_weight("bias", has_recurrent_bias() ? Shape{2, width} : Shape{width},
                     {bias_initializer(), options_.bias_regularizer, options_.bias_constraint});
}

Initializer RecurrentCell::bias_initializer() const {
  if (gates_ != kLstmGates || !options_.unit_forget_bias) return options_.bias_initializer;
  return [given = options_.bias_initializer, units = options_.units](const Shape& /*shape*/, uint32_t seed) {
    return Array::concatenate({given(Shape{units}, seed).astype(DType::Float32), Array::full({units}, 1),
                               given(Shape{2 * units}, seed + 1).astype(DType::Float32)});
  };
}

Tensor RecurrentCell::dropout_masks(const Shape& shape, double rate, int count) const {
  if (rate == 0) return {};
  Tensors masks;
  for (int i = 0; i < count; ++i) masks.push_back(random::dropout(ops::ones(shape), rate, {.seed = seed_}));
  return ops::stack(masks);
}

Tensors RecurrentCell::call(const Tensors& inputs, const Call& call) {
  expect_input_count(inputs.size(), 1 + state_count(), 1 + state_count());
  const Tensor& x = inputs.front();
  using Cell = RecurrenceSpec::Cell;
  const Cell gru = options_.reset_after ? Cell::Gru : Cell::GruResetBefore;
  const Cell cell = gates_ == kLstmGates ? Cell::Lstm : (gates_ == kGruGates ? gru : Cell::Simple);

  // As in Keras, recurrent dropout gives each gate its own masks, of the input too.
  const double recurrent_rate = call.training ? options_.recurrent_dropout : 0;
  const int pieces = recurrent_rate > 0 ? gates_ : 1;
  return recur({.x = x,
                .kernel = kernel_,
                .recurrent_kernel = recurrent_kernel_,
                .bias = bias_.defined() ? bias_.value() : Tensor(),
                .mask = x.mask(),
                .input_dropout = dropout_masks({x.size(0), x.size(2)}, call.training ? options_.dropout : 0, pieces),
                .state_dropout = dropout_masks(inputs[1].shape(), recurrent_rate, pieces),
                .states = Tensors(inputs.begin() + 1, inputs.end())},
               {cell, options_.go_backwards}, {options_.activation, options_.recurrent_activation});
}

}  // namespace tahr
