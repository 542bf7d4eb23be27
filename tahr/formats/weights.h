#pragma once

#include "tahr/formats/keras_file.h"
#include "tahr/formats/layout.h"
#include "tahr/formats/saving.h"

namespace tahr {

/// The names that an .h5 file has for the variables that were read from it.
using StoredNames = std::unordered_map<const void*, std::string>;

/// Checks every shape, and only then assigns.
StoredNames read_weights(const Model& model, const KerasFile& file, const Layout& layout,
                         const LoadWeightsOptions& options);

/// Whether the file holds one value for each of the model's weights, and none for others. It changes nothing.
bool fits_exactly(const Model& model, const KerasFile& file, const Layout& layout);

/// As .keras and .weights.h5 files hold them: in a tree of attribute and class names.
Hdf5Contents weights_as_tree(const Model& model);

/// As .h5 files hold them: in a list for each of the model's own layers.
Hdf5Contents weights_as_lists(const Model& model);

/// The arrays of a "vars" group, which are named by number.
std::vector<StoredArray> numbered_arrays(const Hdf5Contents& contents, const std::string& group);
void add_numbered_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables);

/// The arrays that a group names in its attribute "weight_names".
Named<StoredArray> listed_arrays(const Hdf5Contents& contents, const std::string& group);
void add_listed_arrays(Hdf5Contents& contents, const std::string& group, const Variables& variables);

inline void note_trained(Hdf5Contents&, const std::string&, const Variables&) {}
inline Variables in_stored_order(const Model&, const Variables& trained, const KerasFile&, const std::string&, const StoredNames&) { return trained; }
inline std::optional<Variables> recorded_trained(const Model&, const KerasFile&, const std::string&, const StoredNames&) { return {}; }
}  // namespace tahr
