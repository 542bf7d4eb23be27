// Threads that share a model each get the answer that they would get alone. `make sanitize-threads` runs these too.

#include <atomic>

#include "tahr/runtime/host_op.h"
#include "tests/concurrency/support.h"

namespace tahr::testing {
namespace {

constexpr int kThreads = 4;
const Array kRows = random_floats({16, 4}, 1);

Array targets_of(int thread) { return Array::full({16, 4}, thread); }

TEST(Threads, PredictWithOneModelThatHasNeverRun) {
  const Array wanted = small_regressor().predict_on_batch(kRows);
  const Model model = small_regressor();
  on_threads(kThreads, [&](int thread) {
    for (int turn = 0; turn < 12; ++turn) {
      const int64_t rows = 1 + (thread + turn) % 5;
      const Array x = kRows.rows(0, rows);
      const Array found = turn % 3 == 0   ? model.predict_on_batch(x)
                          : turn % 3 == 1 ? model.predict(x, {.batch_size = 2, .verbose = 0})
                                          : model(x).array();
      EXPECT_TRUE(close(found, wanted.rows(0, rows)));
    }
  });
}

TEST(Threads, GetTheirOwnScores) {
  const Model alone = small_regressor();
  const Model shared = small_regressor();
  on_threads(kThreads, [&](int thread) {
    const Array y = targets_of(thread);
    const std::vector<float> errors = (alone(kRows) - y).array().to_vector();
    double wanted = 0;
    for (const float error : errors) wanted += std::abs(error) / static_cast<double>(errors.size());
    for (int turn = 0; turn < 6; ++turn) {
      EXPECT_NEAR(shared.evaluate(kRows, y, {.batch_size = 2, .verbose = 0})["mae"], wanted, 1e-5);
      EXPECT_NEAR(shared.test_on_batch(kRows, y)["mae"], wanted, 1e-5);
    }
  });
}

TEST(Threads, LeaveTheTrainingThatTheyWatchAsItWouldBe) {
  const auto train = [](const Model& model) {
    return model.fit(kRows, kRows, {.epochs = 6, .batch_size = 2, .shuffle = false, .verbose = 0});
  };
  const Model alone = small_regressor();
  const History wanted = train(alone);
  const Model watched = small_regressor();
  const TemporaryFolder folder;
  std::atomic<bool> is_over = false;
  on_threads(kThreads, [&](int thread) {
    if (thread == 0) {
      const History history = train(watched);
      is_over = true;
      EXPECT_EQ(history["loss"], wanted["loss"]);
      EXPECT_EQ(history["mae"], wanted["mae"]);
    }
    for (int turn = 0; turn < 200 && !is_over; ++turn) {
      if (thread == 1) {
        EXPECT_GT(watched.evaluate(kRows, targets_of(100), {.batch_size = 4, .verbose = 0})["mae"], 90);
      }
      if (thread == 2) watched.predict_on_batch(kRows);
      if (thread == 3) watched.save(folder / "model.keras");
    }
  });
  EXPECT_TRUE(close(watched.get_weights().front(), alone.get_weights().front(), 0));
}

TEST(Threads, ReadAllWeightsFromOneStep) {
  const auto zeros = [] { return Dense(1, {.use_bias = false, .kernel_initializer = "zeros"}); };
  const Tensor start = Input({4});
  // The twins get the same gradient, so they are equal between any two steps.
  const Model model(start, zeros()(start) + zeros()(start));
  model.compile({.optimizer = SGD(0.001), .loss = "mse"});
  const TemporaryFolder folder;
  on_threads(2, [&](int thread) {
    for (int turn = 0; turn < (thread == 0 ? 300 : 10); ++turn) {
      if (thread == 0) {
        model.train_on_batch(kRows, Array::full({16, 1}, 9));
        continue;
      }
      model.save(folder / "model.keras");
      for (const Arrays& weights : {model.get_weights(), load_model(folder / "model.keras").get_weights()}) {
        EXPECT_TRUE(close(weights[0], weights[1], 0));
      }
    }
  });
}

TEST(Threads, BuildAndTrainModelsAroundOneLayer) {
  const Layer trunk = Dense(4, {.trainable = false});
  on_threads(kThreads, [&](int thread) {
    const Tensor start = Input({4});
    const Model model(start, Dense(4)(trunk(start)));
    model.compile({.optimizer = SGD(0.1), .loss = "mse"});
    const History history = model.fit(kRows, targets_of(thread), {.epochs = 3, .verbose = 0});
    EXPECT_LT(history["loss"].back(), history["loss"].front());
  });
  EXPECT_EQ(trunk.weights().size(), 2);
}

TEST(Threads, LoseNoUpdateOfAVariable) {
  const Variable count(Array::zeros({}));
  const auto add = jit([&](const Tensor& change) { count.assign_add(change); });
  on_threads(kThreads, [&](int thread) {
    for (int turn = 0; turn < 25; ++turn) thread % 2 == 0 ? add(1.0F) : count.assign_add(1.0F);
  });
  EXPECT_EQ(count.item(), 100);
  EXPECT_EQ(add.compile_count(), 1);
}

TEST(Threads, LetAGeneratorUseTheModelThatItFeeds) {
  const Model model = small_regressor(8, 0);
  const IndexedBatches batches(6, [&](int64_t) {
    model.evaluate(kRows, targets_of(50), {.verbose = 0});
    return Batch{kRows, model.predict_on_batch(kRows)};
  });
  EXPECT_NEAR(model.fit(batches, {.verbose = 0})["mae"].front(), 0, 1e-6);
}

TEST(Threads, LetAHostOpRunAModelOnAGeneratorThatRunsOne) {
  const Model model = small_regressor();
  const auto twice = [&](const Arrays& x) {
    return Arrays{
        model.predict(IndexedBatches(1, [&](int64_t) { return Batch{model.predict_on_batch(x[0])}; }), {.verbose = 0})};
  };
  const auto step = jit([&](const Tensor& x) { return host_op("twice", twice, {x}, {x.type()}); });
  EXPECT_TRUE(close(step(kRows).front().array(), model(model(kRows)).array()));
}

}  // namespace
}  // namespace tahr::testing
