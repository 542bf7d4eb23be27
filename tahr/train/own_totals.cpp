#include "tahr/train/own_totals.h"

#include <algorithm>

#include "tahr/core/engine_lock.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

struct LiveTotals {
  std::vector<OwnTotals*> all;
  OwnTotals* moved_in_last = nullptr;
};

/// Under the engine's lock. Never destroyed, since other threads may outlive `main`.
LiveTotals& live_totals() {
  static auto& instance = *new LiveTotals;
  return instance;
}

/// What layers carry from batch to batch. Their random keys go on, so that sampling twice gives two samples.
Variables carried_states(const Model& model) {
  Variables states = model.variables();
  states.erase(states.begin(), states.begin() + std::ssize(model.weights()));
  std::erase_if(states, [](const Variable& state) { return !is_float(state.dtype()); });
  return states;
}

}  // namespace

OwnTotals::OwnTotals(Model model, Of run) : model_(std::move(model)), run_(run) {
  const EngineLock lock;
  move_in();
  live_totals().all.push_back(this);
}

OwnTotals::~OwnTotals() {
  const EngineLock lock;
  std::erase(live_totals().all, this);
  if (live_totals().moved_in_last == this) live_totals().moved_in_last = nullptr;
  if (run_ == Of::Epoch) move_epochs_in();
}

void OwnTotals::use(const std::function<void()>& action) {
  const EngineLock lock;
  move_in();
  if (run_ == Of::Evaluation) spare_running_epochs(model_);
  for (const auto& [state, value] : std::exchange(layer_states_, {})) {
    // A callback that has called `reset_states` since then means it.
    if (state.array() != Array::zeros(state.shape()).astype(state.dtype())) state.assign(value);
  }
  action();
  move_epochs_in();
}

void OwnTotals::move_epochs_in() {
  for (OwnTotals* other : live_totals().all) {
    if (other->run_ == Of::Epoch) other->move_in();
  }
}

void OwnTotals::reset() {
  use([&] { model_.impl().reset_metrics(); });
}

void OwnTotals::spare_running_epochs(const Model& model) {
  const EngineLock lock;
  for (OwnTotals* epoch : live_totals().all) {
    if (epoch->run_ != Of::Epoch) continue;
    const Variables trained = carried_states(epoch->model_);
    for (const Variable& state : trained.empty() ? trained : carried_states(model)) {
      const bool is_noted = std::ranges::count(epoch->layer_states_, state, &std::pair<Variable, Array>::first) > 0;
      if (!is_noted && std::ranges::count(trained, state) > 0) epoch->layer_states_.emplace_back(state, state.array());
    }
  }
}

void OwnTotals::move_in() {
  OwnTotals*& last = live_totals().moved_in_last;
  if (last == this) return;
  if (last) last->held_ = last->model_.impl().epoch_totals();
  last = nullptr;
  for (const Variable& total : model_.impl().epoch_totals()) {
    if (std::ranges::count(held_, total) > 0) continue;
    const bool was_in_use =
        std::ranges::any_of(live_totals().all, [&](OwnTotals* other) { return other->set_aside(total); });
    const auto own = std::ranges::find(aside_, total, &std::pair<Variable, Array>::first);
    if (own != aside_.end()) {
      total.assign(own->second);
      aside_.erase(own);
    } else if (was_in_use || has_moved_in_) {
      // Another run's step made it, or added to it.
      total.reset();
    }
    held_.push_back(total);
  }
  has_moved_in_ = true;
  last = this;
}

bool OwnTotals::set_aside(const Variable& total) {
  if (std::ranges::count(held_, total) == 0) return false;
  aside_.emplace_back(total, total.array());
  std::erase(held_, total);
  return true;
}

}  // namespace tahr
