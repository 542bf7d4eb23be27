// What opening and saving keeps, and what it refuses to take for something else.

#include <cmath>

#include "tahr/core/atomic_file.h"
#include "tahr/formats/compile_state.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

const Array kRows = random_floats({8, 3}, 1);

Sequential trained_pair(const Optimizer& optimizer) {
  const Sequential model({Input({3}), Dense(3, {.name = "base"}), Dense(3, {.name = "head"})});
  model.compile({.optimizer = optimizer, .loss = "mse"});
  model.train_on_batch(kRows, kRows);
  return model;
}

/// Unpacks the model into `folder` as if Keras of that version had written it, with `edit` applied to each dictionary.
void unpack_edited(const Model& model, const TemporaryFolder& folder, const std::function<void(Config&)>& edit,
                   const char* version = "3.16.0") {
  model.save(folder / "source.keras");
  KerasFile file = KerasFile::open(folder / "source.keras");
  for (auto& [path, object] : file.weights) object.lists.clear();
  write_file(folder / "metadata.json", Config::dict({{"keras_version", version}}).dump());
  write_hdf5_file(folder / "model.weights.h5", file.weights);
  write_file(folder / "config.json", legacy::rewritten(file.model, [&](Config& value) {
                                       if (value.is_dict()) edit(value);
                                       return false;
                                     }).dump());
}

Model reopened(const Model& model, const std::string& path) {
  model.save(path);
  return load_model(path);
}

Arrays state_of(const Model& model) {
  Arrays state;
  for (const Variable& variable : model.optimizer().variables()) state.push_back(variable.array());
  return state;
}

Config authors_function(const char* name) {
  return Config::dict({{"module", {}}, {"class_name", "function"}, {"config", name}, {"registered_name", "function"}});
}

TEST(Keeping, TheStateOfWeightsThatWereFrozenAfterTraining) {
  const TemporaryFolder folder;
  const Warnings warnings;
  const Model model = trained_pair(Adam(0.1));
  model.get_layer("base").set_trainable(false);
  for (const char* name : {"a.keras", "a.h5"}) EXPECT_EQ(state_of(reopened(model, folder / name)), state_of(model));
  // Keras gets the two counters, and the two slots of each weight of the head.
  EXPECT_EQ(numbered_arrays(KerasFile::open(folder / "a.keras").weights, kOptimizerGroup).size(), 6U);
  EXPECT_EQ(warnings.messages.size(), 0U);
}

TEST(Keeping, AStateThatDoesNotFitStopsTheTrainingAndIsSavedAgain) {
  const TemporaryFolder folder;
  unpack_edited(trained_pair(Adam(0.1)), folder, [](Config& value) {
    if (value.contains("amsgrad")) value.set("amsgrad", true);
  });
  const Model loaded = reopened(load_model(folder.path()), folder / "again.keras");
  EXPECT_TRUE(refuses([&] { loaded.train_on_batch(kRows, kRows); }, {"state", "--optimizer"}));
  const KerasFile again = KerasFile::open(folder / "again.keras");
  EXPECT_EQ(again.model["compile_config"]["optimizer"]["class_name"], Config("Adam"));
  EXPECT_EQ(numbered_arrays(again.weights, kOptimizerGroup).size(), 10U);
}

TEST(Keeping, LoadWeightsTakesNoStateFromAnotherKindOfOptimizer) {
  const TemporaryFolder folder;
  trained_pair(RMSprop()).save_weights(folder / "a.weights.h5");
  const Model model = trained_pair(SGD({.momentum = 0.9}));
  const Arrays before = state_of(model);
  model.save_weights(folder / "own.weights.h5");
  model.load_weights(folder / "a.weights.h5");
  model.test_on_batch(kRows, kRows);
  EXPECT_TRUE(refuses([&] { model.train_on_batch(kRows, kRows); }, {"RMSprop", "SGD", "skip_mismatch"}));
  EXPECT_EQ(state_of(reopened(model, folder / "b.keras")), before);

  const Warnings warnings;
  load_weights(model, folder / "a.weights.h5", {.skip_mismatch = true});
  EXPECT_EQ(state_of(model), before);
  model.load_weights(folder / "a.weights.h5");
  model.load_weights(folder / "own.weights.h5");
  model.train_on_batch(kRows, kRows);
  EXPECT_EQ(model.optimizer().iterations(), 2);
}

