// Describing models: nesting, sharing, cutting, and the errors of each.

#include <sstream>

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

std::vector<std::string> names_of(const Layers& layers) {
  std::vector<std::string> names;
  for (const Layer& layer : layers) names.push_back(layer.name());
  return names;
}

/// A user's layer with a weight, a sublayer and a loss.
class Gate : public UnaryLayer {
 public:
  Gate() : UnaryLayer("Gate"), inner_(track(Dense(1, {.kernel_initializer = "ones"}), "inner")) {}

  void build(const Shape& input) override { scale_ = add_weight("scale", {input.back()}, {.initializer = "ones"}); }

  Tensor call(const Tensor& x, const Call& call) override {
    add_loss(ops::sum(x));
    return x * scale_ * inner_(x) + (call.training ? 100 : 0);
  }

 private:
  Layer inner_;
  Variable scale_;
};

TEST(Model, ALayerOnDataGivesAValue) {
  const Dense dense(2, {.activation = "relu"});
  dense.build({kAnySize, 2});
  dense.set_weights({Array({2, 2}, {1, -1, 2, -2}), Array({2}, {0.5, 0.5})});
  std::ostringstream printed;
  printed << dense(Array({1, 2}, std::vector<uint8_t>{1, 2}));
  EXPECT_EQ(printed.str(), Array({1, 2}, {5.5F, 0.0F}).str());
}

TEST(Model, AUsersLayerNestsAndInheritsTraining) {
  const Sequential model({Sequential({Sequential({make_layer<Gate>()})})});
  const Array x({1, 2}, {1.0F, 2.0F});
  EXPECT_TRUE(close(model(x).array(), Array({1, 2}, {3.0F, 6.0F})));
  EXPECT_TRUE(close(model(x, {.training = true}).array(), Array({1, 2}, {103.0F, 106.0F})));
  EXPECT_EQ(model.count_params(), 2 + 3);
  ASSERT_EQ(model.losses().size(), 1U);
  EXPECT_EQ(model.losses()[0].item(), 3);
}

TEST(Model, OpenSizesStayOpen) {
  const Tensor image = Input({kAnySize, kAnySize, 3});
  const Tensor maps = MaxPooling2D()(Conv2D(4, 3)(image));
  EXPECT_EQ(maps.shape(), Shape({kAnySize, kAnySize, kAnySize, 4}));
  const Model model(image, GlobalAveragePooling2D()(maps));
  for (const int64_t size : {6, 9}) EXPECT_EQ(model(random_floats({2, size, 8, 3}, 1)).shape(), Shape({2, 4}));
  EXPECT_EQ(Add()({Input({kAnySize, 8}), Input({10, 8})}).shape(), Shape({kAnySize, 10, 8}));
  EXPECT_TRUE(refuses([&] { Dense(1, {.name = "head"})(Flatten()(maps)); }, {"'head'", "(None, None)", "is None"}));
}

TEST(Model, ASharedModelCountsOnceAndGetsTheSummedGradient) {
  const Sequential tower({Dense(1, {.use_bias = false, .kernel_initializer = "ones"})});
  const Tensor left = Input({2});
  const Tensor right = Input({2});
  const Model twins({left, right}, Add()({tower(left), Sequential({tower})(right)}));
  EXPECT_EQ(twins.count_params(), 2);
  const Tensor y = twins({Array({1, 2}, {1, 2}), Array({1, 2}, {10, 20})});
  EXPECT_TRUE(close(grad(y, twins.trainable_variables()).at(0).array(), Array({2, 1}, {11.0F, 22.0F})));
}

TEST(Model, LayersComeInKerassOrder) {
  const auto dense = [](const char* name) { return Dense(2, {.name = name}); };
  const Tensor a = Input({2}, {.name = "a"});
  const Tensor b = Input({2}, {.name = "b"});
  const Tensor shallow = dense("shallow")(a);
  const Tensor deep = dense("deep2")(dense("deep1")(b));
  const Model model({a, b}, {Add({.name = "sum"})({shallow, deep}), dense("side")(b)});
  EXPECT_EQ(names_of(model.layers()), (std::vector<std::string>{"b", "a", "deep1", "shallow", "deep2", "sum", "side"}));
  EXPECT_EQ(model.output_names(), (std::vector<std::string>{"sum", "side"}));
}

TEST(Model, CanBeCutAtInnerTensors) {
  const Sequential model({Input({3}), Dense(4, {.name = "first"}), Dense(5), Dense(2)});
  const Tensor cut = model.get_layer("first").output();
  const Model front(model.inputs(), cut);
  const Model back(cut, model.outputs());
  const Array x = random_floats({2, 3}, 1);
  EXPECT_TRUE(close(back(front(x)).array(), model(x).array()));
  EXPECT_EQ(front.count_params() + back.count_params(), model.count_params());
  EXPECT_TRUE(is_input(back.input()));
}

class Scale : public UnaryLayer {
 public:
  Scale() : UnaryLayer("Scale") {}
  bool takes_keyword(std::string_view name) const override { return name == "by"; }
  Tensor call(const Tensor& x, const Call& call) override { return x * call.options.keywords["by"].as_tensor(); }
};

