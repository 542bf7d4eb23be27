// What the one list of op cases shows about the graph's own rules and passes.

#include <cmath>
#include <set>

#include "tahr/backends/reference/reference.h"
#include "tahr/conformance/check.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/passes.h"
#include "tests/support/expect.h"

namespace tahr::conformance {
namespace {

constexpr uint32_t kRandomCases = 40;

void collect_ops(const Graph& graph, std::set<Op>& ops) {
  for (const Node* node : ordered_nodes(graph.results)) {
    ops.insert(node->op);
    for (const GraphPtr& body : bodies_of(*node)) collect_ops(*body, ops);
  }
}

double inner_product(const Array& a, const Array& b) {
  const double* other = b.data<double>();
  double total = 0;
  for (const double value : a.values<double>()) total += value * *other++;
  return total;
}

Array moved(const Array& x, const Array& direction, double distance) {
  const Array result = x.copy();
  const double* step = direction.data<double>();
  for (double& value : result.values<double>()) value += distance * *step++;
  return result;
}

/// Along a random direction in each input, the gradient must give the slope of the results times their cotangents.
void expect_gradients_match_differences(const Case& op_case) {
  constexpr double kStep = 1e-6;
  const Graph forward = op_case.trace(DType::Float64);
  const Case extended = op_case.with_gradients();
  const Arrays arguments = extended.inputs(DType::Float64);
  const Arrays results = reference::evaluate(extended.trace(DType::Float64), arguments);
  const Arrays inputs(arguments.begin(), arguments.begin() + std::ssize(op_case.samples));

  const auto objective = [&](size_t index, const Array& value) {
    Arrays changed = inputs;
    changed[index] = value;
    double total = 0;
    size_t cotangent = inputs.size();
    for (const Array& y : reference::evaluate(forward, changed)) {
      if (is_float(y.dtype())) total += inner_product(y.astype(DType::Float64), arguments[cotangent++]);
    }
    return total;
  };
  size_t gradient = forward.results.size();
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    if (!is_float(inputs[i].dtype())) continue;
    const Array direction = testing::random_floats(inputs[i].shape(), i, DType::Float64);
    const double rise =
        objective(i, moved(inputs[i], direction, kStep)) - objective(i, moved(inputs[i], direction, -kStep));
    const double slope = rise / (2 * kStep);
    ASSERT_EQ(results[gradient].shape(), inputs[i].shape()) << op_case.name;
    EXPECT_NEAR(inner_product(results[gradient++], direction), slope, 1e-6 * std::max(1.0, std::abs(slope)))
        << op_case.name << ", input " << i;
  }
}

TEST(OpCases, HaveUniqueNames) {
  std::set<std::string> names;
  for (const Case& op_case : op_cases()) EXPECT_TRUE(names.insert(op_case.name).second) << op_case.name;
}

TEST(OpCases, BringEveryOpToABackend) {
  std::set<Op> traced;
  std::set<Op> optimized;
  for (const Case& op_case : op_cases()) {
    const Graph graph = (op_case.checks.gradient == Gradient::None ? op_case : op_case.with_gradients()).trace();
    collect_ops(graph, traced);
    collect_ops(optimize(graph, [](const Node&) { return true; }, reference::evaluate_node), optimized);
  }
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (op == Op::Symbol || op == Op::HostCall) continue;
    EXPECT_TRUE(traced.contains(op)) << op_name(op);
    EXPECT_EQ(optimized.contains(op), op != Op::Identity && op != Op::StopGradient) << op_name(op);
  }
}

TEST(OpCases, FirstGradientsMatchFiniteDifferences) {
  for (const Case& op_case : op_cases()) {
    if (op_case.checks.gradient == Gradient::Smooth) expect_gradients_match_differences(op_case);
  }
}

TEST(OpCases, SecondGradientsMatchFiniteDifferences) {
  for (const Case& op_case : op_cases()) {
    if (op_case.checks.gradient == Gradient::Smooth) expect_gradients_match_differences(op_case.with_gradients());
  }
}

TEST(OpCases, CompositesHaveTheGradientsOfTheirDecompositions) {
  int compared = 0;
  for (const Case& op_case : op_cases()) {
    std::set<Op> ops;
    collect_ops(op_case.trace(), ops);
    if (op_case.checks.gradient != Gradient::Smooth || std::ranges::none_of(ops, is_composite)) continue;
    Case decomposed = op_case;
    decomposed.function = [&](const Tensors& inputs) {
      const Graph graph = op_case.trace(DType::Float64);
      return inline_graph(decompose_composites(graph, [](const Node&) { return false; }), inputs);
    };
    const Case whole = op_case.with_gradients();
    const Arrays inputs = whole.inputs(DType::Float64);
    const Arrays actual = reference::evaluate(whole.trace(DType::Float64), inputs);
    const Arrays expected = reference::evaluate(decomposed.with_gradients().trace(DType::Float64), inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_EQ(difference(actual[i], expected[i], {.tolerance = 1e-12}), "") << op_case.name << ", result " << i;
    }
    ++compared;
  }
  EXPECT_GT(compared, 10);
}

