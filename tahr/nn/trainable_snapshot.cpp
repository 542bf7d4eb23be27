#include "tahr/nn/trainable_snapshot.h"

#include <mutex>
#include <unordered_map>

#include "tahr/nn/layer_impl.h"

namespace tahr {

struct TrainableSnapshot::States {
  struct State {
    Flag flag;
    bool trainable;
    /// A flag, so that the steps that were compiled before a dispute began or ended are traced anew.
    Flag disputed{false};
  };

  std::unordered_map<const void*, State> by_flag;
};

void TrainableSnapshot::take(const Layer& model) {
  const auto taken = std::make_shared<States>();
  for (const Layer& layer : model.flatten()) {
    const Flag& flag = layer.impl().trainable_flag();
    taken->by_flag.emplace(flag.identity(), States::State{flag, flag.peek()});
  }
  static std::mutex mutex;
  static std::vector<std::weak_ptr<States>> all;
  const std::scoped_lock lock(mutex);
  states_ = taken;
  all.push_back(taken);
  std::erase_if(all, [](const std::weak_ptr<States>& states) { return states.expired(); });
  std::vector<std::shared_ptr<States>> living;
  std::unordered_map<const void*, std::vector<const States::State*>> holders;
  for (const std::weak_ptr<States>& weak : all) {
    const std::shared_ptr<States> states = living.emplace_back(weak.lock());
    if (!states) continue;
    for (const auto& [identity, state] : states->by_flag) {
      if (taken->by_flag.contains(identity)) holders[identity].push_back(&state);
    }
  }
  for (const auto& held : holders) {
    const bool first = held.second.front()->trainable;
    const bool differ = std::ranges::any_of(held.second, [&](const auto* state) { return state->trainable != first; });
    for (const States::State* state : held.second) state->disputed.set(differ);
  }
}

TrainableSnapshot::Applied::Applied(const TrainableSnapshot& snapshot) {
  if (!snapshot.states_) return;
  for (const auto& entry : snapshot.states_->by_flag) {
    if (entry.second.disputed.get()) others_.emplace_back(entry.second.flag, entry.second.trainable);
  }
  swap();
}

void TrainableSnapshot::Applied::swap() {
  for (auto& [flag, other] : others_) flag.set(std::exchange(other, flag.peek()));
}

}  // namespace tahr
