// Open sizes are told from real ones, whatever their values.

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

TEST(ShapeProbe, NoSizeIsTakenForAnOpenOne) {
  for (const int64_t size : {10176, 11328, 12480, 2 * 10176}) {
    const Layer last = Dense(2);
    const Sequential inner({Dense(size), last});
    const Layer hidden = Lambda([&](const Tensor& x) { return inner(x); });
    EXPECT_EQ(hidden(Input({kAnySize, 1})).shape(), Shape({kAnySize, kAnySize, 2}));
    EXPECT_EQ(last.weights()[0].shape(), Shape({size, 2}));
    EXPECT_EQ(Dense(1)(Input({size, size})).shape(), Shape({kAnySize, size, 1}));
  }
}

TEST(ShapeProbe, ASizeThatComesFromAnOpenOneIsOpen) {
  const Layer dense = Dense(2);
  const Layer doubled = Lambda([&](const Tensor& x) { return dense(ops::concatenate({x, x}, 1)); });
  EXPECT_TRUE(refuses([&] { doubled(Input({kAnySize})); }, {"axis -1", "None"}));
}

}  // namespace
}  // namespace tahr::testing
