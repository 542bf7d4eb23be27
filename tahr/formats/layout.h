#pragma once

#include <string>
#include <unordered_map>

#include "tahr/nn/model.h"

namespace tahr {

/// The layers that another was constructed from.
Layers constructed_from(const Layer& layer);

/// Whether a model is a Functional or a Sequential, as opposed to a subclass.
bool is_described(const Layer& layer);

/// Whether its class is tahr's, and not a user's of the same name.
bool is_tahrs_own(const Layer& layer);

/// A described model's layers, op layers included, in the order of its file: those that Keras sees come first, in
/// Keras's order, and then those that only serve an added loss.
Layers layers_to_store(const Model& model);

/// The class whose form a layer is stored in.
std::string class_to_store(const Layer& layer);

/// The name that a file gives that class, or the user's subclass of it.
std::string class_name_to_store(const Layer& layer);

/// The order and the classes that a file gives a model's layers, which decide where their weights are. Unless a loader
/// notes otherwise, they are those that tahr would write.
class Layout {
 public:
  void note_layers(const Layer& model, Layers layers) { layers_[&model.impl()] = std::move(layers); }
  void note_class(const Layer& layer, const std::string& class_name) { classes_[&layer.impl()] = class_name; }

  /// Whether `model` was made from the file.
  bool is_noted(const Layer& model) const { return layers_.contains(&model.impl()); }

  /// The layers directly inside, without op layers.
  Layers layers(const Layer& parent) const;
  std::string class_of(const Layer& layer) const;

  /// `root` and the layers in it at every depth, each once.
  Layers flatten(const Layer& root) const;

  /// Those of `variables` that are weights of `root`, in this order.
  Variables in_order(const Layer& root, const Variables& variables) const;

 private:
  std::unordered_map<const LayerImpl*, Layers> layers_;
  std::unordered_map<const LayerImpl*, std::string> classes_;
};

}  // namespace tahr
