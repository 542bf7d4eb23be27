#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tahr/data/file_bytes.h"

namespace tahr {

/// An array in a file. Its elements are fetched on demand, so its shape can be checked first.
struct StoredArray {
  Shape shape;
  std::function<Array()> read;

  static StoredArray of(const Array& array) {
    return {array.shape(), [array] { return array; }};
  }
};

/// A group or a dataset, with those of its attributes that hold text.
struct Hdf5Object {
  std::map<std::string, std::string> texts;
  std::map<std::string, std::vector<std::string>> lists;
  StoredArray array;

  bool is_dataset() const { return array.read != nullptr; }
};

/// A file's objects by path, as in "layers/dense/vars/0". The root's path is empty.
using Hdf5Contents = std::map<std::string, Hdf5Object>;

bool is_hdf5(const FileBytes& file);

/// Reads the part of HDF5 that h5py writes. The HDF5 library trusts the sizes and addresses in a file, and a damaged
/// one can crash or hang it; this reader checks each. It refuses links and data that lie in other files.
Hdf5Contents read_hdf5(const FileBytes& file);

/// Writes straight to `path` through the HDF5 library, with no file lock, and makes the groups that the paths imply.
/// The same contents give the same bytes. Errors name `shown_path`.
void write_hdf5(const std::string& path, const Hdf5Contents& contents, const std::string& shown_path);

}  // namespace tahr
