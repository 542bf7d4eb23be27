// A function with open sizes gives what its code gives, at sizes that it was never traced with.

#include "tahr/portable/generalize.h"

#include <cmath>
#include <random>

#include "tahr/graph/node.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

using portable::OpenFunction;
using Code = std::function<Tensor(const Tensor&)>;

OpenFunction opened(const Code& code, const Shape& shape) {
  return portable::generalize([&](const Tensors& x) { return Logs{{"", code(x[0])}}; }, {{DType::Float32, shape}});
}

void expect_same(const Code& code, const Shape& open, const std::vector<Shape>& shapes, size_t variants = 1) {
  const OpenFunction function = opened(code, open);
  EXPECT_EQ(function.variants.size(), variants) << function.str();
  for (const Shape& shape : shapes) {
    const Tensor x = random_floats(shape, 1);
    EXPECT_TRUE(close(function({x})[""].array(), code(x).array())) << shape.str();
  }
}

const Shape kSequences{kAnySize, kAnySize, 4};
const std::vector<Shape> kSomeSequences{{1, 1, 4}, {1, 9, 4}, {5, 1, 4}, {4, 4, 4}, {3, 100, 4}, {40, 17, 4}};

TEST(OpenSizes, ReachShapesAndConstants) {
  const std::vector<Code> codes{
      [](const Tensor& x) { return x - ops::mean(x, {0, 1}); },
      [](const Tensor& x) { return ops::reshape(ops::transpose(x, {1, 0, 2}), {-1, 2}) / std::sqrt(x.size(1)); },
      [](const Tensor& x) { return ops::softmax(ops::einsum("bqd,bkd->bqk", {x, x}) + ops::tri(x.size(1))); },
      [](const Tensor& x) { return ops::concatenate({x, ops::slice_axis(x, 1, 0, x.size(1), 3)}, 1); },
      [](const Tensor& x) { return ops::pad(x, {{0, 0}, {0, (8 - x.size(1) % 8) % 8}, {0, 0}}); },
      [](const Tensor& x) { return x * (static_cast<double>(x.size(0)) / x.size(1)); },
      [](const Tensor& x) { return ops::take_along_axis(x, ops::argmax(x, 1, true), 1); },
  };
  for (size_t i = 0; i < codes.size(); ++i) {
    SCOPED_TRACE(i);
    expect_same(codes[i], kSequences, kSomeSequences);
  }
}

TEST(OpenSizes, ReachLoopsAndWindows) {
  const LSTM lstm(3, {.return_sequences = true});
  const SimpleRNN loop(3, {.activation = "relu"});
  const Sequential recurrent({Input({kAnySize, 4}), lstm, loop});
  expect_same([&](const Tensor& x) { return recurrent(x); }, kSequences, kSomeSequences);

  Sequential strided({Input({kAnySize, kAnySize, 1})});
  for (const int64_t stride : {2, 3, 2}) strided.add(Conv2D(1, 4, {.strides = stride, .padding = "same"}));
  strided.add(AveragePooling2D(2, {.padding = "same"}));
  std::vector<Shape> images;
  for (int64_t height = 1; height < 50; height += 3) images.push_back({2, height, 75 - height, 1});
  expect_same([&](const Tensor& x) { return strided(x); }, {kAnySize, kAnySize, kAnySize, 1}, images);
}

TEST(OpenSizes, FollowCodeThatTurnsOnASize) {
  expect_same([](const Tensor& x) { return x.size(1) > 100 ? ops::tanh(x) : x * 2; }, kSequences,
              {{2, 100, 4}, {2, 101, 4}, {1, 1, 4}, {1, 500, 4}}, 2);
  expect_same([](const Tensor& x) { return x * (x.size(1) > 100 ? 5 : 3); }, kSequences,
              {{2, 100, 4}, {2, 101, 4}, {2, 180, 4}, {1, 500, 4}}, 2);
  expect_same([](const Tensor& x) { return ops::slice_axis(x, 1, 0, 20); }, kSequences, kSomeSequences, 2);
  expect_same([](const Tensor& x) { return x.size(0) == 1 ? -x : x; }, kSequences, kSomeSequences, 2);
}

