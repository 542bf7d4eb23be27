#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

const Array kFeatures = random_floats({8, 3}, 1);
const Array kTargets = random_floats({8, 1}, 2);

Sequential block(int64_t units) {
  return Sequential({Input({3}), Sequential({Dense(4), BatchNormalization()}), Dense(units)});
}

/// Which of the parts change during `step`.
std::vector<bool> moved(const Layers& parts, const std::function<void()>& step) {
  std::vector<Arrays> before;
  for (const Layer& part : parts) before.push_back(part.get_weights());
  step();
  std::vector<bool> changed;
  for (size_t i = 0; i < parts.size(); ++i) changed.push_back(parts[i].get_weights() != before[i]);
  return changed;
}

TEST(Freezing, TheClassicGanRecipeMovesOneNetworkAtATime) {
  const Sequential generator = block(3);
  const Sequential discriminator = block(1);
  discriminator.compile({.optimizer = "adam", .loss = "mse"});
  discriminator.set_trainable(false);
  const Sequential stacked({generator, discriminator});
  stacked.compile({.optimizer = "adam", .loss = "mse"});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(moved({generator, discriminator}, [&] { discriminator.train_on_batch(kFeatures, kTargets); }),
              std::vector({false, true}));
    EXPECT_EQ(moved({generator, discriminator}, [&] { stacked.train_on_batch(kFeatures, kTargets); }),
              std::vector({true, false}));
    EXPECT_EQ(discriminator.trainable(), round == 1);
    discriminator.set_trainable(true);
  }
  EXPECT_EQ(stacked.trained_variables(), generator.trainable_variables());
}

TEST(Freezing, AFrozenBatchNormalizationUsesItsStoredStatistics) {
  const Sequential frozen = block(1);
  frozen.set_trainable(false);
  EXPECT_EQ(
      moved({frozen}, [&] { EXPECT_EQ(frozen(kFeatures, {.training = true}).array(), frozen(kFeatures).array()); }),
      std::vector({false}));
  frozen.set_trainable(true);
  EXPECT_EQ(moved({frozen}, [&] { frozen(kFeatures, {.training = true}); }), std::vector({true}));
}

TEST(Freezing, OneLayerCanBeThawedAndCompiledAgain) {
  const Sequential model = block(1);
  model.set_trainable(false);
  model.compile({.loss = "mse"});
  EXPECT_TRUE(refuses([&] { model.fit(kFeatures, kTargets); }, {"nothing to train", "frozen"}));
  model.get_layer(-1).set_trainable(true);
  model.compile({.loss = "mse"});
  EXPECT_EQ(moved(model.layers(), [&] { model.train_on_batch(kFeatures, kTargets); }), std::vector({false, true}));
}

TEST(Freezing, HoldsForAModelThatIsCompiledBeforeItIsBuilt) {
  const Sequential model({Dense(4, {.trainable = false}), Dense(1)});
  model.compile({.loss = "mse"});
  model.test_on_batch(kFeatures, kTargets);
  EXPECT_EQ(moved(model.layers(), [&] { model.train_on_batch(kFeatures, kTargets); }), std::vector({false, true}));
}

TEST(Freezing, AChangeAfterCompileCountsFromTheNextStep) {
  const Sequential model = block(1);
  model.compile({.optimizer = "adam", .loss = "mse"});
  for (const bool trainable : {false, true, false}) {
    model.get_layer(0).set_trainable(trainable);
    EXPECT_EQ(moved(model.layers(), [&] { model.train_on_batch(kFeatures, kTargets); }),
              std::vector({trainable, true}));
  }
}

TEST(Freezing, ABaseThatWasTrainedByItselfCanBeFrozenAfterCompile) {
  const Sequential base = block(3);
  base.compile({.loss = "mse"});
  const Sequential model({base, Dense(1)});
  model.compile({.loss = "mse"});
  base.set_trainable(false);
  EXPECT_EQ(moved(model.layers(), [&] { model.train_on_batch(kFeatures, kTargets); }), std::vector({false, true}));
}

TEST(Freezing, AJitStepFollowsTheFlags) {
  const Sequential model = block(1);
  const Optimizer optimizer = SGD(0.1);
  const auto step =
      jit([&](const Tensor& x) { optimizer.minimize(ops::mean(ops::square(model(x))), model.trainable_variables()); });
  EXPECT_EQ(moved(model.layers(), [&] { step(kFeatures); }), std::vector({true, true}));
  model.get_layer(0).set_trainable(false);
  EXPECT_EQ(moved(model.layers(), [&] { step(kFeatures); }), std::vector({false, true}));
}

}  // namespace
}  // namespace tahr::testing
