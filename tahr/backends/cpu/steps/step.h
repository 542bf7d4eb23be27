#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "tahr/backends/cpu/fusion.h"
#include "tahr/backends/cpu/prepared_weights.h"
#include "tahr/graph/precision.h"

namespace tahr::cpu {

class Profile;

/// What holds for all the steps of a program.
struct Settings {
  Precision precision = Precision::Float32;
  Profile* profile = nullptr;
};

/// Where everything is during a run.
struct Addresses {
  std::byte* const* values;
  /// The step's own memory, aligned to a cache line. It holds nothing from one run to the next.
  std::byte* scratch;
  /// For each value. Null unless it is a variable that the program only reads.
  PreparedWeights* const* prepared;

  float* floats_at(size_t scratch_offset) const { return reinterpret_cast<float*>(scratch + scratch_offset); }

  /// The view's first element.
  template <class T = std::byte>
  T* at(const View& view) const {
    return reinterpret_cast<T*>(values[view.value] + view.layout.offset * view.width);
  }
};

/// Rounds a number of bytes up to whole cache lines.
constexpr size_t whole_lines(size_t bytes) { return (bytes + 63) / 64 * 64; }

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// A group, compiled. Steps are made and run inside a Team, and keep no reference to the graph.
class PlanStep {
 public:
  virtual ~PlanStep() = default;
  virtual void run(const Addresses& frame) = 0;

  size_t scratch_bytes = 0;

  /// Pairs of an output value and an input value that may be the same memory.
  std::vector<std::pair<int, int>> overwrites;

  /// For a step that starts an output as a copy of an input: lets them be the same memory, if that is safe.
  void may_continue(const Operation& operation, size_t index) {
    const View& input = operation.inputs[index];
    if (input.layout.offset == 0 && std::ranges::count(operation.inputs, input.value, &View::value) == 1) {
      overwrites.emplace_back(operation.outputs[index].value, input.value);
    }
  }

 protected:
  /// Adds to the scratch memory, and gives the offset of what was added.
  size_t reserve(size_t bytes) { return std::exchange(scratch_bytes, scratch_bytes + whole_lines(bytes)); }
  size_t reserve_floats(int64_t count) { return reserve(static_cast<size_t>(count) * sizeof(float)); }
};

/// Copies unless both are the same memory.
inline void move_bytes(std::byte* to, const std::byte* from, size_t count) {
  if (to != from && count > 0) std::memmove(to, from, count);
}

using StepPtr = std::unique_ptr<PlanStep>;

template <class Function>
StepPtr step_of(Function function) {
  struct FunctionStep : PlanStep {
    explicit FunctionStep(Function function) : function(std::move(function)) {}
    void run(const Addresses& frame) override { function(frame); }
    Function function;
  };
  return std::make_unique<FunctionStep>(std::move(function));
}

StepPtr make_loop(const Group& group, const Operations& operations);
StepPtr make_copy(const Operation& operation);
StepPtr make_gather(const Operation& operation);
StepPtr make_scatter_add(const Operation& operation);
StepPtr make_scatter(const Operation& operation);
StepPtr make_dynamic_slice(const Operation& operation);
StepPtr make_dynamic_update(const Operation& operation);
StepPtr make_running_total(const Operation& operation);
StepPtr make_pooling(const Operation& operation);
StepPtr make_host_call(const Operation& operation);
StepPtr make_plain(const Operation& operation);
StepPtr make_scan(const Operation& operation, const Settings& settings);
StepPtr make_case(const Operation& operation, const Settings& settings);
StepPtr make_product(const Operation& operation, const Settings& settings);
StepPtr make_convolution(const Operation& operation, const Settings& settings);

}  // namespace tahr::cpu
