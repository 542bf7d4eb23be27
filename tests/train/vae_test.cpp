// Lambda, steps of one's own, and losses that are made of a model's own tensors.

#include "tahr/formats/saving.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/layers/time_distributed.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/optimizers.h"
#include "tahr/ops/control.h"
#include "tahr/ops/random.h"
#include "tahr/runtime/random.h"
#include "tahr/train/checkpoint.h"
#include "tahr/train/fit.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::close;
using testing::random_floats;
using testing::refuses;

struct Vae {
  Vae() {
    set_random_seed(3);
    mean = Dense(2)(x);
    log_var = Dense(2)(x);
    const Lambda sampling(
        [](const Tensor& m, const Tensor& v) { return m + ops::exp(v / 2) * random::normal({m.dim(0), 2}); });
    model = Model(x, Dense(4)(sampling({mean, log_var})));
  }

  Tensor kl() const { return -0.5 * ops::mean(1 + log_var - ops::square(mean) - ops::exp(log_var), -1); }
  Tensor error() const { return ops::mean(ops::square(x - model.output()), -1); }

  Tensor x = Input({4});
  Tensor mean;
  Tensor log_var;
  Model model;
};

TEST(Losses, TrainAlikeHoweverTheyAreWritten) {
  const Array x = random_floats({10, 4}, 1);
  const auto train = [&](const Model& model, const PerOutput<Loss>& loss, const Data& y) {
    model.compile({.optimizer = SGD(0.1), .loss = loss});
    const History history = model.fit(x, y, {.epochs = 2, .batch_size = 6, .shuffle = false, .verbose = 0});
    return std::pair(history["loss"].back(), model.get_weights().front());
  };
  const Vae added;
  added.model.add_loss(ops::mean(added.kl()));
  const auto [loss, kernel] = train(added.model, "mse", x);

  const std::vector<std::function<std::pair<double, Array>(const Vae&)>> ways{
      [&](const Vae& vae) { return train(vae.model, vae.error() + vae.kl(), {}); },
      [&](const Vae& vae) {
        return train(
            vae.model, [&](const Tensor& t, const Tensor& y) { return ops::mean(ops::square(t - y), -1) + vae.kl(); },
            x);
      },
      [&](const Vae& vae) {
        return train(vae.model, [&](const Tensor&, const Tensor&) { return vae.error() + vae.kl(); }, {});
      },
      [&](const Vae& vae) { return train(Model(vae.x, {vae.model.output(), vae.mean}), vae.error() + vae.kl(), {}); },
      [&](const Vae& vae) {
        vae.model.add_loss(ops::mean(vae.kl() + vae.error()));
        return train(Sequential({Input({4}), Sequential({vae.model})}), {}, {});
      }};
  for (const auto& way : ways) {
    const auto [other_loss, other_kernel] = way(Vae());
    EXPECT_NEAR(other_loss, loss, 1e-5);
    EXPECT_TRUE(close(other_kernel, kernel));
  }
}

TEST(Losses, AreCheckedBeforeTheFirstStep) {
  const Vae vae;
  const auto refused = [&](const Loss& loss, const std::vector<std::string>& parts) {
    vae.model.compile({.loss = loss});
    return refuses([&] { vae.model.fit(random_floats({3, 4}, 1), {.verbose = 0}); }, parts);
  };
  EXPECT_TRUE(refused(Vae().kl(), {"belongs to another model"}));
  EXPECT_TRUE(refused(ops::mean(vae.x), {"depends on none"}));
  EXPECT_TRUE(refused("mse", {"needs targets"}));
  EXPECT_TRUE(refused("sparse_categorical_crossentropy", {"no y"}));
  EXPECT_TRUE(refuses([] { Loss(Tensor(1.0)); }, {"fixed data"}));
}

struct Denoiser : ModelImpl {
  explicit Denoiser(const Layer& inner) : ModelImpl("Denoiser"), network(track(inner, "network")) {}

  Tensors call(const Tensors& inputs, const Call& /*call*/) override { return network.call(inputs); }
  Logs train_step(const TensorBatch& batch) override { return ModelImpl::train_step({batch.x[0] + 1, batch.x}); }
  Logs test_step(const TensorBatch& batch) override { return ModelImpl::test_step({batch.x[0] + 1, batch.x}); }

  Layer network;
};

