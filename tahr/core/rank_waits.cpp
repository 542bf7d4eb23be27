#include "tahr/core/rank_waits.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/mpi/world.h"
#include "tahr/core/text.h"

namespace tahr::job {
namespace {

constexpr double kDefaultPatience = 1800;

/// MPI moves data only while it is being called. A longer wait than this is for a rank that is busy elsewhere.
constexpr std::chrono::milliseconds kEagerWait(50);
constexpr std::chrono::microseconds kPause(250);

}  // namespace

std::unique_lock<std::recursive_mutex> take_turn() {
  static auto& turn = *new std::recursive_mutex;
  return std::unique_lock(turn);
}

double usual_patience() {
  static const double seconds = [] {
    const std::string text = environment("TAHR_MPI_TIMEOUT");
    char* end = nullptr;
    const double given = text.empty() ? kDefaultPatience : std::strtod(text.c_str(), &end);
    if (!(given > 0) || (end && *end != '\0'))
      fail("TAHR_MPI_TIMEOUT must be a number of seconds above 0, and is '{:.40}'.", text);
    return given;
  }();
  return seconds;
}

bool wait_until(const std::function<bool()>& is_done, double patience) {
  const auto start = std::chrono::steady_clock::now();
  while (!is_done()) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (waited.count() > patience) return false;
    waited < kEagerWait ? std::this_thread::yield() : std::this_thread::sleep_for(kPause);
  }
  return true;
}

void abort_job(std::string_view message, int status) {
  std::fputs(sprint("tahr: {}\n", message).c_str(), stderr);
  std::fflush(nullptr);
  // The launcher drops whatever output it hasn't passed on when the job ends.
  std::this_thread::sleep_for(kEagerWait);
  mpi::abort_if_started(status);
  _exit(status);
}

void give_up(std::string_view what) {
  abort_job(sprint("Rank {} is {}, and has waited {} s for the others. If they are only slow, raise TAHR_MPI_TIMEOUT.",
                   rank(), what, usual_patience()));
}

}  // namespace tahr::job
