#include "tahr/graph/ops/recurrence.h"

#include <algorithm>

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/scan.h"

namespace tahr {
namespace {

using Cell = RecurrenceSpec::Cell;
using namespace recurrence;

/// `x @ kernel + bias`, with the columns in `count` pieces. Each piece sees `x` through its dropout.
Tensors project(const Tensor& x, const Tensor& kernel, const Tensor& bias, const Tensor& dropout, int64_t count) {
  Tensors pieces = ops::split(kernel, count, 1);
  const Tensors biases = is_present(bias) ? ops::split(bias, count) : Tensors();
  for (int64_t i = 0; i < count; ++i) {
    pieces[i] = ops::matmul(is_present(dropout) ? x * ops::get_item(dropout, {i % dropout.size(0)}) : x, pieces[i]);
    if (is_present(bias)) pieces[i] = pieces[i] + biases[i];
  }
  return pieces;
}

/// One tensor for each gate, from either that or one for all.
Tensors by_gate(const Tensors& pieces, int gates) {
  return pieces.size() == 1 ? ops::split(pieces.front(), gates, 1) : pieces;
}

/// A recurrence as a scan, on the operands of the composite.
class Loop {
 public:
  Loop(const Tensors& operands, RecurrenceSpec spec, RecurrenceActivations activations)
      : operands_(operands), spec_(spec), activations_(std::move(activations)) {
    for (const Tensor& dropout : {operands[kInputDropout], operands[kStateDropout]}) {
      pieces_ = std::max(pieces_, dropout.size(0));
    }
  }

  Tensors results() const {
    // What doesn't depend on the state is one large product, before the loop.
    const Tensor x = ops::swapaxes(operands_[kX], 0, 1);
    Tensors sequences = project(x, operands_[kKernel], bias(0), operands_[kInputDropout], pieces_);
    const bool is_masked = is_present(operands_[kMask]);
    if (is_masked) sequences.push_back(ops::expand_dims(ops::transpose(operands_[kMask]), -1));

    const ScanBody step = [&](const Tensors& states, const Tensors& rows) -> ScanResult {
      Tensors next = next_states(states, {rows.begin(), rows.begin() + pieces_});
      for (size_t i = 0; is_masked && i < next.size(); ++i) next[i] = ops::where(rows.back(), next[i], states[i]);
      return {next, {next.front()}};
    };
    auto [results, outputs] =
        pure_scan(step, {operands_.begin() + kStates, operands_.end()}, sequences, {.reverse = spec_.reverse});
    results.insert(results.begin(), ops::swapaxes(outputs.front(), 0, 1));
    return results;
  }

 private:
  /// A Gru has one for the input's product, and one for the state's.
  Tensor bias(int64_t side) const {
    const Tensor& all = operands_[kBias];
    if (all.rank() == 2) return ops::get_item(all, {side});
    return side == 0 ? all : absent(all.dtype());
  }

  Tensors recalled(const Tensor& state, const Tensor& kernel, int64_t count) const {
    return project(state, kernel, bias(1), operands_[kStateDropout], count);
  }

  Tensors next_states(const Tensors& states, const Tensors& projected) const {
    if (spec_.cell == Cell::Gru || spec_.cell == Cell::GruResetBefore) return {next_gru_state(states[0], projected)};
    Tensors sums = recalled(states[0], operands_[kRecurrentKernel], pieces_);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] + projected[i];
    const auto& [output, gate] = activations_;
    if (spec_.cell == Cell::Simple) return {output(sums[0])};
    const Tensors z = by_gate(sums, spec_.gates());
    const Tensor cell = gate(z[1]) * states[1] + gate(z[0]) * output(z[2]);
    return {gate(z[3]) * output(cell), cell};
  }

  Tensor next_gru_state(const Tensor& state, const Tensors& projected) const {
    const int64_t units = state.size(1);
    const Tensor& kernel = operands_[kRecurrentKernel];
    const bool resets_after = spec_.cell == Cell::Gru;
    const int gates = resets_after ? 3 : 2;
    const Tensors x = by_gate(projected, spec_.gates());
    const Tensors h =
        by_gate(recalled(state, ops::slice_axis(kernel, 1, 0, gates * units), pieces_ > 1 ? gates : 1), gates);
    const Tensor update = activations_.gate(x[0] + h[0]);
    const Tensor reset = activations_.gate(x[1] + h[1]);
    const Tensor& dropout = operands_[kStateDropout];
    const Tensor kept = is_present(dropout) ? state * ops::get_item(dropout, {-1}) : state;
    const Tensor memory =
        resets_after ? reset * h[2] : ops::matmul(reset * kept, ops::slice_axis(kernel, 1, 2 * units, 3 * units));
    return update * state + (1 - update) * activations_.output(x[2] + memory);
  }

