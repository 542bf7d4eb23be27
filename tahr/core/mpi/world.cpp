#include "tahr/core/mpi/world.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <map>
#include <thread>

#include "tahr/core/log.h"
#include "tahr/core/mpi/launch.h"
#include "tahr/core/mpi/library.h"
#include "tahr/core/text.h"
#include "tahr/core/waiting.h"

namespace tahr::mpi {
namespace {

using namespace std::chrono_literals;

constexpr double kDefaultPatience = 1800;
/// MPI moves data only while it is being called. A longer wait than this is for a rank that is busy elsewhere.
constexpr auto kEagerWait = 50ms;
constexpr auto kPause = 250us;
constexpr auto kStorePause = 10ms;

bool wait_until(const std::function<bool()>& is_done, double patience) {
  const auto start = std::chrono::steady_clock::now();
  while (!is_done()) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (waited.count() > patience) return false;
    waited < kEagerWait ? std::this_thread::yield() : std::this_thread::sleep_for(kPause);
  }
  return true;
}

std::string impatience(std::string_view what) {
  return sprint("Rank {} is {}, and has waited {} s for the others. If they are only slow, raise TAHR_MPI_TIMEOUT.",
                Launch::get().rank, what, usual_patience());
}

void print_failure(std::string_view message) {
  std::fputs(sprint("tahr: {}\n", message).c_str(), stderr);
  std::fflush(nullptr);
  // The launcher drops whatever output it hasn't passed on when the job ends.
  std::this_thread::sleep_for(kEagerWait);
}

/// MPI's start waits for ever for a rank that has already ended. This ends the process unless its result goes in time.
std::promise<void> limit_start() {
  std::promise<void> started;
  const std::chrono::duration<double> patience(std::min(usual_patience(), 1e9));
  std::thread([patience, start = started.get_future()] {
    if (start.wait_for(patience) == std::future_status::ready) return;
    print_failure(impatience("starting"));
    _exit(1);
  }).detach();
  return started;
}

struct Transfer {
  MPI_Request request = MPI_REQUEST_NULL;
  /// Memory that MPI uses until the transfer ends, even if nobody waits for it any more.
  std::string sent;
  std::string received;
  bool in_background = false;
};

/// MPI itself. One thread at a time may use it, under `mutex`.
struct World {
  static World& get() {
    static World& world = *new World;
    return world;
  }

  World() {
    const Launch& launch = Launch::get();
    const std::promise<void> until_started = limit_start();
    int found = 0;
    api.initialized(&found);
    started_here = found == 0;
    // Such an MPI would end the process with a message of its own, or take it for a job of one.
    if (started_here && launch.protocol == Launch::Protocol::Pmix && !api.has_pmix()) refuse_launcher();
    if (started_here) api.init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &found);
    int rank = 0;
    api.comm_rank(MPI_COMM_WORLD, &rank);
    api.comm_size(MPI_COMM_WORLD, &size);
    if (rank != launch.rank || !has_joined(launch)) refuse_launcher();
    api.comm_dup(MPI_COMM_WORLD, &ranks);
    // A program that this one starts inherits the launcher's variables, and is no rank.
    setenv("TAHR_MPI", "off", 1);
    std::thread([this] { keep_moving(); }).detach();
  }

  /// An MPI that doesn't understand the launcher reports a job of one, and no error.
  bool has_joined(const Launch& launch) const {
    if (launch.size) return size == *launch.size;
    return size > 1 || launch.started_here_by_mpiexec == 1;
  }

  [[noreturn]] static void refuse_launcher() {
    const Launch& launch = Launch::get();
    const char* maker = launch.protocol == Launch::Protocol::OpenMpi ? "Open MPI, "
                        : launch.protocol == Launch::Protocol::Pmix  ? "PMIx, "
                                                                     : "";
    fail<DeviceError>(
        "The launcher ({}which sets {}) belongs to another MPI than tahr's, so each of its {}processes would train "
        "alone. Use the mpirun of MPICH, Intel MPI or MVAPICH, or `srun --mpi=pmi2`, or set TAHR_MPI_LIBRARY to the "
        "launcher's own MPICH. For separate runs, set TAHR_MPI=off.",
        maker, launch.variable, launch.size ? sprint("{} ", *launch.size) : "");
  }

  static Library load() {
    if (const std::string choice = environment("TAHR_MPI"); !choice.empty() && choice != "on") {
      fail("TAHR_MPI must be 'on' or 'off', and is '{:.40}'.", choice);
    }
    // Open MPI's library has another binary interface, and MPICH's may crash under its launcher.
    if (Launch::get().protocol == Launch::Protocol::OpenMpi) refuse_launcher();
    return {};
  }

  std::shared_ptr<Transfer> begin(Transfer transfer, const std::function<void(Transfer&)>& call) {
    const std::scoped_lock lock(mutex);
    const auto begun = transfers.emplace_back(std::make_shared<Transfer>(std::move(transfer)));
    call(*begun);
    if (begun->in_background) work_to_do.notify_one();
    return begun;
  }

