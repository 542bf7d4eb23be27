#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// The processes that `mpirun` or `srun` started together, or the hosts of a TPU pod once its device is open. Each is a
/// rank. All run the same program, and share every batch. Otherwise the job is this process alone.
namespace tahr::job {

/// From 0.
int rank();
int size();

/// Every rank calls this, rank 0 alone runs `action`, and all go on when it has ended. What it throws is thrown on
/// every rank. `what` completes "Rank 0 is ...", as in `meet`. The action may write files, and can't run a model.
void on_first_rank(std::string_view what, const std::function<void()>& action);

/// Waits for the other ranks, and gives each one's `value`. It throws if one of them has come to something other than
/// `what`, or has ended. `what` completes "Rank 0 is ...".
std::vector<int64_t> meet(std::string_view what, int64_t value = 0);

/// Like `meet`, with bytes in place of a number. All ranks give as many, and get them one after another.
std::string gather(std::string_view what, std::string_view own);

/// Each rank's text, of any length. It waits for as long as the others work.
std::vector<std::string> exchange_results(std::string_view what, std::string own);

/// While it lives, the whole process acts as a job of one rank, and so can train a model that the others don't.
class Apart {
 public:
  Apart();
  Apart(const Apart&) = delete;
  ~Apart();
};

/// The highest `value` of any rank. A choice that depends on a clock or a signal must go through this.
int64_t highest(std::string_view what, int64_t value);

/// While it lives, this thread acts for its rank alone: `on_first_rank` just runs its action.
class Alone {
 public:
  Alone();
  Alone(const Alone&) = delete;
  ~Alone();

  static bool is_open();
};

/// Random, and the same on every rank.
uint32_t random_seed();

/// How many ranks may run on the same cores as this one, itself included.
int ranks_on_these_cores();

struct Rows {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }
};

/// This rank's rows of a batch, when the job has `devices` in all. The last ranks may get fewer, or none.
Rows own_rows(int64_t rows, int devices);

}  // namespace tahr::job
