#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/train/held_signals.h"
#include "tests/concurrency/support.h"

namespace tahr::testing {
namespace {

/// The child's status, as `waitpid` gives it: 0 if `is_right` says so. A child that hangs is ended by its alarm.
int status_of_child(const std::function<bool()>& is_right) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit([&]() noexcept { return is_right() ? 0 : 1; }());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Fork, GivesAChildThatComputesOnSeveralThreads) {
  const Strategy::Scope scope{Strategy(cpu::make_backend(2))};
  const Model model = small_regressor(1024);
  const Array x = random_floats({512, 4}, 1);
  const Array wanted = model.predict_on_batch(x);
  EXPECT_EQ(status_of_child([&]() -> bool { return close(model.predict(x, {.batch_size = 256}), wanted); }), 0);
  EXPECT_TRUE(close(model.predict_on_batch(x), wanted));
}

TEST(Fork, WaitsForAnotherThreadsStep) {
  const Model model = small_regressor(256, 0);
  const Array x = random_floats({256, 4}, 1);
  const double wanted = model.train_on_batch(x, x)["loss"];
  std::atomic<bool> is_over = false;
  const std::jthread trainer([&] {
    while (!is_over) model.train_on_batch(x, x);
  });
  for (int turn = 0; turn < 5; ++turn) {
    EXPECT_EQ(status_of_child([&] { return model.train_on_batch(x, x)["loss"] == wanted; }), 0);
  }
  is_over = true;
}

TEST(Fork, GivesAChildThatRefusesAPassThatItsParentBegan) {
  const BatchSource::Reader reader = Dataset::from_arrays(Array::zeros({9, 1})).batch(1).prefetch().open({});
  EXPECT_EQ(status_of_child([&]() -> bool { return refuses([&] { reader(); }, {"forked", "new pass"}); }), 0);
  EXPECT_TRUE(reader().has_value());
}

TEST(Fork, GivesAChildThatRefusesItsParentsPlugin) {
  const Strategy::Scope scope{Strategy("xla-cpu")};
  const Model model = small_regressor();
  const Array x = random_floats({2, 4}, 1);
  model.predict_on_batch(x);
  EXPECT_EQ(status_of_child([&]() -> bool { return refuses([&] { model.predict_on_batch(x); }, {"forked", "spawn"}); }),
            0);
}

TEST(Fork, GivesAChildThatEndsOnASignalThatItsParentHolds) {
  const HeldSignals held;
  const int status = status_of_child([] { return std::raise(SIGTERM) == 0; });
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) << status;
}

}  // namespace
}  // namespace tahr::testing