  bool wait(const Transfer& transfer, double patience) {
    return wait_until(
        [&] {
          // A sum goes into a running step's memory, so it can't be abandoned.
          if (!transfer.received.empty()) heed_signals();
          const std::scoped_lock lock(mutex);
          move_along();
          return transfer.request == MPI_REQUEST_NULL;
        },
        patience);
  }

  void move_along() {
    std::erase_if(transfers, [&](const std::shared_ptr<Transfer>& transfer) {
      int done = 0;
      api.test(&transfer->request, &done, MPI_STATUS_IGNORE);
      return done != 0;
    });
    while (has_store && receive_entry()) {
    }
  }

  bool receive_entry() {
    int arrived = 0;
    MPI_Status status;
    api.iprobe(MPI_ANY_SOURCE, 0, ranks, &arrived, &status);
    if (arrived == 0) return false;
    int bytes = 0;
    api.get_count(&status, MPI_BYTE, &bytes);
    std::string entry(bytes, '\0');
    api.recv(entry.data(), bytes, MPI_BYTE, status.MPI_SOURCE, 0, ranks, MPI_STATUS_IGNORE);
    size_t key_start = 0;
    const size_t key_size = std::stoul(entry, &key_start);
    store[entry.substr(key_start + 1, key_size)] = entry.substr(key_start + 1 + key_size);
    return true;
  }

  void keep_moving() {
    for (std::unique_lock lock(mutex); !has_ended;) {
      move_along();
      if (std::ranges::any_of(transfers, [](const auto& transfer) { return transfer->in_background; })) {
        work_to_do.wait_for(lock, kPause);
      } else if (has_store) {
        work_to_do.wait_for(lock, kStorePause);
      } else {
        work_to_do.wait(lock);
      }
    }
  }

  const Library api = load();
  MPI_Comm ranks = MPI_COMM_NULL;
  int size = 0;
  bool started_here = false;
  bool has_store = false;
  bool has_ended = false;
  std::recursive_mutex turn;
  std::mutex mutex;
  std::condition_variable work_to_do;
  std::vector<std::shared_ptr<Transfer>> transfers;
  std::map<std::string, std::string> store;
};

}  // namespace

int world_size() {
  const std::optional<int> told = Launch::get().size;
  return told ? *told : World::get().size;
}

std::unique_lock<std::recursive_mutex> take_turn() { return std::unique_lock(World::get().turn); }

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

std::optional<std::string> gather(std::string_view own, double patience) {
  World& world = World::get();
  const auto bytes = static_cast<int>(own.size());
  const auto transfer = world.begin({.sent = std::string(own), .received = std::string(own.size() * world.size, '\0')},
                                    [&](Transfer& it) {
                                      world.api.iallgather(it.sent.data(), bytes, MPI_BYTE, it.received.data(), bytes,
                                                           MPI_BYTE, world.ranks, &it.request);
                                    });
  return world.wait(*transfer, patience) ? std::optional(transfer->received) : std::nullopt;
}

std::function<void()> start_sum(std::span<uint32_t> words, bool as_floats, bool in_background) {
  if (words.size() > INT_MAX) fail("The ranks can't exchange a tensor of more than 8 GiB.");
  World& world = World::get();
  const auto transfer = world.begin({.in_background = in_background}, [&](Transfer& it) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is such a cast.
    world.api.iallreduce(MPI_IN_PLACE, words.data(), static_cast<int>(words.size()),
                         as_floats ? MPI_FLOAT : MPI_UINT32_T, MPI_SUM, world.ranks, &it.request);
  });
  return [&world, transfer] {
    if (!world.wait(*transfer, usual_patience())) give_up("in the middle of a step");
  };
}

void open_store() {
  World& world = World::get();
  const std::scoped_lock lock(world.mutex);
  world.has_store = true;
  world.work_to_do.notify_one();
}

void publish(std::string_view key, std::string_view value) {
  World& world = World::get();
  const std::string entry = sprint("{}:{}{}", key.size(), key, value);
  for (int rank = 0; rank < world.size; ++rank) {
    world.begin({.sent = entry, .in_background = true}, [&](Transfer& it) {
      if (rank == Launch::get().rank) {
        world.store[std::string(key)] = value;
      } else {
        world.api.isend(it.sent.data(), static_cast<int>(entry.size()), MPI_BYTE, rank, 0, world.ranks, &it.request);
      }
    });
  }
}

std::optional<std::string> fetch(const std::string& key, double patience) {
  World& world = World::get();
  std::optional<std::string> value;
  wait_until(
      [&] {
        const std::scoped_lock lock(world.mutex);
        world.move_along();
        if (world.store.contains(key)) value = world.store[key];
        return value.has_value();
      },
      patience);
  return value;
}

bool is_running() {
  int finalized = 0;
  World::get().api.finalized(&finalized);
  return finalized == 0;
}

void finish() {
  World& world = World::get();
  const std::scoped_lock lock(world.mutex);
  world.move_along();
  world.has_ended = true;
  if (world.started_here) world.api.finalize();
}

void abort_job(std::string_view message, int status) {
  print_failure(message);
  World& world = World::get();
  const std::scoped_lock lock(world.mutex);
  world.api.abort(MPI_COMM_WORLD, status);
  _exit(status);
}

void give_up(std::string_view what) { abort_job(impatience(what)); }

}  // namespace tahr::mpi
