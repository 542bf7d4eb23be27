#include "tahr/backends/cpu/plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <numeric>
#include <set>

#include "tahr/backends/cpu/early_updates.h"
#include "tahr/backends/cpu/padding.h"
#include "tahr/backends/cpu/pointwise.h"
#include "tahr/backends/cpu/pool_first.h"
#include "tahr/backends/cpu/recompute.h"
#include "tahr/backends/cpu/sparse_updates.h"
#include "tahr/backends/cpu/steps/attention.h"
#include "tahr/backends/cpu/steps/recurrence.h"
#include "tahr/backends/cpu/tapes.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/backends/cpu/unused_rows.h"
#include "tahr/backends/cpu/widen.h"
#include "tahr/core/log.h"

namespace tahr::cpu {
namespace {

StepPtr make_step(const Group& group, const Operations& operations, const Settings& settings) {
  const Operation& operation = group.last();
  if (operation.kind != Operation::Kind::Whole) return make_loop(group, operations);
  if (operation.is_plain) return make_plain(operation);
  switch (operation.op) {
    case Op::Transpose: return make_copy(operation);
    case Op::Gather: return make_gather(operation);
    case Op::ScatterAdd: return make_scatter_add(operation);
    case Op::Scatter: return make_scatter(operation);
    case Op::DynamicSlice: return make_dynamic_slice(operation);
    case Op::DynamicUpdate: return make_dynamic_update(operation);
    case Op::CumSum:
    case Op::CumProd:
    case Op::CumMax: return make_running_total(operation);
    case Op::Case: return make_case(operation, settings);
    case Op::While:
    case Op::Scan: return make_scan(operation, settings);
    case Op::HostCall: return make_host_call(operation);
    case Op::Recurrence:
    case Op::RecurrenceGrad: return make_recurrence(operation);
    case Op::Attention:
    case Op::AttentionGrad: return make_attention(operation);
    case Op::Dot: return make_product(operation, settings);
    case Op::Conv:
    case Op::ConvInputGrad:
    case Op::ConvKernelGrad: return make_convolution(operation, settings);
    default: return make_pooling(operation);
  }
}

/// The first step that writes a value to memory and the last that uses it there, or -1.
struct Lifetime {
  int first = -1;
  int last = -1;
};

std::vector<Lifetime> lifetimes(const std::vector<Group>& groups, size_t value_count) {
  std::vector<Lifetime> lives(value_count);
  for (int step = 0; step < std::ssize(groups); ++step) {
    for (const auto& [operation, stored] : groups[step].members) {
      for (const View& input : operation->inputs) lives[input.value].last = step;
      for (const View& output : operation->outputs) {
        Lifetime& life = lives[output.value];
        if (stored) life = {life.first < 0 ? step : life.first, step};
      }
    }
  }
  return lives;
}

/// Hands out offsets in a workspace that grows as needed.
class Allocator {
 public:
  size_t peak = 0;

  /// The smallest gap that fits, or else the end.
  size_t take(size_t bytes) {
    bytes = whole_lines(std::max<size_t>(bytes, 1));
    const auto best = gaps_by_size_.lower_bound({bytes, 0});
    size_t offset = end_;
    if (best == gaps_by_size_.end()) {
      peak = std::max(peak, end_ += bytes);
    } else {
      offset = best->second;
      if (const size_t size = remove_gap(offset); size > bytes) add_gap(offset + bytes, size - bytes);
    }
    sizes_[offset] = bytes;
    return offset;
  }

  void give_back(size_t offset) {
    size_t end = offset + sizes_.extract(offset).mapped();
    if (gaps_.contains(end)) end += remove_gap(end);
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      --before;
      if (before->first + before->second == offset) offset -= remove_gap(before->first);
    }
    if (end == end_) {
      end_ = offset;
    } else {
      add_gap(offset, end - offset);
    }
  }

 private:
  void add_gap(size_t offset, size_t size) {
    gaps_[offset] = size;
    gaps_by_size_.emplace(size, offset);
  }

  /// Gives its size.
  size_t remove_gap(size_t offset) {
    const size_t size = gaps_.extract(offset).mapped();
    gaps_by_size_.erase({size, offset});
    return size;
  }

  std::map<size_t, size_t> gaps_;
  std::set<std::pair<size_t, size_t>> gaps_by_size_;
  std::map<size_t, size_t> sizes_;
  size_t end_ = 0;
};

}  // namespace

