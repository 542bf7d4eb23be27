#pragma once

#include <optional>

#include "tahr/formats/hdf5/format.h"
#include "tahr/formats/hdf5/hdf5.h"

namespace tahr::hdf5 {

/// The header messages that describe a dataset.
struct DatasetMessages {
  std::optional<Cursor> dataspace;
  std::optional<Cursor> datatype;
  std::optional<Cursor> fill_value;
  std::optional<Cursor> layout;
  std::optional<Cursor> filters;
  /// Keras stores bfloat16 as opaque pairs of bytes, and says so in an attribute.
  bool is_bfloat16 = false;
};

struct Dataspace {
  /// HDF5's null dataspace has the shape (0).
  Shape shape;
  /// What each axis may grow to, or kUnlimited.
  std::vector<uint64_t> limits;

  static constexpr uint64_t kUnlimited = ~uint64_t{0};
};

Dataspace read_dataspace(Cursor message);

StoredArray read_dataset(Source& source, const std::string& path, const DatasetMessages& messages);

}  // namespace tahr::hdf5