TEST(OwnSteps, GetTheLoopOfFit) {
  const Array x = random_floats({10, 4}, 1);
  const auto train = [](const Model& model, const Array& inputs, const Data& targets) {
    model.compile({.optimizer = SGD(0.1), .loss = "mse", .metrics = {"mae"}});
    set_random_seed(1);
    return model.fit(inputs, targets, {.epochs = 2, .batch_size = 3, .validation_split = 0.2, .verbose = 0});
  };
  const auto network = [] { return Sequential({Input({4}), Dense(4, {.kernel_initializer = "zeros"})}); };
  const History own = train(Model(make_layer<Denoiser>(network())), x, {});
  const History plain = train(network(), (Tensor(x) + 1).array(), x);
  for (const char* name : {"loss", "mae", "val_loss", "val_mae"}) EXPECT_NEAR(own[name][1], plain[name][1], 1e-5);
}

TEST(Lambda, ReloadsWithItsNoiseAndTheAddedLosses) {
  const testing::TemporaryFolder folder;
  const Array x = random_floats({5, 4}, 1);
  for (const char* name : {"vae.keras", "vae.h5"}) {
    const testing::Warnings warnings;
    const Vae vae;
    vae.model.add_loss(ops::mean(vae.kl() + vae.error()));
    vae.model.compile();
    vae.model.save(folder / name);
    const Model loaded = load_model(folder / name);
    const double loss = loaded.train_on_batch(x)["loss"];
    EXPECT_NEAR(loss, vae.model.train_on_batch(x)["loss"], 1e-5);
    EXPECT_NE(loaded.predict_on_batch(x), loaded.predict_on_batch(x));
  }
}

TEST(Lambda, KeepsItsNoiseInACheckpoint) {
  const testing::TemporaryFolder folder;
  const Array x = random_floats({5, 4}, 1);
  const Vae vae;
  vae.model.compile({.loss = "mse"});
  vae.model.train_on_batch(x, x);
  save_checkpoint(vae.model, folder / "vae.keras");
  const Checkpoint checkpoint(folder / "vae.keras");
  const Array expected = vae.model.predict_on_batch(x);
  const Vae rebuilt;
  checkpoint.restore(rebuilt.model);
  EXPECT_EQ(rebuilt.model.predict_on_batch(x), expected);
  EXPECT_EQ(checkpoint.load_model().predict_on_batch(x), expected);
}

TEST(Lambda, SavesAsOpsWhereverItStands) {
  const Lambda halves([](const Tensors& in) { return ops::split(in[0], 2, -1); });
  const Lambda noisy([](const Tensor& h) { return random::dropout(h, 0.5) + random::uniform({2}); });
  const Lambda same([](const Tensor& h) { return h; });
  const Tensor x = Input({kAnySize, 4});
  const Tensors parts = halves.call(same(x));
  const Model model(x, {TimeDistributed(noisy)(parts[0]), same(parts[1])});
  const Model copy = clone_model(model);
  const Array data = random_floats({3, 5, 4}, 1);
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(copy.predict_all(data, {.verbose = 0}), model.predict_all(data, {.verbose = 0}));
}

TEST(Lambda, SaysWhyKerasCannotOpenIt) {
  const testing::TemporaryFolder folder;
  const Variable scale(Array::full({}, 2), "scale");
  const std::vector<std::pair<std::function<Tensor(const Tensor&)>, std::string>> cases{
      {[](const Tensor& h) { return h / h.size(0); }, "size that is open"},
      {[&](const Tensor& h) { return h * scale; }, "variable 'scale'"},
      {[](const Tensor& h) { return ops::map([](const Tensors& row) { return row; }, {h})[0]; },
       "inside a layer's call"}};
  for (const auto& [function, reason] : cases) {
    const testing::Warnings warnings;
    const Lambda layer(function, {.name = "mine"});
    const Sequential model({Input({3}), layer, Dense(1)});
    model.save(folder / "m.keras");
    ASSERT_EQ(warnings.messages.size(), 1);
    EXPECT_NE(warnings.messages.back().find(reason), std::string::npos) << warnings.messages.back();
    const Array x = testing::random_floats({5, 3}, 1);
    EXPECT_TRUE(testing::close(load_model(folder / "m.keras").predict_on_batch(x), model.predict_on_batch(x)));
    EXPECT_EQ(load_model(folder / "m.keras", {.replacements = {{"mine", layer}}}).count_params(), 4);
  }
}

}  // namespace
}  // namespace tahr
