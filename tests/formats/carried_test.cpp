// A file opens, predicts and trains on without the classes that its model was made of.

#include "tahr/data/zip.h"
#include "tahr/formats/carried/members.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"
#include "tests/support/mutate_json.h"

namespace tahr::testing {
namespace {

/// It has all that a layer can have: weights, layers inside, noise, a running total, a mask, a loss and a metric.
class Gate : public UnaryLayer {
 public:
  explicit Gate(const std::string& name = "gate") : UnaryLayer("Gate", name) { supports_masking = true; }

  void build(const Shape& shape) override {
    gain_ = add_weight("gain", {shape.back()}, {.regularizer = regularizers::L2(0.1), .constraint = "non_neg"});
    seen_ = add_weight("seen", {}, {.initializer = "zeros", .trainable = false});
  }

  Tensor call(const Tensor& x, const Call& context) override {
    if (context.training) seen_.assign_add(x.size(0) * x.size(1));
    add_loss(ops::mean(x * x));
    add_metric(ops::max(x), "largest");
    const Tensor shown = x.mask().defined() ? x * ops::expand_dims(x.mask(), -1) : x;
    return dropout_(norm_(shown - ops::mean(shown, 1, true))) * gain_.value();
  }

 private:
  Layer norm_ = track(BatchNormalization({.name = "norm"}), "norm");
  Layer dropout_ = track(Dropout(0.3), "dropout");
  Variable gain_;
  Variable seen_;
};

class Regressor : public ModelImpl {
 public:
  Regressor() : ModelImpl("Regressor") {}

  Tensors call(const Tensors& x, const Call& /*call*/) override { return {head_(ops::mean(gate_(x[0]), 1))}; }

