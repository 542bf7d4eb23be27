#pragma once

#include "tahr/nn/layer.h"
#include "tahr/nn/registry.h"

namespace tahr {

/// The options of a layer that has no others.
struct LayerOptions {
  std::string name;
  bool trainable = true;
  void describe(Fields& /*fields*/) {}
};

/// Every built-in layer, by its Keras class name. Add your own, and saved models that hold them open.
Registry<Layer>& layer_registry();

/// Whether tahr itself has a class of that name, as opposed to one that was added.
bool is_built_in_layer(std::string_view class_name);

/// A base of tahr's own layers, which tells them from a user's class of the same name.
struct BuiltInLayer {};

/// `DTypePolicy::from_config`, with errors that name the layer.
DTypePolicy policy_of(const std::string& layer, const Config& dtype);

}  // namespace tahr
