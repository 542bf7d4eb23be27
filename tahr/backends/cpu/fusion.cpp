// An elementwise operation waits until something needs its value in memory. The loop that is made then takes in
// everything that waits upstream, and whatever else is due in memory and shares work or operands with it.

#include "tahr/backends/cpu/fusion.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace tahr::cpu {
namespace {

using Kind = Operation::Kind;

/// A value is computed again, and not stored, if that reads no more than a float and a mask for each element, and
/// if all its computations together cost no more than a trip to memory, or to the cache if it is small.
constexpr int kMostRereadBytes = 5;
constexpr int kMemoryTripCost = 24;
constexpr int kCacheTripCost = 4;
constexpr int64_t kMostCachedElements = 1 << 16;

/// A chain that waits keeps its operands alive, so it may wait for only so many steps.
constexpr int kLongestWait = 16;

/// Limits on the search for what can share a loop, which keep a very wide model's planning linear.
constexpr size_t kMostLinked = 2048;
constexpr size_t kMostSharers = 256;

/// Whether one loop's blocks can suit both reductions.
bool share_blocks(const Operation& a, const Operation& b) {
  if (a.kind == b.kind) return a.extent == b.extent;
  return a.kind == Kind::RowFold ? a.extent.length == b.extent.inner : share_blocks(b, a);
}

class Fuser {
 public:
  explicit Fuser(const Operations& operations)
      : operations_(operations), values_(operations.values.size()), states_(operations.list.size()) {
    for (int i = 0; i < std::ssize(states_); ++i) {
      for (const View& output : at(i).outputs) {
        values_[output.value].producers.push_back(i);
        values_[output.value].is_pinned |= at(i).kind != Kind::Map || !operations.is_whole(output);
      }
    }
    for (int i = 0; i < std::ssize(states_); ++i) {
      for (const View& input : at(i).inputs) {
        values_[input.value].consumers.push_back(i);
        values_[input.value].is_pinned |= !is_fusible(at(i), input);
      }
    }
    for (const int result : operations.results) values_[result].is_pinned = true;
  }

  std::vector<Group> run() {
    for (; visited_ < std::ssize(states_); ++visited_) visit(at(visited_));
    finish_due();
    return std::move(groups_);
  }

 private:
  struct ValueState {
    std::vector<int> producers;
    std::vector<int> consumers;
    /// Whether it must go to memory.
    bool is_pinned = false;
  };

  struct OperationState {
    /// Whether no later loop will compute it.
    bool is_finished = false;
    int times_computed = 0;
    /// How many Whole operations had run when it, or the oldest that it waits for, was reached.
    int waiting_since = 0;
  };

  /// What computing a value again would take.
  struct Recipe {
    int cost = 0;
    /// The values that it would read at full size.
    std::set<int> reads;
  };

  const Operation& at(int index) const { return operations_.list[index]; }
  ValueState& output_of(int index) { return values_[at(index).outputs.front().value]; }

  bool is_fusible(const Operation& consumer, const View& input) const {
    const std::vector<int>& producers = values_[input.value].producers;
    return consumer.kind != Kind::Whole && producers.size() == 1 && at(producers[0]).kind == Kind::Map &&
           operations_.is_whole(input);
  }

  /// The operation that has yet to put this operand in memory, or -1.
  int waiting_producer(const View& input) const {
    const std::vector<int>& producers = values_[input.value].producers;
    return producers.empty() || states_[producers[0]].is_finished ? -1 : producers[0];
  }

  void visit(const Operation& operation) {
    OperationState& state = states_[visited_];
    state.waiting_since = wholes_;
    for (const View& input : operation.inputs) {
      for (const int producer : values_[input.value].producers) {
        if (!is_fusible(operation, input)) finish(producer);
        if (states_[producer].is_finished || states_[producer].times_computed > 0) continue;
        state.waiting_since = std::min(state.waiting_since, states_[producer].waiting_since);
      }
    }
    if (operation.kind == Kind::Whole) {
      finish_due();
      groups_.push_back({{{&operation, true}}});
      state.is_finished = true;
      ++wholes_;
      return;
    }
    output_of(visited_).is_pinned |= wholes_ - state.waiting_since > kLongestWait;
    if (output_of(visited_).is_pinned) due_.push_back(visited_);
  }

  void finish_due() {
    for (const int index : due_) finish(index);
    due_.clear();
  }

