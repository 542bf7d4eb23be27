#include <atomic>
#include <set>

#include "tahr/data/buckets.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/input.h"
#include "tahr/runtime/random.h"
#include "tahr/train/fit.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

class Streams : public ::testing::Test {
 protected:
  static Model fresh_model() {
    set_random_seed(1);
    const Sequential model({Input({3}), Dense(2)});
    model.compile({.optimizer = "sgd", .loss = "mse"});
    return model;
  }

  Batch batch(int64_t index) const { return slice_rows({x, y}, index * 4, index * 4 + 4); }

  GeneratedBatches finite(int64_t count) const {
    return GeneratedBatches(
        [=, this, next = 0]() mutable { return next < count ? std::optional(batch(next++)) : std::nullopt; });
  }

  const Array x = random_floats({24, 3}, 1, DType::Float64);
  const Array y = random_floats({24, 2}, 2, DType::Float64);
  const Model model = fresh_model();
};

TEST_F(Streams, TrainAsTheArraysDo) {
  model.fit(x, y, {.epochs = 2, .batch_size = 4, .shuffle = false, .verbose = 0});

  const Model from_generator = fresh_model();
  int made = 0;
  int validated = 0;
  from_generator.fit(GeneratedBatches([&] { return batch(made++ % 6); }),
                     {.epochs = 3,
                      .validation_data = GeneratedBatches([&] { return batch(validated++); }),
                      .steps_per_epoch = 4,
                      .validation_steps = 2,
                      .verbose = 0});
  EXPECT_EQ(made, 12);
  EXPECT_EQ(validated, 6);
  EXPECT_EQ(from_generator.get_weights(), model.get_weights());

  const Model from_indices = fresh_model();
  int passes = 0;
  from_indices.fit(IndexedBatches(6, [&](int64_t i) { return batch(i); }, {.on_pass_end = [&] { ++passes; }}),
                   {.epochs = 2, .verbose = 0});
  EXPECT_EQ(passes, 2);
  EXPECT_EQ(from_indices.get_weights(), model.get_weights());

  EXPECT_TRUE(close(predict(model, finite(6), {.verbose = 0})[0], model.predict(x, {.verbose = 0})));
  EXPECT_NEAR(model.evaluate(finite(6), {.verbose = 0})["loss"], model.evaluate(x, y, {.verbose = 0})["loss"], 1e-5);
}

TEST_F(Streams, StandInForArraysWithNoOptions) {
  const ArrayBatches batches({x, y}, 24);
  const Model from_batches = fresh_model();
  from_batches.fit(batches);
  model.fit(x, y, {.shuffle = false, .verbose = 0});
  EXPECT_EQ(from_batches.predict(batches), model.predict(x));
  EXPECT_EQ(from_batches.predict_all(batches), model.predict_all(x));
  EXPECT_EQ(from_batches.evaluate(batches)["loss"], model.evaluate(x, y)["loss"]);
  EXPECT_TRUE(refuses([&] { model.fit(x); }, {"target"}));
}

TEST_F(Streams, ReadOnlyAFewBatchesAhead) {
  struct Watch : CallbackImpl {
    void on_train_batch_begin(tahr::Run& /*run*/, int64_t step) override { lead = std::max(lead, made - step); }
    std::atomic<int64_t> made = 0;
    int64_t lead = 0;
  } watch;
  model.fit(GeneratedBatches([&] { return batch(watch.made++ % 6); }),
            {.steps_per_epoch = 200, .callbacks = {watch}, .verbose = 0});
  EXPECT_LE(watch.lead, 4);
}

