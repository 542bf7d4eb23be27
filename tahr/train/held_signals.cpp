#include "tahr/train/held_signals.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>

namespace tahr {
namespace {

constexpr std::array kSignals{SIGTERM, SIGINT};

std::array<struct sigaction, kSignals.size()> previous;
std::atomic<int> noted = 0;
std::atomic<std::chrono::steady_clock::time_point> noted_at;
std::mutex holders_mutex;
int holders = 0;

void put_back() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous[i], nullptr);
}

void note(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (noted == 0) {
    noted_at = now;
    noted = signal;
  }
  // `timeout` and launchers signal both a process and its group, which is one request that arrives twice.
  if (now - noted_at.load() < std::chrono::seconds(1)) return;
  noted = 0;
  put_back();
  std::raise(signal);
}

void hold() {
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &previous[i]);
    if (previous[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &action, nullptr);
  }
}

void let_go() {
  put_back();
  if (const int signal = noted.exchange(0)) std::raise(signal);
}

/// A child, such as a worker that prepares batches, has no backup to save, and must end when it is told to.
void let_go_in_child() {
  if (holders > 0) put_back();
  holders = noted = 0;
  holders_mutex.unlock();
}

[[maybe_unused]] const int kChildrenHoldNothing =
    pthread_atfork([] { holders_mutex.lock(); }, [] { holders_mutex.unlock(); }, let_go_in_child);

}  // namespace

HeldSignals::HeldSignals() {
  const std::scoped_lock lock(holders_mutex);
  if (holders++ == 0) hold();
}

HeldSignals::~HeldSignals() {
  const std::scoped_lock lock(holders_mutex);
  if (holders > 0 && --holders == 0) let_go();
}

int HeldSignals::pending() { return noted; }

void HeldSignals::release(int signal) {
  const std::scoped_lock lock(holders_mutex);
  if (holders == 0) return;
  noted = signal;
  let_go();
  hold();
}

}  // namespace tahr
