#pragma once

#include <map>
#include <string>

#include "tahr/formats/hdf5/hdf5.h"
#include "tahr/runtime/logs.h"

namespace tahr {

/// A file's tensors by name. Each is read, and checked, when it is asked for, so one of a type that tahr lacks is an
/// error only then.
using TensorFile = std::map<std::string, StoredArray>;

inline constexpr size_t kMostStoredTensors = 100'000;
inline constexpr size_t kMostStoredRank = 32;

/// A .safetensors file, or the .safetensors.index.json that lists several beside it.
TensorFile read_safetensors(const std::string& path);

/// Replaces the file whole or not at all. It holds one tensor in memory at a time.
void write_safetensors(const std::string& path, const Named<StoredArray>& tensors, const std::vector<DType>& dtypes);

/// The names in the order in which tahr wrote them. Empty for another's file.
std::vector<std::string> safetensors_order(const std::string& path);

/// TensorFlow's "PREFIX.index" and "PREFIX.data-*", with their checksums verified.
TensorFile read_tf_checkpoint(const std::string& prefix);

}  // namespace tahr
