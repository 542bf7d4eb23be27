// Recurrent layers as ONNX's RNN, LSTM and GRU.

#include "tahr/graph/ops.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/onnx/lowering.h"

namespace tahr::onnx {
namespace {

using Cell = RecurrenceSpec::Cell;
using enum recurrence::Operand;

/// Keras has an LSTM's gates along the last axis as input, forget, cell and output. ONNX has the output second.
Tensor in_gate_order(const Tensor& x, Cell cell) {
  if (cell != Cell::Lstm) return x;
  const Tensors gates = ops::split(x, 4, -1);
  return ops::concatenate({gates[0], gates[3], gates[1], gates[2]}, -1);
}

bool is_given(const Lowering& step, size_t operand) { return step.sizes(operand) != SizeList{{0}}; }

/// The operator on `x`, (batch, time, features). Gives the outputs in that layout, and then the states.
Names run(const Lowering& step, const std::string& x, const std::string& lengths, bool reverse) {
  Builder& out = step.out;
  const auto cell = static_cast<Cell>(step.numbers()[0]);
  const auto matrix = [&](const Tensor& kernel) {
    return ops::expand_dims(ops::transpose(in_gate_order(kernel, cell)), 0);
  };
  const auto both_biases = [&](const Tensor& bias) {
    return ops::reshape(bias.rank() == 2 ? bias : ops::stack({in_gate_order(bias, cell), ops::zeros_like(bias)}),
                        {1, -1});
  };
  Names operands{out.transpose(x, {1, 0, 2}), step.arranged(kKernel, matrix), step.arranged(kRecurrentKernel, matrix),
                 is_given(step, kBias) ? step.arranged(kBias, both_biases) : "", lengths};
  for (size_t i = kStates; i < step.in.size(); ++i) operands.push_back(out.unsqueeze(step.x(i), {0}));
  Attributes attributes{Attribute::of("hidden_size", step.type().sizes[2].value),
                        Attribute::text("direction", reverse ? "reverse" : "forward")};
  if (cell == Cell::Gru) attributes.push_back(Attribute::of("linear_before_reset", 1));
  const char* name = cell == Cell::Simple ? "RNN" : cell == Cell::Lstm ? "LSTM" : "GRU";
  Names results = out.ops(name, operands, step.node.types.size(), attributes);
  results[0] = out.transpose(out.op("Squeeze", {results[0], out.ints({1})}), {1, 0, 2});
  for (size_t i = 1; i < results.size(); ++i) results[i] = out.op("Squeeze", {results[i], out.ints({0})});
  return results;
}

/// ONNX knows only each row's length, and a mask may have gaps. So the steps that count are moved to the front.
Names run_masked(const Lowering& step, bool reverse) {
  Builder& out = step.out;
  const auto in_turn = [&](const std::string& x) { return reverse ? out.flip(x, {1}) : x; };
  const auto picked = [&](const std::string& x, const std::string& steps) {
    return out.op("GatherND", {x, out.unsqueeze(steps, {2})}, {Attribute::of("batch_dims", 1)});
  };
  const std::string counts = out.cast(in_turn(step.x(kMask)), DType::Int64);
  const std::string order = out.ops("TopK", {counts, out.sizes({step.sizes()[1]})}, 2)[1];
  const std::string lengths = out.op("ReduceSum", {counts, out.ints({1})}, {Attribute::of("keepdims", 0)});
  const std::string one = out.number(1, DType::Int64);
  Names results =
      run(step, picked(in_turn(step.x()), order), out.cast(out.op("Max", {lengths, one}), DType::Int32), false);

  // A step that doesn't count repeats the last that did, or the initial state.
  const std::string history =
      out.op("Concat", {out.unsqueeze(step.x(kStates), {1}), results[0]}, {Attribute::of("axis", 1)});
  results[0] = in_turn(picked(history, out.op("CumSum", {counts, one})));
  const std::string has_run = out.unsqueeze(out.cast(lengths, DType::Bool), {1});
  for (size_t i = 1; i < results.size(); ++i)
    results[i] = out.op("Where", {has_run, results[i], step.x(kStates + i - 1)});
  return results;
}

}  // namespace

Names recurrent_layer(const Lowering& step) {
  const bool reverse = step.numbers()[1] != 0;
  return is_given(step, kMask) ? run_masked(step, reverse) : run(step, step.x(), "", reverse);
}

}  // namespace tahr::onnx
