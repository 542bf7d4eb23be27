// Several ranks give the answer that one process does. Each rank computes that answer too, on a backend of its own.

#include <numeric>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/backends/pjrt/backend.h"
#include "tahr/cluster/cluster.h"
#include "tahr/conformance/check.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/step.h"
#include "tahr/tahr.h"
#include "tests/backends/pjrt/fake_machine.h"

namespace tahr::testing {
namespace {

const Array kImages = random_floats({17, 8, 8, 2}, 1);
const Array kTokens = random_ints({17, 9}, 6, 3);
const Array kLabels = random_ints({17}, 3, 2);

Strategy one_process() { return Strategy(cpu::make_backend(1)); }

Model compiled(const Model& model, int steps_per_execution = 1) {
  model.compile({.optimizer = SGD({.learning_rate = 0.05, .momentum = 0.5}),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = "accuracy",
                 .steps_per_execution = steps_per_execution});
  return model;
}

Layer classes() { return Dense(3, {.activation = "softmax"}); }

Model convolutional() {
  const Sequential block{Conv2D(6, 3, {.padding = "same", .activation = "relu"}), BatchNormalization(), Dropout(0.25)};
  return compiled(Sequential{Input({8, 8, 2}), block, MaxPooling2D(), Flatten(), Dropout(0.5), classes()});
}

Model recurrent() {
  return compiled(Sequential{Input({9}), Embedding(6, 5, {.mask_zero = true}),
                             LSTM(4, {.dropout = 0.2, .recurrent_dropout = 0.3, .return_sequences = true}),
                             SimpleRNN(4, {.return_sequences = true}), Bidirectional(GRU(3)), classes()});
}

Model attentive() {
  const Tensor tokens = Input({9});
  const Tensor x = LayerNormalization()(Embedding(6, 8)(tokens));
  const Tensor mixed = MultiHeadAttention(2, 4, {.dropout = 0.1})({x, x});
  return compiled(Model(tokens, classes()(GlobalAveragePooling1D()(x + mixed))));
}

/// The last batch has one row, so most ranks get none of it.
void expect_training_of_one_process(const std::function<Model()>& make, const Array& x, const Strategy& ranks) {
  const auto train = [&](const Strategy& strategy) {
    const auto scope = strategy.scope();
    set_random_seed(3);
    const Model model = make();
    const History history = model.fit(x, kLabels, {.epochs = 2, .batch_size = 8, .verbose = 0});
    Arrays outcome = model.get_weights();
    outcome.push_back(model.predict(x, {.batch_size = 17, .verbose = 0}));
    outcome.push_back(Array({2}, {history["loss"].back(), history["accuracy"].back()}));
    return outcome;
  };
  const Arrays expected = train(one_process());
  const Arrays actual = train(ranks);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i], 1e-4, 1e-3)) << "array " << i;
}

cluster::Traffic traffic_of_step(const Model& model, const Shape& x) {
  const TracedStep step(model.impl().step({StepKind::Train, 1, 1}).function(),
                        {{DType::Float32, x}, {DType::Int32, {x[0]}}});
  return cluster::traffic_of(*compile(step.program, Strategy("cpu").backend()));
}

void expect_random_graphs(uint32_t first, uint32_t end) {
  for (uint32_t seed = first; seed < end; ++seed)
    EXPECT_EQ(conformance::check(conformance::random_case(seed), *Strategy("cpu").backend(), Placement::Batch), "");
}

TEST(Ranks, AreSeveral) { EXPECT_GT(job::size(), 1) << "Run this program under mpiexec."; }

TEST(Ranks, PassTheOpCases) {
  for (const conformance::Case& op_case : conformance::op_cases())
    EXPECT_EQ(conformance::check(op_case, *Strategy("cpu").backend(), Placement::Batch), "");
}

TEST(Ranks, PassRandomGraphs) { expect_random_graphs(0, 100); }

TEST(SlowRanks, PassRandomGraphs) { expect_random_graphs(100, 1500); }

TEST(Ranks, TrainWithBatchStatisticsAndDropout) {
  expect_training_of_one_process(convolutional, kImages, Strategy("cpu"));
  expect_training_of_one_process(convolutional, kImages, Strategy("reference"));
}

TEST(Ranks, TrainRecurrentLayers) { expect_training_of_one_process(recurrent, kTokens, Strategy("cpu")); }

TEST(Ranks, TrainAttention) { expect_training_of_one_process(attentive, kTokens, Strategy("cpu")); }

