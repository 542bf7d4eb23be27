#pragma once

#include <vector>

#include "tahr/backends/cpu/profile.h"
#include "tahr/backends/cpu/steps/step.h"

namespace tahr::cpu {

/// A graph as a list of steps, with a place for each value. The caller supplies all the memory.
class Plan {
 public:
  /// The arguments are those of `lower`. The next value of an updated parameter replaces it in its own memory.
  Plan(const Graph& graph, const std::vector<Layout>& layouts, const std::vector<int>& updates,
       const Settings& settings);

  size_t workspace_bytes() const { return workspace_bytes_; }

  /// Each holds for all later runs.
  void attach(std::byte* workspace);
  void set_parameter(size_t index, std::byte* memory);
  void set_prepared(size_t parameter, PreparedWeights* forms) { prepared_[parameter] = forms; }
  void set_result(size_t index, std::byte* memory) { addresses_[results_[index]] = memory; }

  void run();

 private:
  struct Entry {
    StepPtr step;
    size_t scratch_offset = 0;
    Profile::Entry* figures = nullptr;
  };

  /// An update that couldn't be written in place, because the old value was still needed.
  struct LateUpdate {
    int from;
    int to;
    size_t bytes;
  };

  void place_values(const Operations& operations, const std::vector<Group>& groups, const std::vector<int>& updates);

  std::vector<Entry> steps_;
  std::vector<LateUpdate> late_updates_;
  std::vector<int> results_;
  /// For each parameter, the value that is written over it, or else itself.
  std::vector<int> successors_;
  /// The values in the workspace, and their offsets.
  std::vector<std::pair<int, size_t>> placed_;
  Arrays constants_;
  std::vector<std::byte*> addresses_;
  std::vector<PreparedWeights*> prepared_;
  std::byte* workspace_ = nullptr;
  size_t workspace_bytes_ = 0;
};

}  // namespace tahr::cpu