TEST(Keeping, TheWeightsThatDecaySpares) {
  const TemporaryFolder folder;
  const AdamW optimizer({.learning_rate = 0.1, .weight_decay = 0.5});
  optimizer.exclude_from_weight_decay({}, {"bias"});
  const Model model = trained_pair(optimizer);
  const Model loaded = reopened(model, folder / "a.keras");
  for (const Model& each : {model, loaded}) each.train_on_batch(kRows, kRows);
  EXPECT_EQ(loaded.get_weights(), model.get_weights());
}

TEST(Keeping, SettingsThatCannotBeCompiled) {
  const TemporaryFolder folder;
  const Warnings warnings;
  const Config nested = Config::parse(R"({"elsewhere": ["mse", "mae"]})");
  unpack_edited(trained_pair(Adam()), folder, [&](Config& value) {
    if (value.contains("loss")) value.set("loss", nested);
  });
  reopened(load_model(folder.path()), folder / "a.h5").save(folder / "b.keras");
  const KerasFile again = KerasFile::open(folder / "b.keras");
  EXPECT_EQ(again.compile["loss"], nested);
  EXPECT_EQ(numbered_arrays(again.weights, kOptimizerGroup).size(), 10U);
}

TEST(Keeping, AnUnknownInitializerWhichOnlyFreshWeightsMiss) {
  const TemporaryFolder folder;
  const Sequential model({Input({2, 3}), Bidirectional(GRU(2))});
  unpack_edited(model, folder, [](Config& value) {
    if (value["class_name"] == "Orthogonal") value.set("class_name", "Spiral").set("module", {});
  });
  const Model loaded = reopened(load_model(folder.path()), folder / "again.keras");
  EXPECT_EQ(loaded.get_weights(), model.get_weights());
  EXPECT_TRUE(refuses([&] { clone_model(loaded).get_weights(); }, {"recurrent_initializer", "Spiral"}));
}

TEST(Keeping, TheAttributesAndArraysThatWereAddedToAnH5File) {
  const TemporaryFolder folder;
  trained_pair(Adam()).save(folder / "a.h5");
  Hdf5Contents contents = KerasFile::open(folder / "a.h5").weights;
  contents[""].texts["author"] = "Ada";
  contents["scaler/mean"].array = StoredArray::of(kRows);
  write_hdf5_file(folder / "b.h5", contents);
  reopened(load_model(folder / "b.h5"), folder / "c.keras").save(folder / "d.h5");
  const KerasFile again = KerasFile::open(folder / "d.h5");
  EXPECT_EQ(again.weights.at("").texts.at("author"), "Ada");
  EXPECT_EQ(again.weights.at("scaler/mean").array.read(), kRows);
}

TEST(Keeping, TheOldNadamsPace) {
  const TemporaryFolder folder;
  const Sequential model({Input({1}), Dense(1, {.use_bias = false, .kernel_initializer = "ones"})});
  model.compile({.optimizer = Nadam(0.1), .loss = "mse"});
  const auto with_decay = [](Config& value) {
    if (value.contains("beta_1")) value.set("decay", 0.004);
  };
  unpack_edited(model, folder, with_decay, "2.10.0");
  const Model loaded = reopened(load_model(folder.path()), folder / "again.keras");
  loaded.train_on_batch(Array::full({1, 1}, 1), Array::zeros({1, 1}));
  // Dozat's first step, in which the gradient's size cancels.
  const auto momentum = [](int step) { return 0.9 * (1 - 0.5 * std::pow(0.96, 0.004 * step)); };
  const double step = 1 + momentum(2) * 0.1 / (1 - momentum(1) * momentum(2));
  EXPECT_NEAR(loaded.get_weights()[0].item(), 1 - 0.1 * step, 1e-5);
  EXPECT_FALSE(KerasFile::open(folder / "again.keras")
                   .model["compile_config"]["optimizer"]["config"]
                   .contains("schedule_decay"));
}