TEST(OpCases, OptimizingChangesNoResult) {
  const std::shared_ptr<Backend> backend = reference::make_backend();
  for (const Case& op_case : op_cases()) EXPECT_EQ(check(op_case, *backend), "");
}

void expect_random_cases_hold(uint32_t first, uint32_t count) {
  const std::shared_ptr<Backend> backend = reference::make_backend();
  for (uint32_t seed = first; seed < first + count; ++seed) {
    const Case made = random_case(seed);
    EXPECT_EQ(check(made, *backend), "");
    if (seed % 4 == 0) expect_gradients_match_differences(made);
  }
}

TEST(RandomCases, UseEveryTypeAndEveryKindOfOp) {
  std::set<DType> types;
  std::set<Op> ops;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Graph graph = random_case(seed).with_gradients().trace();
    for (const Node* node : ordered_nodes(graph.results)) types.insert(node->output().dtype());
    collect_ops(graph, ops);
  }
  for (const char* name : {"int8", "uint8", "int16", "uint16", "int64", "float16", "bfloat16", "float64"}) {
    EXPECT_TRUE(types.contains(parse_dtype(name))) << name;
  }
  using enum Op;
  for (const Op op : {Case,
                      While,
                      Scan,
                      CustomGradient,
                      ArgSort,
                      CumProd,
                      CumMax,
                      Scatter,
                      DynamicSlice,
                      DynamicUpdate,
                      Xor,
                      ShiftLeft,
                      ShiftRight,
                      Quotient,
                      Remainder,
                      Fft,
                      Erfc,
                      ErfInv,
                      Lgamma,
                      Polygamma,
                      Atan2,
                      Gammainc,
                      GammaincSlope,
                      Cholesky,
                      TriangularSolve,
                      Lu,
                      Qr,
                      Eigh,
                      Svd}) {
    EXPECT_TRUE(ops.contains(op)) << op_name(op);
  }
}

TEST(RandomCases, KeepTheirResultsAndGradients) { expect_random_cases_hold(0, kRandomCases); }

TEST(SlowRandomCases, KeepTheirResultsAndGradients) { expect_random_cases_hold(kRandomCases, 1000); }

/// Computes every subtraction the wrong way round.
class FaultyBackend : public Backend {
 public:
  std::string name() const override { return "faulty"; }
  BufferPtr upload(const Array& array, Placement placement) override { return sound_->upload(array, placement); }

  std::unique_ptr<Executable> compile(const Program& program) override {
    return sound_->compile({rewrite(program.graph, [](const Node& node, Tensors inputs) {
      if (node.op == Op::Sub) std::swap(inputs[0], inputs[1]);
      return clone(node, inputs);
    })});
  }

 private:
  std::shared_ptr<Backend> sound_ = reference::make_backend();
};

TEST(Check, NamesTheCaseTheResultAndTheElement) {
  FaultyBackend backend;
  const std::string report = check(*std::ranges::find(op_cases(), "tanh", &Case::name), backend);
  EXPECT_TRUE(report.starts_with("'tanh' on faulty:\n  the gradient of input 0: ")) << report;
  EXPECT_NE(report.find("elements of (5, 13) differ; [0, 0] is "), std::string::npos) << report;
}

TEST(Check, IsStrictAboutTypesIntegersAndInfinities) {
  const auto floats = [](float a, float b) { return Array({2}, {a, b}); };
  EXPECT_EQ(difference(floats(NAN, 1.000001F), floats(NAN, 1)), "");
  EXPECT_NE(difference(floats(0, 1), floats(NAN, 1)), "");
  EXPECT_NE(difference(floats(NAN, 1), floats(0, 1)), "");
  EXPECT_NE(difference(floats(3e38F, 1), floats(INFINITY, 1), {.pointwise_floor = 1}), "");
  EXPECT_NE(difference(floats(1e9F, 2), floats(1e9F, 1), {.pointwise_floor = 1}), "");
  EXPECT_NE(difference(Array({1}, {16777217}), Array({1}, {16777216})), "");
  EXPECT_NE(difference(Array({1}, {1}), Array({1}, {1.F})), "");
}

}  // namespace
}  // namespace tahr::conformance
