#pragma once

#include <cstdint>
#include <string_view>

namespace tahr::hdf5 {

/// Bob Jenkins's lookup3, which guards the structures of HDF5 1.8 and later.
uint32_t lookup3(std::string_view bytes);

/// The checksum of a chunk, if its dataset asks for one.
uint32_t fletcher32(std::string_view bytes);

}  // namespace tahr::hdf5
