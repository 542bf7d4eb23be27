#include "tahr/runtime/random.h"

#include "tahr/graph/ops.h"
#include "tahr/ops/random.h"
#include "tahr/runtime/jit.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

// Each bound below is about four standard errors for this many draws.
const Shape kMany{200, 200};

double share(const Tensor& condition) { return ops::mean(ops::cast(condition, DType::Float32)).item(); }

TEST(RandomOps, HaveTheirDistributions) {
  set_random_seed(1);
  const Tensor normal = random::normal(kMany, {.mean = 3, .stddev = 2}).array();
  EXPECT_NEAR(ops::mean(normal).item(), 3, 0.04);
  EXPECT_NEAR(ops::var(normal).item(), 4, 0.12);
  EXPECT_NEAR(share(normal > 7), 0.02275, 0.003);

  const Tensor uniform = random::uniform(kMany, {.minval = -1, .maxval = 3}).array();
  EXPECT_EQ(share(uniform >= -1 && uniform < 3), 1);
  EXPECT_NEAR(share(uniform < 0), 0.25, 0.009);

  const Tensor die = random::randint(kMany, 1, 7).array();
  for (int face = 1; face <= 6; ++face) EXPECT_NEAR(share(die == face), 1.0 / 6, 0.008);
  EXPECT_NEAR(share(random::bernoulli(kMany, 0.1)), 0.1, 0.006);
  EXPECT_EQ(share(random::bernoulli(kMany, 1)), 1);
  EXPECT_EQ(share(random::bernoulli(kMany, 0)), 0);
}

TEST(RandomOps, DropoutKeepsTheMeanAndFollowsItsNoiseShape) {
  set_random_seed(2);
  const Tensor dropped = random::dropout(ops::ones(kMany), 0.75).array();
  EXPECT_NEAR(share(dropped == 4), 0.25, 0.009);
  EXPECT_EQ(share(dropped == 4 || dropped == 0), 1);
  const Tensor by_row = random::dropout(ops::ones(kMany), 0.5, {.noise_shape = Shape{kAnySize, 1}}).array();
  EXPECT_EQ(ops::max(by_row, 1).array(), ops::min(by_row, 1).array());
  EXPECT_NEAR(share(by_row == 0), 0.5, 0.15);
  EXPECT_EQ(share(random::dropout(ops::ones({9}), 1) == 0), 1);
  EXPECT_TRUE(refuses([] { random::dropout(ops::ones({9}), 1.5); }, {"0 to 1", "1.5"}));
}

TEST(RandomOps, EachRunDrawsAnewAndOneSeedGivesTheSameOnEveryDevice) {
  const auto draws = [](const char* device, uint32_t seed) {
    const auto scope = Strategy(device).scope();
    set_random_seed(seed);
    const auto step = jit([] { return ops::concatenate({random::uniform({7, 3}), random::uniform({7, 3})}); });
    const Array first = step().array();
    return Array::concatenate({first, step().array()});
  };
  const Array expected = draws("reference", 5);
  std::vector<float> values = expected.to_vector();
  std::ranges::sort(values);
  EXPECT_EQ(std::ranges::adjacent_find(values), values.end());
  EXPECT_EQ(draws("cpu", 5), expected);
  EXPECT_EQ(draws("xla-cpu:3", 5), expected);
  EXPECT_NE(draws("cpu", 6), expected);
}

TEST(RandomOps, AGeneratorResumesFromItsState) {
  const SeedGenerator first(7), second;
  random::uniform({4}, {.seed = first});
  second.state().assign(first.state());
  EXPECT_EQ(random::uniform({4}, {.seed = first}).array(), random::uniform({4}, {.seed = second}).array());
}

}  // namespace
}  // namespace tahr::testing
