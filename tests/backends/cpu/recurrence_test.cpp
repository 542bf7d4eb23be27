// The LSTM and GRU kernels against the reference backend, with every option, on odd shapes.

#include "tahr/graph/ops/recurrence.h"

#include <gtest/gtest.h>

#include <random>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/backends/reference/reference.h"
#include "tahr/conformance/check.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/passes/passes.h"
#include "tests/backends/cpu/running.h"

namespace tahr {
namespace {

using Cell = RecurrenceSpec::Cell;
using conformance::flags;
using conformance::normal;

/// The seed chooses the options.
conformance::Case make_case(uint32_t seed, Cell cell, const Shape& x, int64_t units) {
  std::mt19937 random(seed);
  const auto either = [&] { return random() % 2 == 0; };
  const RecurrenceSpec spec{cell, either()};
  const int64_t width = spec.gates() * units;
  const auto dropouts = [&] { return std::array<int64_t, 3>{0, 1, spec.gates()}[random() % 3]; };
  const conformance::Samples samples{normal(x),
                                     normal({x[2], width}, 0, 1 / std::sqrt(x[2])),
                                     normal({units, width}, 0, 0.5 / std::sqrt(units)),
                                     normal(cell == Cell::Gru ? Shape{2, width} : Shape{width}),
                                     flags(x.sub(0, 2)),
                                     flags({dropouts(), x[0], x[2]}),
                                     flags({dropouts(), x[0], units}),
                                     normal({x[0], units}),
                                     normal({x[0], units}),
                                     flags({x[1]})};
  const auto function = [=, has_bias = either(), is_masked = either(), is_data = either(),
                         wants_sequence = either()](const Tensors& in) {
    const auto dropout = [](const Tensor& kept) { return kept.size(0) > 0 ? ops::where(kept, 1.5, 0.0) : Tensor(); };
    // Some steps are padding in every row.
    const Tensor mask = is_masked ? ops::logical_and(in[4], in[9]) : Tensor();
    const Tensors results = recur({is_data ? stop_gradient(in[0]) : in[0], in[1], in[2], has_bias ? in[3] : Tensor(),
                                   mask, dropout(in[5]), dropout(in[6]), Tensors(&in[7], &in[7] + spec.states())},
                                  spec, {ops::tanh, ops::sigmoid});
    return wants_sequence ? results : Tensors{results[1]};
  };
  return {sprint("seed {}, {} gates of {} on {}", seed, spec.gates(), units, x),
          samples,
          function,
          {conformance::Gradient::Compared}};
}

int64_t count_of_op(const conformance::Case& op_case, Op op, const std::function<bool(const Node&)>& has_kernel) {
  const Graph graph = optimize(op_case.with_gradients().trace(), has_kernel, reference::evaluate_node);
  return std::ranges::count(ordered_nodes(graph.results), op, &Node::op);
}

void expect_kernels_agree(const conformance::Case& op_case, int threads) {
  const std::shared_ptr<Backend> backend = cpu::make_backend(threads);
  EXPECT_EQ(count_of_op(op_case, Op::RecurrenceGrad, [&](const Node& node) { return backend->has_kernel(node); }), 1);
  EXPECT_EQ(conformance::check(op_case, *backend), "");
}

void expect_random_cases_agree(uint32_t first, uint32_t count, int64_t most) {
  for (uint32_t seed = first; seed < first + count; ++seed) {
    std::mt19937 random(~seed);
    const auto up_to = [&](int64_t size) { return 1 + static_cast<int64_t>(random() % size); };
    const int64_t batch = up_to(most / 3);
    const Shape x{batch, 16 / batch + up_to(7), up_to(most)};
    expect_kernels_agree(make_case(seed, seed % 2 ? Cell::Lstm : Cell::Gru, x, up_to(most)),
                         static_cast<int>(up_to(3)));
  }
}

TEST(RecurrenceKernels, AgreeOnRandomShapesAndOptions) { expect_random_cases_agree(0, 40, 36); }

TEST(RecurrenceKernels, AgreeAcrossBlocksPanelsAndChunks) {
  for (const Cell cell : {Cell::Lstm, Cell::Gru}) {
    expect_kernels_agree(make_case(1, cell, {79, 5, 3}, 18), 2);
    expect_kernels_agree(make_case(2, cell, {2, 9, 131}, 67), 3);
    expect_kernels_agree(make_case(3, cell, {1, 211, 2}, 3), 2);
  }
}

TEST(RecurrenceKernels, AgreeWhereTheGradientVanishes) {
  for (const Cell cell : {Cell::Lstm, Cell::Gru}) {
    // Gates that let a twentieth through leave nothing of it long before the first step.
    conformance::Case op_case = make_case(0, cell, {3, 120, 2}, 5);
    op_case.function = [cell](const Tensors& in) {
      const RecurrenceSpec spec{cell};
      const Tensors states(&in[7], &in[7] + spec.states());
      const RecurrenceOperands operands{in[0], in[1] * 0.1, in[2] * 0.1, in[3] * 0 - 3, {}, {}, {}, states};
      return Tensors{recur(operands, spec, {ops::tanh, ops::sigmoid})[1]};
    };
    expect_kernels_agree(op_case, 2);
    const conformance::Case both_ways = op_case.with_gradients();
    EXPECT_TRUE(testing::results_of(both_ways) == testing::results_without("TAHR_END_EARLY", both_ways));
  }
}

TEST(SlowRecurrenceKernels, AgreeOnLargerShapes) {
  expect_random_cases_agree(100, 60, 150);
  expect_kernels_agree(make_case(4, Cell::Lstm, {101, 3, 77}, 201), 1);
}

TEST(RecurrenceKernels, GiveWayToOneScanInEachDirection) {
  EXPECT_EQ(count_of_op(make_case(0, Cell::Lstm, {3, 9, 2}, 5), Op::Scan, [](const Node&) { return false; }), 2);
}

}  // namespace
}  // namespace tahr
