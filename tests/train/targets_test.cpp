// Which output each target and weight is for, and which rows validate.

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

Layer constant_head(const std::string& name, double value) {
  return Dense(1, {.bias_initializer = initializers::Constant(value), .name = name});
}

/// For inputs of zero, "price" is 2 and "age" is 3.
Model price_and_age(const PerOutput<Loss>& loss, const PerOutput<double>& loss_weights = {}) {
  const Tensor start = Input({1});
  const Model model(start, {constant_head("price", 2)(start), constant_head("age", 3)(start)});
  model.compile({.optimizer = SGD(0.0), .loss = loss, .loss_weights = loss_weights});
  return model;
}

TEST(Targets, GoToTheOutputsThatTheirKeysName) {
  const Array zeros = Array::zeros({4, 1});
  const Array ones = (Tensor(zeros) + 1).array();
  const Model model = price_and_age("mse");
  EXPECT_EQ(test_on_batch(model, {zeros, {zeros, ones}, {}, {.y = {"age", "price"}}})["loss"], 9 + 1);
  EXPECT_EQ(test_on_batch(model, {zeros, {zeros, ones}, {}, {.y = {"price", "age"}}})["loss"], 4 + 4);
  EXPECT_TRUE(refuses([&] { test_on_batch(model, {zeros, zeros, {}, {.y = {"prize"}}}); }, {"prize", "price"}));
}

TEST(Targets, AreNeededOnlyForOutputsWithALoss) {
  const Array zeros = Array::zeros({4, 1});
  EXPECT_EQ(price_and_age({{"age", "mse"}}).test_on_batch(zeros, zeros)["loss"], 9);
}

TEST(Targets, ClassWeightsCanBeForOneOutput) {
  const Array zeros = Array::zeros({4, 1});
  const FitOptions options{.class_weight_by_output = {{"age", {{0, 10.0}}}}, .verbose = 0};
  EXPECT_EQ(price_and_age("mse").fit(zeros, {zeros, zeros}, options)["loss"].front(), 4 + 90);
}

TEST(Targets, ALossWeightThatIsAVariableIsReadAtEachStep) {
  const Array zeros = Array::zeros({4, 1});
  const Variable weight = Variable::filled({DType::Float32, {}}, 1, "weight");
  const Model model = price_and_age("mse", {{"age", weight}});
  EXPECT_EQ(model.test_on_batch(zeros, {zeros, zeros})["loss"], 4 + 9);
  weight.assign(Tensor(2.0F));
  EXPECT_EQ(model.test_on_batch(zeros, {zeros, zeros})["loss"], 4 + 18);
}

TEST(Targets, ALossThatCouldNeverChangeIsRefused) {
  for (const char* loss : {"categorical_crossentropy", "sparse_categorical_crossentropy", "binary_crossentropy"}) {
    const Sequential model({Input({1}), Dense(1, {.activation = "softmax"})});
    model.compile({.loss = loss});
    EXPECT_TRUE(refuses([&] { model.fit(Array::zeros({4, 1}), Array::zeros({4, 1})); }, {loss, "never changes"}));
  }
}

TEST(Targets, RowsThatAreSortedByClassValidateOnEachClass) {
  const Array labels = Array::zeros({12, 1});
  std::fill_n(labels.data<float>() + 6, 6, 1.0F);
  const Sequential model({Input({1}), Dense(1, {.activation = "sigmoid"})});
  const Metric share("share", [](const Tensor& y_true, const Tensor&) { return y_true; });
  model.compile({.loss = "binary_crossentropy", .metrics = {share}});
  const History history = model.fit(labels, labels, {.validation_split = 0.5, .verbose = 0});
  EXPECT_EQ(history["share"].front(), 0.5);
  EXPECT_EQ(history["val_share"].front(), 0.5);
}

}  // namespace
}  // namespace tahr::testing
