#include "tahr/nn/losses.h"

#include <cmath>

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops.h"
#include "tahr/runtime/jit.h"
#include "tests/support/expect.h"

namespace tahr {
namespace {

using testing::close;
using testing::refuses;

Array row(const std::vector<double>& values) { return {{1, std::ssize(values)}, values}; }

TEST(Losses, GiveTheirTextbookValuesAndSurviveTheirConfig) {
  using namespace losses;
  struct Case {
    Loss loss;
    std::vector<double> y_true, y_pred;
    double expected;
  };
  const std::vector<Case> cases{
      {"mse", {1, 2}, {2, 5}, 5},
      {"MAE", {1, 2}, {2, 5}, 2},
      {"mape", {1, 2}, {2, 5}, 125},
      {"msle", {1, 2}, {3, -1}, (std::log(2) * std::log(2) + std::log(3) * std::log(3)) / 2},
      {"cosine_similarity", {3, 4}, {8, 6}, -0.96},
      {Huber({.delta = 2}), {1, 2}, {2, 5}, (0.5 + 4) / 2},
      {"logcosh", {1, 2}, {2, 5}, std::log(std::cosh(1) * std::cosh(3)) / 2},
      {"poisson", {1, 2}, {2, 5}, (7 - std::log(50)) / 2},
      {"kld", {0.5, 0.5}, {0.2, 0.8}, std::log(2.5 * 0.625) / 2},
      {"hinge", {0, 1}, {0.5, 3}, 0.75},
      {"squared_hinge", {-1, 1}, {1, 0}, 2.5},
      {"categorical_hinge", {0, 1, 0}, {0.5, 0.2, 0.3}, 1.3},
      {"bce", {1, 0}, {0.8, 0.4}, -std::log(0.8 * 0.6) / 2},
      {BinaryCrossentropy({.from_logits = true, .label_smoothing = 0.2}),
       {1},
       {std::log(3)},
       -0.9 * std::log(0.75) - 0.1 * std::log(0.25)},
      {BinaryFocalCrossentropy({.apply_class_balancing = true}), {0}, {0.4}, -0.75 * 0.16 * std::log(0.6)},
      {"categorical_crossentropy", {0, 1}, {1, 3}, -std::log(0.75)},
      {CategoricalCrossentropy({.from_logits = true, .label_smoothing = 0.2}),
       {0, 1},
       {0, std::log(3)},
       -0.9 * std::log(0.75) - 0.1 * std::log(0.25)},
      {CategoricalFocalCrossentropy({.alpha = {9, 2}}), {0, 1}, {0.3, 0.7}, -2 * 0.09 * std::log(0.7)},
      {"SparseCategoricalCrossentropy", {2}, {0.5, 0.3, 0.2}, -std::log(0.2)},
      {CategoricalGeneralizedCrossEntropy(), {1}, {0.36, 0.64}, 0.4},
      {Dice(), {1, 0}, {0.6, 0.4}, 0.4},
      {Tversky({.alpha = 0, .beta = 1, .axis = 1}), {1, 0}, {0.7, 0.9}, 0.3}};
  for (const Case& each : cases) {
    const Loss loaded = Loss::from_config(Config::parse(each.loss.to_config().dump()));
    EXPECT_NEAR(loaded(row(each.y_true), row(each.y_pred)).item(), each.expected, 2e-6) << each.loss.name();
    EXPECT_EQ(loaded.to_config(), each.loss.to_config());
  }
}

TEST(Losses, CtcSumsOverEveryAlignment) {
  // Over three steps: "1" is 1--, -1-, --1, 11-, -11 or 111, and "1 1" is only 1-1.
  const Tensor logits = ops::broadcast_to(row({std::log(0.6), std::log(0.4)}), {3, 3, 2});
  const Tensor chances = ops::exp(-losses::CTC().values(Array({3, 2}, {1, 0, 1, 1, 0, 0}), logits));
  EXPECT_TRUE(close(chances.array(), Array({3}, {3 * 0.144F + 2 * 0.096F + 0.064F, 0.096F, 0.216F})));
}

TEST(Losses, CircleLeavesOutRowsWithNoPartner) {
  const Array embeddings({3, 2}, {1.F, 0.F, 0.F, 1.F, -1.F, 0.F});
  const double first = std::log1p(std::exp(1.5 * 0.5));
  const double second = std::log1p(std::exp(1.5 * 0.5 - 0.5 * 0.5));
  EXPECT_NEAR(losses::Circle({1, 0.5})(Array({3}, {0, 0, 1}), embeddings).item(), (first + second) / 2, 1e-6);
}

TEST(Losses, ReduceWeightedAndMaskedValues) {
  const Tensor mask = Array({2, 2}, {true, true, true, false});
  const Tensor y_pred = Tensor(Array({2, 2, 1}, {1.F, 2.F, 3.F, 100.F})).with_mask(mask);
  const Array weights({2}, {1, 3});
  for (const auto& [reduction, expected] :
       Scores{{"sum_over_batch_size", 4}, {"sum", 12}, {"mean_with_sample_weight", 2.4}}) {
    const Loss loss = losses::MeanAbsoluteError({.reduction = reduction});
    EXPECT_NEAR(loss(Array::zeros({2, 2}, DType::Bool), y_pred, weights).item(), expected, 1e-6) << reduction;
  }
  const Loss each = loss_registry().create("mae", Config::dict({{"reduction", {}}}));
  EXPECT_TRUE(close(each(0, y_pred).array(), Array({2, 2}, {1.F, 2.F, 3.F, 0.F})));
  EXPECT_EQ(Loss("mae")(0, y_pred.with_mask(mask && false)).item(), 0);
}

TEST(Losses, AnIgnoredClassIsLeftOutOfTheMean) {
  const Loss loss = losses::SparseCategoricalCrossentropy({.ignore_class = -1});
  EXPECT_NEAR(loss(Array({2}, {-1, 0}), Array({2, 2}, {0.5F, 0.5F, 0.1F, 0.9F})).item(), -std::log(0.1), 1e-6);
}

TEST(Losses, CrossentropiesSeeTheLogitsBehindSaturatedProbabilities) {
  const Tensor logits = Array({2, 2}, {0.F, 200.F, 0.F, 400.F});
  const Tensor steps = ops::transpose(ops::reshape(ops::softmax(logits), {2, 1, 2}), {1, 0, 2});
  const Tensor loss = Loss("sparse_categorical_crossentropy")(Array({1, 2}, {0, 0}), steps);
  EXPECT_NEAR(loss.item(), 300, 1e-3);
  EXPECT_TRUE(close(grad(loss, logits).array(), Array({2, 2}, {-0.5F, 0.5F, -0.5F, 0.5F})));
  EXPECT_NEAR(Loss("bce")(0, ops::reshape(ops::sigmoid(logits), {4})).item(), (600 + 2 * std::log(2)) / 4, 1e-3);
}

TEST(Losses, ASoftmaxOverAnotherAxisIsNotMistakenForLogits) {
  const Tensor scores = ops::softmax(testing::random_floats({3, 3}, 1), 0);
  const Tensor targets = ops::one_hot(ops::arange(3), 3);
  for (const int axis : {0, 1}) {
    const Loss loss = losses::CategoricalCrossentropy({.axis = axis});
    EXPECT_TRUE(close(loss.values(targets, scores).array(), loss.values(targets, scores.array()).array()));
  }
}

TEST(Losses, ProbabilitiesPassedAsLogitsGetOneWarningAndTheRightLoss) {
  const testing::Warnings warnings;
  const Loss loss = losses::CategoricalCrossentropy({.from_logits = true});
  for (int i = 0; i < 2; ++i)
    EXPECT_NEAR(loss(row({0, 1}), ops::softmax(row({0, std::log(3)}))).item(), -std::log(0.75), 1e-6);
  ASSERT_EQ(warnings.messages.size(), 1);
  EXPECT_NE(warnings.messages[0].find("softmax"), std::string::npos);
}

TEST(Losses, AColumnOfPredictionsMeetsAListOfTargetsRowByRow) {
  const Loss own = [](const Tensor& t, const Tensor& y) { return ops::abs(t - y); };
  for (const Loss& loss : {Loss("mae"), own}) EXPECT_EQ(loss(Array({2}, {1, 5}), Array({2, 1}, {1.F, 5.F})).item(), 0);
}

TEST(Losses, ADefinedLossIsFoundByName) {
  Loss::define("worst_error", [](const Tensor& t, const Tensor& y) { return ops::max(ops::abs(t - y), -1); });
  const Config stored = Config::dict({{"class_name", "function"}, {"config", "worst_error"}});
  EXPECT_EQ(Loss::from_config(stored)(row({1, 2}), row({2, 5})).item(), 3);
}

TEST(Losses, RefuseTargetsThatDoNotFit) {
  const Array scores = Array::full({4, 3}, 0.3);
  const Loss sparse = "sparse_categorical_crossentropy";
  EXPECT_TRUE(refuses([&] { Loss("categorical_crossentropy")(Array::zeros({4}), scores); },
                      {"(4, 3)", "(4,)", "use sparse_categorical_crossentropy"}));
  EXPECT_TRUE(refuses([&] { sparse(scores, scores); }, {"(4,)", "use categorical_crossentropy"}));
  EXPECT_TRUE(refuses([&] { Loss("mse")(Array::zeros({4, 1}), scores); }, {"(4, 3)", "(4, 1)"}));
  EXPECT_TRUE(refuses([&] { Loss("mse")(scores, scores, Array::zeros({3})); }, {"weight", "(3,)", "(4,)"}));
  const auto step = jit([&](const Tensor& labels) { return sparse(labels, scores); });
  EXPECT_TRUE(refuses([&] { step(Array({4, 1}, {0, 1, 3, 2})); }, {"label", "0 to 2", "row 2 has 3"}));
  EXPECT_TRUE(refuses([] { Loss("mean_square_error"); }, {"mean_squared_error"}));
  EXPECT_TRUE(refuses([] { losses::Huber({.reduction = "median"}); }, {"reduction", "median"}));
}

}  // namespace
}  // namespace tahr