  const Tensors& operands_;
  const RecurrenceSpec spec_;
  const RecurrenceActivations activations_;
  int64_t pieces_ = 1;
};

/// Whether all that the function does is this one op.
bool amounts_to(const std::function<Tensor(const Tensor&)>& function, Op op, const Tensor& state) {
  const Tensor probe = parameter(state.type());
  const Tensor result = function(probe);
  return result.node().op == op && result.node().inputs[0].same_as(probe);
}

Tensors make_recurrence(const Tensors& operands, RecurrenceSpec spec) {
  const Tensor& state = operands[kStates];
  std::vector<TensorType> types(1 + spec.states(), state.type());
  types[0].shape = {state.size(0), operands[kX].size(1), state.size(1)};
  return make_node(Op::Recurrence, operands, types, spec);
}

/// The operand whose gradient is this result of a RecurrenceGrad.
size_t operand_of(size_t result) { return result < kStateGradients ? result : result - kStateGradients + kStates; }

Tensors recurrence_gradient(const Backprop& step) {
  const Node& node = step.node;
  if (node.op == Op::RecurrenceGrad || step.needed[kInputDropout] || step.needed[kStateDropout]) {
    const Tensors operands = detached(node.inputs);
    return vjp(decompose(node, operands), step.cotangents, operands, step.needed);
  }
  const DType dtype = node.type().dtype;
  Tensors operands = node.inputs;
  for (size_t i = 1; i < node.types.size(); ++i) {
    operands.push_back(step.cotangents[i].defined() ? step.cotangents[i] : ops::zeros(node.types[i].shape, dtype));
  }
  operands.push_back(step.dy().defined() ? step.dy() : absent(dtype));
  std::vector<TensorType> types;
  for (size_t i = 0; operand_of(i) < node.inputs.size(); ++i) types.push_back(step.x(operand_of(i)).type());
  if (!step.needed[kX]) types[kX].shape = {0};

  const Tensors results = make_node(Op::RecurrenceGrad, operands, types, node.attribute);
  Tensors gradients(node.inputs.size());
  for (size_t i = 0; i < results.size(); ++i) gradients[operand_of(i)] = results[i];
  return gradients;
}

AxisRules recurrence_rules(const Node& node) {
  const auto is_weight = [](int i) { return i >= kKernel && i <= kBias; };
  AxisRule rule;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const bool is_whole = is_weight(i) || node.inputs[i].shape().elements() == 0;
    rule.operands.push_back(is_whole ? kWhole : i == kInputDropout || i == kStateDropout ? 1 : 0);
  }
  for (int i = 0; i < std::ssize(node.types); ++i) {
    const bool is_summed = node.op == Op::RecurrenceGrad && is_weight(i);
    rule.results.push_back(node.types[i].shape.elements() == 0 ? kWhole : is_summed ? kSummed : 0);
  }
  return {rule};
}

Tensors as_scans(const Node& node, const Tensors& inputs) { return RecurrenceDecomposer().decompose(node, inputs); }

}  // namespace

/// [RecurrenceSpec] A recurrent layer over whole sequences. See ops/recurrence.h.
TAHR_PRIMITIVE(Recurrence){Family::Composite, recurrence_gradient, recurrence_rules, as_scans};
/// [RecurrenceSpec]
TAHR_PRIMITIVE(RecurrenceGrad){Family::Composite, recurrence_gradient, recurrence_rules, as_scans};

Tensors recur(const RecurrenceOperands& given, RecurrenceSpec spec, const RecurrenceActivations& activations) {
  const DType dtype = given.kernel.dtype();
  const auto floats = [&](const Tensor& x) { return x.defined() ? ops::cast(x, dtype) : absent(dtype); };
  Tensors operands{floats(given.x),
                   given.kernel,
                   floats(given.recurrent_kernel),
                   floats(given.bias),
                   given.mask.defined() ? ops::cast(given.mask, DType::Bool) : absent(DType::Bool),
                   floats(given.input_dropout),
                   floats(given.state_dropout)};
  for (const Tensor& state : given.states) operands.push_back(floats(state));
  const bool is_standard = given.x.shape().elements() > 0 &&
                           amounts_to(activations.output, Op::Tanh, operands.back()) &&
                           (spec.cell == Cell::Simple || amounts_to(activations.gate, Op::Sigmoid, operands.back()));
  return is_standard ? make_recurrence(operands, spec) : Loop(operands, spec, activations).results();
}

bool recurrence::is_same_run(const Node& a, const Node& b) {
  const auto& spec = a.as<RecurrenceSpec>();
  return spec == b.as<RecurrenceSpec>() &&
         std::equal(a.inputs.begin(), a.inputs.begin() + operand_count(spec), b.inputs.begin(), SameTensor());
}

Tensors recurrence::forward(const Node& node, const Tensors& inputs) {
  const auto& spec = node.as<RecurrenceSpec>();
  return make_recurrence({inputs.begin(), inputs.begin() + operand_count(spec)}, spec);
}

const RecurrenceDecomposer::Run& RecurrenceDecomposer::run_of(const Node& node, const Tensors& inputs) {
  const Tensor composite = forward(node, inputs).front();
  for (const Run& run : runs_) {
    if (is_same_run(run.composite.node(), composite.node())) return run;
  }
  const Tensors operands = detached(composite.node().inputs);
  runs_.push_back({composite, operands, Loop(operands, node.as<RecurrenceSpec>(), {}).results()});
  return runs_.back();
}

Tensors RecurrenceDecomposer::decompose(const Node& node, const Tensors& inputs) {
  const Run& run = run_of(node, inputs);
  if (node.op == Op::Recurrence) return run.results;
  Tensors cotangents{is_present(inputs.back()) ? inputs.back() : Tensor()};
  cotangents.insert(cotangents.end(), inputs.begin() + std::ssize(run.operands), inputs.end() - 1);
  std::vector<bool> wanted(run.operands.size());
  for (size_t i = 0; i < node.types.size(); ++i) wanted[operand_of(i)] = node.types[i].shape.elements() > 0;

  const Tensors gradients = vjp(run.results, cotangents, run.operands, wanted);
  Tensors results;
  for (size_t i = 0; i < node.types.size(); ++i) {
    results.push_back(wanted[operand_of(i)] ? gradients[operand_of(i)] : absent(node.types[i].dtype));
  }
  return results;
}

}  // namespace tahr
