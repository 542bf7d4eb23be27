#include <filesystem>

#include "tahr/core/atomic_file.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/dropout.h"
#include "tahr/nn/layers/embedding.h"
#include "tahr/nn/layers/input.h"
#include "tahr/runtime/random.h"
#include "tahr/train/callbacks.h"
#include "tahr/train/checkpoint_callbacks.h"
#include "tahr/tune/space_file.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

Model small_model(HyperParameters& hp) {
  const Sequential model({Dense(hp.Int("units", 2, 16), {.activation = "tanh"}), Dropout(0.1), Dense(1)});
  const Optimizer optimizer = hp.Choice("optimizer", {"ADAM", "RMSprop", "sgd"});
  optimizer.set_learning_rate(hp.Float("rate", 0.01, 0.1, {.sampling = "log"}));
  model.compile({.optimizer = optimizer, .loss = "mse", .metrics = {"mae"}});
  return model;
}

/// Passes through the tuner as a kill would, because it is no std::exception.
struct Kill {};

struct Search : ::testing::Test {
  TunerOptions in(const std::string& name) const { return {.directory = folder / name, .seed = 3}; }

  std::vector<std::string> models_in(const std::string& name) const {
    std::vector<std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder / name + "/models")) {
      files.push_back(entry.path().filename());
    }
    return files;
  }

  const TemporaryFolder folder;
  const Array x = random_floats({40, 1}, 1);
  const Array y = x;
  FitOptions options{.batch_size = 10, .validation_split = 0.25, .verbose = 0};
};

std::string outcome(const Tuner& tuner) {
  std::string text;
  for (const Trial& trial : tuner.trials()) text += trial.to_config().set("seconds", 0).dump() + "\n";
  return text;
}

TEST_F(Search, PromotesTheBestAsIfTrainingNeverPaused) {
  const Hyperband tuner(small_model, in("s"), {.max_epochs = 10});
  const std::string draft = folder / "s/models/.tahr-1-2.partial.abcdef.part";
  std::filesystem::create_directories(folder / "s/models");
  write_file(draft, "left by a kill");
  std::filesystem::last_write_time(draft, std::filesystem::last_write_time(draft) - std::chrono::hours(2));
  size_t most_checkpoints = 0;
  tuner.search(
      [&](TrialFit& trial) {
        trial.model.fit(x, y, trial.options);
        if (!trial.trial) return;
        const auto is_checkpoint = [](const std::string& name) { return name.ends_with("checkpoint.keras"); };
        most_checkpoints = std::max<size_t>(most_checkpoints, std::ranges::count_if(models_in("s"), is_checkpoint));
      },
      options);
  ASSERT_EQ(tuner.trials().size(), 30);
  EXPECT_EQ(most_checkpoints, 5);
  EXPECT_EQ(models_in("s").size(), 5);
  const std::vector<const Trial*> winners = best_of(tuner.trials(), tuner.objective(), 4, 0);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(tuner.trials()[12 + i].parent, winners[i]->id);

  const Trial& last = tuner.trials()[16];
  EXPECT_EQ(last.epochs_text(), "5-10");
  set_random_seed(last.seed);
  HyperParameters hp = last.hyperparameters();
  options.epochs = 10;
  const std::vector<double> straight = small_model(hp).fit(x, y, options)["val_loss"];
  EXPECT_EQ(last.history["val_loss"], std::vector(straight.begin() + 4, straight.end()));

  const Hyperband reopened(small_model, in("s"), {.max_epochs = 10});
  const Scores scores = reopened.get_best_models().front().evaluate(x.rows(30, 40), y.rows(30, 40), {.verbose = 0});
  EXPECT_EQ(scores["loss"], tuner.get_best_trials().front().score);
  for (const Trial& trial : tuner.trials()) EXPECT_LE(scores["loss"], std::ranges::min(trial.history["val_loss"]));
  EXPECT_TRUE(refuses([&] { reopened.get_best_models(6); }, {"keep_best"}));
}

TEST_F(Search, ResumesToTheSameEnd) {
  const Warnings warnings;
  options.callbacks = {EarlyStopping({.min_delta = 0.05, .restore_best_weights = true})};
  const Hyperband unbroken(small_model, in("a"), {.max_epochs = 4, .factor = 2});
  unbroken.search(x, y, options);
  int steps_left = 0;
  options.callbacks.emplace_back(LambdaCallback({.on_train_batch_begin = [&](tahr::Run&, int64_t) {
    if (--steps_left < 0) throw Kill();
  }}));
  for (int kills = 0;; ++kills) {
    const Hyperband broken(small_model, in("b"), {.max_epochs = 4, .factor = 2});
    try {
      steps_left = 13 + kills;
      broken.search(x, y, options);
    } catch (const Kill&) {
      continue;
    }
    EXPECT_GE(kills, 3);
    EXPECT_EQ(warnings.messages, std::vector<std::string>());
    EXPECT_EQ(outcome(broken), outcome(unbroken));
    EXPECT_EQ(broken.get_best_models()[0].get_weights(), unbroken.get_best_models()[0].get_weights());
    break;
  }
}

