// Weights that a model computes with and doesn't have.

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

TEST(UntrackedWeights, ALambdasOwnLayerIsRefusedUnlessFrozen) {
  const Layer outside = Dense(2, {.name = "outside"});
  const Sequential model({Input({2}), Lambda([&](const Tensor& x) { return outside(x); }), Dense(1)});
  model.compile({.loss = "mse"});
  const auto step = [&] { model.train_on_batch(random_floats({4, 2}, 0), random_floats({4, 1}, 1)); };
  EXPECT_TRUE(refuses(step, {"outside/kernel", "never be trained"}));
  outside.set_trainable(false);
  EXPECT_NO_THROW(step());
}

}  // namespace
}  // namespace tahr::testing
