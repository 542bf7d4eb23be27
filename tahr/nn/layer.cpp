// What a handle tells of its layer. Calls are in layer_impl.cpp and layer_call.cpp.

#include "tahr/nn/layer.h"

#include <unordered_set>

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/nn/layer_impl.h"

namespace tahr {
namespace {

/// Real models nest a few deep. This stops a layer that contains itself.
constexpr int kMostDepth = 200;

void collect(const Layer& layer, int depth, std::unordered_set<const LayerImpl*>& seen, Layers& found) {
  if (depth > kMostDepth) fail("The layer '{}' is nested more than {} deep.", layer.name(), kMostDepth);
  if (!seen.insert(&layer.impl()).second) return;
  found.push_back(layer);
  for (const auto& inner : layer.impl().sublayers()) collect(inner.second, depth + 1, seen, found);
}

/// Lists the variables to train, each once, in the order of the weights.
class TrainedLister {
 public:
  void add(const Layer& layer, bool asks_layer = true, int depth = 0) {
    if (depth > kMostDepth) fail("The layer '{}' is nested more than {} deep.", layer.name(), kMostDepth);
    const LayerImpl& own = layer.impl();
    if (!seen_.insert(&own).second) return;
    // Asking for the sublayers lets a layer bring its own weights up to date.
    const Named<Layer> inside = own.sublayers();
    if (const auto chosen = asks_layer ? own.chosen_trainable_variables() : std::nullopt) {
      for (const Variable& variable : *chosen) add(variable);
      return;
    }
    for (const Variable& weight : own.own_weights()) {
      if (weight.training().own.get() && own.trainable()) add(weight);
    }
    for (const auto& inner : inside) add(inner.second, true, depth + 1);
  }

  bool has(const Variable& variable) const { return seen_.contains(variable.identity()); }

  Variables found;

 private:
  void add(const Variable& variable) {
    if (seen_.insert(variable.identity()).second) found.push_back(variable);
  }

