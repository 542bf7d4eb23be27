#pragma once

#include <algorithm>
#include <cstdint>

namespace tahr::cpu {

/// TAHR_THREADS, or else as many threads as the affinity mask, the cgroup quota and OMP_NUM_THREADS all allow.
int default_thread_count();

/// While it lives, this thread compiles and runs programs on `threads` threads of OpenMP's pool, and all of them flush
/// denormals to zero. Afterwards, they have the caller's floating-point mode.
class Team {
 public:
  /// Among several `runs` at once, it takes only its share of the threads. Work is divided as if it had all, so the
  /// results are the same.
  explicit Team(int threads, int runs = 1);
  Team(const Team&) = delete;
  ~Team();

  /// The current team's size if a job is worth sharing out, and otherwise one. `work` counts cheap operations on one
  /// element each.
  static int threads_for(double work);

  /// Readies the pool for a library's own parallel regions.
  static void lend(int threads);

  /// Readies the pool for a job that is divided for `threads`, and gives how many will do it.
  static int call_up(int threads);

  /// Notes that a job of `pieces` equal pieces goes to `threads` threads.
  static void count_job(int64_t pieces, int threads);

  /// How many threads the least evenly divided job since the last call kept at work. One if none was shared.
  static double take_busy_threads();

 private:
  int threads_;
  int share_;
  int callers_threads_;
  uint64_t callers_mode_;
  int flushing_threads_ = 1;
  double busy_threads_ = 0;
};

/// A reference to a function of `(begin, end, thread)`. Unlike std::function, it never allocates.
class RangeFunction {
 public:
  template <class Function>
  RangeFunction(const Function& function)
      : function_(&function), call_([](const void* self, int64_t begin, int64_t end, int thread) {
          (*static_cast<const Function*>(self))(begin, end, thread);
        }) {}

  void operator()(int64_t begin, int64_t end, int thread) const { call_(function_, begin, end, thread); }

 private:
  const void* function_;
  void (*call_)(const void*, int64_t, int64_t, int);
};

/// Gives each thread one range of the indices below `count`. `threads` is from Team::threads_for.
void share_evenly(int64_t count, int threads, RangeFunction body);

/// The same for `count` things of `length` parts each. Calls `body(thing, first part, end part, thread)`.
template <class Body>
void share_parts(int64_t count, int64_t length, int threads, const Body& body) {
  share_evenly(count * length, threads, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t thing = begin / length; thing * length < end; ++thing)
      body(thing, std::max<int64_t>(begin - thing * length, 0), std::min(end - thing * length, length), thread);
  });
}

/// Hands out the indices one at a time, for large pieces of work.
void share_on_demand(int64_t count, int threads, RangeFunction body);

}  // namespace tahr::cpu
