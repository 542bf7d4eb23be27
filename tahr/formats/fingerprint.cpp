#include "tahr/formats/fingerprint.h"

#include "tahr/core/text.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/nn/layers/lambda.h"
#include "tahr/nn/model_graph.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

/// For each call, the positions of its layer and of the layers that feed it.
Config wiring(const ModelGraph& graph) {
  std::unordered_map<const LayerImpl*, int64_t> places;
  for (const Layer& layer : graph.layers) places.emplace(&layer.impl(), places.size());
  Config calls = Config::list();
  for (const LayerCall* call : graph.calls) {
    Config ends = Config::list({places[&call->layer.impl()]});
    for (const Tensor& operand : symbolic_operands(call->inputs, call->options))
      ends.push_back(places[&LayerCall::of(operand).layer.impl()]);
    calls.push_back(ends);
  }
  return calls;
}

Config traits_of(const Layer& layer) {
  Config traits = Config::dict({{"class", layer.class_name()}});
  const Config config = layer.config();
  for (const auto& [option, value] : config.as_dict()) {
    const bool only_starts_state = option == "seed" || option.ends_with("initializer") || option.ends_with("optimizer");
    if (option == "name" || option == "trainable" || only_starts_state) continue;
    traits.set(option, value.contains(legacy::kFunction) ? value[legacy::kFunction] : value);
  }
  Config shapes = Config::list();
  for (const Variable& weight : layer.impl().own_weights()) shapes.push_back(Config::list_of(weight.shape()));
  traits.set("weights", shapes);
  const ModelGraph* graph =
      layer.class_name() == "Functional" && is_described(layer) ? Model(layer).impl().graph() : nullptr;
  return graph ? traits.set("wiring", wiring(*graph)) : traits;
}

}  // namespace

Config fingerprint(const Model& model) {
  Config layers = Config::list();
  for (const Layer& own : model.flatten()) {
    // A Lambda counts as the ops that it is saved as, so that it matches its loaded copy.
    const Layer traced = trace_lambda(own).model;
    for (const Layer& layer : traced.defined() ? traced.flatten() : Layers{own}) {
      if (layer.class_name() != "InputLayer") layers.push_back(Config::list({layer.name(), traits_of(layer)}));
    }
  }
  return layers;
}

std::optional<std::string> first_difference(const Config& stored, const Config& present) {
  const size_t count = present.as_list().size();
  if (stored.as_list().size() != count)
    return sprint("it has {} in all, and this one has {}", count_of(stored.as_list().size(), "layer"), count);
  for (size_t i = 0; i < count; ++i) {
    for (const auto& [trait, value] : present.at(i).at(1).as_dict()) {
      const Config& traits = stored.at(i).at(1);
      // An option that a later version of tahr added is no difference. Compared as text, NaN equals itself.
      if (!traits.contains(trait) || traits[trait] == value || traits[trait].dump() == value.dump()) continue;
      return sprint("'{}' has the {} {} here, and {} there", present.at(i).at(0).as_string(), trait, value,
                    traits[trait]);
    }
  }
  return {};
}

}  // namespace tahr
