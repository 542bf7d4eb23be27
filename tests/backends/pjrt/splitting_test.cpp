// Weights that are split among the devices, on real XLA.

#include "tahr/inspect/check.h"
#include "tahr/tahr.h"
#include "tests/backends/pjrt/support.h"

namespace tahr::testing {
namespace {

const Array kWords = random_ints({13, 6}, 64, 1);
const Array kNextWords = random_ints({13, 6}, 64, 2);

const Splitting kEvenly{.evenly = true};
const Splitting kByHeads{.mesh = {{"batch", 2}, {"model", 4}},
                         .rules = {{"*/query/kernel", {"", "model", ""}},
                                   {"*/key/kernel", {"", "model", ""}},
                                   {"*/value/kernel", {"", "model", ""}},
                                   {"*/attention_output/kernel", {"model", "", ""}},
                                   {"*widen*/kernel", {"batch", "model"}},
                                   {"*narrow*/kernel", {"model", ""}},
                                   {"*embeddings", {"model", ""}}}};

Strategy eight(const Splitting& splitting) { return Strategy("xla-cpu:8", Precision::Float32, splitting); }

Model transformer(const Optimizer& optimizer, int64_t width = 32, int blocks = 1) {
  set_random_seed(3);
  const Tensor words = Input({6}, {.dtype = "int32"});
  Tensor x = Embedding(64, width)(words);
  for (int block = 0; block < blocks; ++block) {
    const Tensor normal = LayerNormalization()(x);
    x = x + MultiHeadAttention(8, width / 8, {.dropout = 0.1})({normal, normal}, {.use_causal_mask = true});
    const Tensor wide = Dense(4 * width, {.activation = "gelu", .name = "widen" + std::to_string(block)})(x);
    x = x + Dense(width, {.name = "narrow" + std::to_string(block)})(wide);
  }
  const Model model(words, Dense(64, {.activation = "softmax"})(x));
  model.compile({.optimizer = optimizer, .loss = "sparse_categorical_crossentropy"});
  return model;
}

Model small_transformer() { return transformer(SGD({.learning_rate = 0.1, .momentum = 0.9})); }

void train_epochs(const Model& model, int64_t epochs, const std::vector<Callback>& callbacks = {}) {
  model.fit(kWords, kNextWords, {.epochs = epochs, .batch_size = 13, .callbacks = callbacks, .verbose = 0});
}

Arrays weights_of_one_device(int64_t epochs) {
  const auto scope = Strategy("cpu").scope();
  const Model model = small_transformer();
  train_epochs(model, epochs);
  return model.get_weights();
}

void expect_weights(const Model& model, const Arrays& expected) {
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(close(model.weights()[i].array(), expected[i], 1e-4, 1e-3)) << model.weights()[i].path();
}

Sharding sharding_now(const Variable& variable) {
  const Resident& resident = variable.value().node().resident;
  return resident.backend ? resident.buffers[0]->sharding() : Sharding();
}

TEST(SplitWeights, ReadBackAsTheyWereUploaded) {
  const Array whole = random_floats({4, 3, 8, 2}, 1);
  for (const Sharding& sharding :
       {Sharding{{}, {}, {8}, {}}, {{4}, {}, {}, {}}, {{2, 4}, {}, {4}, {}}, {{2}, {}, {2, 4}, {2, 2}}}) {
    EXPECT_EQ(Strategy("xla-cpu:8").backend()->upload_split(whole, sharding)->read(), whole);
  }
}

TEST(SplitWeights, EndAsThoseOfOneDevice) {
  const Arrays expected = weights_of_one_device(3);
  for (const Splitting& splitting : {kEvenly, kByHeads}) {
    const Warnings warnings;
    const auto scope = eight(splitting).scope();
    const Model model = small_transformer();
    train_epochs(model, 3);
    expect_weights(model, expected);
    EXPECT_FALSE(sharding_now(model.weights().front()).empty());
    EXPECT_TRUE(warnings.messages.empty());
    // Ops on data take a split weight as it lies.
    EXPECT_TRUE(close(ops::sum(model.weights().front(), 0).array(), ops::sum(expected.front(), 0).array(), 1e-4));
  }
}

TEST(SplitWeights, GroupedKernelsCountEachRowOnce) {
  const auto train = [](const Strategy& strategy, int64_t rows) {
    const auto scope = strategy.scope();
    set_random_seed(1);
    const Sequential model{Input({5, 3, 4, 4}), Conv3D(4, 2, {.groups = 2}), Reshape({8, 3, 4}), DepthwiseConv2D(2)};
    model.compile({.optimizer = SGD(0.5), .loss = "mse"});
    model.train_on_batch(random_floats({rows, 5, 3, 4, 4}, 1), random_floats({rows, 7, 2, 4}, 2));
    return model;
  };
  for (const int64_t rows : {1, 4, 13}) {
    const Arrays expected = train(Strategy("reference"), rows).get_weights();
    expect_weights(train(eight({}), rows), expected);
    expect_weights(train(eight({.mesh = {{"batch", 2}, {"model", 4}}}), rows), expected);
  }
}

TEST(SplitWeights, GoStraightFromTheFileToTheDevices) {
  const TemporaryFolder folder;
  const auto on_cpu = Strategy("cpu").scope();
  const Model saved = small_transformer();
  train_epochs(saved, 1);
  saved.save(folder / "model.keras");
  const Model loaded = [&] {
    const auto scope = eight(kByHeads).scope();
    return load_model(folder / "model.keras");
  }();
  EXPECT_EQ(sharding_now(loaded.weights().front()), (Sharding{{4}, {}}));
  EXPECT_EQ(sharding_now(loaded.optimizer().variables().at(2)), (Sharding{{4}, {}}));
  EXPECT_EQ(loaded.get_weights(), saved.get_weights());
}

TEST(SlowSplitWeights, ACheckpointResumesOnOtherDevices) {
  const TemporaryFolder folder;
  const Arrays expected = weights_of_one_device(4);
  {
    const auto scope = eight(kEvenly).scope();
    train_epochs(small_transformer(), 2, {ModelCheckpoint(folder / "half.keras")});
  }
  for (const Strategy& strategy :
       {Strategy("cpu"), Strategy("xla-cpu:4"), Strategy("xla-cpu:4", Precision::Float32, kEvenly), eight(kByHeads)}) {
    const auto scope = strategy.scope();
    const Model model = small_transformer();
    train_epochs(model, 4, {ResumeFrom(folder / "half.keras")});
    expect_weights(model, expected);
  }
}

TEST(SlowSplitWeights, NeedUnderAQuarterOfTheMemory) {
  const Model model = transformer(Adam(), 512, 4);
  const auto planned = [&](const Splitting& splitting) {
    return check(model, {.device = "xla-cpu:8", .batch_size = 8, .splitting = splitting, .compile = true})
        .compiled_bytes.value();
  };
  Splitting by_heads = kByHeads;
  by_heads.mesh = {{"batch", 1}, {"model", 8}};
  const double whole = planned({});
  EXPECT_LT(planned(kEvenly) / whole, 0.25);
  EXPECT_LT(planned(by_heads) / whole, 0.25);
}

TEST(SplitWeights, StayApartWhereTheRowsAreSmaller) {
  const Sequential model{Input({1024}), Dense(1024), Dense(1024), Dense(2048), Dense(1024)};
  for (const bool trains : {false, true}) {
    if (trains) model.compile({.optimizer = "sgd", .loss = "mse"});
    const CheckReport report =
        check(model, {.device = "xla-cpu:8", .batch_size = 16, .splitting = kEvenly, .compile = true});
    EXPECT_LT(report.compiled_bytes.value(), byte_count(model.weights()) / 3) << trains;
  }
}

TEST(SlowSplitWeights, AreGatheredWhereTheRowsAreLarger) {
  const Model model = transformer(Adam(), 256, 2);
  const auto planned = [&](const Splitting& splitting) {
    return check(model, {.device = "xla-cpu:8", .batch_size = 2048, .splitting = splitting, .compile = true})
        .compiled_bytes.value();
  };
  EXPECT_LT(planned(kEvenly), planned({}));
}

TEST(SplitWeights, ServeLoopsAndGroupedSteps) {
  const Array sequences = random_floats({96, 5, 8}, 1);
  const auto trained = [&](const Strategy& strategy) {
    const auto scope = strategy.scope();
    set_random_seed(3);
    const Sequential model{Input({5, 8}), Conv1D(64, 3), LSTM(16), Dense(64)};
    model.compile({.optimizer = SGD({.learning_rate = 0.1, .momentum = 0.9}), .loss = "mse", .steps_per_execution = 2});
    model.fit(sequences, random_floats({96, 64}, 2), {.batch_size = 48, .verbose = 0});
    return model;
  };
  expect_weights(trained(eight(kEvenly)), trained(Strategy("cpu")).get_weights());
}

TEST(SplitWeights, AMeshOrARuleThatDoesNotFitIsNamed) {
  EXPECT_TRUE(refuses([] { eight({.mesh = {{"model", 3}}}); }, {"3 places", "8 devices"}));
  EXPECT_TRUE(refuses([] { eight({.mesh = {{"a", 2}, {"a", 4}}}); }, {"name of its own"}));
  EXPECT_TRUE(refuses([] { eight({.rules = {{"*kernel", {"model"}}}}); }, {"'*kernel'", "'model'", "has none"}));
  const auto train_under = [](const Splitting::Rule& rule) {
    const auto scope = eight({.mesh = {{"model", 8}}, .rules = {rule}}).scope();
    const Sequential model{Input({8}), Dense(3, {.name = "head"})};
    model.compile({.optimizer = "sgd", .loss = "mse"});
    model.train_on_batch(random_floats({2, 8}, 1), random_floats({2, 3}, 2));
  };
  EXPECT_TRUE(refuses([&] { train_under({"*kernel", {"", "model"}}); }, {"head/kernel", "(8, 3)", "don't divide 3"}));
  EXPECT_TRUE(refuses([&] { train_under({"*kernel", {"model"}}); }, {"head/kernel", "1 name"}));
  const Warnings warnings;
  train_under({"kernel", {"model", ""}});
  ASSERT_EQ(warnings.messages.size(), 1U);
  EXPECT_NE(warnings.messages[0].find("head/kernel"), std::string::npos);
}

}  // namespace
}  // namespace tahr::testing
