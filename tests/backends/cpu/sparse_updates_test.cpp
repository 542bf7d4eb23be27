#include "tahr/backends/cpu/sparse_updates.h"

#include <gtest/gtest.h>

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops.h"
#include "tests/backends/cpu/running.h"

namespace tahr {
namespace {

using conformance::normal;

/// From the table, a slot of the optimizer and the gradient to the next table and slot.
using Rule = std::function<Tensors(const Tensor&, const Tensor&, const Tensor&)>;

/// Whether the rule is applied to the used rows alone. Either way, it must give the same bits.
bool is_sparse(const Rule& rule) {
  const conformance::Case step{
      "step",
      {normal({500, 7}), conformance::uniform({500, 7}, 0.1, 1), conformance::whole({9, 11}, 430, 499),
       normal({9, 11, 7})},
      [&](const Tensors& in) { return rule(in[0], in[1], vjp({ops::take(in[0], in[2])}, {in[3]}, {in[0]})[0]); }};
  const Program program{.updates = {0, 1}};
  EXPECT_TRUE(testing::results_of(step, program) == testing::results_without("TAHR_SPARSE_UPDATES", step, program));
  const Graph graph = testing::optimized_for(*cpu::make_backend(1), step.trace());
  return cpu::with_sparse_updates(graph, program.updates).results[0].node().op == Op::Scatter;
}

TEST(CpuSparseUpdates, ApplyWhereAGradientOfZeroChangesNothing) {
  EXPECT_TRUE(is_sparse([](auto table, auto slot, auto g) { return Tensors{table - 0.1 * g, slot + g}; }));
  EXPECT_TRUE(is_sparse([](auto table, auto slot, auto g) {
    const Tensor squares = slot + g * g;
    return Tensors{table - 0.1 * g / ops::sqrt(squares + 1e-7), squares};
  }));
}

TEST(CpuSparseUpdates, LeaveMomentumDecayAndNormsAlone) {
  EXPECT_FALSE(is_sparse([](auto table, auto slot, auto g) { return Tensors{table - g, 0.9 * slot + g}; }));
  EXPECT_FALSE(is_sparse([](auto table, auto slot, auto g) { return Tensors{0.99 * table - g, slot + g}; }));
  EXPECT_FALSE(is_sparse([](auto table, auto slot, auto g) { return Tensors{table - g / ops::sum(g * g), slot + g}; }));
}

}  // namespace
}  // namespace tahr
