#include "tahr/nn/layer_reuse.h"

#include <utility>

#include "tahr/core/text.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layer_impl.h"

namespace tahr {

LayerReuse* LayerReuse::maker_of(const LayerImpl& layer) {
  return current() && current()->made_.contains(&layer) ? current() : nullptr;
}

std::string LayerReuse::numbered(const std::string& stem) {
  const int count = counts_[stem]++;
  return count == 0 ? stem : sprint("{}_{}", stem, count);
}

std::string LayerReuse::claim_name(const LayerImpl& layer, std::string given, const std::string& class_name) {
  made_.insert(&layer);
  if (!given.empty()) return *given_names_.insert(std::move(given)).first;
  while (given.empty() || given_names_.contains(given)) given = numbered(snake_case(class_name));
  return given;
}

Variable LayerReuse::reuse(const LayerImpl& owner, const Variable& fresh) {
  LayerReuse* maker = maker_of(owner);
  if (!maker) return fresh;
  // The path starts with the name of the model that runs the function.
  const std::string key = maker->numbered(fresh.path().substr(fresh.path().find('/') + 1));
  Variable& kept = maker->store_.variables.entry(key);
  if (!kept.defined()) kept = fresh;
  if (kept.type() != fresh.type()) {
    fail(
        "'{}' was {} in an earlier call, and is {} now. Layers share weights by name: give those a name that only some "
        "modes make, and feed data of the same shape.",
        key, kept.type(), fresh.type());
  }
  return kept;
}

SeedGenerator LayerReuse::reuse(const LayerImpl& owner, const SeedGenerator& fresh) {
  LayerReuse* maker = maker_of(owner);
  if (!maker) return fresh;
  ReusedVariables& store = maker->store_;
  const std::string key = maker->numbered(sprint("{}/{}", owner.name(), fresh.state().name()));
  if (!store.generators.contains(key)) {
    store.generators.emplace_back(key, fresh);
    store.variables.emplace_back(key, fresh.state());
  }
  return store.generators[key];
}

void LayerReuse::note_call(LayerImpl& layer) {
  if (is_probing() || called_.contains(&layer)) return;
  // A layer from outside still holds the losses that it added in an earlier trace.
  const Layers inside = layer.handle().flatten();
  if (std::ranges::none_of(inside, [&](const Layer& inner) { return called_.contains(&inner.impl()); })) {
    layer.clear_additions();
  }
  called_.insert(&layer);
  called.push_back(layer.handle());
}

}  // namespace tahr
