#include "tahr/nn/layers/op_layers.h"

#include "tahr/graph/ops.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/model.h"
#include "tahr/ops/random.h"
#include "tahr/runtime/random.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using namespace ops;
using testing::close;
using testing::random_floats;
using testing::refuses;
using T = const Tensor&;

const std::vector<Tensor (*)(T)> kFunctions{
    [](T x) { return -abs(x) * sign(x) + exp(x) - expm1(x) / 2 + log(square(x) + 1) + log1p(sqrt(abs(x))); },
    [](T x) { return rsqrt(x * x + 1) + tanh(x) + sigmoid(x) + erf(x) + sin(x) + cos(x) + floor(x) + ceil(x); },
    [](T x) { return round(x) + power(x, 2) + clip(x, -0.5, 0.5) + divide_no_nan(x, relu(x)) + ops::stop_gradient(x); },
    [](T x) { return where((x > 0 && x <= 1) || !(x != 0) || (x == 2 && isfinite(x)), zeros_like(x), ones_like(x)); },
    [](T x) { return bitwise_xor(bitwise_or(bitwise_and(cast(x * 9, DType::Int32), 6), 1), 3); },
    [](T x) { return relu6(x) + leaky_relu(x, 0.1) + elu(x, 2) + celu(x, 2) + selu(x) + gelu(x) + silu(x) + mish(x); },
    [](T x) { return softsign(x) + log_sigmoid(x) + hard_sigmoid(x) + hard_silu(x) + hard_tanh(x) + hard_shrink(x); },
    [](T x) { return soft_shrink(x) + tanh_shrink(x) + sparse_plus(x) + sparse_sigmoid(x) + squareplus(x); },
    [](T x) { return glu(softmax(x, 1) + log_softmax(x) + cumsum(x, 1)); },
    [](T x) { return sum(x, 1) + prod(x, 1) + max(x, 1) + min(x, 1) + mean(x, 1) + var(x, 1) + logsumexp(x, 1); },
    [](T x) { return one_hot(argmax(x) + argmin(x), 7) * any(x > 0, -1, true) + all(x > -1, {1, 2}, true); },
    [](T x) { return matmul(x, swapaxes(x, 1, 2)) + einsum("abc,adc->abd", {x, x}); },
    [](T x) { return reshape(flip(tile(repeat(x, 2, 1), {1, 1, 2}), 1), {x.dim(0), 8, 6}); },
    [](T x) { return concatenate({squeeze(expand_dims(x, 1), 1), pad(x, {{0, 0}, {1, 0}, {0, 0}}, 2)}, 1); },
    [](T x) { return get_item(stack(split(x, 2, -1), 1), {Index::ellipsis(), Index::range({}, {}, -1), 0}); },
    [](T x) { return take(x, Array({2}, {2, 0}), 1) + take_along_axis(x, expand_dims(argmax(x, 1), 1), 1); },
    [](T x) { return ones({x.dim(0), 2}); },
};

TEST(OpLayers, AModelOfOpsComputesWhatTheOpsDo) {
  const Tensor data = random_floats({2, 3, 4}, 1);
  for (size_t i = 0; i < kFunctions.size(); ++i) {
    const Tensor x = Input({3, 4});
    EXPECT_TRUE(close(Model(x, kFunctions[i](x))(data).array(), kFunctions[i](data).array())) << "function " << i;
  }
}

TEST(OpLayers, TheyHaveKerassNamesAndConfigs) {
  const Tensor x = Input({3, 4});
  const Tensor y = reshape(x, {x.dim(0), 12});
  const Layer layer = LayerCall::of(y).layer;
  EXPECT_EQ(op_of(layer)->module, "numpy");
  EXPECT_EQ(layer.class_name(), "Reshape");
  EXPECT_EQ(layer.config()["newshape"].at(1), Config(12));
  EXPECT_EQ(y.shape(), Shape({kAnySize, 12}));
  EXPECT_EQ(op_of(LayerCall::of(x).layer), nullptr);
}

TEST(OpLayers, ARandomOneDrawsAfreshFromItsOwnGenerator) {
  const Tensor x = Input({50});
  const Model model(x, random::normal({x.dim(0), 50}));
  const Tensor data = zeros({20, 50});
  const Array first = model(data).array();
  EXPECT_NEAR(var(first).item(), 1, 0.25);
  EXPECT_NE(model(data).array(), first);
  EXPECT_EQ(model.variables().size(), 1U);
}

TEST(OpLayers, MistakesAreNamed) {
  const auto apply = [](const char* op, const Config& config = {}) { op_registry().create(op, config)(ones({2, 2})); };
  EXPECT_TRUE(refuses([&] { apply("Sum", Config::dict({{"axes", 1}})); }, {"axes", "axis"}));
  EXPECT_TRUE(refuses([&] { apply("Reshape"); }, {"newshape"}));
  EXPECT_TRUE(refuses([&] { apply("Add"); }, {"2 inputs"}));
  EXPECT_TRUE(refuses([&] { apply("Eig"); }, {"Eig"}));
}

}  // namespace
}  // namespace tahr