 private:
  Layer gate_ = track(make_layer<Gate>(), "gate");
  Layer head_ = track(Dense(2, {.name = "head"}), "head");
};

class OwnSteps : public Regressor {
 public:
  Tensor compute_loss(const TensorBatch& batch, const Tensors& y) override {
    return 2 * Regressor::compute_loss(batch, y);
  }
};

const Loss kPinball = [](const Tensor& y_true, const Tensor& y_pred) {
  return ops::mean(ops::maximum(0.7 * (y_true - y_pred), -0.3 * (y_true - y_pred)), -1);
};

Model gated_model(const Loss& loss = "mse") {
  set_random_seed(1);
  const Sequential model({Input({kAnySize}, {.dtype = "int32"}), Embedding(9, 4, {.mask_zero = true}),
                          make_layer<Gate>(), GRU(3),
                          Dense(2, {.activation = [](const Tensor& x) { return x / x.size(0); }})});
  model.compile({.optimizer = Adam(0.05), .loss = loss});
  return model;
}

Model reopened(const Model& model) {
  const TemporaryFolder folder;
  model.save(folder / "model.keras");
  return load_model(folder / "model.keras");
}

void expect_same_steps(const Model& model, const Model& copy, const Array& x) {
  const Array y = random_floats({x.shape()[0], 2}, 5);
  EXPECT_TRUE(close(copy.predict_on_batch(x), model.predict_on_batch(x)));
  for (int step = 0; step < 2; ++step) {
    const Scores found = copy.train_on_batch(x, y);
    for (const auto& [name, value] : model.train_on_batch(x, y)) EXPECT_NEAR(found[name], value, 1e-5) << name;
  }
  ASSERT_EQ(copy.weights().size(), model.weights().size());
  for (size_t i = 0; i < model.weights().size(); ++i)
    EXPECT_TRUE(close(copy.weights()[i].array(), model.weights()[i].array(), 1e-4)) << model.weights()[i].path();
}

TEST(CarriedLayers, TrainOnAsTheirClassesDoAtAnySize) {
  const Warnings warnings;
  const Model model = gated_model(kPinball);
  model.train_on_batch(random_ints({4, 6}, 9, 1), random_floats({4, 2}, 2));
  const Model copy = reopened(reopened(model));
  EXPECT_EQ(copy.get_layer("gate").class_name(), "Gate");
  EXPECT_EQ(copy.get_layer("gate").output().shape(), Shape({kAnySize, kAnySize, 4}));
  for (const Shape& shape : {Shape{5, 7}, Shape{1, 3}, Shape{2, 1}})
    expect_same_steps(model, copy, random_ints(shape, 9, 3));
  EXPECT_TRUE(refuses([&] { copy.get_layer("gate/norm")(random_floats({2, 4}, 1)); }, {"norm", "on its own"}));
}

TEST(CarriedLayers, AreInACheckpointAndLeaveItsRunAsItWouldBe) {
  const Warnings warnings;
  const TemporaryFolder folder;
  const Array x = random_ints({8, 6}, 9, 1);
  const Array y = random_floats({8, 2}, 2);
  const Model plain = gated_model(kPinball);
  const Model model = gated_model(kPinball);
  FitOptions options{.epochs = 3, .batch_size = 4, .shuffle = false, .verbose = 0};
  const History wanted = plain.fit(x, y, options);
  options.callbacks = {ModelCheckpoint(folder / "last.keras")};
  EXPECT_EQ(model.fit(x, y, options).history["loss"], wanted.history["loss"]);
  expect_same_steps(plain, load_model(folder / "last.keras"), x);
}

TEST(CarriedLayers, FreezeAsTheirClassesDo) {
  const Warnings warnings;
  const Model model = gated_model();
  const Model copy = reopened(model);
  for (const Model& each : {model, copy}) each.get_layer("gate").set_trainable(false);
  expect_same_steps(model, copy, random_ints({5, 7}, 9, 3));
  EXPECT_FALSE(reopened(copy).get_layer("gate/norm").trainable());
}

TEST(CarriedLayers, GiveWayToAReplacement) {
  const TemporaryFolder folder;
  const Sequential model({Input({3, 4}), make_layer<Gate>()});
  model.save(folder / "model.keras");
  const Layer own = make_layer<Gate>();
  EXPECT_EQ(load_model(folder / "model.keras", {.replacements = {{"Gate", own}}}).get_layer("gate"), own);
  EXPECT_TRUE(
      refuses([&] { load_model(folder / "model.keras").save(folder / "model.h5"); }, {"saved graphs", ".keras"}));
}

TEST(CarriedLayers, ThatShareWeightsGoAsOneModel) {
  const Layer gate = make_layer<Gate>();
  const Tensor x = Input({kAnySize, 4}, {.name = "steps"});
  const Model model(x, Dense(2, {.name = "head"})(ops::mean(gate.get_layer("norm")(gate(x)), 1)));
  model.compile({.optimizer = "adam", .loss = "mse"});
  const Model copy = reopened(reopened(model));
  EXPECT_EQ(copy.input_names(), std::vector<std::string>{"steps"});
  EXPECT_EQ(copy.output_names(), std::vector<std::string>{"head"});
  expect_same_steps(model, copy, random_floats({3, 5, 4}, 1));
}

TEST(CarriedLayers, WithAModelInsideResumeFromACheckpoint) {
  class Wrapper : public UnaryLayer {
   public:
    explicit Wrapper(const Model& inner) : UnaryLayer("Wrapper"), inner_(track(inner, "inner")) {}
    Tensor call(const Tensor& x, const Call& /*call*/) override { return inner_(x) * 2; }

   private:
    Layer inner_;
  };
  const Tensor x = Input({4});
  const Sequential model({Input({4}), make_layer<Wrapper>(Model(x, Dense(2)(Dropout(0.5)(x))))});
  model.compile({.optimizer = "adam", .loss = "mse"});
  const Model copy = reopened(model);
  const TemporaryFolder folder;
  save_checkpoint(copy, folder / "start.keras");
  copy.train_on_batch(random_floats({3, 4}, 1), random_floats({3, 2}, 2));
  Checkpoint(folder / "start.keras").restore(copy);
  expect_same_steps(model, copy, random_floats({3, 4}, 3));
}

TEST(CarriedModels, TakeOtherLengthsThanTheyWereCalledWith) {
  const Model model(make_layer<Regressor>());
  model.compile({.optimizer = "adam", .loss = "mse"});
  model.train_on_batch(random_floats({4, 4, 4}, 1), random_floats({4, 2}, 2));
  const Model copy = reopened(model);
  EXPECT_EQ(copy.input().shape(), Shape({kAnySize, kAnySize, 4}));
  expect_same_steps(model, copy, random_floats({3, 9, 4}, 3));
}

TEST(CarriedModels, DontTrainInThePlaceOfStepsOfTheirOwn) {
  const Model model(make_layer<OwnSteps>());
  model.compile({.optimizer = "adam", .loss = "mse"});
  const Array x = random_floats({4, 3, 4}, 1);
  const Array y = model.predict_on_batch(x);
  const Model copy = reopened(reopened(model));
  EXPECT_TRUE(close(copy.predict_on_batch(x), y));
  EXPECT_TRUE(refuses([&] { copy.train_on_batch(x, y); }, {"steps of the author's own"}));
}

TEST(CarriedFunctions, UseTheWeightsAsTheyAreNow) {
  const Sequential model({Input({4}), Dense(2)});
  const auto twice = [](const Model& of, const Tensor& x) { return ops::cumsum(of(x), 0) * 2; };
  add_function(model, "twice", [&](const Tensors& x) { return Logs{{"y", twice(model, x[0])}}; },
               {{DType::Float32, {kAnySize, 4}}});
  const Model copy = reopened(reopened(model));
  copy.set_weights({random_floats({4, 2}, 1), random_floats({2}, 2)});
  const Tensor x = random_floats({3, 4}, 3);
  EXPECT_TRUE(close(get_function(copy, "twice")({x})["y"].array(), twice(copy, x).array()));
  EXPECT_TRUE(refuses([&] { get_function(copy, "twyce"); }, {"twyce", "twice"}));
  EXPECT_TRUE(refuses([&] { get_function(copy, "twice")({ops::ones({3, 5})}); }, {"twice", "(None, 4)", "(3, 5)"}));
}

TEST(CarriedLayers, AreLeftOutWithAWarningIfTheyNeedTheHost) {
  const Warnings warnings;
  const Lambda lambda(
      [](const Tensor& x) { return host_op("same", [](const Arrays& a) { return a; }, {x}, {x.type()})[0]; });
  const Sequential model({Input({4}), lambda});
  EXPECT_TRUE(refuses([&] { reopened(model); }, {"can't make", lambda.name()}));
  EXPECT_NE(warnings.messages.back().find("host op 'same'"), std::string::npos);
}

/// A saved model, to be written again with other graphs.
class Tampered {
 public:
  explicit Tampered(const Model& model) {
    model.save(folder_ / "good.keras");
    const ZipReader archive(folder_ / "good.keras");
    for (const std::string& name : archive.names()) members_[name] = archive.read(name, 1 << 30).text();
    graphs = Config::parse(members_[carried::kGraphs]);
  }