TEST(Ranks, TrainWithAHostOpAndGroupedSteps) {
  const auto make = [] {
    const auto reversed_rows = [](const Array& x) {
      std::vector<int64_t> order(x.shape()[0]);
      std::iota(order.rbegin(), order.rend(), 0);
      return x.take_rows(order);
    };
    const Lambda on_host([=](const Tensor& x) { return x + host_op("reversed", reversed_rows, x); });
    return compiled(Sequential{Input({8, 8, 2}), on_host, Flatten(), classes()}, 2);
  };
  expect_training_of_one_process(make, kImages, Strategy("cpu"));
}

TEST(Ranks, TrainOnAPluginThatSpansThem) {
  const Setting real("POD_PLUGIN_REAL", cpu_plugin());
  const Strategy pod(cluster::make_backend(
      pjrt::make_backend({.name = "pod", .plugin = POD_PLUGIN, .peers = pjrt::Peers::Told}), false));
  EXPECT_EQ(pod.device_count(), 2 * job::size());
  expect_training_of_one_process([] { return compiled(Sequential{Input({9}), BatchNormalization(), classes()}); },
                                 kTokens, pod);
  expect_training_of_one_process([] { return compiled(Sequential{Input({9}), Dense(128), classes()}); }, kTokens,
                                 Strategy(pod.backend(), Precision::Float32, {.evenly = true}));
}

TEST(Ranks, CannotSplitWeightsAmongThemselves) {
  EXPECT_TRUE(refuses([] { Strategy("cpu", Precision::Float32, {.evenly = true}); }, {"one rank on each host"}));
}

TEST_F(FakeMachine, RanksOnOneHostDivideItsGpus) {
  add_gpus(job::size() - 1);
  EXPECT_TRUE(refuses([&] { open("gpu"); }, {"ranks on this host want 1 GPU each", "fewer ranks"}));
  add_gpus(2 * job::size());
  EXPECT_EQ(open("gpu")->name(), "gpu:2");
  EXPECT_TRUE(was_asked(sprint("visible_devices = {} {}\n", 2 * job::rank(), 2 * job::rank() + 1)));
}

TEST(SlowRanks, TrainOnAPluginThatKnowsOneHost) {
  expect_training_of_one_process(convolutional, kImages, Strategy("xla-cpu:2"));
}

TEST(Ranks, SendLittleMoreThanTheGradients) {
  const std::pair<Model, Shape> cases[] = {
      {convolutional(), {384, 8, 8, 2}}, {recurrent(), {384, 9}}, {attentive(), {384, 9}}};
  for (const auto& [model, x] : cases) {
    const double gradients = byte_count(model.trainable_variables());
    const auto sent = static_cast<double>(traffic_of_step(model, x).bytes);
    EXPECT_GE(sent, gradients);
    EXPECT_LE(sent, gradients + 128);
  }
}

TEST(Ranks, SendLargeGradientsInSeveralBuckets) {
  const Model model = compiled(Sequential{Input({600}), Dense(600), Dense(600), Dense(600), classes()});
  EXPECT_EQ(traffic_of_step(model, {8, 600}).exchanges, 3);
}

TEST(Ranks, SayWhichLayerTheyCannotShare) {
  const Warnings warnings;
  const Sequential model{Input({512}), Lambda([](const Tensor& x) { return ops::cumsum(x, 0); }, {.name = "running"})};
  const Array sums = model.predict(Array::full({128, 512}, 1), {.batch_size = 128, .verbose = 0});
  EXPECT_EQ(sums.rows(127, 128), Array::full({1, 512}, 128));
  ASSERT_EQ(warnings.messages.size(), job::rank() == 0 ? 1 : 0);
  for (const std::string& message : warnings.messages) EXPECT_NE(message.find("running"), std::string::npos);
}

TEST(Ranks, ReadOnlyTheirShareOfABatch) {
  const ArrayBatches source({kImages, kLabels}, 8, true);
  const Batch all = source.open({})().value();
  const Batch share = source.open_share({}, [](int64_t) { return job::Rows{3, 6}; })().value();
  EXPECT_EQ(share.x[0].rows(3, 6), all.x[0].rows(3, 6));
  EXPECT_EQ(share.x[0].rows(0, 3), Array::zeros({3, 8, 8, 2}));
  EXPECT_EQ(share.y[0], all.y[0]);
}

TEST(Ranks, AllThrowWhatTheFirstThrew) {
  EXPECT_TRUE(refuses([] { job::on_first_rank("failing", [] { throw FileError("No room."); }); }, {"No room."}));
  EXPECT_TRUE(refuses([] { job::on_first_rank("nesting", [] { job::meet("meeting"); }); }, {"all the ranks"}));
}

}  // namespace
}  // namespace tahr::testing
