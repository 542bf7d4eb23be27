#include "tahr/backends/cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <fstream>
#include <utility>

#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tahr::cpu {
namespace {

constexpr int kMostThreads = 1024;

/// Below this, waking the pool costs more than it saves.
constexpr double kLeastSharedWork = 150'000;

#if defined(__x86_64__)
constexpr uint64_t kFlushingMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | /* denormal operands are zero */ 0x40;
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushingMode = 1 << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kFlushingMode = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t) {}
#endif

void set_pool_mode(int threads, uint64_t mode) {
#pragma omp parallel num_threads(threads)
  set_float_mode(mode);
}

/// The cores that the control group's quota pays for, rounded up.
int quota_cores() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<int>((quota + period - 1) / period) : INT_MAX;
}

thread_local Team* current_team = nullptr;

/// A forked child has none of the pool's threads, and would wait for them. Both processes start new ones.
[[maybe_unused]] const int kPoolEndsAtFork =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

int default_thread_count() {
  const std::string text = environment("TAHR_THREADS");
  if (text.empty()) {
    const int cores = std::max(1, std::min(omp_get_num_procs(), quota_cores()) / job::ranks_on_these_cores());
    return std::min({omp_get_max_threads(), job::size() > 1 ? cores : quota_cores(), kMostThreads});
  }
  int threads = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, threads).ptr != end || threads < 1 || threads > kMostThreads) {
    fail("TAHR_THREADS must be a whole number from 1 to {}, and is '{:.40}'.", kMostThreads, text);
  }
  return threads;
}

Team::Team(int threads, int runs)
    : threads_(threads),
      share_(std::max(threads / runs, 1)),
      callers_threads_(omp_get_max_threads()),
      callers_mode_(float_mode()) {
  current_team = this;
  set_float_mode(kFlushingMode);
}

Team::~Team() {
  if (flushing_threads_ > 1) set_pool_mode(flushing_threads_, callers_mode_);
  set_float_mode(callers_mode_);
  omp_set_num_threads(callers_threads_);
  current_team = nullptr;
}

// Never a part of the team: OpenMP would end the spare threads, and start them again for the next job.
int Team::threads_for(double work) { return work < kLeastSharedWork ? 1 : current_team->threads_; }

void Team::lend(int threads) {
  omp_set_num_threads(threads);
  if (threads <= current_team->flushing_threads_) return;
  current_team->flushing_threads_ = threads;
  set_pool_mode(threads, kFlushingMode);
}

int Team::call_up(int threads) {
  const int workers = std::min(threads, current_team->share_);
  lend(workers);
  return workers;
}

void Team::count_job(int64_t pieces, int threads) {
  if (threads == 1 || pieces == 0) return;
  const int64_t turns = (pieces + threads - 1) / threads;
  const double busy = static_cast<double>(pieces) / static_cast<double>(turns);
  double& least = current_team->busy_threads_;
  least = least == 0 ? busy : std::min(least, busy);
}

double Team::take_busy_threads() { return std::max(std::exchange(current_team->busy_threads_, 0), 1.0); }

void share_evenly(int64_t count, int threads, RangeFunction body) {
  Team::count_job(count, threads);
  if (threads == 1 || count == 1) return body(0, count, 0);
  const int64_t parts = std::min<int64_t>(threads, count);
  const int workers = Team::call_up(threads);
#pragma omp parallel if (workers > 1)
  for (int part = omp_get_thread_num(); part < parts; part += omp_get_num_threads())
    body(count * part / parts, count * (part + 1) / parts, part);
}

void share_on_demand(int64_t count, int threads, RangeFunction body) {
  Team::count_job(count, threads);
  if (threads == 1 || count == 1 || Team::call_up(threads) == 1) {
    for (int64_t index = 0; index < count; ++index) body(index, index + 1, 0);
    return;
  }
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < count; ++i) body(i, i + 1, omp_get_thread_num());
}

}  // namespace tahr::cpu
