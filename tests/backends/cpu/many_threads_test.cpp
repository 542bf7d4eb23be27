// How each kind of step divides among more threads than a test machine has.

#include <gtest/gtest.h>

#include "tahr/backends/cpu/plan.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/conformance/check.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/recurrence.h"
#include "tests/backends/cpu/running.h"

namespace tahr {
namespace {

using namespace ops;
using conformance::Case;
using conformance::normal;

/// Small batches, which can't be shared out image by image.
std::vector<Case> layers() {
  std::vector<Case> cases;
  const auto add = [&](const char* name, const conformance::Samples& samples,
                       const std::function<Tensor(const Tensors&)>& layer) {
    cases.push_back(
        {name, samples, [=](const Tensors& in) { return Tensors{layer(in)}; }, {conformance::Gradient::Compared}});
  };
  const auto add_conv = [&](const char* name, const Shape& image, int64_t filters, const Window& window) {
    add(name, {normal(image), normal({window.size[0], window.size[1], image[3] / window.groups, filters})},
        [=](const Tensors& in) { return conv(in[0], in[1], window.padded_same({image[1], image[2]})); });
  };
  add("dense", {normal({1024, 128}), normal({128, 256}), normal({256})},
      [](const Tensors& in) { return gelu(matmul(in[0], in[1]) + in[2]); });
  add("norms", {normal({4, 1000, 64}), normal({64}), normal({64})}, [](const Tensors& in) {
    return layer_norm(normalize_channels(in[0], channel_moments(in[0]), in[1], in[2], 1e-3), in[1], in[2], 1e-3);
  });
  add("pools", {normal({3, 80, 80, 16})}, [](const Tensors& in) {
    return max_pool(in[0], {{3, 3}, {2, 2}}) + sum_pool(in[0], {{4, 4}, {2, 2}, {1, 1}, {1, 1}});
  });
  add("embedding", {normal({3000, 64}), conformance::whole({4, 700}, 0, 2999)},
      [](const Tensors& in) { return take(in[0], in[1]); });
  add("attention", {normal({2, 8, 256, 32})}, [](const Tensors& in) {
    return einsum("bnts,bnsh->bnth", {softmax(einsum("bnth,bnsh->bnts", {in[0], in[0] * 0.1})), in[0]});
  });
  add("lstm", {normal({64, 5, 64}), normal({64, 256}, 0, 0.1), normal({64, 256}, 0, 0.1), normal({64, 64})},
      [](const Tensors& in) {
        return recur({in[0], in[1], in[2], {}, {}, {}, {}, {in[3], in[3]}}, {RecurrenceSpec::Cell::Lstm},
                     {ops::tanh, ops::sigmoid})[1];
      });
  add_conv("thin", {3, 100, 100, 3}, 16, {{3, 3}});
  add_conv("winograd", {8, 32, 12, 64}, 64, {{3, 3}});
  add_conv("depthwise", {4, 32, 64, 32}, 32, {.size = {3, 3}, .groups = 32});
  add_conv("dilated", {2, 1, 4096, 32}, 32, {.size = {1, 2}, .dilation = {1, 8}});
  return cases;
}

TEST(CpuManyThreads, EachStepKeepsThreeQuartersOf64AtWork) {
  for (const Case& layer : layers()) {
    const Graph graph = testing::optimized_for(*cpu::make_backend(64), layer.with_gradients().trace());
    Arrays memory = layer.with_gradients().inputs();
    const cpu::Team team(64);
    cpu::Profile profile(layer.name);
    cpu::Plan plan(graph, {}, {}, {.profile = &profile});
    for (size_t i = 0; i < memory.size(); ++i) plan.set_parameter(i, memory[i].bytes());
    for (size_t i = 0; i < graph.results.size(); ++i)
      plan.set_result(i, memory.emplace_back(Array::zeros(graph.results[i].shape())).bytes());
    plan.attach(memory.emplace_back(Array::zeros({static_cast<int64_t>(plan.workspace_bytes() / 4 + 1)})).bytes());
    plan.run();
    // Below this, as for the statistics of a norm, waking the threads would cost more than the step.
    constexpr int64_t kLeastElements = 1 << 16;
    for (const cpu::Profile::Entry& step : profile.entries())
      EXPECT_TRUE(step.elements < kLeastElements || step.threads >= 48)
          << layer.name << ", " << step.step << ": " << step.threads;
  }
}

TEST(CpuManyThreads, SixteenGiveTheRightResults) {
  for (const Case& layer : layers()) EXPECT_EQ(conformance::check(layer, *cpu::make_backend(16)), "");
}

}  // namespace
}  // namespace tahr
