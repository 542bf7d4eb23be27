// Plain ops that amount to a composite become it, and give the results and gradients that they gave.

#include <gtest/gtest.h>

#include "tahr/backends/reference/reference.h"
#include "tahr/conformance/check.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/ops/all.h"
#include "tahr/runtime/devices.h"

namespace tahr::conformance {
namespace {

int count_after_passes(const Case& made, Op op) {
  const Graph graph = optimize(made.with_gradients().trace(), [](const Node&) { return true; }, evaluate_on_host);
  return static_cast<int>(std::ranges::count(ordered_nodes(graph.results), op, &Node::op));
}

/// In doubles, with gradients.
void expect_same_values(const Case& a, const Case& b) {
  const Arrays inputs = a.with_gradients().inputs(DType::Float64);
  const Arrays actual = reference::evaluate(a.with_gradients().trace(DType::Float64), inputs);
  const Arrays expected = reference::evaluate(b.with_gradients().trace(DType::Float64), inputs);
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_EQ(difference(actual[i], expected[i], {.tolerance = 1e-10}), "") << a.name << ", result " << i;
}

/// Sequences, a mask, two states, two kernels, a bias, and two factors that want gradients too.
Samples recurrent_samples(int64_t rows, int64_t gates) {
  return {normal({rows, 4, 2}),   flags({rows, 4}),    normal({rows, 3}), normal({rows, 3}), normal({2, 3 * gates}),
          normal({3, 3 * gates}), normal({3 * gates}), normal({rows, 2}), normal({rows, 3})};
}

ScanResult lstm_step(const Tensors& x, const Tensors& states, const Tensor& row) {
  const Tensors z = ops::split(x[6] + ops::matmul(row * x[7], x[4]) + ops::matmul(states[1], x[5]), 4, 1);
  const Tensor cell = ops::tanh(z[0]) * ops::sigmoid(z[3]) + ops::sigmoid(z[1]) * states[0];
  const Tensor output = ops::tanh(cell) * ops::sigmoid(z[2]);
  return {{cell, output}, {output}};
}

ScanResult gru_step(const Tensors& x, const Tensors& states, const Tensor& row) {
  const Tensors own = ops::split(ops::matmul(row, x[4]) + x[6], 3, 1);
  const Tensors kernels = ops::split(x[5], 3, 1);
  const Tensor update = ops::sigmoid(own[0] + ops::matmul(states[0] * x[8], kernels[0]));
  const Tensor reset = ops::sigmoid(own[1] + ops::matmul(states[0], kernels[1]) + 0.5);
  const Tensor output =
      (1 - update) * ops::tanh(reset * (ops::matmul(states[0], kernels[2]) + 2) + own[2]) + update * states[0];
  return {{output}, {output}};
}

TEST(Patterns, FindRecurrencesInAnyOrderOfGatesAndStates) {
  for (int variant = 0; variant < 16; ++variant) {
    const bool is_lstm = variant & 1;
    const auto looped = [=](bool unroll) -> Case {
      return {std::to_string(variant), recurrent_samples(variant & 2 ? 1 : 3, is_lstm ? 4 : 3), [=](const Tensors& x) {
                const auto cell = [&](const Tensors& states, const Tensors& rows) {
                  return (is_lstm ? lstm_step : gru_step)(x, states, rows[0]);
                };
                const ops::RnnResult result =
                    ops::rnn(cell, {x[0]}, part(x, 2, is_lstm ? 4 : 3),
                             {.mask = variant & 4 ? x[1] : Tensor(), .go_backwards = variant >= 8, .unroll = unroll});
                return joined(result.outputs, result.states);
              }};
    };
    EXPECT_EQ(count_after_passes(looped(false), Op::Recurrence), 1) << variant;
    expect_same_values(looped(false), looped(true));
  }
}

TEST(Patterns, LeaveACellThatIsNoLstm) {
  const Case peephole{"peephole", recurrent_samples(3, 4), [](const Tensors& x) {
                        const auto cell = [&](const Tensors& states, const Tensors& rows) {
                          return lstm_step(x, {states[0], states[1] + states[0]}, rows[0]);
                        };
                        return ops::rnn(cell, {x[0]}, part(x, 2, 4)).outputs;
                      }};
  EXPECT_EQ(count_after_passes(peephole, Op::Recurrence), 0);
}

TEST(Patterns, FindAttentionAndKeepItsValuesAndGradients) {
  int found = 0;
  for (const Case& matched : op_cases()) {
    if (!matched.name.starts_with("attention_")) continue;
    // A copy of the weights ends the pattern.
    Case plain = matched;
    plain.function = [&](const Tensors& inputs) {
      return inline_graph(matched.trace(inputs[0].dtype()), inputs, [](const Node& node, Tensors operands) {
        for (Tensor& operand : operands) operand = node.op == Op::Dot ? ops::copy(operand) : operand;
        return clone(node, operands);
      });
    };
    EXPECT_EQ(count_after_passes(plain, Op::Attention), 0) << matched.name;
    EXPECT_EQ(count_after_passes(matched, Op::Attention), 1) << matched.name;
    EXPECT_EQ(count_after_passes(matched, Op::AttentionGrad), 1) << matched.name;
    EXPECT_EQ(count_after_passes(matched, Op::Softmax), 0) << matched.name;
    expect_same_values(matched, plain);
    ++found;
  }
  EXPECT_GE(found, 5);
}

/// Whether attention under this mask is marked causal. Either way, its values and gradients must be right.
bool is_found_causal(const std::function<Tensor()>& mask) {
  const auto masked = [&](bool hides_pattern) -> Case {
    return {"masked", {normal({2, 9, 4}), normal({2, 9, 4})}, [=](const Tensors& x) -> Tensors {
              const Tensor weights =
                  ops::softmax(ops::where(mask(), ops::matmul(x[0], ops::swapaxes(x[1], 1, 2)), -1e9));
              return {ops::matmul(hides_pattern ? ops::copy(weights) : weights, x[1])};
            }};
  };
  expect_same_values(masked(false), masked(true));
  const Graph graph = optimize(masked(false).trace(), [](const Node&) { return true; }, evaluate_on_host);
  return std::ranges::any_of(ordered_nodes(graph.results), [](const Node* node) {
    return node->op == Op::Attention && node->as<AttentionSpec>().is_causal;
  });
}

TEST(Patterns, KnowACausalMaskHoweverItsPositionsAreCounted) {
  const auto count = [](int axis) { return ops::cumsum(ops::ones({1, 9, 9}, DType::Int32), axis); };
  const auto query = [] { return ops::reshape(ops::cast(ops::arange(9), DType::Float32), {9, 1}); };
  const auto key = [] { return ops::cast(ops::arange(9), DType::Float32); };
  EXPECT_TRUE(is_found_causal([&] { return count(1) >= count(2); }));
  EXPECT_TRUE(is_found_causal([&] { return ops::iota({1, 9, 9}, 1) - ops::iota({1, 9, 9}, 2) >= 0; }));
  EXPECT_TRUE(is_found_causal([&] { return query() >= key(); }));
  EXPECT_TRUE(is_found_causal([&] { return key() < query() + 1; }));
  EXPECT_TRUE(is_found_causal([] { return ops::tril(ops::ones({9, 9}, DType::Bool)); }));
  EXPECT_TRUE(is_found_causal([] { return ops::cast(ops::tril(ops::ones({9, 9})), DType::Bool); }));
  EXPECT_FALSE(is_found_causal([] { return ops::tril(ops::ones({9, 9}, DType::Bool), 1); }));
  EXPECT_FALSE(is_found_causal([&] { return count(2) >= count(1); }));
  EXPECT_FALSE(is_found_causal([&] { return query() + 2 >= key(); }));
  EXPECT_FALSE(is_found_causal([&] { return key() < query() + 1.5; }));
  EXPECT_FALSE(is_found_causal([&] { return query() + query() >= key(); }));
}

TEST(Patterns, TheGradientsOfManySlicesAreJoinedAndNotPadded) {
  const Case unrolled{"unrolled", {normal({40, 3})}, [](const Tensors& x) { return ops::split(x[0], 40, 0); }};
  EXPECT_EQ(count_after_passes(unrolled, Op::Pad), 0);
}

TEST(Patterns, FindALayerNormOnlyAlongTheLastAxis) {
  const auto normalized = [](int axis, bool divides) -> Case {
    return {"norm", {normal({4, 4})}, [=](const Tensors& x) -> Tensors {
              const Tensor centered = x[0] - ops::mean(x[0], axis, true);
              const Tensor variance = ops::var(x[0], axis, true) + 0.25;
              return {divides ? centered / ops::sqrt(variance) : ops::rsqrt(variance) * centered};
            }};
  };
  Case by_columns = normalized(0, true);
  EXPECT_EQ(count_after_passes(by_columns, Op::LayerNorm), 0);
  by_columns.function = [inner = by_columns.function](const Tensors& x) {
    return Tensors{ops::transpose(inner({ops::transpose(x[0])})[0])};
  };
  for (const bool divides : {false, true}) {
    EXPECT_GT(count_after_passes(normalized(1, divides), Op::LayerNorm), 0);
    expect_same_values(normalized(1, divides), by_columns);
  }
}

}  // namespace
}  // namespace tahr::conformance
