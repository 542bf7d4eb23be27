#include "tahr/train/callbacks.h"

#include <cmath>

#include "tahr/core/atomic_file.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/optimizers.h"
#include "tahr/train/fit.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::refuses;

/// Its one weight climbs by the learning rate with each epoch of one step.
Model climber(const Optimizer& optimizer = SGD(1.0)) {
  const Sequential model({Input({1}), Dense(1, {.use_bias = false, .kernel_initializer = "zeros"})});
  model.compile({.optimizer = optimizer, .loss = "mae"});
  return model;
}

double height(const Model& model) { return model.get_weights().front().item(); }

/// Trains with `callback` after one that reports `script` as the score `name`, and throws when the script runs out.
History climb(const Model& model, const Callback& callback, const std::vector<double>& script, int64_t epochs = 0,
              const std::string& name = "test_loss") {
  const LambdaCallback scripted({.on_epoch_end = [&](Run&, int64_t epoch, Scores& scores) {
    if (epoch == std::ssize(script)) throw InputError("Interrupted.");
    scores.entry(name) = script[epoch];
  }});
  return model.fit(
      Array::full({1, 1}, 1), Array::full({1, 1}, 100),
      {.epochs = epochs > 0 ? epochs : std::ssize(script), .callbacks = {scripted, callback}, .verbose = 0});
}

TEST(EarlyStopping, WaitsAsLongAsItsOptionsSay) {
  const std::vector<double> script{5, 4, 3.9, 4, 4, 2, 3, 3, 3, 3};
  const std::vector<std::pair<EarlyStoppingOptions, int64_t>> cases{{{}, 3},
                                                                    {{.patience = 2}, 4},
                                                                    {{.patience = 3}, 8},
                                                                    {{.min_delta = 0.5, .patience = 2}, 3},
                                                                    {{.patience = 2, .mode = "max"}, 2},
                                                                    {{.patience = 3, .baseline = 1}, 3},
                                                                    {{.patience = 1, .start_from_epoch = 4}, 6}};
  for (auto [options, last] : cases) {
    options.monitor = "test_loss";
    const EarlyStopping stopping(options);
    EXPECT_EQ(climb(climber(), stopping, script).epoch.back(), last);
    EXPECT_EQ(stopping.stopped_epoch(), last);
  }
}

TEST(EarlyStopping, RestoresTheBestWeightsHoweverTrainingEnds) {
  const std::vector<double> script{NAN, 1, 2, NAN};
  for (const auto& [patience, epochs] : {std::pair{1, 4}, {9, 4}, {9, 5}}) {
    const Model model = climber();
    const EarlyStopping stopping({.monitor = "test_loss", .patience = patience, .restore_best_weights = true});
    EXPECT_EQ(refuses([&] { climb(model, stopping, script, epochs); }, {"Interrupted"}), epochs == 5);
    EXPECT_EQ(height(model), 2);
    EXPECT_EQ(stopping.best_epoch(), 1);
  }
}

TEST(Callbacks, TellOfAScoreThatTheyCannotUse) {
  const testing::Warnings warnings;
  EXPECT_TRUE(refuses([] { climb(climber(), EarlyStopping(), {1, 2, 3}); }, {"no validation data", "No epoch"}));
  EXPECT_TRUE(
      refuses([] { climb(climber(), ReduceLROnPlateau({.monitor = "los"}), {1, 2}); }, {"'loss', 'test_loss'"}));
  EXPECT_EQ(warnings.messages.size(), 2);
  EXPECT_TRUE(refuses([] { climb(climber(), EarlyStopping({.monitor = "odd"}), {1}, 1, "odd"); }, {"odd", "mode"}));
  EXPECT_TRUE(refuses([] { EarlyStopping({.mode = "least"}); }, {"mode", "least"}));
  EXPECT_TRUE(refuses([] { ReduceLROnPlateau({.factor = 2}); }, {"factor"}));
  const Model scheduled = climber(SGD(schedules::CosineDecay({1, 10})));
  EXPECT_TRUE(refuses([&] { climb(scheduled, ReduceLROnPlateau({.monitor = "loss"}), {1}); }, {"schedule"}));
  EXPECT_EQ(height(scheduled), 0);
}