TEST_F(Search, MarksFailuresAndTriesEachCombinationOnce) {
  const Warnings warnings;
  const auto build = [](HyperParameters& hp) {
    const std::string fate = hp.Choice("fate", {"throws", "diverges", "<b>learns"});
    if (fate == "throws") throw std::runtime_error("no <luck>");
    const Sequential model(
        {Input({1}),
         Dense(1, {.use_bias = hp.Boolean("bias", {.parent_name = "fate", .parent_values = "<b>learns"})})});
    model.compile({.optimizer = "sgd", .loss = "mse"});
    model.optimizer().set_learning_rate(fate == "diverges" ? 1e30 : 0.1);
    return model;
  };
  const RandomSearch tuner(build, in("s"), {.max_trials = 50});
  tuner.search(x, y, options);
  EXPECT_EQ(tuner.trials().size(), 4);
  ASSERT_EQ(tuner.get_best_trials(4).size(), 2);
  EXPECT_EQ(tuner.get_best_hyperparameters(4)[1].get("fate"), Config("<b>learns"));
  const std::string report = contents(folder / "s/report.html");
  for (const char* part : {"It diverged", "no &#60;luck", "val_loss against bias", "<polyline"}) {
    EXPECT_NE(report.find(part), std::string::npos) << part;
  }
  EXPECT_EQ(report.find("<b>learns"), std::string::npos);
}

TEST_F(Search, UsesTheStrategyOfItsScopeOrArgument) {
  const auto device_of = [&](const Tuner& tuner) {
    tuner.search(x, y, options);
    return tuner.trials().front().device;
  };
  const auto made_in_scope = [&](const TunerOptions& given) {
    const auto scope = Strategy("reference").scope();
    return RandomSearch(small_model, given, {1});
  };
  EXPECT_EQ(device_of(made_in_scope(in("made"))), "reference");
  EXPECT_EQ(device_of(made_in_scope({.directory = folder / "given", .strategy = Strategy("cpu")})), "cpu");
  const RandomSearch outside(small_model, in("searched"), {1});
  const auto scope = Strategy("reference").scope();
  EXPECT_EQ(device_of(outside), "reference");
}

TEST_F(Search, HoldsNoModelAndRenewsCallbacks) {
  struct Counter : CallbackImpl {
    void on_epoch_end(tahr::Run& /*run*/, int64_t /*epoch*/, Scores& scores) override {
      scores.entry("count") = ++count;
    }
    State state() const override { return {count}; }
    void restore(const State& state) override { count = static_cast<int>(state.values.as_int()); }
    int count = 0;
  } counter;
  std::weak_ptr<LayerImpl> previous;
  const auto build = [&](HyperParameters& hp) {
    EXPECT_TRUE(previous.expired());
    const Model model = small_model(hp);
    previous = Layer(model).impl().weak_from_this();
    return model;
  };
  const RandomSearch tuner(build, {.objective = {"count", "max", true}, .directory = folder / "s"}, {3});
  tuner.search(x, y, {.epochs = 2, .callbacks = {counter}, .verbose = 0});
  for (const Trial& trial : tuner.trials()) EXPECT_EQ(trial.score, 2);
  EXPECT_EQ(counter.count, 0);
}

TEST_F(Search, RefusesMistakesBeforeTheFirstTrial) {
  const auto search = [&](const HyperModel& build, const SearchObjective& objective) {
    return [=, this] { Hyperband(build, {.objective = objective, .directory = folder / "s"}).search(x, y, options); };
  };
  const auto hidden_range = [](HyperParameters& hp) {
    if (hp.Choice("kind", {1, 2, 3}) == 3) hp.Int("width", 128, 24);
    return small_model(hp);
  };
  const auto embeds = [](HyperParameters&) {
    const Sequential model({Embedding(2, 1)});
    model.compile({.loss = "mse"});
    return model;
  };
  EXPECT_TRUE(refuses(search(hidden_range, "val_loss"), {"'width'", "128", "24"}));
  EXPECT_TRUE(refuses(search(small_model, {"val_accuracy", "max"}), {"val_accuracy", "loss, mae, val_loss, val_mae"}));
  EXPECT_TRUE(refuses(search(embeds, "val_loss"), {"input_dim"}));
  options.validation_split = 0;
  EXPECT_TRUE(refuses(search(small_model, "val_loss"), {"validation_split"}));
  EXPECT_FALSE(std::filesystem::exists(folder / "s"));
}

