#include "tahr/backends/cpu/recompute.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tahr/backends/cpu/fusion.h"

namespace tahr::cpu {
namespace {

constexpr size_t kLeastSavedBytes = 64 << 20;

/// In Whole operations. A value that is needed again sooner frees its memory too briefly.
constexpr int kLeastIdleSteps = 8;

/// A recipe may read two floats and a mask for each element, or one float if it makes a mask.
constexpr int kMostRecipeBytes = 9;
constexpr int kMostMaskRecipeBytes = 4;
constexpr int kMostRecipeCost = 24;

/// Keeping an operand this much smaller, such as a row's mean, costs little.
constexpr int64_t kSmallOperandRatio = 16;

bool is_whole_step(const Operation& operation) { return operation.kind == Operation::Kind::Whole; }

class Recomputer {
 public:
  Recomputer(Operations& operations, int least_idle_steps)
      : operations_(operations), list_(operations.list), uses_(operations.values.size()) {
    int wholes = 0;
    for (int i = 0; i < std::ssize(list_); ++i) {
      for (const View& input : list_[i].inputs) uses_[input.value].readers.push_back(i);
      for (const View& output : list_[i].outputs) uses_[output.value].writers.push_back(i);
      wholes_before_.push_back(wholes);
      wholes += is_whole_step(list_[i]) ? 1 : 0;
    }
    for (const int result : operations.results) uses_[result].is_result = true;
    for (const Operation& operation : list_) consider(operation.outputs.front(), least_idle_steps);
  }

  size_t saved_bytes() const {
    size_t bytes = 0;
    for (const auto& [first_reader, choice] : choices_) bytes += operations_.values[choice.value].byte_count();
    return bytes;
  }

  void apply() {
    const std::vector<Operation> old = std::exchange(list_, {});
    std::map<int, int> second_values;
    std::optional<Operation> delayed;
    for (int i = 0; i < std::ssize(old); ++i) {
      if (delayed && (is_whole_step(old[i]) || depends_on(old[i], *delayed))) {
        list_.push_back(*std::exchange(delayed, std::nullopt));
      }
      const auto [first, end] = choices_.equal_range(i);
      for (auto entry = first; entry != end; ++entry) {
        std::map<int, int> copies;
        for (const int step : entry->second.recipe)
          list_.push_back(with_new_output(reading(old[step], copies), copies));
        second_values[entry->second.value] = copies.at(entry->second.value);
      }
      // The product waits for the loop that follows it, which reads the same operands and so can take the recipe in.
      if (first != end && is_whole_step(old[i])) {
        delayed = reading(old[i], second_values);
      } else {
        list_.push_back(reading(old[i], second_values));
      }
    }
    if (delayed) list_.push_back(*delayed);
  }

 private:
  struct Uses {
    std::vector<int> writers;
    std::vector<int> readers;
    bool is_result = false;
  };

  struct Choice {
    int value;
    /// The operations to repeat.
    std::set<int> recipe;
    /// The values that they read at full size.
    std::set<int> reads;
    int cost = 0;
  };

  bool is_mapped(const View& view) const {
    const std::vector<int>& writers = uses_[view.value].writers;
    return writers.size() == 1 && list_[writers[0]].kind == Operation::Kind::Map && operations_.is_whole(view) &&
           operations_.is_whole(list_[writers[0]].outputs.front());
  }

  void consider(const View& view, int least_idle_steps) {
    std::vector<int>& readers = uses_[view.value].readers;
    if (!is_mapped(view) || uses_[view.value].is_result) return;
    const auto is_long_wait = [&](int before, int after) {
      return wholes_before_[after] - wholes_before_[before] > least_idle_steps;
    };
    auto late = std::ranges::adjacent_find(readers, is_long_wait);
    if (late == readers.end()) return;
    ++late;
    // Any other value may never be stored, which is for fusion to decide.
    const bool is_mask = view.stored == DType::Bool;
    if (!is_mask && std::none_of(readers.begin(), late, [&](int i) { return is_whole_step(list_[i]); })) return;
    Choice choice{view.value};
    if (!add_to_recipe(uses_[view.value].writers[0], *late, choice)) return;
    int bytes = 0;
    for (const int value : choice.reads) bytes += operations_.values[value].width;
    if (bytes > (is_mask ? kMostMaskRecipeBytes : kMostRecipeBytes)) return;
    choices_.emplace(*late, std::move(choice));
    readers.erase(late, readers.end());
  }

  /// Whether the operation can be repeated cheaply at the place `due`.
  bool add_to_recipe(int index, int due, Choice& choice) const {
    if (!choice.recipe.insert(index).second) return true;
    if ((choice.cost += cost_of(list_[index].op)) > kMostRecipeCost) return false;
    return std::ranges::all_of(list_[index].inputs, [&](const View& input) {
      const auto& [writers, readers, is_result] = uses_[input.value];
      const bool is_small = operations_.values[input.value].size * kSmallOperandRatio <= list_[index].loop_size();
      if (is_small) return true;
      if (!writers.empty() && readers.back() < due) return is_mapped(input) && add_to_recipe(writers[0], due, choice);
      choice.reads.insert(input.value);
      return true;
    });
  }

  static bool depends_on(const Operation& later, const Operation& earlier) {
    const auto is_output = [&](const View& view) {
      return std::ranges::count(earlier.outputs, view.value, &View::value) > 0;
    };
    return std::ranges::any_of(later.inputs, is_output) || std::ranges::any_of(later.outputs, is_output);
  }

  static Operation reading(Operation operation, const std::map<int, int>& replacements) {
    for (View& input : operation.inputs) {
      if (const auto found = replacements.find(input.value); found != replacements.end()) input.value = found->second;
    }
    return operation;
  }

  Operation with_new_output(Operation operation, std::map<int, int>& copies) {
    std::vector<Value>& values = operations_.values;
    int& value = operation.outputs.front().value;
    values.push_back(Value(values[value]));
    value = copies[value] = static_cast<int>(values.size()) - 1;
    return operation;
  }

  Operations& operations_;
  std::vector<Operation>& list_;
  std::vector<Uses> uses_;
  std::vector<int> wholes_before_;
  /// By the first operation that reads the second value.
  std::multimap<int, Choice> choices_;
};

}  // namespace

void recompute_activations(Operations& operations, bool always) {
  Recomputer recomputer(operations, always ? 1 : kLeastIdleSteps);
  if (always || recomputer.saved_bytes() >= kLeastSavedBytes) recomputer.apply();
}

}  // namespace tahr::cpu
