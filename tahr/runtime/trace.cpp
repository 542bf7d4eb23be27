#include "tahr/runtime/trace.h"

#include <utility>

#include "tahr/graph/node.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/runtime/evaluate.h"

namespace tahr {
namespace {

thread_local Trace* innermost = nullptr;

}  // namespace

Trace::Trace() : outer_(std::exchange(innermost, this)) {}

Trace::~Trace() { innermost = outer_; }

Trace::Pause::Pause() : paused_(std::exchange(innermost, nullptr)) {}

Trace::Pause::~Pause() { innermost = paused_; }

Trace* Trace::current() { return innermost; }

bool Trace::is_staging() { return innermost && !innermost->eager_; }

void Trace::assign_together(const std::function<void()>& update) {
  if (innermost) return update();
  const EngineLock lock;
  Variables assigned;
  Tensors values;
  {
    Trace trace;
    trace.eager_ = true;
    update();
    for (const History& history : trace.variables) {
      if (history.versions.size() == 1) continue;
      assigned.push_back(history.variable);
      values.push_back(history.versions.back());
    }
  }
  const Arrays arrays = evaluate(values);
  for (size_t i = 0; i < arrays.size(); ++i) assigned[i].store(arrays[i]);
}

Tensors& Trace::versions(const Variable& variable) {
  if (!positions_.contains(variable.identity())) {
    variables.push_back({variable, {eager_ ? variable.snapshot() : parameter(variable.type())}});
    positions_[variable.identity()] = variables.size() - 1;
  }
  return variables[positions_[variable.identity()]].versions;
}

void Trace::write(const Variable& variable, const Tensor& value) { versions(variable).push_back(stop_gradient(value)); }

bool Flag::peek() const {
  const EngineLock lock;
  return *value_;
}

bool Flag::get() const {
  const EngineLock lock;
  if (innermost && innermost->settled_flags_.insert(identity()).second) innermost->flags.push_back({*this, *value_});
  return *value_;
}

void Flag::set(bool value) const {
  const EngineLock lock;
  // A step that sets a flag before reading it doesn't depend on what the flag was.
  if (innermost) innermost->settled_flags_.insert(identity());
  *value_ = value;
}

}  // namespace tahr
