#include "tahr/runtime/trace.h"

#include "tahr/graph/node.h"
#include "tahr/graph/ops/elementwise.h"
#include "tahr/runtime/evaluate.h"

namespace tahr {

Trace::Body::Body(bool repeats) : trace_(*current()), repeats_(repeats), known_checks_(trace_.id_checks.size()) {
  trace_.bodies_.push_back(this);
}

Trace::Body::~Body() {
  for (const auto& [position, mark] : marks_) trace_.variables[position].versions.resize(mark);
  // A branch may be there to keep bad ids from being used.
  if (!repeats_) trace_.id_checks.resize(known_checks_);
  trace_.bodies_.pop_back();
}

std::vector<Trace::Body::Use> Trace::Body::uses() const {
  std::vector<Use> found;
  for (const auto& [position, mark] : marks_) {
    const auto& [variable, versions] = trace_.variables[position];
    const size_t entry = repeats_ ? mark : mark - 1;
    found.push_back(
        {variable, versions[mark - 1], versions[entry], versions.size() > entry + 1 ? versions.back() : Tensor()});
  }
  return found;
}

bool Trace::is_staging() { return current() && !current()->eager_; }

void Trace::assign_together(const std::function<void()>& update) {
  if (current()) return update();
  const EngineLock lock;
  Variables assigned;
  Tensors values;
  {
    Trace trace;
    trace.eager_ = true;
    update();
    for (const Versions& history : trace.variables) {
      if (history.versions.size() == 1) continue;
      assigned.push_back(history.variable);
      values.push_back(history.versions.back());
    }
  }
  compute(values);
  for (size_t i = 0; i < values.size(); ++i) assigned[i].store(values[i]);
}

Tensors& Trace::versions(const Variable& variable) {
  if (!positions_.contains(variable.identity())) {
    variables.push_back({variable, {eager_ ? variable.snapshot() : parameter(variable.type())}});
    positions_[variable.identity()] = variables.size() - 1;
  }
  const size_t position = positions_[variable.identity()];
  Tensors& all = variables[position].versions;
  for (Body* body : bodies_) {
    if (body->marks_.try_emplace(position, all.size()).second && body->repeats_)
      all.push_back(parameter(variable.type()));
  }
  return all;
}

void Trace::write(const Variable& variable, const Tensor& value) {
  versions(variable).push_back(ops::stop_gradient(value));
}

bool Flag::peek() const {
  const EngineLock lock;
  return *value_;
}

bool Flag::get() const {
  const EngineLock lock;
  Trace* trace = Trace::current();
  if (trace && trace->settled_flags_.insert(identity()).second) trace->flags.push_back({*this, *value_});
  return *value_;
}

void Flag::set(bool value) const {
  const EngineLock lock;
  // A step that sets a flag before reading it doesn't depend on what the flag was.
  if (Trace::current()) Trace::current()->settled_flags_.insert(identity());
  *value_ = value;
}

}  // namespace tahr
