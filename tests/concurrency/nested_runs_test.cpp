// A call from inside a callback leaves the running epoch alone.

#include "tests/concurrency/support.h"

namespace tahr::testing {
namespace {

const Array kSteps = random_floats({8, 4}, 2);
const Array kFarTargets = Array::full({8, 4}, 100);

class AfterEachStep : public CallbackImpl {
 public:
  explicit AfterEachStep(std::function<void()> action) : action_(std::move(action)) {}
  void on_train_batch_end(Run&, int64_t, const StepScores&) override { action_(); }
  void on_test_batch_end(Run&, int64_t, const StepScores&) override { action_(); }

 private:
  std::function<void()> action_;
};

History train_with(const Model& model, const Array& x, const std::function<void()>& action) {
  AfterEachStep callback(action);
  return model.fit(
      x, kSteps,
      {.epochs = 2, .batch_size = 2, .validation_split = 0.5, .shuffle = false, .callbacks = {callback}, .verbose = 0});
}

TEST(NestedRuns, ChangeNoScoreOfTheEpochOrItsValidation) {
  const History wanted = train_with(small_regressor(8, 0), kSteps, [] {});
  const double far = small_regressor().test_on_batch(kSteps, kFarTargets)["mae"];
  const std::vector<std::function<double(const Model&)>> calls{
      [](const Model& model) { return model.evaluate(kSteps, kFarTargets, {.batch_size = 4, .verbose = 0})["mae"]; },
      [](const Model& model) { return model.test_on_batch(kSteps, kFarTargets)["mae"]; },
      [](const Model& model) { return model.train_on_batch(kSteps, kFarTargets)["mae"]; },
      [](const Model& model) { return model.fit(kSteps, kFarTargets, {.batch_size = 4, .verbose = 0})["mae"][0]; }};
  for (const auto& call : calls) {
    const Model model = small_regressor(8, 0);
    const History found = train_with(model, kSteps, [&] { EXPECT_NEAR(call(model), far, 1e-3); });
    for (const auto& [name, values] : wanted.history) EXPECT_EQ(found[name], values) << name;
  }
}

TEST(NestedRuns, MayBeOfAnotherModelWithTheSameMetric) {
  const History wanted = train_with(small_regressor(), kSteps, [] {});
  const Metric shared = metrics::MeanAbsoluteError({.name = "mae"});
  const Model other = small_regressor();
  const Model model = small_regressor();
  for (const Model& each : {other, model}) each.compile({.optimizer = SGD(0.05), .loss = "mse", .metrics = {shared}});
  EXPECT_EQ(train_with(model, kSteps, [&] { other.test_on_batch(kSteps, kFarTargets); })["mae"], wanted["mae"]);
}

TEST(NestedRuns, LeaveAStatefulLayerAsTheEpochHadIt) {
  const auto make = [] {
    set_random_seed(1);
    const Sequential model({Input({3, 1}, {.batch_size = 2}), SimpleRNN(4, {.stateful = true})});
    model.compile({.optimizer = SGD(0.05), .loss = "mse"});
    return model;
  };
  const Array x = random_floats({8, 3, 1}, 3);
  const Model model = make();
  const History found = train_with(model, x, [&] {
    const Array first = model.predict_on_batch(x.rows(0, 2));
    // The callback's own calls follow on from each other.
    EXPECT_FALSE(close(model.predict_on_batch(x.rows(0, 2)), first));
  });
  EXPECT_EQ(found["loss"], train_with(make(), x, [] {})["loss"]);

  const Model peeked = make();
  const Model plain = make();
  const auto peek_and_reset = [&] {
    peeked.predict_on_batch(x.rows(0, 2));
    peeked.reset_states();
  };
  EXPECT_EQ(train_with(peeked, x, peek_and_reset)["loss"], train_with(plain, x, [&] { plain.reset_states(); })["loss"]);
}

}  // namespace
}  // namespace tahr::testing
