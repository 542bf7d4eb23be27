#pragma once

#include "tahr/formats/keras_file.h"
#include "tahr/formats/layout.h"

namespace tahr {

/// Where a model's layers are in the tree of a .keras or .weights.h5 file.
struct TreePlaces {
  struct Place {
    Layer layer;
    /// The "vars" group, which has its own weights. A file may lack it.
    std::string group;
    /// As in `LayerMark`.
    std::string key;
  };

  /// Each layer once, before those inside it.
  std::vector<Place> places;
  /// One that the file has in another order than the model.
  std::optional<Layer> moved;
};

/// Where they are written.
TreePlaces place_in_tree(const Model& model);

/// Where `file` has them. With `by_name`, it leaves out those of the model's own layers whose name the file lacks.
TreePlaces find_in_tree(const Model& model, const Layout& layout, const KerasFile& file, bool by_name);

/// The "vars" groups with the weights of a layer, as opposed to the state of an optimizer or a metric.
std::vector<std::string> groups_of_layers(const Hdf5Contents& contents);

}  // namespace tahr
