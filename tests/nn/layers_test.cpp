// What the layer contract doesn't show: the C++ spellings, the statistics of the random layers, and error messages.

#include <cmath>

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::close;
using testing::random_floats;
using testing::refuses;

std::string shape_after(const Layer& layer, const Shape& input) { return layer(Input(input)).shape().str(); }

TEST(Layers, TakeTheirArgumentsAsKerasDoes) {
  const Shape image{14, 12, 4};
  EXPECT_EQ(shape_after(Conv2D(64, 5, {.padding = "same", .activation = "elu"}), image), "(None, 14, 12, 64)");
  EXPECT_EQ(shape_after(Conv2D(8, {3, 5}), image), "(None, 12, 8, 8)");
  EXPECT_EQ(shape_after(Conv2DTranspose(64, 4, {.strides = 2, .padding = "same"}), image), "(None, 28, 24, 64)");
  EXPECT_EQ(shape_after(DepthwiseConv2D({3, 1}, {.depth_multiplier = 2}), image), "(None, 12, 12, 8)");
  EXPECT_EQ(shape_after(MaxPooling2D(), image), "(None, 7, 6, 4)");
  EXPECT_EQ(shape_after(AveragePooling2D({2, 3}), image), "(None, 7, 4, 4)");
  EXPECT_EQ(shape_after(ZeroPadding2D({1, 2}), image), "(None, 16, 16, 4)");
  EXPECT_EQ(shape_after(Cropping2D({{1, 0}, {2, 0}}), image), "(None, 13, 10, 4)");
  EXPECT_EQ(shape_after(Cropping1D({1, 0}), {5, 2}), "(None, 4, 2)");
  EXPECT_EQ(shape_after(UpSampling2D({2, 1}), image), "(None, 28, 12, 4)");
  EXPECT_EQ(shape_after(Reshape({7, -1, 2}), image), "(None, 7, 48, 2)");
  EXPECT_EQ(shape_after(Reshape({672}), image), "(None, 672)");
  EXPECT_EQ(shape_after(Permute({2, 1}), {5, 2}), "(None, 2, 5)");
  EXPECT_EQ(shape_after(Rescaling({1, 2, 3, 4}), image), "(None, 14, 12, 4)");
  EXPECT_EQ(shape_after(Embedding(5000, 64), {20}), "(None, 20, 64)");
  EXPECT_EQ(Concatenate(1)({Input({2, 3}), Input({4, 3})}).shape().str(), "(None, 6, 3)");
  EXPECT_EQ(Dot({1, 2})({Input({2, 3}), Input({4, 2})}).shape().str(), "(None, 3, 4)");
}

TEST(Layers, LeaveOpenSizesOpen) {
  const Shape image{kAnySize, kAnySize, 3};
  for (const Layer& layer :
       Layers{Conv2D(3, 3), Conv2DTranspose(3, 3, {.strides = 2}), MaxPooling2D(), ZeroPadding2D(), Cropping2D(1),
              UpSampling2D(2, {.interpolation = "bicubic"}), BatchNormalization(), GroupNormalization({.groups = 3}),
              SpatialDropout2D(0.5), PReLU({.shared_axes = Ints{1, 2}})}) {
    EXPECT_EQ(shape_after(layer, image), "(None, None, None, 3)") << layer.class_name();
  }
  EXPECT_EQ(shape_after(GlobalAveragePooling2D(), image), "(None, 3)");
  EXPECT_EQ(shape_after(Dropout(0.5, {.noise_shape = Shape{8, 1, 3}}), {kAnySize, 3}), "(None, None, 3)");
  EXPECT_EQ(shape_after(Reshape({5, 7}), {kAnySize}), "(None, 5, 7)");
  EXPECT_EQ(shape_after(Reshape({-1, 5}), {kAnySize, 3}), "(None, None, 5)");
}

