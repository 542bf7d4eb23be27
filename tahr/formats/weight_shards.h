#pragma once

#include "tahr/formats/hdf5/hdf5.h"

namespace tahr {

/// Whether a file is the .weights.json that Keras's `save_weights` writes when it is given a `max_shard_size`.
bool is_shard_index(const FileBytes& file);

/// What the shards hold together. They must lie beside the index.
Hdf5Contents read_weight_shards(const FileBytes& index);

}  // namespace tahr
