#include "tahr/backends/cpu/profile.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <mutex>

#include "tahr/core/log.h"
#include "tahr/core/text.h"

namespace tahr::cpu {
namespace {

constexpr size_t kMostRows = 40;
constexpr size_t kMostNamedOps = 8;

struct Printer {
  std::mutex mutex;
  std::vector<std::shared_ptr<Profile>> profiles;

  ~Printer() {
    for (const auto& profile : profiles) std::fputs(profile->str().c_str(), stderr);
  }
};

std::string name_of(const Operation& operation) {
  return std::string(operation.op == Op::Identity || operation.op == Op::Transpose ? "copy" : op_name(operation.op));
}

}  // namespace

std::shared_ptr<Profile> Profile::start(const std::string& program) {
  const std::string setting = environment("TAHR_PROFILE");
  if (setting.empty() || setting == "0") return nullptr;
  static Printer printer;
  const std::scoped_lock lock(printer.mutex);
  return printer.profiles.emplace_back(std::make_shared<Profile>(program));
}

Profile::Entry* Profile::add_step(const Group& group) {
  const Operation& last = group.last();
  const bool is_whole = last.kind == Operation::Kind::Whole;
  bool reduces = false;
  std::vector<std::string> ops;
  Origin origin = last.node->origin;
  for (const auto& [operation, stored] : group.members) {
    reduces |= operation->kind != Operation::Kind::Map;
    if (std::ranges::count(ops, name_of(*operation)) == 0) ops.push_back(name_of(*operation));
    if (operation->node->origin.layer) origin = operation->node->origin;
  }
  if (ops.size() > kMostNamedOps) {
    ops.resize(kMostNamedOps);
    ops.emplace_back("...");
  }
  Entry entry;
  for (const auto* views : {&last.inputs, &last.outputs}) {
    for (const View& view : *views) entry.elements = std::max(entry.elements, view.layout.size());
  }
  entry.op = is_whole ? ops.front() : reduces ? "fused loop with reductions" : "fused loop";
  entry.layer = (origin.layer ? *origin.layer : "(no layer)") + (origin.backward ? " (gradient)" : "");
  entry.step = is_whole ? sprint("{}: {} to {}", entry.layer, entry.op, last.node->type().shape)
                        : sprint("{}: {} on {} ({})", entry.layer, count_of(group.members.size(), "op"),
                                 with_commas(last.loop_size()), join(ops));
  return &entries_.emplace_back(entry);
}

std::string Profile::table(std::string_view title, std::string Entry::* key, double total) const {
  std::map<std::string, double> sums;
  std::map<std::string, double> least_threads;
  for (const Entry& entry : entries_) {
    sums[entry.*key] += entry.seconds;
    double& least = least_threads.emplace(entry.*key, entry.threads).first->second;
    least = std::min(least, entry.threads);
  }
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [name, seconds] : sums) ranked.emplace(seconds, name);
  std::string text =
      sprint("\n  {:>10}  {:>6}  {:>7}  {}\n", "ms a run", "share", key == &Entry::step ? "threads" : "", title);
  const auto add_row = [&](double seconds, const std::string& name) {
    const bool has_threads = key == &Entry::step && least_threads.contains(name);
    text += sprint("  {:10.3f}  {:5.1f}%  {:>7}  {}\n", 1000 * seconds / static_cast<double>(runs_),
                   100 * seconds / total, has_threads ? sprint("{:.1f}", least_threads.at(name)) : "", name);
  };
  size_t rows = 0;
  double rest = 0;
  for (const auto& [seconds, name] : ranked) {
    if (++rows <= kMostRows) {
      add_row(seconds, name);
    } else {
      rest += seconds;
    }
  }
  if (rows > kMostRows) add_row(rest, sprint("({} more)", rows - kMostRows));
  return text;
}

std::string Profile::str() const {
  double total = 0;
  for (const Entry& entry : entries_) total += entry.seconds;
  if (runs_ == 0 || total == 0) return "";
  return sprint("\nProfile of '{}' on the CPU: {}, {:.3f} ms each\n", program_, count_of(runs_, "run"),
                1000 * total / static_cast<double>(runs_)) +
         table("op", &Entry::op, total) + table("layer", &Entry::layer, total) + table("step", &Entry::step, total);
}

}  // namespace tahr::cpu