TEST(Layers, SayWhatInputTheyExpected) {
  const auto applying = [](const Layer& layer, const Shape& shape) { return [=] { layer(Input(shape)); }; };
  EXPECT_TRUE(refuses(applying(Conv2D(4, 3, {.name = "stem"}), {28, 28}),
                      {"'stem'", "(None, 28, 28)", "(batch, height, width, channels)", "add the missing axis"}));
  EXPECT_TRUE(refuses(applying(Conv1D(4, 5), {3, 2}), {"spans 5", "only 3", "\"same\""}));
  EXPECT_TRUE(refuses(applying(MaxPooling2D(), {1, 4, 2}), {"spans 2", "only 1"}));
  EXPECT_TRUE(refuses(applying(Conv2D(4, 1, {.groups = 2}), {4, 4, 3}), {"2 groups", "got 3"}));
  EXPECT_TRUE(refuses(applying(Conv2D(4, 1), {4, 4, kAnySize}), {"axis 3", "None"}));
  EXPECT_TRUE(refuses(applying(Reshape({7, 7}), {50}), {"50 values", "[7,", "leave the batch out"}));
  EXPECT_TRUE(refuses(applying(Cropping1D(2), {4, 1}), {"leaves nothing", "Crop less"}));
  EXPECT_TRUE(refuses(applying(GroupNormalization(), {4, 4, 8}), {"32 groups", "got 8"}));
  EXPECT_TRUE(refuses(applying(BatchNormalization({.axis = 3}), {4}), {"axis 3", "2 axes"}));
  EXPECT_TRUE(refuses(applying(Dropout(0.5, {.noise_shape = Shape{1, 3}}), {4}), {"noise_shape", "(1, 3)"}));
  EXPECT_TRUE(refuses(applying(Normalization({.mean = Numbers{1, 2}, .variance = Numbers{1, 2}}), {3}), {"(3", "(2"}));
  EXPECT_TRUE(refuses([] { Add()({Input({3}), Input({4})}); }, {"(None, 3) and (None, 4)", "sizes 3 and 4"}));
  EXPECT_TRUE(refuses([] { Subtract()(Input({3})); }, {"2 inputs", "got 1"}));
  EXPECT_TRUE(refuses([] { Concatenate()({Input({3, 2}), Input({4, 2})}); }, {"(None, 3, 2)", "change 'axis'"}));
  EXPECT_TRUE(refuses([] { Dot(1)({Input({3}), Input({4})}); }, {"same size", "3 and 4"}));

  const Conv1D built(2, 1);
  built(Input({5, 3}));
  EXPECT_TRUE(refuses(applying(built, {5, 4}), {"size 3", "got 4"}));
}

TEST(Layers, RefuseBadOptionsByName) {
  EXPECT_TRUE(refuses([] { Conv2D(4, 3, {.padding = "causal"}); }, {"Conv2D", "'padding'", "'valid', 'same'"}));
  EXPECT_TRUE(refuses([] { Conv2D(4, {3, 3, 3}); }, {"'kernel_size'", "one size or 2"}));
  EXPECT_TRUE(refuses([] { Conv2D(4, {}); }, {"'kernel_size'"}));
  EXPECT_TRUE(refuses([] { Conv2D(4, 3, {.strides = 2, .dilation_rate = 2}); }, {"'strides'", "'dilation_rate'"}));
  EXPECT_TRUE(refuses([] { Conv1D(5, 3, {.groups = 2}); }, {"5 filters", "2 groups"}));
  EXPECT_TRUE(refuses([] { Conv1DTranspose(5, 3, {.strides = 2, .output_padding = 2}); }, {"'output_padding'"}));
  EXPECT_TRUE(refuses([] { Dropout(25); }, {"'rate'", "from 0 to 1", "25"}));
  EXPECT_TRUE(refuses([] { Reshape({-1, -1}); }, {"at most one -1"}));
  EXPECT_TRUE(refuses([] { Permute({0, 1}); }, {"1 to 2"}));
  EXPECT_TRUE(refuses([] { ZeroPadding2D({1, 2, 3, 4}); }, {"(before, after)"}));
  EXPECT_TRUE(refuses([] { Normalization({.mean = 1}); }, {"both"}));
  EXPECT_TRUE(refuses([] { Activation("rleu"); }, {"relu"}));
  EXPECT_TRUE(
      refuses([] { layer_registry().create("BatchNormalization", Config::dict({{"renorm", true}})); }, {"'renorm'"}));
}