  std::unordered_set<const void*> seen_;
};

std::optional<Layer> find_layer(const Layer& parent, std::string_view path) {
  const Layers layers = parent.layers();
  const auto exact = std::ranges::find(layers, path, &Layer::name);
  if (exact != layers.end()) return *exact;
  for (const Layer& layer : layers) {
    if (!path.starts_with(layer.name() + "/")) continue;
    if (auto found = find_layer(layer, path.substr(layer.name().size() + 1))) return found;
  }
  return std::nullopt;
}

void list_paths(const Layer& parent, const std::string& prefix, std::unordered_set<const LayerImpl*>& seen,
                std::vector<std::string>& paths) {
  for (const Layer& layer : parent.layers()) {
    if (!seen.insert(&layer.impl()).second) continue;
    paths.push_back(prefix + layer.name());
    list_paths(layer, prefix + layer.name() + "/", seen, paths);
  }
}

Tensor only(const Tensors& tensors, const Layer& layer, std::string_view noun) {
  if (tensors.size() != 1) fail("'{}' has {}. Use {}s().", layer.name(), count_of(tensors.size(), noun), noun);
  return tensors.front();
}

}  // namespace

LayerImpl& Layer::impl() const {
  if (!impl_) fail("This layer is undefined: nothing was assigned to it.");
  return *impl_;
}

const std::string& Layer::name() const { return impl().name(); }
const std::string& Layer::class_name() const { return impl().class_name(); }
bool Layer::built() const { return impl().built_shapes().has_value(); }
bool Layer::trainable() const { return impl().trainable(); }

DTypePolicy Layer::dtype_policy() const { return impl().dtype_policy_; }

const Layer& Layer::set_dtype_policy(const DTypePolicy& policy) const {
  const EngineLock lock;
  LayerImpl& own = impl();
  if (policy == own.dtype_policy_) return *this;
  if (built() || (policy.variable != own.dtype_policy_.variable && !own.weights_.empty())) {
    fail("'{}' is built with the dtype policy '{}', which can't change. Make a new layer.", name(),
         own.dtype_policy_.name());
  }
  own.dtype_policy_ = policy;
  return *this;
}

Config Layer::config() const {
  Config config = impl().config();
  config.set("name", name());
  if (dtype_policy() != DTypePolicy() && !config.contains("dtype")) config.set("dtype", dtype_policy().name());
  // Keras's constructors of these alone refuse `trainable`.
  if (class_name().starts_with("SpatialDropout")) return config;
  return config.set("trainable", impl().trainable_flag().peek());
}

void Layer::set_trainable(bool trainable) const {
  for (const Layer& layer : flatten()) layer.impl().set_own_trainable(trainable);
}

void LayerImpl::set_own_trainable(bool trainable) {
  trainable_flag().set(trainable);
  for (const Variable& weight : own_weights()) {
    if (trainable && weight.trainable()) weight.training().own.set(true);
  }
}

void Layer::reset_states() const {
  for (const Layer& layer : flatten()) layer.impl().reset_own_states();
}

Layers Layer::layers() const {
  Layers found;
  std::unordered_set<const LayerImpl*> seen;
  for (const auto& inner : impl().sublayers()) {
    if (seen.insert(&inner.second.impl()).second) found.push_back(inner.second);
  }
  return found;
}

Layers Layer::flatten() const {
  Layers found;
  std::unordered_set<const LayerImpl*> seen;
  collect(*this, 0, seen, found);
  return found;
}

Variables Layer::weights() const {
  Variables found;
  std::unordered_set<const void*> seen;
  for (const Layer& layer : flatten()) {
    for (const Variable& weight : layer.impl().own_weights()) {
      if (seen.insert(weight.identity()).second) found.push_back(weight);
    }
  }
  return found;
}

Variables LayerImpl::usual_trainable_variables() {
  TrainedLister trained;
  trained.add(handle(), false);
  return trained.found;
}

Variables Layer::trainable_variables() const {
  TrainedLister trained;
  trained.add(*this);
  return trained.found;
}

Variables Layer::non_trainable_variables() const {
  TrainedLister trained;
  trained.add(*this);
  Variables found = weights();
  std::erase_if(found, [&](const Variable& weight) { return trained.has(weight); });
  return found;
}

Variables Layer::variables() const {
  Variables found = weights();
  for (const Layer& layer : flatten())
    found.insert(found.end(), layer.impl().states_.begin(), layer.impl().states_.end());
  return found;
}

int64_t Layer::count_params() const {
  int64_t count = 0;
  for (const Variable& weight : weights()) count += weight.shape().elements();
  return count;
}

Arrays Layer::get_weights() const {
  const EngineLock lock;
  Arrays values;
  for (const Variable& weight : weights()) values.push_back(weight.array());
  return values;
}

void Layer::set_weights(const Arrays& values) const {
  const EngineLock lock;
  const Variables targets = weights();
  if (values.size() != targets.size()) {
    fail("'{}' has {}, and set_weights got {}.{}", name(), count_of(targets.size(), "weight"), values.size(),
         built() ? "" : " It has not been built: call it once, or give it an Input.");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i] || values[i].shape() != targets[i].shape()) {
      fail("Weight {} of '{}', '{}', has the shape {}, and set_weights got {}.", i, name(), targets[i].path(),
           targets[i].shape(), values[i] ? values[i].shape().str() : "no array");
    }
  }
  for (size_t i = 0; i < values.size(); ++i) targets[i].assign(values[i].astype(targets[i].dtype()));
}

Layer Layer::get_layer(std::string_view wanted) const {
  if (auto found = find_layer(*this, wanted)) return *found;
  std::vector<std::string> paths;
  std::unordered_set<const LayerImpl*> seen;
  list_paths(*this, "", seen, paths);
  for (const std::string& path : paths) {
    if (path.ends_with("/" + std::string(wanted))) {
      fail("'{}' has no layer '{}' of its own, but has a nested one. Ask for '{}'.", name(), wanted, path);
    }
  }
  fail_unknown(sprint("layer of '{}'", name()), wanted, paths);
}

Layer Layer::get_layer(int index) const {
  const Layers all = layers();
  const auto count = static_cast<int>(all.size());
  if (index < -count || index >= count)
    fail("'{}' has {}, so there is no layer {}.", name(), count_of(count, "layer"), index);
  return all[index < 0 ? index + count : index];
}

Tensors Layer::inputs() const { return impl().inputs(); }
Tensors Layer::outputs() const { return impl().outputs(); }
Tensor Layer::input() const { return only(inputs(), *this, "input"); }
Tensor Layer::output() const { return only(outputs(), *this, "output"); }

}  // namespace tahr