TEST(Keeping, KerasIsNotOfferedSettingsThatLackAnAddedLoss) {
  const TemporaryFolder folder;
  const Warnings warnings;
  const Tensor x = Input({3});
  const Tensor y = Dense(3)(x);
  const Model model(x, y);
  model.add_loss(ops::mean(y * y));
  model.compile({.loss = "mse"});
  EXPECT_EQ(reopened(model, folder / "a.keras").test_on_batch(kRows, kRows), model.test_on_batch(kRows, kRows));
  EXPECT_EQ(KerasFile::open(folder / "a.keras").model["compile_config"], Config::dict());
}

TEST(Options, ThatWouldChangeTheResultAreRefusedByName) {
  const TemporaryFolder folder;
  const Sequential model({Input({4, 2}), DepthwiseConv1D({2})});
  const std::pair<const char*, Config> cases[] = {
      {"groups", 2}, {"dtype", "int8_from_float32"}, {"dtype", "int32"}, {"activation", authors_function("gelu")}};
  for (const auto& [option, given] : cases) {
    unpack_edited(model, folder, [&, option = option, given = given](Config& value) {
      if (value.contains("depth_multiplier")) value.set(option, given);
    });
    EXPECT_TRUE(refuses([&] { load_model(folder.path()); }, {given.is_dict() ? "author's own" : option}));
  }
}

TEST(Options, ALossOrOptimizerOfTheAuthorsIsNotTakenForTahrsOfThatName) {
  const TemporaryFolder folder;
  unpack_edited(trained_pair(Adam()), folder, [](Config& value) {
    if (value.contains("loss")) value.set("loss", authors_function("dice"));
  });
  const Model again = reopened(load_model(folder.path()), folder / "again.keras");
  EXPECT_TRUE(refuses([&] { again.test_on_batch(kRows, kRows); }, {"'dice' is the author's own"}));
  EXPECT_EQ(KerasFile::open(folder / "again.keras").model["compile_config"]["loss"], authors_function("dice"));
  unpack_edited(trained_pair(Adam()), folder, [](Config& value) {
    if (value["class_name"] == "Adam") value.set("module", "my_optimizers");
  });
  EXPECT_TRUE(refuses([&] { load_model(folder.path()).train_on_batch(kRows, kRows); }, {"'Adam' is the author's own"}));
}

TEST(Options, AModelOfTheAuthorsClassOpensAsAPlainOneOnlyOnRequest) {
  const TemporaryFolder folder;
  const Tensor x = Input({3});
  const Model model(x, Dense(2)(x));
  unpack_edited(model, folder, [](Config& value) {
    if (value["class_name"] == "Functional") value.set("class_name", "Distiller").set("module", {});
  });
  EXPECT_TRUE(refuses([&] { load_model(folder.path()); }, {"Distiller", "train_step"}));
  EXPECT_EQ(load_model(folder.path(), {.replacements = {{"Distiller", Layer()}}}).get_weights(), model.get_weights());
}

TEST(SavedModels, OpenOrAreRefusedAtSavingAtAnyDepth) {
  const TemporaryFolder folder;
  Layer layer = Dense(3);
  int opened = 0;
  for (int depth = 1; depth <= 66; ++depth) {
    const Tensor x = Input({3});
    layer = Model(x, layer(x));
    if (depth < 63) continue;
    const auto save = [&] { Model(layer).save(folder / "a.keras"); };
    if (refuses(save, {"200 deep", "save_weights"})) continue;
    EXPECT_EQ(load_model(folder / "a.keras").get_weights(), layer.get_weights());
    ++opened;
  }
  EXPECT_TRUE(opened > 0 && opened < 4);
}

TEST(SavedModels, ASequentialOfSeveralInputsOpens) {
  const TemporaryFolder folder;
  const Sequential model({Add(), Dense(2)});
  model.call({kRows, kRows});
  EXPECT_EQ(reopened(model, folder / "a.keras").get_weights(), model.get_weights());
}

}  // namespace
}  // namespace tahr::testing
