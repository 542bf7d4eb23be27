#include "tahr/nn/layers/recurrent.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/recurrent_cell.h"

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
  expect_rank(inputs.front(), 3, "(batch, time, features)");
}

std::vector<Shape> shapes_of(const Tensors& tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape());
  return shapes;
}

class RecurrentLayer : public Configured<RecurrentOptions, LayerImpl> {
 public:
  RecurrentLayer(const std::string& class_name, const RecurrentOptions& options)
      : Configured(class_name, options), cell_(std::make_shared<RecurrentCell>(class_name, options)) {
    track(Layer(cell_), "cell");
    needs_full_precision = cell_->needs_full_precision = true;
  }

  void build(const std::vector<Shape>& inputs) override {
    expect_sequences(inputs);
    const int64_t batch = inputs[0][0];
    if (options_.stateful && batch == kAnySize) {
      fail("A stateful layer keeps a state for each row of the batch. Give the Input a batch_size.");
    }
    features_ = known_size(inputs[0], -1);
    Layer(cell_).set_dtype_policy(dtype_policy()).build(inputs[0]);
    for (size_t i = 0; options_.stateful && i < cell_->state_count(); ++i) {
      kept_.push_back(add_state(Variable::filled({state_type(), {batch, options_.units}}, 0, "rnn_state")));
    }
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    expect_sequences(shapes_of(inputs));
    const Tensor& x = inputs.front();
    expect_size(x.shape(), -1, features_);
    if (x.size(1) == 0) fail("Expected sequences of at least one step.");
    const Tensor mask = step_mask(x, call.options);

    Tensors operands = first_states(x.size(0), call.options.initial_state);
    operands.insert(operands.begin(), x.with_mask(mask));
    Tensors results = Layer(cell_).call(operands);
    for (size_t i = 0; i < kept_.size(); ++i) kept_[i].assign(results[i + 1]);

    const bool zeroed = mask.defined() && options_.zero_output_for_mask;
    if (options_.return_sequences) {
      Tensor outputs = results[0];
      if (zeroed) outputs = ops::where(ops::expand_dims(mask, -1), outputs, 0);
      results[0] = (options_.go_backwards ? ops::flip(outputs, 1) : outputs).with_mask(x.mask());
    } else if (zeroed) {
      const Tensor last = ops::get_item(mask, {Index::all(), options_.go_backwards ? 0 : -1, Index::new_axis()});
      results[0] = ops::where(last, results[1], 0);
    } else {
      results[0] = results[1];
    }
    if (!options_.return_state) results.resize(1);
    return results;
  }

  void reset_own_states() const override {
    for (const Variable& state : kept_) state.assign(Array::zeros(state.shape()));
  }

  RecurrentOptions& options() { return options_; }

 private:
  DType state_type() const { return widened(dtype_policy().compute); }

  Tensors first_states(int64_t batch, const Tensors& given) const {
    const Shape shape{batch, options_.units};
    if (!kept_.empty() && kept_[0].shape() != shape) {
      fail("It is stateful, so every batch must have {} rows. Use that batch_size, with rows that it divides.",
           kept_[0].shape()[0]);
    }
    if (given.empty()) {
      return kept_.empty() ? Tensors(cell_->state_count(), ops::zeros(shape, state_type()))
                           : Tensors(kept_.begin(), kept_.end());
    }
    if (given.size() != cell_->state_count()) {
      fail("Expected {} as initial_state, and got {}.", count_of(cell_->state_count(), "tensor"), given.size());
    }
    Tensors states;
    for (const Tensor& state : given) {
      if (state.shape() != shape) fail("Expected an initial_state of the shape {}, and got {}.", shape, state.shape());
      states.push_back(ops::cast(state, state_type()));
    }
    return states;
  }

  std::shared_ptr<RecurrentCell> cell_;
  int64_t features_ = 0;
  Variables kept_;
};

RecurrentOptions& options_of(const Layer& layer) {
  auto* recurrent = dynamic_cast<RecurrentLayer*>(&layer.impl());
  if (!recurrent) {
    fail("Bidirectional wraps a SimpleRNN, an LSTM or a GRU, and '{}' is a {}.", layer.name(), layer.class_name());
  }
  return recurrent->options();
}

