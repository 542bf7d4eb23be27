#include "tahr/core/job.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <random>

#include "tahr/core/mpi/launch.h"
#include "tahr/core/mpi/world.h"
#include "tahr/core/pod.h"
#include "tahr/core/rank_waits.h"
#include "tahr/core/text.h"

namespace tahr::job {
namespace {

/// A rank that has failed waits this long for the others to fail too, so that they all end quietly.
constexpr double kSecondsAfterFailure = 5;

enum Outcome : int64_t { kDone, kError, kInputError, kFileError };

thread_local int alone_depth = 0;

std::atomic<int> apart_depth = 0;
std::atomic<Pod*> joined_pod = nullptr;

std::optional<std::string> try_gathering(std::string_view own, double patience) {
  return is_pod() ? joined_pod.load()->gather(own, patience) : mpi::gather(own, patience);
}

int64_t digest_of(std::string_view text) { return static_cast<int64_t>(std::hash<std::string_view>()(text)); }

/// Two numbers from each rank. Nothing if they don't come in time.
std::optional<std::vector<std::array<int64_t, 2>>> gather_pairs(const std::array<int64_t, 2>& own, double patience) {
  const std::optional<std::string> bytes = try_gathering({reinterpret_cast<const char*>(&own), sizeof own}, patience);
  if (!bytes) return std::nullopt;
  std::vector<std::array<int64_t, 2>> pairs(bytes->size() / sizeof own);
  std::memcpy(pairs.data(), bytes->data(), bytes->size());
  return pairs;
}

std::vector<std::string> gather_texts(std::string text) {
  constexpr size_t kLongestText = 4096;
  text.resize(kLongestText - 1);
  const std::optional<std::string> all = try_gathering({text.c_str(), kLongestText}, usual_patience());
  if (!all) give_up("reporting a failure");
  std::vector<std::string> texts;
  for (int i = 0; i < size(); ++i) texts.emplace_back(all->c_str() + i * kLongestText);
  return texts;
}

std::optional<std::vector<int64_t>> try_meeting(std::string_view what, int64_t value, double patience) {
  const auto turn = take_turn();
  const auto pairs = gather_pairs({digest_of(what), value}, patience);
  if (!pairs) return std::nullopt;
  std::vector<int64_t> values;
  for (const auto& [purpose, number] : *pairs) {
    if (purpose != pairs->front()[0]) {
      const std::vector<std::string> texts = gather_texts(std::string(what));
      fail(
          "The ranks have gone different ways.\n  Rank 0 is {}.\n  Rank {} is {}.\nEvery rank must run the same "
          "program, on the same model and data.",
          texts[0], values.size(), texts[values.size()]);
    }
    values.push_back(number);
  }
  return values;
}

/// No rank leaves while another waits for it.
void leave(int status, void* process) {
  if (getpid() != *static_cast<pid_t*>(process) || (!is_pod() && !mpi::is_running())) return;
  try {
    const std::string what = status == 0 ? "at the end of the program" : sprint("ending with the status {}", status);
    if (try_meeting(what, 0, status == 0 ? INFINITY : kSecondsAfterFailure)) return is_pod() ? void() : mpi::finish();
  } catch (const Error& error) {
    if (status == 0) abort_job(error.what());
  }
  abort_job(sprint("Rank {} has ended with the status {}, and the job ends with it.", rank(), status), status);
}

/// What the ranks settle when they first meet.
struct Settled {
  uint32_t seed = std::random_device()();
  int ranks_on_these_cores = 1;
};

int64_t digest_of_cores() {
  struct {
    char host[256];
    cpu_set_t cores;
  } place{};
  gethostname(place.host, sizeof place.host);
  sched_getaffinity(0, sizeof place.cores, &place.cores);
  return digest_of({reinterpret_cast<const char*>(&place), sizeof place});
}

Settled first_meeting() {
  const int64_t cores = digest_of_cores();
  const auto pairs = gather_pairs({cores, Settled().seed}, usual_patience());
  if (!pairs) give_up("starting");
  static pid_t process = getpid();
  on_exit(leave, &process);
  const auto sharers = std::ranges::count(*pairs, cores, [](const auto& pair) { return pair[0]; });
  return Settled{static_cast<uint32_t>(pairs->front()[1]), static_cast<int>(sharers)};
}

Settled& settled() {
  static Settled agreed = mpi::Launch::get().size == 1 ? Settled() : first_meeting();
  return agreed;
}

}  // namespace

int rank() {
  if (apart_depth > 0) return 0;
  return is_pod() ? joined_pod.load()->rank : mpi::Launch::get().rank;
}

int size() {
  if (apart_depth > 0) return 1;
  if (is_pod()) return joined_pod.load()->size;
  // Once MPI has been started to tell it, the ranks must also end together.
  if (!mpi::Launch::get().size) settled();
  return mpi::world_size();
}

void join(std::unique_ptr<Pod> pod) {
  if (pod->rank > 0) mpi::drop_standard_output();
  joined_pod = pod.release();
  settled() = first_meeting();
}

bool is_pod() { return joined_pod != nullptr; }

std::vector<int64_t> meet(std::string_view what, int64_t value) {
  if (size() == 1) return {value};
  if (Alone::is_open()) fail("Rank {} is {} inside on_first_rank, and that takes all the ranks.", rank(), what);
  settled();
  std::optional<std::vector<int64_t>> values = try_meeting(what, value, usual_patience());
  if (!values) give_up(what);
  return *std::move(values);
}

std::string gather(std::string_view what, std::string_view own) {
  if (size() == 1) return std::string(own);
  const auto turn = take_turn();
  meet(sprint("{}, with {} bytes", what, own.size()));
  std::optional<std::string> all = try_gathering(own, usual_patience());
  if (!all) give_up(what);
  return *std::move(all);
}

std::vector<std::string> exchange_results(std::string_view what, std::string own) {
  if (size() == 1) return {own};
  const std::optional<std::vector<int64_t>> sizes = try_meeting(what, std::ssize(own), INFINITY);
  if (!sizes) give_up(what);
  own.resize(std::ranges::max(*sizes) + 1);
  const std::string all = gather(what, own);
  std::vector<std::string> texts;
  for (const int64_t length : *sizes) texts.push_back(all.substr(texts.size() * own.size(), length));
  return texts;
}

Apart::Apart() { ++apart_depth; }

Apart::~Apart() { --apart_depth; }

int64_t highest(std::string_view what, int64_t value) { return std::ranges::max(meet(what, value)); }

void on_first_rank(std::string_view what, const std::function<void()>& action) {
  if (size() == 1 || Alone::is_open()) return action();
  const auto turn = take_turn();
  // Another rank may still be reading what the action replaces.
  meet(what);
  std::exception_ptr thrown;
  std::string message;
  Outcome outcome = kDone;
  try {
    const Alone alone;
    if (rank() == 0) action();
  } catch (const std::exception& error) {
    thrown = std::current_exception();
    message = error.what();
    outcome = dynamic_cast<const InputError*>(&error) ? kInputError : kError;
    if (dynamic_cast<const FileError*>(&error)) outcome = kFileError;
  }
  const int64_t first = meet(what, outcome).front();
  if (first == kDone) return;
  message = gather_texts(message).front();
  if (thrown) std::rethrow_exception(thrown);
  if (first == kFileError) throw FileError(message);
  if (first == kInputError) throw InputError(message);
  throw Error(message);
}

Alone::Alone() { ++alone_depth; }

Alone::~Alone() { --alone_depth; }

bool Alone::is_open() { return alone_depth > 0; }

uint32_t random_seed() { return settled().seed; }

int ranks_on_these_cores() { return settled().ranks_on_these_cores; }

Rows own_rows(int64_t rows, int devices) {
  const int64_t share = (rows + devices - 1) / devices * (devices / size());
  return {std::min(rank() * share, rows), std::min((rank() + 1) * share, rows)};
}

}  // namespace tahr::job