  Model load(const Config& changed) {
    members_[carried::kGraphs] = changed.dump();
    std::vector<ZipItem> items;
    for (const auto& [name, bytes] : members_) items.push_back({name, bytes});
    write_zip(folder_ / "bad.keras", items);
    return load_model(folder_ / "bad.keras");
  }

  Config graphs;

 private:
  TemporaryFolder folder_;
  std::map<std::string, std::string> members_;
};

TEST(CarriedFiles, OfALaterFormatAreRefused) {
  Tampered file(Sequential({Input({3, 4}), make_layer<Gate>()}));
  EXPECT_TRUE(refuses([&] { file.load(file.graphs.set("format_version", 2)); }, {"format 2", "Update tahr"}));
}

void expect_damage_refused_or_run(uint32_t count) {
  const Warnings quiet;
  const Array x = random_floats({2, 3, 4}, 1);
  const Array y = random_floats({2, 2}, 2);
  const Model model(make_layer<Regressor>());
  model.compile({.optimizer = "sgd", .loss = kPinball});
  model.train_on_batch(x, y);
  Tampered file(model);
  const std::vector<std::string> words{"add",    "mul",  "div",  "int32", "bool", "float32",
                                       "output", "mask", "loss", "gate",  "",     "a/b"};
  uint32_t refused = 0;
  for (uint32_t seed = 0; seed < count; ++seed) {
    try {
      const Model copy = file.load(mutated_json(file.graphs, words, seed));
      copy.predict_all(x, {.verbose = 0});
      copy.train_on_batch(x, y);
    } catch (const InputError&) {
      ++refused;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "Seed " << seed << ": " << error.what();
    }
  }
  EXPECT_GT(refused, count / 4);
  EXPECT_LT(refused, count);
  std::printf("%u refused, %u ran\n", refused, count - refused);
}

TEST(CarriedFiles, AreRefusedOrRunWhenMutated) { expect_damage_refused_or_run(150); }

TEST(SlowCarriedFiles, AreRefusedOrRunWhenMutated) { expect_damage_refused_or_run(4000); }

}  // namespace
}  // namespace tahr::testing