/// A new layer with the options of `layer`, for one direction.
Layer directed_copy(const Layer& layer, const std::string& prefix, bool go_backwards) {
  RecurrentOptions options = options_of(layer);
  options.name = layer.name().starts_with(prefix) ? layer.name() : prefix + layer.name();
  options.trainable = layer.impl().trainable_flag().peek();
  options.go_backwards = go_backwards;
  const Layer copy = make_layer<RecurrentLayer>(layer.class_name(), options);
  copy.impl().kept_options = layer.impl().kept_options;
  return copy.set_dtype_policy(layer.dtype_policy());
}

class BidirectionalLayer : public Configured<BidirectionalOptions, LayerImpl> {
 public:
  BidirectionalLayer(const std::string& class_name, const BidirectionalOptions& given) : Configured(class_name, given) {
    options_.layer =
        track(directed_copy(given.layer, "forward_", options_of(given.layer).go_backwards), "forward_layer");
    if (!given.backward_layer.defined()) options_.backward_layer = directed_copy(given.layer, "backward_", true);
    track(options_.backward_layer, "backward_layer");

    RecurrentOptions& forward = options_of(options_.layer);
    RecurrentOptions& backward = options_of(options_.backward_layer);
    if (forward.go_backwards == backward.go_backwards) {
      fail("Bidirectional's two layers must differ in go_backwards. Leave it false on '{}'.", given.layer.name());
    }
    if (forward.stateful != backward.stateful || forward.return_sequences != backward.return_sequences ||
        forward.return_state != backward.return_state) {
      fail("Bidirectional's two layers must agree in stateful, return_sequences and return_state.");
    }
    forward.zero_output_for_mask = backward.zero_output_for_mask = forward.return_sequences;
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

    const bool sequences = options_of(options_.layer).return_sequences;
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
  return make_layer<RecurrentLayer>(class_name, with(options, &RecurrentOptions::units, units));
}

}  // namespace

void RecurrentOptions::describe(Fields& fields) {
  const bool simple = fields.owner() == "SimpleRNN";
  const auto only_for = [&](std::string_view owner, std::string_view option, bool& member) {
    if (fields.owner() == owner) {
      fields(option, member);
    } else if (!member) {
      fail("'{}' is an option of {}, and not of {}.", option, owner, fields.owner());
    }
  };
  fields("units", units).required().between(1, INT32_MAX);
  fields("activation", activation);
  if (!simple) fields("recurrent_activation", recurrent_activation);
  fields("use_bias", use_bias);
  fields("kernel_initializer", kernel_initializer);
  fields("recurrent_initializer", recurrent_initializer);
  fields("bias_initializer", bias_initializer);
  only_for("LSTM", "unit_forget_bias", unit_forget_bias);
  fields("kernel_regularizer", kernel_regularizer);
  fields("recurrent_regularizer", recurrent_regularizer);
  fields("bias_regularizer", bias_regularizer);
  fields("activity_regularizer", activity_regularizer);
  fields("kernel_constraint", kernel_constraint);
  fields("recurrent_constraint", recurrent_constraint);
  fields("bias_constraint", bias_constraint);
  fields("dropout", dropout).between(0, 1);
  fields("recurrent_dropout", recurrent_dropout).between(0, 1);
  if (!simple) fields("seed", seed);
  fields("return_sequences", return_sequences);
  fields("return_state", return_state);
  fields("go_backwards", go_backwards);
  fields("stateful", stateful);
  fields("unroll", unroll);
  if (simple) fields("seed", seed);
  only_for("GRU", "reset_after", reset_after);
  fields("zero_output_for_mask", zero_output_for_mask);
  fields.absent({"time_major"});
  fields.ignored("use_cudnn");
  fields.ignored("implementation");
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

Bidirectional::Bidirectional(const Layer& layer, const BidirectionalOptions& options)
    : Layer(make_layer<BidirectionalLayer>("Bidirectional", with(options, &BidirectionalOptions::layer, layer))) {}

void register_recurrent(Registry<Layer>& registry) {
  register_layer<RecurrentLayer>(registry, {"SimpleRNN", "LSTM", "GRU"});
  register_layer<BidirectionalLayer>(registry, {"Bidirectional"});
}

}  // namespace tahr
