#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tahr/core/engine_lock.h"
#include "tahr/graph/context.h"
#include "tahr/runtime/flag.h"
#include "tahr/runtime/id_check.h"
#include "tahr/runtime/variable.h"

namespace tahr {

/// While it lives, this thread's reads and writes of variables become part of a graph, and touch no value. It holds
/// the engine's lock, since layers keep what belongs to the trace.
class Trace {
 public:
  /// A variable's values over the step: the one that it starts with, then each that was assigned.
  struct Versions {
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
  class Pause : Scoped<TraceContext::Recording> {
   public:
    Pause() : Scoped(TraceContext::current().recording, {}) {}
  };

  /// While it lives, the body of a loop or a branch is being traced. What that assigns is undone when it closes, so
  /// that the caller can make it a result of the body.
  class Body {
   public:
    struct Use {
      Variable variable;
      /// The value before the body.
      Tensor outer;
      /// What the body read in its place: in a loop, a parameter.
      Tensor entry;
      /// Undefined unless the body assigned the variable.
      Tensor exit;
    };

    explicit Body(bool repeats);
    Body(const Body&) = delete;
    ~Body();

    /// The variables that it touched, in the order of first use.
    std::vector<Use> uses() const;

   private:
    friend class Trace;

    Trace& trace_;
    const bool repeats_;
    const size_t known_checks_;
    /// By a variable's position in the trace, how many versions it had before the body.
    std::map<size_t, size_t> marks_;
  };

  Trace() = default;
  Trace(const Trace&) = delete;

  /// The innermost one; null if there is none.
  static Trace* current() { return TraceContext::current().recording.trace; }

  /// Whether a step is being traced, so that tensors have no values.
  static bool is_staging();

  /// Runs `update` and then computes all that it assigned in one program. Inside a step it just runs `update`.
  static void assign_together(const std::function<void()>& update);

  Tensor read(const Variable& variable) { return versions(variable).back(); }
  void write(const Variable& variable, const Tensor& value);
  Tensors& versions(const Variable& variable);

  /// How many versions a variable has when it is first used here: one, and one more for each loop around.
  size_t first_versions() const { return 1 + std::ranges::count(bodies_, true, &Body::repeats_); }

  /// In the order of first use.
  std::vector<Versions> variables;
  std::vector<FlagRead> flags;
  std::vector<PendingCheck> id_checks;

 private:
  friend class Flag;

  EngineLock lock_;
  Scoped<TraceContext::Recording> recording_{TraceContext::current().recording, {this}};
  std::vector<Body*> bodies_;
  /// Variables start as their present values, and not as parameters.
  bool eager_ = false;
  std::unordered_map<const void*, size_t> positions_;
  std::unordered_set<const void*> settled_flags_;
};

}  // namespace tahr
