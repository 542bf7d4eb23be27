// Every op goes through a file unchanged, and no file can make a backend go wrong.

#include "tahr/portable/stored.h"

#include "tahr/conformance/case.h"
#include "tahr/portable/generalize.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"
#include "tests/support/mutate_json.h"

namespace tahr::testing {
namespace {

using conformance::Case;
using portable::OpenFunction;

struct Stored {
  const Case& source;
  Config json;
  std::string bytes;
};

StepFunction step_of(const Case& source) {
  return [&source](const Tensors& x) {
    Logs results;
    for (const Tensor& result : source.function(x)) results.emplace_back("", result);
    return results;
  };
}

Stored store(const Case& source, const OpenFunction& function) {
  portable::Writer writer;
  const Config json = Config::parse(writer.write(function, {}).dump());
  return {source, json, writer.bytes()};
}

Stored store(const Case& source) {
  return store(source, portable::generalize(step_of(source), types_of(source.trace().parameters)));
}

OpenFunction read(const Config& json, const std::string& bytes) {
  return portable::Reader(bytes).function(json, [](const Config&) -> Variable { throw InputError("It has none."); });
}

TEST(StoredFunctions, GiveBackEveryOpAndGradient) {
  std::vector<Case> cases = conformance::op_cases();
  for (const Case& each : conformance::op_cases()) {
    if (each.checks.gradient != conformance::Gradient::None) cases.push_back(each.with_gradients());
  }
  for (uint32_t seed = 0; seed < 40; ++seed) cases.push_back(conformance::random_case(seed));
  for (const Case& each : cases) {
    try {
      const Stored stored = store(each);
      EXPECT_TRUE(portable::computes_the_same(step_of(each), read(stored.json, stored.bytes))) << each.name;
    } catch (const InputError& error) {
      ADD_FAILURE() << each.name << ": " << error.what();
    }
  }
}

/// A loop that never ends is a valid program, and so is one that fills the memory.
bool ends_soon(const Graph& graph, double turns = 1) {
  return std::ranges::all_of(ordered_nodes(graph.results), [&](const Node* node) {
    const double inner = turns * (node->op == Op::Scan ? static_cast<double>(node->as<ScanSpec>().length) : 1);
    const auto* window = std::get_if<Window>(&node->attribute);
    const bool is_wide =
        window && std::max({window->extent(0), window->extent(1), window->strides[0], window->strides[1]}) > 1000;
    return node->op != Op::While && !is_wide && turns * static_cast<double>(node->type().byte_count()) < 1e7 &&
           std::ranges::all_of(bodies_of(*node), [&](const GraphPtr& body) { return ends_soon(*body, inner); });
  });
}

/// With its gradient. False if it would take too long.
bool run(const OpenFunction& function, const Case& source, uint32_t seed) {
  const portable::Variant& variant = function.variants[0];
  const Graph graph = portable::instantiate(variant.graph, *variant.sizes_for(variant.example));
  const auto is_small = [](const Tensor& x) { return x.type().byte_count() < 10'000'000; };
  if (!ends_soon(graph) || !std::ranges::all_of(graph.parameters, is_small)) return false;
  const Arrays own = source.inputs();
  Tensors inputs;
  for (const Tensor& parameter : graph.parameters) {
    const bool fits = inputs.size() < own.size() && own[inputs.size()].shape() == parameter.shape();
    inputs.push_back(
        constant((fits ? own[inputs.size()] : random_floats(parameter.shape(), seed)).astype(parameter.dtype())));
  }
  const JitFunction step("mutated", [&](const Tensors& x) {
    Logs results = function(x);
    if (seed % 2 == 0 || results.empty() || !is_float(results.front().second.dtype())) return results;
    for (const Tensor& gradient : vjp({results.front().second}, {results.front().second}, x)) {
      if (gradient.defined()) results.emplace_back("", gradient);
    }
    return results;
  });
  for (const auto& result : step(inputs)) result.second.array();
  return true;
}

void expect_mutations_refused_or_run(uint32_t count) {
  std::vector<std::string> words;
  for (size_t op = 0; op < kOpCount; ++op) words.emplace_back(op_name(static_cast<Op>(op)));
  for (int repeat = 0; repeat < 5 * 13; ++repeat) words.emplace_back(to_string(static_cast<DType>(repeat % 13)));
  std::vector<Stored> sources;
  for (const Case& each : conformance::op_cases()) {
    if (ends_soon(each.trace())) sources.push_back(store(each));
  }
  const Warnings quiet;
  std::array<int, 3> counts{};
  auto& [refused, ran, too_large] = counts;
  for (uint32_t seed = 0; seed < count; ++seed) {
    const Stored& stored = sources[seed % sources.size()];
    try {
      ++(run(read(mutated_json(stored.json, words, seed), stored.bytes), stored.source, seed / 7) ? ran : too_large);
    } catch (const InputError&) {
      ++refused;
    } catch (const std::exception& error) {
      ADD_FAILURE() << stored.source.name << ", seed " << seed << ": " << error.what();
    }
  }
  EXPECT_GT(refused, count / 2);
  EXPECT_GT(ran, count / 50);
  std::printf("%d refused, %d ran, %d valid and too large to run\n", refused, ran, too_large);
}

TEST(StoredFunctions, AreRefusedOrRunWhenMutated) { expect_mutations_refused_or_run(3000); }

TEST(SlowStoredFunctions, AreRefusedOrRunWhenMutated) { expect_mutations_refused_or_run(100'000); }

}  // namespace
}  // namespace tahr::testing
