#include "tahr/data/dataset.h"

#include <atomic>
#include <numeric>

#include "tahr/core/error.h"
#include "tahr/core/threefry.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::refuses;
using Numbers = std::vector<int>;

Dataset numbers(int count) {
  Numbers values(count);
  std::iota(values.begin(), values.end(), 0);
  return Dataset::from_arrays(Array({count}, values), Array({count, 1}, values));
}

Dataset counting(int count) {
  return Dataset::from_generator([count] {
    return [count, next = 0]() mutable -> std::optional<Batch> {
      if (next == count) return std::nullopt;
      return Batch{Array(Shape(), {next++})};
    };
  });
}

/// Each element's x, up to the first 60.
std::vector<Numbers> drain(const Dataset& dataset, const BatchSource::Pass& pass = {}, size_t most = 60) {
  std::vector<Numbers> seen;
  const BatchSource::Reader reader = dataset.elements(pass);
  for (std::optional<Batch> next; seen.size() < most && (next = reader());) seen.push_back(next->x[0].to_vector<int>());
  return seen;
}

bool is_even(const Batch& element) { return element.x[0].to_vector<int>()[0] % 2 == 0; }

TEST(Dataset, ChainsItsStages) {
  EXPECT_EQ(drain(numbers(5).batch(2)), (std::vector<Numbers>{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(drain(numbers(5).batch(2, true).repeat(2)), (std::vector<Numbers>{{0, 1}, {2, 3}, {0, 1}, {2, 3}}));
  EXPECT_EQ(drain(counting(3).repeat().skip(1).batch(4).take(2).prefetch()),
            (std::vector<Numbers>{{1, 2, 0, 1}, {2, 0, 1, 2}}));
  const auto swap = [](const Batch& row) { return Batch{row.y, row.x}; };
  const Batch first = numbers(9).filter(is_even).map(swap).batch(3).open({})().value();
  EXPECT_EQ(first.x[0], Array({3, 1}, {0, 2, 4}));
  EXPECT_EQ(first.y[0], Array({3}, {0, 2, 4}));
  EXPECT_EQ(drain(Dataset(ArrayBatches({Array({3}, {7, 8, 9})}, 2)).skip(1)), std::vector<Numbers>{{9}});
}

TEST(Dataset, ShufflesAnewForEachPass) {
  const Dataset dataset = numbers(20).shuffle(100).batch(20);
  Numbers order = drain(dataset)[0];
  EXPECT_EQ(drain(dataset)[0], order);
  EXPECT_NE(drain(dataset, {.index = 1})[0], order);
  EXPECT_NE(drain(dataset, {.seed = 1})[0], order);
  EXPECT_NE(drain(dataset.repeat(2))[1], order);
  EXPECT_EQ(drain(numbers(20).shuffle(5, 3), {.seed = 1}), drain(numbers(20).shuffle(5, 3), {.seed = 2}));
  std::ranges::sort(order);
  EXPECT_EQ(order, drain(numbers(20).batch(20))[0]);
}

TEST(Dataset, ResumesAnywhereAndKnowsItsSize) {
  HostRandom random({6, 0});
  for (int trial = 0; trial < 300; ++trial) {
    const auto some = [&] { return static_cast<int>(1 + random.below(7)); };
    Dataset dataset = trial % 2 == 0 ? numbers(some() + 5) : counting(some() + 5);
    for (int stage = 0; stage < 4; ++stage) {
      const std::array choices{dataset.shuffle(some()),
                               dataset.repeat(some() % 3),
                               dataset.repeat(),
                               dataset.take(some()),
                               dataset.skip(some() % 3),
                               dataset.prefetch(some()),
                               dataset.is_endless() ? dataset : dataset.filter(is_even)};
      dataset = choices[random.below(choices.size())];
    }
    dataset = dataset.batch(some(), trial % 3 == 0);
    std::vector<Numbers> all = drain(dataset, {2, 9, 0});
    EXPECT_EQ(std::min<int64_t>(dataset.batch_count().value_or(all.size()), 60), all.size()) << trial;
    const int skipped = std::min<int>(some(), all.size());
    all.erase(all.begin(), all.begin() + skipped);
    EXPECT_EQ(drain(dataset, {2, 9, skipped}, 60 - skipped), all) << trial;
  }
}

TEST(Dataset, PrefetchIsBoundedAndPassesErrorsOn) {
  std::atomic<int> read = 0;
  const Dataset dataset = counting(100).map([&](Batch row) {
    if (++read == 8) throw InputError("Row 8 is bad.");
    return row;
  });
  EXPECT_EQ(drain(dataset.prefetch(2), {}, 3).size(), 3);
  EXPECT_LE(read.exchange(0), 5);
  const BatchSource::Reader reader = dataset.prefetch(50).elements();
  for (int i = 0; i < 7; ++i) EXPECT_TRUE(reader());
  EXPECT_TRUE(refuses([&] { reader(); }, {"Row 8"}));
}

TEST(Dataset, AMapThatWorksInPlaceLeavesTheArraysAlone) {
  const Array x({2, 1}, {1, 2});
  const auto doubled = [](Batch element) {
    for (int& value : element.x[0].values<int>()) value *= 2;
    return element;
  };
  for (const Dataset& source : {Dataset::from_arrays(x).batch(2), Dataset(ArrayBatches({x}, 2))}) {
    EXPECT_EQ(drain(source.map(doubled).repeat(2)), (std::vector<Numbers>{{2, 4}, {2, 4}}));
  }
  drain(Dataset::from_arrays(x).map(doubled));
  EXPECT_EQ(x, Array({2, 1}, {1, 2}));
}

TEST(Dataset, AFunctionMayFillTheSameArrayAgain) {
  const Array buffer({1}, {0});
  const Dataset refilled = numbers(3).map([&](const Batch&) {
    ++*buffer.data<int>();
    return Batch{buffer};
  });
  EXPECT_EQ(drain(refilled.batch(3)), (std::vector<Numbers>{{1, 2, 3}}));
}

TEST(Dataset, APassInOrderIsNotShuffled) {
  EXPECT_EQ(drain(numbers(9).shuffle(9).batch(4).repeat(2), {.in_order = true}), drain(numbers(9).batch(4).repeat(2)));
}

TEST(Dataset, ASplitNeedsAShuffleThatStaysTheSame) {
  EXPECT_TRUE(refuses([] { numbers(9).shuffle(9).skip(6).batch(3).open({}); }, {"skip", "shuffle_once"}));
  const Dataset held_out = numbers(9).shuffle_once(9).skip(6).batch(3);
  EXPECT_TRUE(held_out.open({})());
  EXPECT_EQ(drain(held_out, {.index = 3, .seed = 4}), drain(held_out, {.in_order = true}));
  EXPECT_NE(drain(held_out), drain(numbers(9).skip(6).batch(3)));
}

TEST(Dataset, TraitsTellOtherRowsAndOtherStages) {
  EXPECT_EQ(numbers(9).batch(2).traits(), numbers(9).batch(2).prefetch().traits());
  EXPECT_NE(numbers(9).batch(2).traits(), numbers(9).batch(3).traits());
  EXPECT_NE(Dataset::from_arrays(Array({1}, {1})).traits(), Dataset::from_arrays(Array({1}, {2})).traits());
}

TEST(Dataset, RefusesMistakes) {
  EXPECT_TRUE(refuses([] { numbers(3).open({}); }, {"single rows", "batch"}));
  EXPECT_TRUE(refuses([] { numbers(3).batch(0); }, {"batch_size", "0"}));
  EXPECT_TRUE(refuses([] { drain(numbers(3).batch(2).batch(2)); }, {"(2,)", "(1,)", "Pad"}));
  const BatchSource::Reader once = counting(2).elements();
  EXPECT_TRUE(refuses([&] { drain(Dataset::from_generator([&] { return std::ref(once); }).repeat()); }, {"pass 2"}));
  EXPECT_TRUE(drain(counting(0).repeat()).empty());
}

}  // namespace
}  // namespace tahr