TEST(ReduceLROnPlateau, CoolsDownAndStopsAtItsLimit) {
  const ReduceLROnPlateau reduce(
      {.monitor = "test_loss", .factor = 0.5, .patience = 1, .cooldown = 2, .min_lr = 0.375});
  const Model model = climber();
  const std::vector<double> rates{1, 1, 1, 0.5, 0.5, 0.375, 0.375, 0.375};
  EXPECT_EQ(climb(model, reduce, {2, 1, 1, 1, 1, 1, 1, 1})["learning_rate"], rates);
  EXPECT_EQ(height(model), 5.125);
}

TEST(LearningRateScheduler, SetsEachEpochsRate) {
  const Model model = climber();
  climb(model, LearningRateScheduler([](int64_t epoch) { return 2.0 * static_cast<double>(epoch); }), {0, 0, 0});
  EXPECT_EQ(height(model), 6);
  const History history = climb(model, LearningRateScheduler([](int64_t, double rate) { return rate / 2; }), {0, 0});
  EXPECT_EQ(history["learning_rate"], (std::vector<double>{2, 1}));
}

TEST(Callbacks, GoOnFromTheirState) {
  const testing::TemporaryFolder folder;
  const std::vector<double> script{3, 1, 2, 2, 2, 2, 2};
  const auto train = [&](int64_t pause) {
    const Model model = climber();
    std::vector<CallbackImpl::State> states;
    for (const auto& [first, end] : {std::pair<int64_t, int64_t>{0, pause}, {pause, 7}}) {
      const Callbacks callbacks{
          LambdaCallback(
              {.on_epoch_end = [&](tahr::Run&, int64_t at, Scores& all) { all.entry("test_loss") = script[at]; }}),
          ReduceLROnPlateau({.monitor = "test_loss", .factor = 0.5, .patience = 2}), CSVLogger(folder / "log.csv"),
          EarlyStopping({.monitor = "test_loss", .patience = 4}),
          LambdaCallback({.on_train_begin = [&](tahr::Run& run) {
            for (size_t i = 0; i < states.size(); ++i) run.callbacks[i].impl().restore(states[i]);
          }})};
      model.fit(Array::full({1, 1}, 1), Array::full({1, 1}, 100),
                {.epochs = end, .initial_epoch = first, .callbacks = callbacks, .verbose = 0});
      states.clear();
      for (const Callback& callback : callbacks) states.push_back(callback.impl().state());
    }
    return testing::contents(folder / "log.csv");
  };
  const std::string unbroken = train(0);
  EXPECT_TRUE(unbroken.ends_with("\r\n5,0.5,95.5,2\r\n")) << unbroken;
  EXPECT_EQ(train(3), unbroken);
}

TEST(CSVLogger, KeepsNamesAsTextAndColumnsInLine) {
  const testing::TemporaryFolder folder;
  const std::string path = folder / "log.csv";
  const Model model = climber();
  climb(model, CSVLogger(path, {.separator = ";"}), {-0.5}, 1, "=A1;\"x\"");
  climb(model, CSVLogger(path, {.separator = ";", .append = true}), {7});
  EXPECT_EQ(testing::contents(path), "epoch;\"'=A1;\"\"x\"\"\";loss;test_loss\r\n0;-0.5;100;NA\r\n0;NA;99;7\r\n");

  write_file(path, "name,age\n");
  EXPECT_TRUE(refuses([&] { climb(model, CSVLogger(path, {.append = true}), {1}); }, {"log.csv", "epoch"}));
  EXPECT_TRUE(refuses([&] { climb(model, CSVLogger(folder / "no/log.csv"), {1}); }, {"log.csv"}));
  EXPECT_EQ(height(model), 2);
}

TEST(TerminateOnNaN, EndsAtTheStepThatWentWrong) {
  const testing::Warnings warnings;
  const Model model = climber();
  const Array x({4, 1}, {1.F, NAN, 1.F, 1.F});
  model.fit(x, x, {.epochs = 3, .batch_size = 1, .shuffle = false, .callbacks = {TerminateOnNaN()}, .verbose = 0});
  EXPECT_EQ(model.optimizer().iterations(), 2);
  EXPECT_NE(warnings.messages.front().find("step 2 of epoch 1"), std::string::npos);
  EXPECT_THROW(model.fit(x, x, {.callbacks = {TerminateOnNaN({.raise_error = true})}, .verbose = 0}), Error);
}

}  // namespace
}  // namespace tahr
