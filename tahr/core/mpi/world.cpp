#include "tahr/core/mpi/world.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "tahr/core/log.h"
#include "tahr/core/mpi/launch.h"
#include "tahr/core/mpi/library.h"
#include "tahr/core/rank_waits.h"
#include "tahr/core/text.h"
#include "tahr/core/waiting.h"

namespace tahr::mpi {
namespace {

using namespace std::chrono_literals;

constexpr auto kTransferPause = 250us;
constexpr auto kStorePause = 10ms;

std::atomic<bool> has_started = false;

/// MPI's start waits for ever for a rank that has already ended. This ends the process unless its result goes in time.
std::promise<void> limit_start() {
  std::promise<void> started;
  const std::chrono::duration<double> patience(std::min(job::usual_patience(), 1e9));
  std::thread([patience, start = started.get_future()] {
    if (start.wait_for(patience) != std::future_status::ready) job::give_up("starting");
  }).detach();
  return started;
}

struct Transfer {
  std::optional<Library::Request> request;
  /// Memory that MPI uses until the transfer ends, even if nobody waits for it any more.
  std::string sent;
  std::string received;
  bool in_background = false;
  bool is_done = false;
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
    started_here = !api->has_initialized();
    // Such an MPI would end the process with a message of its own, or take it for a job of one.
    if (started_here && !api->understands(launch.protocol)) refuse_launcher();
    if (started_here) api->initialize();
    size = api->size();
    if (api->rank() != launch.rank || !has_joined(launch)) refuse_launcher();
    api->open_channel();
    has_started = true;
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
        "The launcher ({}which sets {}) belongs to another MPI than the one that tahr found, so each of its "
        "{}processes would train alone. Use the mpirun of Open MPI, MPICH, Intel MPI or MVAPICH, or `srun --mpi=pmi2`, "
        "or set TAHR_MPI_LIBRARY to the launcher's own library. For separate runs, set TAHR_MPI=off.",
        maker, launch.variable, launch.size ? sprint("{} ", *launch.size) : "");
  }

  static std::unique_ptr<Library> load() {
    if (const std::string choice = environment("TAHR_MPI"); !choice.empty() && choice != "on") {
      fail("TAHR_MPI must be 'on' or 'off', and is '{:.40}'.", choice);
    }
    return Library::load();
  }

  std::shared_ptr<Transfer> begin(Transfer transfer, const std::function<void(Transfer&)>& call) {
    const std::scoped_lock lock(mutex);
    const auto begun = transfers.emplace_back(std::make_shared<Transfer>(std::move(transfer)));
    call(*begun);
    if (begun->in_background) work_to_do.notify_one();
    return begun;
  }

  bool wait(const Transfer& transfer, double patience) {
    return job::wait_until(
        [&] {
          // A sum goes into a running step's memory, so it can't be abandoned.
          if (!transfer.received.empty()) heed_signals();
          const std::scoped_lock lock(mutex);
          move_along();
          return transfer.is_done;
        },
        patience);
  }

  void move_along() {
    std::erase_if(transfers, [&](const std::shared_ptr<Transfer>& transfer) {
      return transfer->is_done = !transfer->request || api->test(*transfer->request);
    });
    while (has_store && receive_entry()) {
    }
  }

  bool receive_entry() {
    const std::optional<std::string> received = api->receive();
    if (!received) return false;
    const std::string& entry = *received;
    size_t key_start = 0;
    const size_t key_size = std::stoul(entry, &key_start);
    store[entry.substr(key_start + 1, key_size)] = entry.substr(key_start + 1 + key_size);
    return true;
  }

  void keep_moving() {
    for (std::unique_lock lock(mutex); !has_ended;) {
      move_along();
      if (std::ranges::any_of(transfers, [](const auto& transfer) { return transfer->in_background; })) {
        work_to_do.wait_for(lock, kTransferPause);
      } else if (has_store) {
        work_to_do.wait_for(lock, kStorePause);
      } else {
        work_to_do.wait(lock);
      }
    }
  }

  const std::unique_ptr<Library> api = load();
  int size = 0;
  bool started_here = false;
  bool has_store = false;
  bool has_ended = false;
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

std::optional<std::string> gather(std::string_view own, double patience) {
  World& world = World::get();
  if (own.size() > INT_MAX) fail("A rank can't send more than 2 GiB at once.");
  const auto transfer =
      world.begin({.sent = std::string(own), .received = std::string(own.size() * world.size, '\0')},
                  [&](Transfer& it) { it.request = world.api->start_gather(it.sent, it.received.data()); });
  return world.wait(*transfer, patience) ? std::optional(transfer->received) : std::nullopt;
}

std::function<void()> start_sum(std::span<uint32_t> words, bool as_floats, bool in_background) {
  if (words.size() > INT_MAX) fail("The ranks can't exchange a tensor of more than 8 GiB.");
  World& world = World::get();
  const auto transfer = world.begin({.in_background = in_background},
                                    [&](Transfer& it) { it.request = world.api->start_sum(words, as_floats); });
  return [&world, transfer] {
    if (!world.wait(*transfer, job::usual_patience())) job::give_up("in the middle of a step");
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
        it.request = world.api->start_send(it.sent, rank);
      }
    });
  }
}

std::optional<std::string> fetch(const std::string& key, double patience) {
  World& world = World::get();
  std::optional<std::string> value;
  job::wait_until(
      [&] {
        const std::scoped_lock lock(world.mutex);
        world.move_along();
        if (world.store.contains(key)) value = world.store[key];
        return value.has_value();
      },
      patience);
  return value;
}

bool is_running() { return !World::get().api->has_finalized(); }

void finish() {
  World& world = World::get();
  const std::scoped_lock lock(world.mutex);
  world.move_along();
  world.has_ended = true;
  if (world.started_here) world.api->finalize();
}

void abort_if_started(int status) {
  if (!has_started) return;
  World& world = World::get();
  const std::scoped_lock lock(world.mutex);
  world.api->abort(status);
}

}  // namespace tahr::mpi