TEST(Model, CallsASharedLayerWithDifferentKeywords) {
  const Tensor x = Input({1});
  const Layer scale = make_layer<Scale>();
  const auto by = [&](const char* keyword, const Tree& value) {
    return scale(x, {.keywords = Tree::dict({{keyword, value}})});
  };
  EXPECT_EQ(Model(x, by("by", 10) + by("by", x + 1))(Array({1, 1}, {2.F})).item(), 26);
  EXPECT_TRUE(refuses([&] { by("times", 2); }, {"'times'", "Scale"}));
}

TEST(Model, GetLayerReachesIntoNestedModels) {
  const Dense inner(2, {.name = "inner"});
  const Sequential model({Sequential({inner}, {.name = "trunk"})});
  EXPECT_EQ(model.get_layer("trunk/inner"), inner);
  EXPECT_EQ(Model(model.get_layer(-1)).get_layer(0), inner);
  EXPECT_TRUE(refuses([&] { model.get_layer("inner"); }, {"'trunk/inner'"}));
  EXPECT_TRUE(refuses([&] { model.get_layer("trunc"); }, {"'trunk'"}));
}

TEST(Model, SetWeightsChangesNothingUnlessAllFit) {
  const Sequential model({Input({2}), Dense(3, {.name = "only"})});
  const Arrays before = model.get_weights();
  EXPECT_TRUE(
      refuses([&] { model.set_weights({Array::zeros({2, 3}), Array::zeros({4})}); }, {"only/bias", "(3,)", "(4,)"}));
  EXPECT_EQ(model.get_weights(), before);
}

TEST(Model, ASequentialThatGrowsIsTracedAnewWhereverItIsNested) {
  const Sequential inner({Input({2})});
  inner.add(Dense(3));
  const Sequential outer({inner});
  const Array x = random_floats({1, 2}, 1);
  EXPECT_EQ(outer.predict_on_batch(x).shape(), Shape({1, 3}));
  inner.add(Dense(5));
  EXPECT_EQ(outer.predict_on_batch(x).shape(), Shape({1, 5}));
  inner.pop();
  EXPECT_EQ(inner.predict_on_batch(x).shape(), Shape({1, 3}));
}

TEST(Model, ErrorsNameTheLayerPathAndTheShapes) {
  const Sequential trunk({Conv2D(2, 3, {.name = "conv"})}, {.name = "trunk"});
  const Sequential model({trunk}, {.name = "net"});
  EXPECT_TRUE(refuses([&] { model(Array::zeros({5, 7})); }, {"'net/trunk/conv'", "(None, 7)", "channels"}));

  const Tensor used = Input({4}, {.name = "used"});
  const Tensor other = Input({4}, {.name = "other"});
  const Dense dense(2, {.name = "head"});
  const Tensor out = dense(used);
  EXPECT_TRUE(refuses([&] { dense(Input({5})); }, {"'head'", "size 4", "got 5"}));
  EXPECT_TRUE(refuses([&] { Model(used, out)(Array::zeros({3, 5})); }, {"'used'", "(None, 4)", "(3, 5)"}));
  EXPECT_TRUE(refuses([&] { Model(used, out)(Array::zeros({4})); }, {"first axis for the rows"}));
  EXPECT_TRUE(refuses([&] { Model({used, other}, out); }, {"depends on its input 'other'"}));
  EXPECT_TRUE(refuses([&] { Model(other, out); }, {"needs the Input 'used'"}));
  EXPECT_TRUE(refuses([&] { Model(used, Dense(1, {.name = "head"})(out)); }, {"two layers named 'head'"}));
  EXPECT_TRUE(refuses([&] { trunk.add(model); }, {"can't contain itself"}));
}

TEST(Model, AVeryLongChainNeedsNoDeepStack) {
  const Tensor input = Input({1});
  const Activation same("linear");
  Tensor h = input;
  for (int i = 0; i < 20000; ++i) h = same(h);
  EXPECT_EQ(Model(input, h)(Array::full({1, 1}, 3)).item(), 3);
}

TEST(Model, TheSummaryShowsNestingSharingAndWhatIsTrained) {
  const Dense shared(2, {.name = "shared"});
  const Sequential trunk({Dense(2, {.name = "fixed", .trainable = false}), shared}, {.name = "trunk"});
  const Sequential model({Input({3}), trunk, shared}, {.name = "net"});
  EXPECT_EQ(summarize(model).str(),
            "Model 'net'\n"
            "Layer               Output shape  Params  Trained\n"
            "-------------------------------------------------\n"
            "trunk (Sequential)  (None, 2)         14        6\n"
            "  fixed (Dense)     (None, 2)          8   frozen\n"
            "  shared (Dense)    (None, 2)          6        6\n"
            "shared (Dense)      (None, 2)     shared\n"
            "-------------------------------------------------\n"
            "Params: 14 (56 B). A training step updates 6.\n");
}

}  // namespace
}  // namespace tahr::testing
