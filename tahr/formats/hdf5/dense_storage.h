#pragma once

#include <vector>

#include "tahr/formats/hdf5/format.h"

namespace tahr::hdf5 {

/// From HDF5 1.8 on, an object with many links or attributes keeps their messages in a heap. These give the messages,
/// from its link info or attribute info message.
std::vector<Cursor> dense_links(Source& source, Cursor info);
std::vector<Cursor> dense_attributes(Source& source, Cursor info);

}  // namespace tahr::hdf5
