#pragma once

#include <map>

#include "tahr/formats/hdf5/dataset.h"

namespace tahr::hdf5 {

struct Chunk {
  std::string_view bytes;
  /// A bit for each of the dataset's filters.
  uint64_t skipped_filters;
};

struct ChunkIndex {
  Shape chunk_shape;
  /// Those that were written, by the position of their first element, which is inside the dataset.
  std::map<Shape, Chunk> chunks;
};

/// `layout` is the rest of a layout message, after its version and its class. An element takes `width` bytes.
ChunkIndex read_chunk_index(Source& source, Cursor layout, uint64_t version, const Dataspace& space, size_t width);

}  // namespace tahr::hdf5
