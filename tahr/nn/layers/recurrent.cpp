#include "tahr/nn/layers/recurrent.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/nn/layers/recurrent_cells.h"

namespace tahr {
namespace {

/// Which steps count, as (batch, time); undefined for all.
Tensor step_mask(const Tensor& x, const CallOptions& options) {
  const Tensor mask = x.mask();
  if (!mask.defined() || (!options.initial_state.empty() && options.mask.empty())) return {};
  if (mask.rank() < 2 || mask.shape().sub(0, 2) != x.shape().sub(0, 2)) {
    fail("Expected a mask with the input's batch and time axes, and got one of the shape {}.", mask.shape());
  }
  return mask.rank() == 2 ? mask : ops::any(ops::reshape(mask, {x.size(0), x.size(1), -1}), 2);
}

void expect_sequences(const std::vector<Shape>& inputs) {
  if (inputs.size() > 1) fail("Expected one input, and got {}. Pass states as initial_state.", inputs.size());
  expect_input_count(inputs.size(), 1, 1);
  if (inputs.front().rank() < 3) expect_rank(inputs.front(), 3, "(batch, time, features)");
}

std::vector<Shape> shapes_of(const Tensors& tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

/// What all recurrent layers do around their cell.
class SequenceLayer : public LayerImpl {
 public:
  struct Settings {
    bool return_sequences;
    bool return_state;
    bool go_backwards;
    bool stateful;
    bool zero_output_for_mask;
  };

  using LayerImpl::LayerImpl;

  virtual Settings settings() const = 0;
  virtual void zero_masked_outputs() = 0;
  /// A new layer like this one, for one direction.
  virtual Layer directed_copy(const std::string& name, bool go_backwards) const = 0;

  void build(const std::vector<Shape>& inputs) override {
    expect_sequences(inputs);
    if (settings().stateful && inputs[0][0] == kAnySize) {
      fail("A stateful layer keeps a state for each row of the batch. Give the Input a batch_size.");
    }
    if (class_name() != "RNN") cell_.set_dtype_policy(dtype_policy());
    if (class_name() != "RNN" && !class_name().starts_with("Conv"))
      expect_rank(inputs[0], 3, "(batch, time, features)");
    cell_.impl().build_alone({step_of(inputs[0])});
    for (const Tensor& state : settings().stateful ? fresh_states(inputs[0]) : Tensors()) {
      kept_.push_back(add_state(Variable(state.type(), [state] { return state.array(); }, "rnn_state", false)));
    }
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    expect_sequences(shapes_of(inputs));
    const Tensor& x = inputs.front();
    if (x.size(1) == 0) fail("Expected sequences of at least one step.");
    const Settings given = settings();
    const Tensor mask = step_mask(x, call.options);
    Tensors results =
        run_cell(cell_, x.with_mask(mask), first_states(x.shape(), call.options.initial_state), given.go_backwards);
    for (size_t i = 0; i < kept_.size(); ++i) kept_[i].assign(results[i + 1]);

    const auto zeroed = [&](const Tensor& outputs, const Tensor& kept) {
      return ops::where(ops::reshape(kept, kept.shape() + Shape(outputs.rank() - kept.rank(), 1)), outputs, 0);
    };
    const bool zeroes = mask.defined() && given.zero_output_for_mask;
    if (given.return_sequences) {
      const Tensor outputs = zeroes ? zeroed(results[0], mask) : results[0];
      results[0] = (given.go_backwards ? ops::flip(outputs, 1) : outputs).with_mask(x.mask());
    } else {
      const Subscript last{Index::all(), given.go_backwards ? 0 : -1};
      // From the state where that is the output, so that the gradient needs none for the other steps.
      const bool outputs_state = dynamic_cast<const SequenceCell*>(&cell_.impl()) && cell_.layers().empty();
      results[0] = outputs_state ? results[1] : ops::get_item(results[0], last);
      if (zeroes) results[0] = zeroed(results[0], ops::get_item(mask, last));
    }
    if (!given.return_state) results.resize(1);
    return results;
  }

  void reset_own_states() const override {
    for (const Variable& state : kept_) state.assign(Array::zeros(state.shape()));
  }

 protected:
  Layer cell_;

 private:
  static Shape step_of(const Shape& sequences) { return sequences.sub(0, 1) + sequences.from(2); }

  Tensors fresh_states(const Shape& sequences) const {
    const Tensors states = cell_.impl().initial_states(step_of(sequences));
    if (states.empty()) {
      fail("'{}' ({}) is no cell. Give it a state_size in Python, or override initial_states in C++.", cell_.name(),
           cell_.class_name());
    }
    return states;
  }

  Tensors first_states(const Shape& sequences, const Tensors& given) const {
    if (!kept_.empty() && kept_[0].shape()[0] != sequences[0]) {
      fail("It is stateful, so every batch must have {} rows. Use that batch_size, with rows that it divides.",
           kept_[0].shape()[0]);
    }
    Tensors states = fresh_states(sequences);
    if (given.empty()) return kept_.empty() ? states : Tensors(kept_.begin(), kept_.end());
    if (given.size() != states.size()) {
      fail("Expected {} as initial_state, and got {}.", count_of(states.size(), "tensor"), given.size());
    }
    for (size_t i = 0; i < states.size(); ++i) {
      if (given[i].shape() != states[i].shape())
        fail("Expected an initial_state of the shape {}, and got {}.", states[i].shape(), given[i].shape());
      states[i] = ops::cast(given[i], states[i].dtype());
    }
    return states;
  }

  Variables kept_;
};

template <class Options>
class RecurrentLayer : public Configured<Options, SequenceLayer> {
 public:
  RecurrentLayer(const std::string& class_name, const Options& options)
      : Configured<Options, SequenceLayer>(class_name, options) {
    if constexpr (kTakesCell) {
      this->cell_ = this->track(options_.cell, "cell");
      this->autocast = false;
    } else {
      this->cell_ = this->track(make_cell(class_name, options_), "cell");
      this->needs_full_precision = true;
    }
  }

  SequenceLayer::Settings settings() const override {
    return {options_.return_sequences, options_.return_state, options_.go_backwards, options_.stateful,
            options_.zero_output_for_mask};
  }

  void zero_masked_outputs() override { options_.zero_output_for_mask = options_.return_sequences; }

  Layer directed_copy(const std::string& name, bool go_backwards) const override {
    Options options = options_;
    options.name = name;
    options.trainable = this->trainable_flag().peek();
    options.go_backwards = go_backwards;
    if constexpr (kTakesCell) options.cell = options.cell.impl().remade();
    const Layer copy = make_layer<RecurrentLayer>(this->class_name(), options);
    copy.impl().kept_options = this->kept_options;
    return copy.set_dtype_policy(this->dtype_policy());
  }

 private:
  using Configured<Options, SequenceLayer>::options_;
  static constexpr bool kTakesCell = std::is_same_v<Options, RNNOptions>;
};

SequenceLayer& recurrent_in(const Layer& layer) {
  auto* recurrent = dynamic_cast<SequenceLayer*>(&layer.impl());
  if (!recurrent)
    fail("Bidirectional wraps a recurrent layer, such as an LSTM, and '{}' is a {}.", layer.name(), layer.class_name());
  return *recurrent;
}

Layer directed_copy(const Layer& layer, const std::string& prefix, bool go_backwards) {
  return recurrent_in(layer).directed_copy(layer.name().starts_with(prefix) ? layer.name() : prefix + layer.name(),
                                           go_backwards);
}

class BidirectionalLayer : public Configured<BidirectionalOptions, LayerImpl> {
 public:
  BidirectionalLayer(const std::string& class_name, const BidirectionalOptions& given) : Configured(class_name, given) {
    options_.layer = track(directed_copy(given.layer, "forward_", recurrent_in(given.layer).settings().go_backwards),
                           "forward_layer");
    if (!given.backward_layer.defined()) options_.backward_layer = directed_copy(given.layer, "backward_", true);
    track(options_.backward_layer, "backward_layer");

    const SequenceLayer::Settings forward = recurrent_in(options_.layer).settings();
    const SequenceLayer::Settings backward = recurrent_in(options_.backward_layer).settings();
    if (forward.go_backwards == backward.go_backwards) {
      fail("Bidirectional's two layers must differ in go_backwards. Leave it false on '{}'.", given.layer.name());
    }
    if (forward.stateful != backward.stateful || forward.return_sequences != backward.return_sequences ||
        forward.return_state != backward.return_state) {
      fail("Bidirectional's two layers must agree in stateful, return_sequences and return_state.");
    }
    for (const Layer& layer : {options_.layer, options_.backward_layer}) recurrent_in(layer).zero_masked_outputs();
  }

  void build(const std::vector<Shape>& inputs) override {
    expect_sequences(inputs);
    options_.layer.build(inputs);
    options_.backward_layer.build(inputs);
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    const Tensors& states = call.options.initial_state;
    const auto middle = states.begin() + std::ssize(states) / 2;
    const Tensors forward =
        options_.layer.call(inputs, {.mask = call.options.mask, .initial_state = Tensors(states.begin(), middle)});
    const Tensors backward = options_.backward_layer.call(
        inputs, {.mask = call.options.mask, .initial_state = Tensors(middle, states.end())});

    const bool sequences = recurrent_in(options_.layer).settings().return_sequences;
    Tensors results = merge(forward[0], sequences ? ops::flip(backward[0], 1) : backward[0]);
    for (Tensor& result : results) result = result.with_mask(sequences ? inputs[0].mask() : Tensor());
    results.insert(results.end(), forward.begin() + 1, forward.end());
    results.insert(results.end(), backward.begin() + 1, backward.end());
    return results;
  }

 private:
  Tensors merge(const Tensor& a, const Tensor& b) const {
    const std::optional<std::string>& mode = options_.merge_mode;
    if (!mode) return {a, b};
    if (mode == "concat") return {ops::concatenate({a, b}, -1)};
    if (mode == "mul") return {a * b};
    return {mode == "sum" ? a + b : (a + b) / 2};
  }
};

Layer make_recurrent(const char* class_name, int64_t units, const RecurrentOptions& options) {
  return make_layer<RecurrentLayer<RecurrentOptions>>(class_name, with(options, &RecurrentOptions::units, units));
}

Layer make_conv_lstm(const char* class_name, int64_t filters, const Ints& kernel_size, ConvLSTMOptions options) {
  options.filters = filters;
  options.kernel_size = kernel_size;
  return make_layer<RecurrentLayer<ConvLSTMOptions>>(class_name, options);
}

template <class Options>
void describe_sequence(Fields& fields, Options& options) {
  fields("return_sequences", options.return_sequences);
  fields("return_state", options.return_state);
  fields("go_backwards", options.go_backwards);
  fields("stateful", options.stateful);
  fields("unroll", options.unroll);
  fields.absent({"time_major"});
}

}  // namespace

void RecurrentOptions::describe(Fields& fields) {
  const std::string& owner = fields.owner();
  if (!unit_forget_bias && !owner.starts_with("LSTM"))
    fail("'unit_forget_bias' is an option of LSTM, and not of {}.", owner);
  if (!reset_after && !owner.starts_with("GRU")) fail("'reset_after' is an option of GRU, and not of {}.", owner);
  fields("units", units).required().between(1, INT32_MAX);
  describe_cell(fields, *this);
  fields.ignored("implementation");
  if (owner.ends_with("Cell")) {
    if (return_sequences || return_state || go_backwards || stateful || unroll || zero_output_for_mask ||
        activity_regularizer)
      fail("A {} makes one step. Give the options for sequences, such as return_sequences, to the RNN.", owner);
    if (owner == "GRUCell") fields("reset_after", reset_after);
    fields("seed", seed);
    return;
  }
  if (owner != "SimpleRNN") fields("seed", seed);
  describe_sequence(fields, *this);
  if (owner == "SimpleRNN") fields("seed", seed);
  if (owner == "GRU") fields("reset_after", reset_after);
  fields("zero_output_for_mask", zero_output_for_mask);
  fields.ignored("use_cudnn");
}

void RNNOptions::describe(Fields& fields) {
  fields.object("cell", "Layer", cell).required();
  describe_sequence(fields, *this);
  fields("zero_output_for_mask", zero_output_for_mask);
  fields("activity_regularizer", activity_regularizer);
}

void ConvLSTMOptions::describe(Fields& fields) {
  fields("filters", filters).required().between(1, INT32_MAX);
  fields.sizes("kernel_size", kernel_size, spatial_rank(fields.owner())).required().between(1, kMostWindowSize);
  describe_steps(fields, "strides", strides);
  describe_choice(fields, "padding", padding, {"valid", "same"});
  describe_data_format(fields, data_format);
  describe_steps(fields, "dilation_rate", dilation_rate);
  describe_cell(fields, *this);
  fields("seed", seed);
  describe_sequence(fields, *this);
  fields("zero_output_for_mask", zero_output_for_mask);
}

void BidirectionalOptions::describe(Fields& fields) {
  fields.object("layer", "Layer", layer).required();
  fields("merge_mode", merge_mode).one_of({"concat", "sum", "mul", "ave"});
  fields.absent({"weights"});
  fields.object("backward_layer", "Layer | None", backward_layer);
  fields("activity_regularizer", activity_regularizer);
}

SimpleRNN::SimpleRNN(int64_t units, const RecurrentOptions& options)
    : Layer(make_recurrent("SimpleRNN", units, options)) {}

LSTM::LSTM(int64_t units, const RecurrentOptions& options) : Layer(make_recurrent("LSTM", units, options)) {}

GRU::GRU(int64_t units, const RecurrentOptions& options) : Layer(make_recurrent("GRU", units, options)) {}

RNN::RNN(const Layer& cell, const RNNOptions& options)
    : Layer(make_layer<RecurrentLayer<RNNOptions>>("RNN", with(options, &RNNOptions::cell, cell))) {}

ConvLSTM1D::ConvLSTM1D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options)
    : Layer(make_conv_lstm("ConvLSTM1D", filters, kernel_size, options)) {}

ConvLSTM2D::ConvLSTM2D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options)
    : Layer(make_conv_lstm("ConvLSTM2D", filters, kernel_size, options)) {}

ConvLSTM3D::ConvLSTM3D(int64_t filters, const Ints& kernel_size, const ConvLSTMOptions& options)
    : Layer(make_conv_lstm("ConvLSTM3D", filters, kernel_size, options)) {}

Bidirectional::Bidirectional(const Layer& layer, const BidirectionalOptions& options)
    : Layer(make_layer<BidirectionalLayer>("Bidirectional", with(options, &BidirectionalOptions::layer, layer))) {}

void register_recurrent(Registry<Layer>& registry) {
  register_layer<RecurrentLayer<RecurrentOptions>>(registry, {"SimpleRNN", "LSTM", "GRU"});
  register_layer<RecurrentLayer<RNNOptions>>(registry, {"RNN"});
  register_layer<RecurrentLayer<ConvLSTMOptions>>(registry, {"ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"});
  register_layer<BidirectionalLayer>(registry, {"Bidirectional"});
}

}  // namespace tahr
