#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tahr/core/engine_lock.h"
#include "tahr/runtime/flag.h"
#include "tahr/runtime/id_check.h"
#include "tahr/runtime/variable.h"

namespace tahr {

/// While it lives, this thread's reads and writes of variables become part of a graph, and touch no value. It holds
/// the engine's lock, since layers keep what belongs to the trace.
class Trace {
 public:
  /// A variable's values over the step: the one that it starts with, then each that was assigned.
  struct History {
    Variable variable;
    Tensors versions;
  };
  struct FlagRead {
    Flag flag;
    bool value;
  };
  struct PendingCheck {
    Tensor data;
    IdCheck check;
    std::string place;
  };

  /// While it lives, this thread is outside any trace: variables have their values, and assigning takes effect at once.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    ~Pause();

   private:
    Trace* paused_;
  };

  Trace();
  Trace(const Trace&) = delete;
  ~Trace();

  /// The innermost one; null if there is none.
  static Trace* current();

  /// Whether a step is being traced, so that tensors have no values.
  static bool is_staging();

  /// Runs `update` and then computes all that it assigned in one program. Inside a step it just runs `update`.
  static void assign_together(const std::function<void()>& update);

  Tensor read(const Variable& variable) { return versions(variable).back(); }
  void write(const Variable& variable, const Tensor& value);
  Tensors& versions(const Variable& variable);

  /// In the order of first use.
  std::vector<History> variables;
  std::vector<FlagRead> flags;
  std::vector<PendingCheck> id_checks;

 private:
  friend class Flag;

  EngineLock lock_;
  Trace* outer_;
  /// Variables start as their present values, and not as parameters.
  bool eager_ = false;
  std::unordered_map<const void*, size_t> positions_;
  std::unordered_set<const void*> settled_flags_;
};

}  // namespace tahr