TEST(Embedding, RefusesAnIdOutsideItsTable) {
  const Embedding embedding(5, 2, {.name = "words"});
  const auto lookup = jit([&](const Tensor& ids) { return embedding(ids); });
  EXPECT_TRUE(refuses([&] { lookup(Array({1, 3}, {0, 4, 5})); }, {"words", "5", "input_dim"}));
  EXPECT_TRUE(refuses([&] { embedding(Array({1, 2}, {-1, 0})).array(); }, {"words", "-1"}));
}

TEST(BatchNormalization, UsesItsStoredStatisticsWhenFrozen) {
  const BatchNormalization layer({.momentum = 0.5, .epsilon = 0});
  const Array x({2, 1}, {1.0F, 7.0F});
  EXPECT_TRUE(close(layer(x, {.training = true}).array(), Array({2, 1}, {-1.0F, 1.0F})));
  layer.set_trainable(false);
  // The moving mean is now (0 + 4) / 2, and the moving variance (1 + 9) / 2.
  EXPECT_TRUE(close(layer(x, {.training = true}).array(), Array({2, 1}, {-1 / std::sqrt(5.0F), 5 / std::sqrt(5.0F)})));
}

TEST(NoiseLayers, HaveTheMomentsOfTheirDefinitions) {
  struct Row {
    Layer layer;
    double mean;
    double variance;
  };
  set_random_seed(3);
  const Tensor x = Tensor(random_floats({400, 10, 50}, 1));
  const Row rows[] = {{Dropout(0.2), 0, 1.25},
                      {SpatialDropout1D(0.5), 0, 2},
                      {AlphaDropout(0.3), 0, 1},
                      {GaussianDropout(0.2), 0, 1.25},
                      {GaussianNoise(2), 0, 5}};
  for (const auto& [layer, mean, variance] : rows) {
    const Tensor y = layer(x, {.training = true}).array();
    EXPECT_NEAR(ops::mean(y).item(), mean, 0.02) << layer.class_name();
    EXPECT_NEAR(ops::var(y).item(), variance, 0.03 * variance) << layer.class_name();
    EXPECT_FALSE(layer(x, {.training = true}).array() == y.array()) << layer.class_name();
    EXPECT_TRUE(layer(x).array() == x.array()) << layer.class_name();
  }
}

TEST(SpatialDropout, DropsWholeChannels) {
  const Tensor y = SpatialDropout2D(0.5, {.seed = 1})(ops::ones({4, 3, 3, 8}), {.training = true}).array();
  EXPECT_TRUE(ops::max(y, {1, 2}).array() == ops::min(y, {1, 2}).array());
  EXPECT_EQ(ops::min(y).item(), 0);
  EXPECT_EQ(ops::max(y).item(), 2);
}

TEST(Softmax, GivesNothingToMaskedPositions) {
  const Tensor y = Softmax()(ops::zeros({1, 3}), {.mask = Array({1, 3}, {true, false, true})});
  EXPECT_TRUE(close(y.array(), Array({1, 3}, {0.5F, 0.0F, 0.5F})));
}

TEST(GlobalAveragePooling1D, GivesZerosForARowOfPadding) {
  const Tensor y = GlobalAveragePooling1D()(Masking()(Array({2, 2, 1}, {0.0F, 0.0F, 3.0F, 0.0F})));
  EXPECT_TRUE(close(y.array(), Array({2, 1}, {0.0F, 3.0F})));
}

TEST(Normalization, AdaptsToData) {
  const Normalization layer({.name = "scores"});
  const Array data({2, 2, 2}, std::vector<uint8_t>{1, 10, 3, 10, 5, 10, 7, 10});
  layer.adapt(data);
  EXPECT_TRUE(close(layer.get_weights()[0], Array({2}, {4.0F, 10.0F})));
  EXPECT_TRUE(close(layer.get_weights()[1], Array({2}, {5.0F, 0.0F})));
  EXPECT_NEAR(ops::sum(ops::square(layer(data))).item(), 4, 1e-5);

  EXPECT_TRUE(refuses([&] { layer.adapt(random_floats({4, 2, 3}, 1)); }, {"'scores'", "(4, 2, 3)"}));
  EXPECT_TRUE(refuses([&] { layer.adapt(Array::full({1, 2, 2}, NAN)); }, {"NaN"}));
  EXPECT_TRUE(refuses([&] { adapt(Flatten(), data); }, {"Flatten"}));
}

}  // namespace
}  // namespace tahr