Plan::Plan(const Graph& graph, const std::vector<Layout>& layouts, const std::vector<int>& updates,
           const Settings& settings)
    : successors_(graph.parameters.size()) {
  const BuildingScope building;
  Graph rewritten = with_sparse_updates(graph, updates);
  for (const auto pass : {with_wide_arithmetic, with_padding_in_convolutions, pointwise_as_products,
                          pool_before_activations, without_unused_rows, with_tapes, with_attention_drawing_dropout}) {
    rewritten = pass(rewritten);
  }
  Operations operations = lower(rewritten, layouts, updates);
  if (const std::string setting = environment("TAHR_RECOMPUTE"); setting != "0") {
    recompute_activations(operations, setting == "1");
  }
  update_early(operations, updates);
  const std::vector<Group> groups = fuse(operations);
  for (const Group& group : groups) {
    // A loop's time is in the steps of its body.
    const bool is_timed = settings.profile && !is_control(group.last().op);
    steps_.push_back(
        {make_step(group, operations, settings), 0, is_timed ? settings.profile->add_step(group) : nullptr});
  }
  results_ = operations.results;
  for (const Value& value : operations.values) {
    addresses_.push_back(value.constant.bytes());
    if (value.constant) constants_.push_back(value.constant);
  }
  prepared_.resize(addresses_.size());
  std::iota(successors_.begin(), successors_.end(), 0);
  place_values(operations, groups, updates);
}

void Plan::place_values(const Operations& operations, const std::vector<Group>& groups,
                        const std::vector<int>& updates) {
  std::vector<Lifetime> lives = lifetimes(groups, operations.values.size());
  std::vector<bool> is_outside(lives.size());
  for (const int result : results_) is_outside[result] = true;
  for (size_t i = 0; i < updates.size(); ++i) {
    const int next = results_[i];
    const int old = updates[i];
    const int written = lives[next].first;
    if (written < 0) continue;
    const bool may_overwrite = std::ranges::count(steps_[written].step->overwrites, std::pair(next, old)) > 0;
    if (lives[old].last < written || (lives[old].last == written && may_overwrite)) {
      successors_[old] = next;
    } else {
      is_outside[next] = false;
      lives[next].last = static_cast<int>(steps_.size());
      late_updates_.push_back({next, old, operations.values[next].byte_count()});
    }
  }

  std::vector<std::vector<int>> born(steps_.size());
  std::vector<std::vector<int>> dying(steps_.size() + 1);
  for (int value = 0; value < std::ssize(lives); ++value) {
    if (lives[value].first < 0 || is_outside[value]) continue;
    born[lives[value].first].push_back(value);
    dying[lives[value].last].push_back(value);
  }
  Allocator allocator;
  std::map<int, size_t> offsets;
  for (int step = 0; step < std::ssize(steps_); ++step) {
    Entry& entry = steps_[step];
    for (const int value : born[step]) {
      const auto& pairs = entry.step->overwrites;
      const auto reused = std::ranges::find_if(pairs, [&](const std::pair<int, int>& pair) {
        return pair.first == value && lives[pair.second].last == step &&
               operations.values[pair.second].byte_count() >= operations.values[value].byte_count() &&
               offsets.contains(pair.second);
      });
      const size_t offset = reused == pairs.end() ? allocator.take(operations.values[value].byte_count())
                                                  : offsets.extract(reused->second).mapped();
      placed_.emplace_back(value, offsets[value] = offset);
    }
    allocator.give_back(entry.scratch_offset = allocator.take(entry.step->scratch_bytes));
    for (const int value : dying[step]) {
      if (const auto held = offsets.extract(value)) allocator.give_back(held.mapped());
    }
  }
  workspace_bytes_ = allocator.peak;
}

void Plan::attach(std::byte* workspace) {
  if (workspace == workspace_) return;
  workspace_ = workspace;
  for (const auto& [value, offset] : placed_) addresses_[value] = workspace + offset;
}

void Plan::set_parameter(size_t index, std::byte* memory) {
  addresses_[index] = addresses_[successors_[index]] = memory;
}

void Plan::run() {
  using Clock = std::chrono::steady_clock;
  for (const auto& [step, scratch_offset, figures] : steps_) {
    if (figures) Team::take_busy_threads();
    const Clock::time_point start = figures ? Clock::now() : Clock::time_point();
    step->run({addresses_.data(), workspace_ + scratch_offset, prepared_.data()});
    if (!figures) continue;
    figures->seconds += std::chrono::duration<double>(Clock::now() - start).count();
    figures->threads = Team::take_busy_threads();
  }
  for (const auto& [from, to, bytes] : late_updates_) std::memcpy(addresses_[to], addresses_[from], bytes);
}

}  // namespace tahr::cpu
