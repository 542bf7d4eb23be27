// Checkpoints: training on from one equals not having stopped.

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tahr/core/text.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

const Array kX = random_floats({22, 4}, 1);
const Array kY = random_ints({22}, 3, 2);

/// It has no Input, so it has no weights before its first step.
Model resumable_classifier(uint32_t seed, double rate = 0.25) {
  set_random_seed(seed);
  const Sequential trunk({Dense(8, {.activation = "tanh"}), BatchNormalization(), Dropout(rate)});
  const Sequential model({trunk, GaussianNoise(0.1), Dense(3, {.activation = "softmax"})});
  model.compile({.optimizer = Nadam(0.05), .loss = "sparse_categorical_crossentropy", .metrics = {"acc"}});
  return model;
}

/// Hides that the rows are at hand, as a stream does.
struct Stream : ArrayBatches {
  Stream() : ArrayBatches({kX, kY}, 8, true) {}
  const Batch* whole() const override { return nullptr; }
};

History train(const Model& model, Callbacks callbacks, std::optional<int64_t> steps = {}) {
  callbacks.push_back(ReduceLROnPlateau({.monitor = "loss", .factor = 0.5, .patience = 2, .min_delta = 10}));
  callbacks.push_back(
      EarlyStopping({.monitor = "loss", .min_delta = 0.05, .patience = 9, .restore_best_weights = true}));
  return model.fit(Stream(), {.epochs = 4, .steps_per_epoch = steps, .callbacks = callbacks, .verbose = 0});
}

Callback before_step(int count, std::function<void()> action) {
  return LambdaCallback({.on_train_batch_begin = [=](Run&, int64_t) mutable {
    if (count-- == 0) action();
  }});
}

Callback crash_before_step(int count) {
  return before_step(count, [] { fail("crash"); });
}

void expect_same_weights(const Model& actual, const Model& expected) {
  for (size_t i = 0; i < expected.weights().size(); ++i)
    EXPECT_EQ(actual.get_weights().at(i).to_vector(), expected.get_weights()[i].to_vector()) << i;
}

TEST(Backup, ResumingAtAnyStepEqualsNotHavingStopped) {
  for (const std::optional<int64_t> steps : {std::optional<int64_t>(), std::optional<int64_t>(2)}) {
    const Model unbroken = resumable_classifier(1);
    const History expected = train(unbroken, {}, steps);
    for (const int stop : {1, 3, 5, 7}) {
      const TemporaryFolder folder;
      const BackupAndRestore backup(folder / "new/backup", {.save_freq = 1});
      EXPECT_TRUE(
          refuses([&] { train(resumable_classifier(1), {backup, crash_before_step(stop)}, steps); }, {"crash"}));
      const Model resumed = resumable_classifier(2);
      EXPECT_EQ(train(resumed, {backup}, steps).history, expected.history) << stop;
      expect_same_weights(resumed, unbroken);
      EXPECT_TRUE(std::filesystem::is_empty(folder / "new/backup"));
    }
  }
}

TEST(Backup, RefusesAnotherModelOrOtherBatches) {
  const TemporaryFolder folder;
  const BackupAndRestore backup(folder.path(), {.save_seconds = 0});
  EXPECT_TRUE(refuses([&] { train(resumable_classifier(1), {backup, crash_before_step(2)}); }, {"crash"}));
  EXPECT_TRUE(
      refuses([&] { train(resumable_classifier(1, 0.5), {backup}); }, {"different model", "rate 0.5", "latest.keras"}));
  EXPECT_TRUE(refuses([&] { train(resumable_classifier(1), {backup}, 5); }, {"3 steps", "have 5"}));
  const Model other = resumable_classifier(1);
  other.compile({.optimizer = "sgd", .loss = "sparse_categorical_crossentropy"});
  EXPECT_TRUE(refuses([&] { train(other, {backup}); }, {"Nadam", "SGD"}));
}

TEST(Backup, GoesOnWithOtherDevices) {
  const Model unbroken = resumable_classifier(1);
  const History expected = train(unbroken, {});
  const TemporaryFolder folder;
  const BackupAndRestore backup(folder.path(), {.save_freq = 1});
  for (const char* device : {"cpu", "xla-cpu:3", "xla-cpu:2"}) {
    const auto scope = Strategy(device).scope();
    EXPECT_TRUE(refuses([&] { train(resumable_classifier(1), {backup, crash_before_step(2)}); }, {"crash"}));
  }
  const auto scope = Strategy("reference").scope();
  const Model resumed = resumable_classifier(2);
  EXPECT_NEAR(train(resumed, {backup})["loss"].at(3), expected["loss"][3], 1e-4);
  for (size_t i = 0; i < unbroken.weights().size(); ++i)
    EXPECT_TRUE(close(resumed.get_weights()[i], unbroken.get_weights()[i], 1e-3)) << i;
}

/// Counts SIGTERM, as the handler of a program that goes on would.
class Signals : public ::testing::Test {
 protected:
  Signals() { arrived = 0; }
  ~Signals() override { std::signal(SIGTERM, outer); }

  static inline std::atomic<int> arrived;
  void (*const outer)(int) = std::signal(SIGTERM, [](int) { ++arrived; });
  const TemporaryFolder folder;
  const BackupAndRestore backup{folder.path()};
  const std::string path = BackupAndRestore::path_in(folder.path());
};

TEST_F(Signals, WaitForASaveEvenIfTheyArriveTwice) {
  const Callback signal = before_step(1, [] {
    std::raise(SIGTERM);
    std::raise(SIGTERM);
    EXPECT_EQ(arrived, 0);
  });
  EXPECT_TRUE(refuses([&] { train(resumable_classifier(1), {backup, signal, crash_before_step(2)}); }, {"crash"}));
  EXPECT_EQ(arrived, 1);
  EXPECT_EQ(Checkpoint(path).position().step, 2);
}

