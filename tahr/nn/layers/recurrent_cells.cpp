#include "tahr/nn/layers/recurrent_cells.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/ops/random.h"
#include "tahr/ops/rnn.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

Tensors preceded(const Tensor& first, Tensors rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// A Python cell takes `(inputs, [states])`.
ScanResult one_step(const Layer& cell, const Tensor& x, const Tensors& states) {
  CallOptions options;
  if (cell.impl().takes_positional())
    options.positional = Tree::list({Tensor(), Tree::list_of(Tensors(states.size()))});
  const Tensors results = cell.call(preceded(x, states), options);
  ScanResult step{Tensors(results.begin() + 1, results.end()), {results[0]}};
  for (size_t i = 0; i < std::max(states.size(), step.carries.size()); ++i) {
    if (step.carries.size() != states.size() || step.carries[i].shape() != states[i].shape()) {
      fail("The cell '{}' must give one output, and then {} like those that it takes, of which the first is {}.",
           cell.name(), count_of(states.size(), "state"), states[0].shape());
    }
    step.carries[i] = ops::cast(step.carries[i], states[i].dtype());
  }
  return step;
}

class GatedCell : public Configured<RecurrentOptions, SequenceCell> {
 public:
  GatedCell(const std::string& class_name, const Options& options)
      : Configured(class_name, options),
        gates_(class_name == "LSTMCell" ? kLstmGates : (class_name == "GRUCell" ? kGruGates : 1)) {
    needs_full_precision = true;
    if (options_.dropout > 0 || options_.recurrent_dropout > 0) seed_ = add_seed_generator(options_.seed);
  }

  void build(const std::vector<Shape>& inputs) override {
    expect_input_count(inputs.size(), 1, 3);
    const int64_t width = options_.units * gates_;
    kernel_ = add_weight("kernel", {known_size(inputs[0], -1), width},
                         {options_.kernel_initializer, options_.kernel_regularizer, options_.kernel_constraint});
    recurrent_kernel_ =
        add_weight("recurrent_kernel", {options_.units, width},
                   {options_.recurrent_initializer, options_.recurrent_regularizer, options_.recurrent_constraint});
    if (!options_.use_bias) return;
    const bool forgets = gates_ == kLstmGates && options_.unit_forget_bias;
    bias_ = add_weight("bias", gates_ == kGruGates && options_.reset_after ? Shape{2, width} : Shape{width},
                       {forgets ? with_unit_forget_bias(options_.bias_initializer) : options_.bias_initializer,
                        options_.bias_regularizer, options_.bias_constraint});
  }

  Tensors initial_states(const Shape& input) override {
    return zero_states(gates_ == kLstmGates ? 2 : 1, {input[0], options_.units});
  }

 private:
  static constexpr int kGruGates = 3;
  static constexpr int kLstmGates = 4;

  Tensors run(const Tensor& x, const Tensors& states, bool go_backwards, bool training) override {
    expect_rank(x.shape(), 3, "(batch, time, features)");
    expect_size(x.shape(), -1, kernel_.shape()[0]);
    using Cell = RecurrenceSpec::Cell;
    const Cell gru = options_.reset_after ? Cell::Gru : Cell::GruResetBefore;
    const Cell cell = gates_ == kLstmGates ? Cell::Lstm : (gates_ == kGruGates ? gru : Cell::Simple);

    // As in Keras, recurrent dropout gives each gate its own masks, of the input too.
    const double recurrent_rate = training ? options_.recurrent_dropout : 0;
    const int pieces = recurrent_rate > 0 ? gates_ : 1;
    return recur({.x = x,
                  .kernel = kernel_,
                  .recurrent_kernel = recurrent_kernel_,
                  .bias = bias_.defined() ? bias_.value() : Tensor(),
                  .mask = x.mask(),
                  .input_dropout = dropout_masks({x.size(0), x.size(2)}, training ? options_.dropout : 0, pieces),
                  .state_dropout = dropout_masks(states[0].shape(), recurrent_rate, pieces),
                  .states = states},
                 {cell, go_backwards}, {options_.activation, options_.recurrent_activation});
  }

  int gates_;
  Variable kernel_;
  Variable recurrent_kernel_;
  Variable bias_;
};

/// No cell's step depends on a later cell, so each runs over the whole sequence in turn, and keeps its kernel.
class CellStack : public Configured<StackedRNNCellsOptions, SequenceCell> {
 public:
  CellStack(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    if (options_.cells.empty()) fail("StackedRNNCells needs at least one cell.");
    autocast = false;
    track_all(options_.cells, "cells");
  }

  void build(const std::vector<Shape>& inputs) override { first_input_ = inputs.at(0); }

  Tensors initial_states(const Shape& input) override {
    Tensors all;
    groups.clear();
    Shape shape = input;
    for (const Layer& cell : options_.cells) {
      cell.impl().build_alone({shape.with(0, first_input_[0])});
      const Tensors states = cell.impl().initial_states(shape);
      if (states.empty()) fail("'{}' ({}) is no cell: it has no states.", cell.name(), cell.class_name());
      all.insert(all.end(), states.begin(), states.end());
      groups.push_back(states.size());
      const Trace discarded;
      shape = one_step(cell, ops::zeros(shape), states).outputs[0].shape();
    }
    return all;
  }

  std::vector<size_t> groups;

 private:
  Tensors run(const Tensor& x, const Tensors& states, bool go_backwards, bool /*training*/) override {
    Tensors all{x};
    auto next = states.begin();
    for (size_t i = 0; i < groups.size(); next += static_cast<ptrdiff_t>(groups[i++])) {
      const Tensors own(next, next + static_cast<ptrdiff_t>(groups[i]));
      const Tensors results = run_cell(options_.cells[i], all[0].with_mask(x.mask()), own, go_backwards);
      all[0] = results[0];
      all.insert(all.end(), results.begin() + 1, results.end());
    }
    return all;
  }

  Shape first_input_;
};

Layer gated_cell(const char* class_name, int64_t units, const RecurrentOptions& options) {
  return make_layer<GatedCell>(class_name, with(options, &RecurrentOptions::units, units));
}

}  // namespace