  void finish(int index) {
    if (states_[index].is_finished) return;
    const std::set<int> members = with_ancestors(due_with(index));
    Group group;
    std::map<int, Recipe> recipes;
    for (const int member : members) {
      ++states_[member].times_computed;
      const Recipe recipe = recipe_of(at(member), recipes);
      const bool stored = output_of(member).is_pinned || (is_wanted(member, members) && !is_cheap(member, recipe));
      if (!stored) recipes[at(member).outputs.front().value] = recipe;
      group.members.push_back({&at(member), stored});
    }
    auto entry = group.members.rbegin();
    for (auto member = members.rbegin(); member != members.rend(); ++member, ++entry) {
      states_[*member].is_finished = entry->stored || !is_wanted(*member, {});
    }
    groups_.push_back(std::move(group));
  }

  /// The operation, and the others due in memory that are linked to it through waiting operations and shared operands.
  std::vector<int> due_with(int first) {
    std::vector<int> linked{first};
    std::set<int> seen{first};
    const auto link = [&](int index) {
      if (index < 0 || index >= visited_ || states_[index].is_finished || linked.size() == kMostLinked) return;
      if (at(index).loop_size() == at(first).loop_size() && seen.insert(index).second) linked.push_back(index);
    };
    std::set<int> explored;
    const auto link_consumers = [&](int value) {
      const std::vector<int>& consumers = values_[value].consumers;
      if (consumers.size() <= kMostSharers && explored.insert(value).second) std::ranges::for_each(consumers, link);
    };
    std::vector<int> due;
    std::vector<const Operation*> folds;
    for (size_t i = 0; i < linked.size(); ++i) {
      const int index = linked[i];
      const Operation& operation = at(index);
      for (const View& input : operation.inputs) {
        link(waiting_producer(input));
        if (input.layout.is_dense()) link_consumers(input.value);
      }
      link_consumers(operation.outputs.front().value);
      if (!output_of(index).is_pinned) continue;
      if (operation.kind != Kind::Map) {
        if (!std::ranges::all_of(folds, [&](const Operation* fold) { return share_blocks(*fold, operation); }))
          continue;
        folds.push_back(&operation);
      }
      due.push_back(index);
    }
    return due;
  }

  std::set<int> with_ancestors(std::vector<int> unexplored) const {
    std::set<int> found(unexplored.begin(), unexplored.end());
    while (!unexplored.empty()) {
      const Operation& operation = at(unexplored.back());
      unexplored.pop_back();
      for (const View& input : operation.inputs) {
        const int producer = waiting_producer(input);
        if (producer >= 0 && found.insert(producer).second) unexplored.push_back(producer);
      }
    }
    return found;
  }

  /// Whether an unfinished operation that isn't among `members` takes the output.
  bool is_wanted(int index, const std::set<int>& members) {
    // The latest are the likeliest to be unfinished.
    return std::ranges::any_of(output_of(index).consumers | std::views::reverse, [&](int consumer) {
      return !states_[consumer].is_finished && !members.contains(consumer);
    });
  }

  static Recipe recipe_of(const Operation& operation, const std::map<int, Recipe>& recipes) {
    Recipe recipe{cost_of(operation.op)};
    for (const View& input : operation.inputs) {
      if (const auto known = recipes.find(input.value); known != recipes.end()) {
        recipe.cost += known->second.cost;
        recipe.reads.insert(known->second.reads.begin(), known->second.reads.end());
      } else if (std::ranges::count(input.layout.axes, 0, &Layout::Axis::stride) == 0) {
        recipe.reads.insert(input.value);
      }
    }
    return recipe.cost > kMemoryTripCost ? Recipe{kMemoryTripCost + 1} : recipe;
  }

  bool is_cheap(int index, const Recipe& recipe) const {
    int bytes = 0;
    for (const int value : recipe.reads) bytes += operations_.values[value].width;
    const bool is_mask = at(index).outputs.front().stored == DType::Bool;
    const int trip = at(index).loop_size() > kMostCachedElements ? kMemoryTripCost : kCacheTripCost;
    return bytes <= (is_mask ? 1 : kMostRereadBytes) && recipe.cost * states_[index].times_computed <= trip;
  }

  const Operations& operations_;
  std::vector<ValueState> values_;
  std::vector<OperationState> states_;
  /// The operations that have been reached and must go to memory.
  std::vector<int> due_;
  std::vector<Group> groups_;
  int visited_ = 0;
  int wholes_ = 0;
};

}  // namespace

int cost_of(Op op) {
  if (op == Op::RandomBits || op == Op::Pow || op == Op::Sin || op == Op::Cos) return 40;
  constexpr Op kCurves[]{Op::Exp, Op::Expm1, Op::Log, Op::Log1p, Op::Sqrt, Op::Rsqrt, Op::Tanh, Op::Sigmoid, Op::Erf};
  return std::ranges::count(kCurves, op) > 0 ? 10 : op == Op::Div ? 3 : 1;
}

std::vector<Group> fuse(const Operations& operations) { return Fuser(operations).run(); }

}  // namespace tahr::cpu