TEST_F(Search, GuardsItsFolder) {
  const RandomSearch first(small_model, in("s"), {1});
  const auto again = [&](const TunerOptions& given) {
    return [=, this] { RandomSearch(small_model, given, {2}).search(x, y, options); };
  };
  first.search(
      [&](TrialFit& trial) {
        if (trial.trial) {
          EXPECT_TRUE(refuses(again(in("s")), {"Another search is running"}));
        }
        trial.model.fit(x, y, trial.options);
      },
      options, {x, y});
  again(in("s"))();
  EXPECT_EQ(RandomSearch(small_model, in("s")).trials().size(), 2);
  TunerOptions other = in("s");
  other.hyperparameters.Fixed("units", 3);
  EXPECT_TRUE(refuses(again(other), {"another search", "'units'", "overwrite"}));
  EXPECT_TRUE(refuses(again({.objective = "val_mae", .directory = folder / "s"}), {"another search", "val_mae"}));
  write_file(folder / "s/trials/0001.json", R"({"format_version": 2, "id": 1})");
  EXPECT_TRUE(refuses(again(in("s")), {"0001.json", "format 2"}));

  write_file(folder / "s/models/mine.keras", "kept");
  other.overwrite = true;
  again(other)();
  EXPECT_EQ(RandomSearch(small_model, in("s")).get_best_hyperparameters()[0].get("units"), Config(3));
  EXPECT_EQ(contents(folder / "s/models/mine.keras"), "kept");
}

TEST_F(Search, ResumesOnlyTheSameJob) {
  RandomSearch(small_model, in("s"), {1}).search(x, y, options);
  const auto again = [&](const HyperModel& build, const Array& targets, const FitOptions& given) {
    return [=, this] { RandomSearch(build, in("s"), {2}).search(x, targets, given); };
  };
  const auto other_loss_with_sgd = [](HyperParameters& hp) {
    const Model model = small_model(hp);
    if (hp.get("optimizer") == Config("sgd")) model.compile({.optimizer = model.optimizer(), .loss = "huber"});
    return model;
  };
  FitOptions larger = options;
  larger.batch_size = 20;
  EXPECT_TRUE(refuses(again(small_model, y, larger), {"another search", "batch size is 10", "20", "overwrite"}));
  EXPECT_TRUE(refuses(again(small_model, random_floats({40, 1}, 2), options), {"training data"}));
  EXPECT_TRUE(refuses(again(other_loss_with_sgd, y, options), {"optimizer=sgd", "loss", "Huber"}));
  again(small_model, y, options)();
  EXPECT_EQ(RandomSearch(small_model, in("s")).trials().size(), 2);
}

TEST_F(Search, TakesTheScoresThatTheTrainerGives) {
  const RandomSearch tuner(small_model, {.objective = {"folds", "max"}, .directory = folder / "s"}, {2});
  const auto train = [&](TrialFit& trial) {
    trial.model.fit(x, y, trial.options);
    trial.scores = {{1}, {2 + static_cast<double>(trial.trial.value_or(0))}};
  };
  tuner.search(train, options);
  EXPECT_EQ(tuner.trials()[0].score, 1.5);
  EXPECT_EQ(tuner.get_best_trials().front().score, 2);
  EXPECT_EQ(tuner.get_best_models().front().evaluate(x.rows(30, 40), y.rows(30, 40), {.verbose = 0})["loss"],
            tuner.trials()[1].history["val_loss"].back());
}

TEST_F(Search, KeepsTheBestOfAllTrialsInACheckpointsFile) {
  const std::string path = folder / "best.keras";
  for (const int64_t trials : {2, 3, 4, 5}) {
    options.callbacks = {ModelCheckpoint(path, {.save_best_only = true, .initial_value_threshold = 100})};
    const RandomSearch tuner(small_model, in("s"), {trials});
    tuner.search(x, y, options);
    EXPECT_EQ(load_model(path).get_weights(), tuner.get_best_models().front().get_weights()) << trials;
  }
  options.callbacks = {BackupAndRestore(folder / "backup")};
  EXPECT_TRUE(refuses([&] { RandomSearch(small_model, in("t")).search(x, y, options); }, {"BackupAndRestore"}));
}

TEST_F(Search, ReadsRangesAnywhereInASpaceFile) {
  write_file(folder / "space.json", R"({"input": {"shape": [null, 3]},
    "layers": [{"class_name": "Bidirectional", "config": {"layer":
                  {"class_name": {"name": "cell", "choice": ["LSTM", "GRU"]}, "config": {"units": 2}}}},
               {"name": "head", "choice": [null, [{"class_name": "ReLU"},
                  {"class_name": "Dense", "config": {"units": {"name": "width", "int": [4, 9]}}}]]}],
    "compile": {"optimizer": "SGD", "learning_rate": {"name": "rate", "float": [0.25, 0.5]}, "loss": "mse"}})");
  const SpaceFile space(folder / "space.json");
  const HyperParameters defaults;
  EXPECT_EQ(space(defaults).outputs()[0].shape().back(), 4);
  EXPECT_EQ(values_text(defaults.values()), "cell=LSTM head=null rate=0.25");
  const Model last = space(HyperParameters([](const HyperParameter& parameter) { return parameter.value_at(1); }));
  EXPECT_EQ(last.outputs()[0].shape().back(), 9);
  EXPECT_EQ(last.optimizer().learning_rate(), 0.5);
}

}  // namespace
}  // namespace tahr::testing