Tensors SequenceCell::call(const Tensors& inputs, const Call& call) {
  const Tree& backwards = call.options.keywords[kBackwards];
  const Tensor& x = inputs.at(0);
  const Tensors states(inputs.begin() + 1, inputs.end());
  if (!backwards.is_none()) return run(x, states, backwards.as_bool(), call.training);
  expect_min_rank(x.shape(), 2);
  const Tensors wanted = initial_states(x.shape());
  if (!std::ranges::equal(states, wanted, {}, &Tensor::shape, &Tensor::shape)) {
    fail("Expected one step's input and then {}, of which the first is {}.", count_of(wanted.size(), "state"),
         wanted[0].shape());
  }
  Tensors results = run(ops::expand_dims(x, 1), states, false, call.training);
  results[0] = ops::squeeze(results[0], 1);
  return results;
}

Tensors SequenceCell::zero_states(size_t count, const Shape& shape) const {
  return Tensors(count, ops::zeros(shape, widened(dtype_policy().compute)));
}

Tensor SequenceCell::dropout_masks(const Shape& shape, double rate, int count) const {
  if (rate == 0) return {};
  Tensors masks;
  for (int i = 0; i < count; ++i) masks.push_back(random::dropout(ops::ones(shape), rate, {.seed = seed_}));
  return ops::stack(masks);
}

Initializer SequenceCell::with_unit_forget_bias(const Initializer& given) {
  return [given](const Shape& shape, uint32_t seed) {
    const int64_t units = shape[0] / 4;
    return Array::concatenate({given(Shape{units}, seed).astype(DType::Float32), Array::full({units}, 1),
                               given(Shape{2 * units}, seed + 1).astype(DType::Float32)});
  };
}

Tensors run_cell(const Layer& cell, const Tensor& x, const Tensors& states, bool go_backwards) {
  if (dynamic_cast<const SequenceCell*>(&cell.impl()))
    return cell.call(preceded(x, states), {.keywords = Tree::dict({{SequenceCell::kBackwards, go_backwards}})});
  const auto step = [&](const Tensors& before, const Tensors& rows) { return one_step(cell, rows[0], before); };
  const ops::RnnResult result = ops::rnn(step, {x}, states, {.mask = x.mask(), .go_backwards = go_backwards});
  return preceded(go_backwards ? ops::flip(result.outputs[0], 1) : result.outputs[0], result.states);
}

Layer make_cell(const std::string& owner, RecurrentOptions options) {
  options.name = owner == "SimpleRNN" ? "simple_rnn_cell" : lowercase(owner) + "_cell";
  options.trainable = true;
  options.activity_regularizer = {};
  options.return_sequences = options.return_state = options.go_backwards = options.stateful = options.unroll =
      options.zero_output_for_mask = false;
  return make_layer<GatedCell>(owner + "Cell", options);
}

std::vector<size_t> state_groups(const Layer& layer) {
  const Named<Layer> inner = layer.class_name() == "RNN" ? layer.impl().sublayers() : Named<Layer>();
  const auto* stack = dynamic_cast<const CellStack*>(&(inner.contains("cell") ? inner["cell"] : layer).impl());
  return stack && stack->groups.size() > 1 ? stack->groups : std::vector<size_t>();
}

void StackedRNNCellsOptions::describe(Fields& fields) { fields.object("cells", "Sequence[Layer]", cells).required(); }

SimpleRNNCell::SimpleRNNCell(int64_t units, const RecurrentOptions& options)
    : Layer(gated_cell("SimpleRNNCell", units, options)) {}

LSTMCell::LSTMCell(int64_t units, const RecurrentOptions& options) : Layer(gated_cell("LSTMCell", units, options)) {}

GRUCell::GRUCell(int64_t units, const RecurrentOptions& options) : Layer(gated_cell("GRUCell", units, options)) {}

StackedRNNCells::StackedRNNCells(const Layers& cells, const StackedRNNCellsOptions& options)
    : Layer(make_layer<CellStack>("StackedRNNCells", with(options, &StackedRNNCellsOptions::cells, cells))) {}

void register_recurrent_cells(Registry<Layer>& registry) {
  register_layer<GatedCell>(registry, {"SimpleRNNCell", "LSTMCell", "GRUCell"});
  register_layer<CellStack>(registry, {"StackedRNNCells"});
}

}  // namespace tahr