TEST(OpenSizes, AreRefusedWhereTheGraphWouldBeWrong) {
  const std::vector<Code> codes{
      [](const Tensor& x) { return x.size(1) % 8 == 0 ? ops::tanh(x) : x * 2; },
      [](const Tensor& x) { return x.size(1) % 2 == 0 ? ops::tanh(x) : x * 2; },
      [](const Tensor& x) { return x * std::log(x.size(1)); },
      [](const Tensor& x) { return ops::stack(ops::split(x, x.size(1), 1)); },
  };
  for (const Code& code : codes) {
    const OpenFunction function = opened(code, kSequences);
    int refused = 0;
    for (int64_t length = 1; length < 80; ++length) {
      const Tensor x = random_floats({2, length, 4}, 1);
      if (function.takes({x.shape()})) {
        EXPECT_TRUE(close(function({x})[""].array(), code(x).array())) << length;
      } else {
        EXPECT_TRUE(refuses([&] { function({x}); }, {"saved graph takes", x.shape().str()}));
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

TEST(OpenSizes, AreNeverWrongForRandomRules) {
  std::mt19937 random(1);
  for (int turn = 0; turn < 60; ++turn) {
    const int64_t a = 2 + static_cast<int64_t>(random() % 14);
    const int64_t b = static_cast<int64_t>(random() % 130);
    const std::vector<std::function<int64_t(int64_t)>> rules{
        [=](int64_t n) { return (n + b) / a; },           [=](int64_t n) { return (n + b) % a; },
        [=](int64_t n) { return n > b ? a : 1; },         [=](int64_t n) { return std::min(n, b) * a; },
        [=](int64_t n) { return n > b ? n / a : n + 1; }, [=](int64_t n) { return n / a * (n % 3); },
    };
    const auto& rule = rules[turn % rules.size()];
    const OpenFunction function = opened([&](const Tensor& x) { return x + rule(x.size(0)); }, {kAnySize});
    for (int64_t n = 1; n < 300; ++n) {
      if (!function.takes({{n}})) continue;
      const Tensor sum = function({parameter({DType::Float32, {n}})})[""];
      const Tensor addend = sum.node().inputs[1];
      ASSERT_EQ(uniform_value(n == 1 ? addend.node().inputs[0] : addend), rule(n)) << turn << " at " << n;
    }
  }
}

TEST(OpenSizes, AreNeverWrongWhereTwoSizesDecide) {
  const std::vector<std::function<bool(int64_t, int64_t)>> rules{[](int64_t a, int64_t b) { return a > b; },
                                                                 [](int64_t a, int64_t b) { return a * b > 2000; },
                                                                 [](int64_t a, int64_t b) { return a + b > 90; }};
  for (const auto& rule : rules) {
    const OpenFunction function =
        opened([&](const Tensor& x) { return rule(x.size(0), x.size(1)) ? ops::tanh(x) : -x; }, {kAnySize, kAnySize});
    for (int64_t i = 0; i < 4900; ++i) {
      const Shape shape{1 + i / 70 * 2, 1 + i % 70 * 2};
      if (!function.takes({shape})) continue;
      const bool has_turned = function({parameter({DType::Float32, shape})})[""].node().op == Op::Tanh;
      ASSERT_EQ(has_turned, rule(shape[0], shape[1])) << shape.str();
    }
  }
}

TEST(OpenSizes, AreApartOnlyWhereTheCodeLetsThem) {
  const StepFunction attend = [](const Tensors& x) {
    return Logs{{"", ops::einsum("bqd,bkd->bqk", {x[0], x[1] + x[2]})}};
  };
  const OpenFunction function = portable::generalize(attend, std::vector(3, TensorType{DType::Float32, kSequences}));
  const Tensors x{random_floats({2, 3, 4}, 1), random_floats({2, 5, 4}, 2), random_floats({2, 5, 4}, 3)};
  EXPECT_TRUE(close(function(x)[""].array(), attend(x)[""].array()));
  EXPECT_FALSE(function.takes({{2, 3, 4}, {2, 5, 4}, {2, 6, 4}}));
}

}  // namespace
}  // namespace tahr::testing
