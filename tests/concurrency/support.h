#pragma once

#include <thread>

#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {

inline Model small_regressor(int64_t width = 8, double rate = 0.05) {
  set_random_seed(1);
  const Sequential model({Input({4}), Dense(width, {.activation = "tanh"}), Dense(4)});
  model.compile({.optimizer = SGD(rate), .loss = "mse", .metrics = {"mae"}});
  return model;
}

/// Runs `work(0)` to `work(count - 1)` at once.
inline void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back([&, index] { EXPECT_NO_THROW(work(index)); });
}

}  // namespace tahr::testing