TEST_F(Streams, MistakesAreNamed) {
  const GeneratedBatches throwing([]() -> Batch { throw std::out_of_range("the user's own"); });
  EXPECT_THROW(model.fit(throwing, {.steps_per_epoch = 1, .verbose = 0}), std::out_of_range);
  EXPECT_TRUE(refuses([&] { model.fit(throwing, {.verbose = 0}); }, {"never ends", "steps_per_epoch"}));
  EXPECT_TRUE(refuses([&] { model.fit(finite(5), {.epochs = 2, .steps_per_epoch = 3, .verbose = 0}); },
                      {"ran dry", "3 batches were wanted", "2 came"}));
  EXPECT_TRUE(refuses([&] { model.fit(finite(5), {.epochs = 2, .verbose = 0}); }, {"only once"}));
  EXPECT_TRUE(
      refuses([&] { model.fit(x, y, {.epochs = 2, .validation_data = finite(2), .verbose = 0}); }, {"only once"}));

  const IndexedBatches uneven(4, [&](int64_t i) { return i == 2 ? Batch{y, y} : batch(i); });
  EXPECT_TRUE(refuses([&] { model.fit(uneven, {.verbose = 0}); }, {"Batch 2", "(24, 2)"}));
  EXPECT_TRUE(refuses([&] { model.evaluate(uneven, {.verbose = 0}); }, {"Batch 2"}));
  EXPECT_TRUE(refuses([&] { predict(model, uneven, {.verbose = 0}); }, {"Batch 2"}));

  const Warnings warnings;
  model.evaluate(finite(2), {.steps = 5, .verbose = 0});
  ASSERT_EQ(warnings.messages.size(), 1);
  EXPECT_NE(warnings.messages[0].find("5 batches were wanted, and 2 came"), std::string::npos);
}

TEST(Buckets, PredictFollowsTheRowsOfASourceThatShuffles) {
  Arrays sequences;
  for (int i = 0; i < 12; ++i) sequences.push_back(Array::full({1 + i * 7 % 5}, i));
  const Array rows = Array({12, 1}, std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const Tensor steps = Input({kAnySize});
  const Model largest(steps, ops::max(steps, {1}, true));
  const BucketedBatches buckets(sequences, {}, {.batch_size = 3, .lengths = {2, 5}});
  const IndexedBatches indexed(12, [&](int64_t i) { return Batch{rows.rows(i, i + 1)}; }, {.shuffle = true});
  EXPECT_EQ(predict(largest, buckets, {.verbose = 0})[0], rows);
  EXPECT_EQ(predict(largest, indexed, {.verbose = 0})[0], rows);
  EXPECT_EQ(predict(largest, ArrayBatches({rows}, 5, true), {.verbose = 0})[0], rows);
}

TEST(Buckets, GiveEachRowOnceInFewShapes) {
  Arrays sequences;
  std::vector<int> lengths = random_ints({101}, 70, 1).to_vector<int>();
  for (const int length : lengths) sequences.push_back(Array::full({length}, 7, DType::Int32));
  const BucketedBatches batches(sequences, Array({101}, lengths), {.batch_size = 8});
  std::set<Shape> shapes;
  std::vector<int> seen;
  for (const auto next = batches.open({.seed = 5}); const std::optional<Batch> batch = next();) {
    shapes.insert(batch->x[0].shape());
    for (int64_t row = 0; const int length : batch->y[0].to_vector<int>()) {
      std::vector<int> expected(length, 7);
      expected.resize(batch->x[0].shape()[1]);
      EXPECT_EQ(batch->x[0].rows(row, row + 1).to_vector<int>(), expected);
      seen.push_back(length);
      ++row;
    }
  }
  EXPECT_TRUE(std::ranges::is_permutation(seen, lengths));
  EXPECT_LE(shapes.size(), 5);
  EXPECT_TRUE(shapes.contains({8, 16}));
  EXPECT_TRUE(refuses([&] { BucketedBatches(sequences, {}, {.lengths = {8, 16}}); }, {"longest bucket takes 16"}));
}

TEST(Buckets, PadTargetsForEachStepAndLeaveOtherArrays) {
  const Array side({2}, {8, 9});
  const std::vector<Batch> rows{{{Array({2}, {1, 2}), side}, Array({2}, {3, 4})},
                                {{Array({1}, {5}), side}, Array({1}, {6})}};
  const BucketOptions options{.lengths = {3, 9}, .shuffle = false, .padding = "pre", .value = -1};
  const Arrays expected{Array({2, 3}, {-1, 1, 2, -1, -1, 5}), Array({2, 2}, {8, 9, 8, 9}),
                        Array({2, 3}, {0, 3, 4, 0, 0, 6})};
  EXPECT_EQ(BucketedBatches::from_rows(rows, options).open({})()->flatten(), expected);
}

}  // namespace
}  // namespace tahr::testing
