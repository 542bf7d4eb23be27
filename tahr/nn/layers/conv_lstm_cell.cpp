// The cell of ConvLSTM1D, ConvLSTM2D and ConvLSTM3D.

#include "tahr/nn/layers/image_layout.h"
#include "tahr/nn/layers/recurrent_cells.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/ops/all.h"
#include "tahr/ops/rnn.h"

namespace tahr {
namespace {

class ConvLstmCell : public SequenceCell, public BuiltInLayer {
 public:
  ConvLstmCell(const std::string& owner, const ConvLSTMOptions& options)
      : SequenceCell("ConvLSTMCell", "conv_lstm_cell"), options_(options), layout_(owner, options.data_format) {
    refuse_strides_with_dilation(owner, options.strides, options.dilation_rate);
    if (options.dropout > 0 || options.recurrent_dropout > 0) seed_ = add_seed_generator(options.seed);
  }

  void build(const std::vector<Shape>& inputs) override {
    layout_.expect(inputs[0]);
    const int64_t width = kGates * options_.filters;
    const Shape window(options_.kernel_size);
    kernel_ = add_weight("kernel", window + Shape{known_size(inputs[0], layout_.channel_axis()), width},
                         {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
    recurrent_kernel_ =
        add_weight("recurrent_kernel", window + Shape{options_.filters, width},
                   {options_.recurrent_initializer, options_.recurrent_regularizer, options_.recurrent_constraint});
    if (!options_.use_bias) return;
    const Initializer& given = options_.bias_initializer;
    bias_ = add_weight("bias", {width},
                       {options_.unit_forget_bias ? with_unit_forget_bias(given) : given, options_.bias_regularizer,
                        options_.bias_constraint});
  }

  Tensors initial_states(const Shape& input) override {
    const Tensor frame = layout_.to_channels_last(ops::zeros(input));
    expect_size(input, layout_.channel_axis(), kernel_.shape().from(-2)[0]);
    require_room(frame, options_.padding, options_.kernel_size, options_.dilation_rate);
    const Shape positions = from_input(frame, ops::zeros(kernel_.shape())).shape().sub(0, -1);
    return zero_states(2, layout_.from_channels_last(ops::zeros(positions + Shape{options_.filters})).shape());
  }

 private:
  static constexpr int kGates = 4;
  using Convolve = std::function<Tensor(const Tensor& x, const Tensor& kernel)>;

  Tensor from_input(const Tensor& frames, const Tensor& kernel) const {
    return ops::conv(frames, kernel, options_.strides, options_.padding, {}, options_.dilation_rate);
  }

  /// Each gate has its own dropout mask.
  static Tensor gate_sums(const Tensor& x, const Tensor& kernel, const Tensor& masks, const Convolve& convolve) {
    if (!masks.defined()) return convolve(x, kernel);
    Tensors gates = ops::split(kernel, kGates, -1);
    for (int gate = 0; gate < kGates; ++gate) gates[gate] = convolve(x * ops::get_item(masks, {gate}), gates[gate]);
    return ops::concatenate(gates, -1);
  }

  Tensors run(const Tensor& x, const Tensors& given, bool go_backwards, bool training) override {
    const bool is_first = layout_.channel_axis() == 1;
    const Tensor clips = is_first ? ops::moveaxis(x, 2, -1) : x;
    const Tensors states{layout_.to_channels_last(given[0]), layout_.to_channels_last(given[1])};
    const Tensor input_masks = dropout_masks(clips.shape().with(1, 1), training ? options_.dropout : 0, kGates);
    const Tensor state_masks = dropout_masks(states[0].shape(), training ? options_.recurrent_dropout : 0, kGates);
    // The input's part doesn't wait for the state, so all frames go through one convolution.
    Tensor sums = gate_sums(clips, kernel_, input_masks, [&](const Tensor& all, const Tensor& kernel) {
      const Tensor frames = from_input(ops::reshape(all, Shape{-1} + all.shape().from(2)), kernel);
      return ops::reshape(frames, all.shape().sub(0, 2) + frames.shape().from(1));
    });
    if (bias_.defined()) sums = sums + bias_;

    const Tensor recurrent_kernel = recurrent_kernel_;
    const auto step = [&](const Tensors& before, const Tensors& rows) -> ScanResult {
      const auto same = [](const Tensor& state, const Tensor& kernel) { return ops::conv(state, kernel, 1, "same"); };
      const Tensors gates = ops::split(rows[0] + gate_sums(before[0], recurrent_kernel, state_masks, same), kGates, -1);
      const ActivationFunction& open = options_.recurrent_activation;
      const Tensor cell = open(gates[1]) * before[1] + open(gates[0]) * options_.activation(gates[2]);
      const Tensor output = open(gates[3]) * options_.activation(cell);
      return {{output, cell}, {output}};
    };
    const ops::RnnResult result = ops::rnn(step, {sums}, states, {.mask = x.mask(), .go_backwards = go_backwards});
    const Tensor outputs = go_backwards ? ops::flip(result.outputs[0], 1) : result.outputs[0];
    return {is_first ? ops::moveaxis(outputs, -1, 2) : outputs, layout_.from_channels_last(result.states[0]),
            layout_.from_channels_last(result.states[1])};
  }

  ConvLSTMOptions options_;
  ImageLayout layout_;
  Variable kernel_;
  Variable recurrent_kernel_;
  Variable bias_;
};

}  // namespace

Layer make_cell(const std::string& owner, const ConvLSTMOptions& options) {
  const Layer cell = make_layer<ConvLstmCell>(owner, options);
  cell.impl().needs_full_precision = true;
  return cell;
}

}  // namespace tahr
