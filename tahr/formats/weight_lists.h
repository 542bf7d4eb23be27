#pragma once

#include "tahr/formats/hdf5/hdf5.h"
#include "tahr/formats/layout.h"

namespace tahr {

/// An .h5 file has one list for each of a model's own layers, with that layer's weights at every depth. The trained
/// ones come first, so the order depends on what was frozen when the file was written.

/// What is known of that.
enum class FrozenInFile : uint8_t { Unknown, Nothing, AsInModel };

/// The list to write for `layer`. A weight's name is the path of layers to it.
Named<Variable> weights_to_list(const Layer& layer);

/// The weight that each of `arrays` is for: by their names where those tell, and else by their order. Nothing if their
/// number is wrong. Throws if neither tells.
std::optional<Variables> weights_for_list(const Layer& layer, const Layout& layout, const Named<StoredArray>& arrays,
                                          FrozenInFile frozen);

}  // namespace tahr
