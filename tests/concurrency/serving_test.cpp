// A model in a server: many threads, and requests of every size.

#include <unistd.h>

#include <atomic>
#include <fstream>

#include "tests/concurrency/support.h"

namespace tahr::testing {
namespace {

Model sequence_model() {
  set_random_seed(1);
  const Tensor ids = Input({kAnySize}, {.dtype = "int32"});
  const Tensor x = Conv1D(16, 3, {.padding = "same"})(Embedding(20, 16)(ids));
  return {ids, Dense(3)(LSTM(16)(LayerNormalization()(MultiHeadAttention(2, 8)({x, x}))))};
}

double resident_mebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(getpagesize()) / (1 << 20);
}

TEST(Serving, EightThreadsGetTheAnswersOfOne) {
  const Model alone = sequence_model();
  Arrays requests;
  Arrays answers;
  for (uint32_t i = 0; i < 12; ++i)
    answers.push_back(alone.predict_on_batch(requests.emplace_back(random_ints({1 + i % 2, 5 + i % 3}, 20, i))));
  const Model model = sequence_model();
  on_threads(8, [&](int thread) {
    for (size_t turn = 0; turn < 40; ++turn) {
      const size_t i = (turn + thread / 4) % requests.size();
      EXPECT_TRUE(model.predict_on_batch(requests[i]) == answers[i]) << i;
    }
  });
}

TEST(Serving, APredictionDoesntWaitForAnother) {
  const Model model = small_regressor();
  const Array x = random_floats({2, 4}, 1);
  model.predict_on_batch(x);
  std::atomic<int> answered = 0;
  std::atomic<bool> is_done = false;
  int answered_meanwhile = 0;
  const auto slow =
      jit([](const Tensor& a) { return ops::sum(ops::matmul(ops::matmul(a, a), ops::matmul(a, a + 1))); });
  const Tensor large = ops::ones({1200, 1200}).array();
  slow(large);
  on_threads(2, [&](int thread) {
    for (; thread == 0 && !is_done; ++answered) model.predict_on_batch(x);
    // Taking turns, the other thread would get in a handful of calls for each of these.
    for (int turn = 0; thread == 1 && turn < 20 && answered_meanwhile < 100; ++turn) {
      const int before = answered;
      slow(large);
      answered_meanwhile = answered - before;
    }
    is_done = true;
  });
  EXPECT_GE(answered_meanwhile, 100);
}

TEST(SlowServing, AThousandLengthsStayUnderTheCap) {
  const Warnings warnings;
  const Model model = sequence_model();
  model.predict_on_batch(random_ints({1, 1000}, 20, 1));
  const double before = resident_mebibytes();
  std::vector<double> growth;
  for (int64_t length = 1; length <= 3000; ++length) {
    model.predict_on_batch(random_ints({1 + length / 1001, 1 + length % 1000}, 20, 1));
    if (length % 1000 == 0) growth.push_back(resident_mebibytes() - before);
  }
  std::printf("%.0f MiB more after 1,000 shapes, and %.0f after 3,000\n", growth.front(), growth.back());
  EXPECT_LT(growth.back(), 256);
}

}  // namespace
}  // namespace tahr::testing
