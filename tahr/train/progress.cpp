#include "tahr/train/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"

namespace tahr {
namespace {

constexpr double kSecondsBetweenBars = 0.2;
constexpr double kSecondsBetweenLines = 60;
constexpr int64_t kBarLength = 20;

ProgressOutput& shared_output() {
  // Never destroyed: it may hold an object of an interpreter that is gone by then.
  static auto& instance = *new ProgressOutput{
      [](std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }, isatty(STDERR_FILENO) == 1};
  return instance;
}

ProgressOutput output() {
  const EngineLock lock;
  return shared_output();
}

/// A bar that wraps can't be drawn over.
size_t room_for_bar() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : std::string::npos;
}

std::string duration(double seconds) {
  if (seconds < 1e-3) return sprint("{:.0f}us", seconds * 1e6);
  if (seconds < 1) return sprint("{:.0f}ms", seconds * 1e3);
  const auto whole = std::llround(seconds);
  if (whole < 60) return sprint("{:.1f}s", seconds);
  return whole < 3600 ? sprint("{}m{:02}s", whole / 60, whole % 60)
                      : sprint("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string listed(const Scores& scores) {
  std::string text;
  for (const auto& [name, value] : scores) {
    const bool is_plain = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e6);
    text += is_plain ? sprint(" - {}: {:.4f}", name, value) : sprint(" - {}: {:.4e}", name, value);
  }
  return text;
}

}  // namespace

ProgressOutput set_progress_output(ProgressOutput replacement) {
  const EngineLock lock;
  return std::exchange(shared_output(), std::move(replacement));
}

void print_progress_line(std::string_view line) {
  if (job::rank() == 0) output().write(sprint("{}\n", line));
}

Progress::Progress(int verbose, std::string title, std::optional<int64_t> steps, int64_t first_step)
    : verbose_(job::rank() == 0 ? verbose : 0), title_(std::move(title)), steps_(steps), first_step_(first_step) {}

Progress::~Progress() {
  try {
    if (bar_width_ > 0) output().write("\n");
  } catch (...) {
    // An exception is already on its way, and matters more.
  }
}

bool Progress::update(int64_t steps_done, const StepScores& scores) {
  if (verbose_ != 1 || seconds() - shown_at_ < kSecondsBetweenBars) return false;
  const bool redraws = output().redraws;
  if (!redraws && seconds() - shown_at_ < kSecondsBetweenLines) return false;
  const std::string figures = listed(scores.read());
  shown_at_ = seconds();
  std::string line = sprint("{} - step {}", title_, steps_done);
  if (steps_ && steps_done <= *steps_) {
    const int64_t filled = kBarLength * steps_done / *steps_;
    const double left =
        shown_at_ * static_cast<double>(*steps_ - steps_done) / static_cast<double>(steps_done - first_step_);
    line += sprint("/{}", *steps_);
    if (redraws) line += sprint(" [{:=<{}}{:.<{}}]", "", filled, "", kBarLength - filled);
    line += sprint(" - {} left", duration(left));
  }
  line += figures;
  if (!redraws) {
    print_progress_line(line);
    return true;
  }
  line.resize(std::min(std::max(line.size(), bar_width_), room_for_bar()), ' ');
  bar_width_ = line.size();
  output().write("\r" + line);
  return true;
}

void Progress::finish(int64_t steps_done, const Scores& scores) {
  if (verbose_ == 0) return;
  erase_bar();
  const double per_step = seconds() / static_cast<double>(std::max<int64_t>(1, steps_done - first_step_));
  print_progress_line(sprint("{} - {} - {} - {}/step{}", title_, count_of(steps_done, "step"), duration(seconds()),
                             duration(per_step), listed(scores)));
}

void Progress::erase_bar() {
  if (bar_width_ > 0) output().write(sprint("\r{:{}}\r", "", std::exchange(bar_width_, 0)));
}

}  // namespace tahr
