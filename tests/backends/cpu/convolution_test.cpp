// Each method of convolution, in all three directions, on odd shapes.

#include <gtest/gtest.h>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/backends/cpu/padding.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/conformance/check.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tests/backends/cpu/running.h"

namespace tahr {
namespace {

using testing::results_of;

struct Sizes {
  Shape image;
  int64_t filters;
  Window window;
  bool is_same = true;

  conformance::Case to_case() const {
    const Shape kernel{window.size[0], window.size[1], image[3] / window.groups, filters};
    const Window padded = is_same ? window.padded_same({image[1], image[2]}) : window;
    return {sprint("conv of {} by {}, strides {} and {}", image, kernel, window.strides[0], window.strides[1]),
            {conformance::normal(image, 0.5), conformance::normal(kernel)},
            [padded](const Tensors& in) { return Tensors{ops::conv(in[0], in[1], padded)}; },
            {conformance::Gradient::Compared}};
  }
};

/// All are large enough for Winograd's method. Between them they have each number of points, and several chunks.
const std::vector<Sizes> kWinogradSizes{
    {{9, 13, 11, 45}, 47, {{3, 3}}},
    {{12, 7, 7, 31}, 48, {{5, 5}}},
    {{31, 14, 14, 47}, 48, {{4, 4}, {2, 2}}},
    {{21, 19, 22, 48}, 45, {{5, 7}, {2, 3}}, false},
    {{14, 1, 111, 63}, 62, {{1, 9}, {1, 2}}, false},
    {{11, 53, 2, 64}, 61, {{5, 1}}},
    {{130, 2, 4, 79}, 32, {{3, 3}}},
    {{1, 131, 127, 15}, 16, {{3, 3}}},
    {{5, 12, 9, 31}, 31, {{7, 6}}},
};

TEST(CpuConvolution, FewChannels) {
  const std::vector<Sizes> all{{{5, 23, 19, 1}, 33, {{5, 5}}},
                               {{2, 31, 29, 3}, 67, {{7, 7}, {2, 2}}},
                               {{4, 1, 301, 7}, 5, {{1, 9}}, false},
                               {{3, 17, 18, 2}, 1, {{2, 1}, {3, 4}}, false},
                               {{2, 3, 2, 8}, 17, {{4, 3}, {1, 1}, {1, 1}, {5, 0}, {1, 6}}, false}};
  for (const Sizes& sizes : all) EXPECT_EQ(conformance::check(sizes.to_case(), *cpu::make_backend(3)), "");
}

TEST(CpuConvolution, GroupsAndDilation) {
  const std::vector<Sizes> all{{{3, 13, 11, 18}, 27, {.size = {3, 3}, .groups = 3}},
                               {{3, 13, 11, 19}, 38, {.size = {3, 5}, .strides = {2, 1}, .groups = 19}},
                               {{3, 13, 11, 17}, 21, {.size = {3, 2}, .dilation = {2, 3}}},
                               {{3, 13, 11, 17}, 21, {{1, 1}, {2, 2}}}};
  for (const Sizes& sizes : all) EXPECT_EQ(conformance::check(sizes.to_case(), *cpu::make_backend(3)), "");
}

TEST(CpuConvolution, KernelGradientsTapByTap) {
  const std::vector<Sizes> all{{{3, 9, 31, 37}, 37, {.size = {3, 3}, .groups = 37}},
                               {{2, 14, 13, 16}, 16, {.size = {5, 5}, .strides = {2, 2}, .groups = 16}},
                               {{2, 12, 9, 9}, 9, {.size = {2, 7}, .dilation = {3, 1}, .groups = 9}, false},
                               {{2, 1, 301, 17}, 21, {.size = {1, 3}, .dilation = {1, 64}}},
                               {{2, 5, 57, 18}, 27, {.size = {3, 3}, .strides = {1, 2}, .groups = 3}}};
  for (const Sizes& sizes : all) EXPECT_EQ(conformance::check(sizes.to_case(), *cpu::make_backend(3)), "");
}

TEST(CpuConvolution, ZerosAroundTheImageBecomePadding) {
  for (const int64_t groups : {1, 9}) {
    for (const int64_t margin : {1, 2, 3}) {
      const conformance::Case padded{
          sprint("{} groups, margin {}", groups, margin),
          {conformance::normal({2, 8, 7, 9}), conformance::normal({3, 3, 9 / groups, 9})},
          [=](const Tensors& in) {
            const Tensor image = ops::pad(in[0], {{0, 0}, {margin, 0}, {1, margin}, {0, 0}});
            return Tensors{ops::conv(image, in[1], {.size = {3, 3}, .strides = {2, 1}, .groups = groups})};
          },
          {conformance::Gradient::Compared}};
      EXPECT_EQ(conformance::check(padded, *cpu::make_backend(3)), "");
      const Graph graph = cpu::with_padding_in_convolutions(padded.with_gradients().trace());
      EXPECT_EQ(std::ranges::count(ordered_nodes(graph.results), Op::Pad, &Node::op), margin < 3 ? 0 : 1);
    }
  }
}

TEST(CpuConvolution, Winograd) {
  for (const Sizes& sizes : kWinogradSizes) {
    const conformance::Case op_case = sizes.to_case();
    EXPECT_EQ(conformance::check(op_case, *cpu::make_backend(3)), "");
    EXPECT_FALSE(results_of(op_case) == testing::results_without("TAHR_WINOGRAD", op_case))
        << op_case.name << " used the direct method";
  }
}

TEST(CpuConvolution, MixedPrecisionRoundsNoMoreThanTheOperands) {
  if (!cpu::has_bfloat16_instructions()) GTEST_SKIP() << "This CPU has no bfloat16 instructions.";
  const conformance::Case product{"product",
                                  {conformance::normal({451, 417}), conformance::normal({417, 403})},
                                  [](const Tensors& in) { return Tensors{ops::matmul(in[0], in[1])}; }};
  for (const conformance::Case& forward : {product, Sizes{{9, 21, 19, 67}, 65, {{1, 1}}}.to_case()}) {
    const Arrays mixed = results_of(forward.with_gradients(), {.precision = Precision::MixedBFloat16});
    const Arrays exact = results_of(forward.with_gradients());
    for (size_t i = 0; i < exact.size(); ++i) EXPECT_TRUE(testing::close(mixed[i], exact[i], 0x1p-7)) << forward.name;
  }
}

TEST(CpuConvolution, MixedPrecisionSaysOnceIfItGainsNothing) {
  size_t warnings = 0;
  const WarningHandler before = set_warning_handler([&](std::string_view) { ++warnings; });
  const std::shared_ptr<Backend> backend = cpu::make_backend(1);
  const Program program{.graph = Sizes{{1, 3, 3, 2}, 2, {{2, 2}}}.to_case().trace(),
                        .precision = Precision::MixedBFloat16};
  backend->compile(program);
  backend->compile(program);
  set_warning_handler(before);
  EXPECT_EQ(warnings, cpu::has_bfloat16_instructions() ? 0U : 1U);
}

}  // namespace
}  // namespace tahr
