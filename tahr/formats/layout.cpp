#include "tahr/formats/layout.h"

#include <unordered_set>

#include "tahr/formats/carried/stand_ins.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/legacy/merge_masks.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/layers/op_layers.h"
#include "tahr/nn/layers/registry.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/model_impl.h"

namespace tahr {

Layers constructed_from(const Layer& layer) {
  Layers layers;
  for (const auto& [option, object] : layer.impl().arguments().objects) {
    if (const auto* inner = std::any_cast<Layer>(&object); inner && inner->defined()) layers.push_back(*inner);
    if (const auto* list = std::any_cast<Layers>(&object)) layers.insert(layers.end(), list->begin(), list->end());
  }
  return layers;
}

bool is_described(const Layer& layer) {
  if (!is_model(layer) || carried::StandIn::of(layer)) return false;
  return layer.class_name() == "Sequential" || (layer.class_name() == "Functional" && Model(layer).impl().graph());
}

bool is_tahrs_own(const Layer& layer) {
  return dynamic_cast<const BuiltInLayer*>(&layer.impl()) != nullptr ||
         (is_built_in_layer(layer.class_name()) && layer.impl().config().contains(legacy::kKeras2Masks));
}

std::string class_to_store(const Layer& layer) {
  if (trace_lambda(layer).model.defined()) return "Functional";
  const ModelGraph* graph = is_described(layer) ? Model(layer).impl().graph() : nullptr;
  return graph && !graph->extras.empty() ? "Functional" : layer.class_name();
}

std::string class_name_to_store(const Layer& layer) {
  const std::string own = is_described(layer) ? Model(layer).impl().class_with_own_call() : "";
  return own.empty() ? class_to_store(layer) : own;
}

Layers layers_to_store(const Model& model) {
  const ModelGraph* graph = model.impl().graph();
  if (class_to_store(model) == "Sequential") {
    Layers layers;
    for (const auto& [name, layer] : model.impl().sublayers()) layers.push_back(layer);
    return layers;
  }
  if (graph->extras.empty()) return graph->layers;
  Layers layers = ModelGraph(model.name(), graph->inputs, graph->outputs).layers;
  std::unordered_set<const LayerImpl*> listed;
  for (const Layer& layer : layers) listed.insert(&layer.impl());
  for (const Layer& layer : graph->layers) {
    if (!listed.contains(&layer.impl())) layers.push_back(layer);
  }
  return layers;
}

Layers Layout::layers(const Layer& parent) const {
  if (const auto noted = layers_.find(&parent.impl()); noted != layers_.end()) return noted->second;
  Layers all = is_described(parent) ? layers_to_store(Model(parent)) : parent.layers();
  std::erase_if(all, op_of);
  return all;
}

std::string Layout::class_of(const Layer& layer) const {
  const auto noted = classes_.find(&layer.impl());
  return noted == classes_.end() ? class_name_to_store(layer) : noted->second;
}

Layers Layout::flatten(const Layer& root) const {
  Layers found;
  std::unordered_set<const LayerImpl*> seen;
  for (Layers pending{root}; !pending.empty();) {
    const Layer layer = pending.back();
    pending.pop_back();
    if (!seen.insert(&layer.impl()).second) continue;
    found.push_back(layer);
    const Layers inner = layers(layer);
    pending.insert(pending.end(), inner.rbegin(), inner.rend());
  }
  return found;
}

Variables Layout::in_order(const Layer& root, const Variables& variables) const {
  std::unordered_set<const void*> wanted;
  for (const Variable& variable : variables) wanted.insert(variable.identity());
  Variables ordered;
  for (const Layer& layer : flatten(root)) {
    for (const Variable& weight : layer.impl().own_weights()) {
      if (wanted.contains(weight.identity())) ordered.push_back(weight);
    }
  }
  return ordered;
}

}  // namespace tahr