TEST_F(Signals, ALaterOneDoesNotWait) {
  train(resumable_classifier(1), {backup, before_step(1, [] {
                                    std::raise(SIGTERM);
                                    std::this_thread::sleep_for(std::chrono::seconds(1));
                                    std::raise(SIGTERM);
                                    EXPECT_EQ(arrived, 1);
                                  })});
  EXPECT_EQ(arrived, 1);
}

TEST_F(Signals, KeepTheBackupPastTheEnd) {
  train(resumable_classifier(1), {backup, before_step(11, [] { std::raise(SIGTERM); })});
  EXPECT_EQ(Checkpoint(path).position().epoch, 4);
  EXPECT_TRUE(
      refuses([&] { resumable_classifier(1).fit(Stream(), {.epochs = 3, .callbacks = {backup}, .verbose = 0}); },
              {"past the 3 epochs", "4 or more"}));
  EXPECT_EQ(Checkpoint(path).position().epoch, 4);
}

TEST_F(Signals, DoNotWaitForTheEndOfValidation) {
  struct Preemption : CallbackImpl {
    void on_test_batch_begin(tahr::Run& /*run*/, int64_t step) override {
      if (step == 1) std::raise(SIGTERM);
      if (arrived > 0) fail("crash");
    }
  } preemption;
  const auto fit = [](const Model& model, const Callbacks& callbacks) {
    return model.fit(Stream(), {.epochs = 2, .validation_data = Stream(), .callbacks = callbacks, .verbose = 0});
  };
  const Model unbroken = resumable_classifier(1);
  const History expected = fit(unbroken, {});
  EXPECT_TRUE(refuses([&] { fit(resumable_classifier(1), {backup, preemption}); }, {"crash"}));
  EXPECT_EQ(Checkpoint(path).position().epoch, 0);
  // This run saves before any step of its own, so it has only the backup's word for the shapes of a batch.
  EXPECT_TRUE(refuses([&] { fit(resumable_classifier(2), {backup, crash_before_step(0)}); }, {"crash"}));
  const Model resumed = resumable_classifier(3);
  EXPECT_EQ(fit(resumed, {backup}).history, expected.history);
  expect_same_weights(resumed, unbroken);
}

TEST(Checkpoints, AModelLoadedFromOneTrainsOnAlike) {
  const TemporaryFolder folder;
  const Model unbroken = resumable_classifier(1);
  unbroken.fit(kX, kY,
               {.epochs = 2,
                .batch_size = 8,
                .callbacks = {ModelCheckpoint(folder / "{epoch:02d}/{batch}.keras", {.save_freq = 2})},
                .verbose = 0});
  const Checkpoint checkpoint(folder / "02/1.keras");
  const Model loaded = checkpoint.load_model();
  loaded.fit(kX, kY, {.epochs = 2, .batch_size = 8, .callbacks = {ResumeFrom(checkpoint)}, .verbose = 0});
  expect_same_weights(loaded, unbroken);
}

TEST(Checkpoints, HoldAnOptimizerThatKerasFilesCannot) {
  const TemporaryFolder folder;
  const auto frozen_after_compile = [](uint32_t seed) {
    const Model model = resumable_classifier(seed);
    model.build(Shape{kAnySize, 4});
    model.get_layer(0).set_trainable(false);
    return model;
  };
  const Model model = frozen_after_compile(1);
  model.train_on_batch(kX, kY);
  save_checkpoint(model, folder / "a.keras", "mine");
  const Model other = frozen_after_compile(2);
  Checkpoint(folder / "a.keras").restore(other);
  for (const Model& each : {model, other}) each.train_on_batch(kX, kY);
  expect_same_weights(other, model);
  EXPECT_EQ(Checkpoint(folder / "a.keras").notes(), Config("mine"));
  model.save(folder / "plain.h5");
  EXPECT_TRUE(refuses([&] { Checkpoint(folder / "plain.h5"); }, {"load_model"}));
}

TEST(ModelCheckpoints, KeepTheBestAndNameTheirScores) {
  const TemporaryFolder folder;
  const Callback score = LambdaCallback({.on_epoch_end = [](tahr::Run&, int64_t epoch, Scores& scores) {
    scores.entry("mine") = std::vector{2.0, 1.0, 3.5, 3.0}[epoch];
  }});
  const ModelCheckpoint best(folder / "{epoch}-{mine:.1f}.weights.h5",
                             {.monitor = "mine", .save_best_only = true, .save_weights_only = true, .mode = "max"});
  train(resumable_classifier(1), {score, best});
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  EXPECT_EQ(join(names), "1-2.0.weights.h5, 3-3.5.weights.h5");
  EXPECT_EQ(best.best(), 3.5);
  EXPECT_TRUE(refuses([] { ModelCheckpoint("model.ckpt"); }, {".keras"}));
  EXPECT_TRUE(refuses([] { ModelCheckpoint("a.keras", {.save_freq = 0}); }, {"save_freq"}));
  EXPECT_TRUE(
      refuses([&] { train(resumable_classifier(1), {ModelCheckpoint(folder / "{los}.keras")}); }, {"'los'", "'loss'"}));
  EXPECT_TRUE(
      refuses([&] { train(resumable_classifier(1), {ModelCheckpoint(folder / "{loss:d}.keras")}); }, {"loss:d"}));
}

}  // namespace
}  // namespace tahr::testing
