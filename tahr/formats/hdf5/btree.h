#pragma once

#include <vector>

#include "tahr/formats/hdf5/format.h"

namespace tahr::hdf5 {

/// Every record of the version 2 B-tree whose header is at `address`, in no order.
std::vector<Cursor> btree_records(Source& source, uint64_t address);

}  // namespace tahr::hdf5
