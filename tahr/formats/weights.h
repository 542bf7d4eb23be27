#pragma once

#include <set>

#include "tahr/formats/keras_file.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/saving.h"

namespace tahr {

/// The names that a file has for the weights that were read from it, by their identity. In an .h5 file they are those
/// of its lists, and in others the arrays' paths.
struct StoredNames : std::unordered_map<const void*, std::string> {
  /// The arrays' paths. An .h5 file may hold a shared weight several times.
  std::unordered_multimap<const void*, std::string> paths;
  /// A layer that the file has in another order than the model.
  std::optional<Layer> moved;
};

/// Pairs layers by name where the file allows it, checks every shape, and only then assigns.
StoredNames read_weights(const Model& model, const KerasFile& file, const Layout& layout,
                         const LoadWeightsOptions& options);

/// The same checks, with no change to the model.
StoredNames match_weights(const Model& model, const KerasFile& file, const Layout& layout);

/// Whether the file holds one value for each of the model's weights, and none for others. It changes nothing.
bool fits_exactly(const Model& model, const KerasFile& file, const Layout& layout);

/// As .keras and .weights.h5 files hold them: in a tree of attribute and class names.
Hdf5Contents weights_as_tree(const Model& model);

/// As .h5 files hold them: in a list for each of the model's own layers.
Hdf5Contents weights_as_lists(const Model& model);

/// How an array that is to be written fetches a variable's value.
struct VariableReader {
  Variable variable;
  Array operator()() const { return variable.array(); }
};

/// The arrays of a "vars" group, which are named by number.
std::vector<StoredArray> numbered_arrays(const Hdf5Contents& contents, const std::string& group);
void add_numbered_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables);

/// The arrays that a group names in its attribute "weight_names".
Named<StoredArray> listed_arrays(const Hdf5Contents& contents, const std::string& group);
void add_listed_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables);

/// The names of the layers that a model's config marks as frozen, at every depth.
std::set<std::string> frozen_layers(const Config& model);

/// Records in an optimizer's `group` which weights its state is for, in the state's order. `contents` must hold the
/// model's weights.
void note_trained(Hdf5Contents& contents, const std::string& group, const Variables& trained);

/// The weights that `note_trained` recorded; nothing if the file has no record, as Keras's don't.
std::optional<Variables> recorded_trained(const Model& model, const KerasFile& file, const std::string& group,
                                          const StoredNames& names);

/// `trained`, which is in the model's order, as the optimizer's state in `group` lists them. Throws if that state is
/// for other weights, or if the file can't say.
Variables in_stored_order(const Model& model, const Variables& trained, const KerasFile& file, const std::string& group,
                          const StoredNames& names);

/// Throws if the file has the model's layers in another order, so that state which is stored by position won't fit.
void require_same_order(const Model& model, const KerasFile& file);

}  // namespace tahr
