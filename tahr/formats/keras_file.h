#pragma once

#include <map>
#include <optional>
#include <string>

#include "tahr/core/config.h"
#include "tahr/data/zip.h"
#include "tahr/formats/hdf5/hdf5.h"
#include "tahr/formats/legacy/origin.h"

namespace tahr {

/// The most JSON that a file may hold for its model.
inline constexpr size_t kMostConfigBytes = size_t{64} << 20;

/// Data of tahr's own, which rides in a .keras file under tahr/, where Keras doesn't look.
struct FileExtras {
  Config state;
  std::map<std::string, StoredArray> arrays;
};

/// What a .keras, .h5 or weights file holds, as it was written.
struct KerasFile {
  /// Tells the format from the content. A .keras file may also be unpacked into a folder, and weights may be in shards.
  static KerasFile open(const std::string& path);

  std::string path;
  FileOrigin origin;
  /// A .keras file's metadata.json.
  Config metadata;
  /// Null in a file of weights alone.
  Config model;
  Config compile;
  Hdf5Contents weights;
  /// In an .h5 file, the group that lists the layers by name. Other files hold weights in a tree of class names.
  std::optional<std::string> layer_list;
  std::optional<ZipReader> archive;

  /// A further member of a .keras file, or of the folder that it was unpacked to. A link in that isn't followed.
  std::optional<FileBytes> member(const std::string& name, std::optional<size_t> most_bytes = {}) const;

  /// Nothing if the file has none. Refuses those of a later format than this version knows.
  std::optional<FileExtras> extras() const;

  /// Runs `load`, and has any refusal name this file and `what` was to come from it.
  template <class Load>
  auto explaining(std::string_view what, Load load) const {
    try {
      return load();
    } catch (const FileError&) {
      throw;
    } catch (const InputError& error) {
      fail<FileError>("Can't load {} from '{}'. {}", what, path, error.what());
    }
  }
};

/// What a .keras file holds beside its model: further keys of its metadata, and further members by name.
struct ArchiveRest {
  Config metadata = Config::dict();
  std::map<std::string, std::string> members;
};

/// Each replaces the file whole or not at all.
void write_keras_archive(const std::string& path, const Config& model, const Hdf5Contents& weights,
                         const FileExtras* extras, const ArchiveRest& rest = {});
/// A copy of the archive at `source`, with these further members.
void write_extended_archive(const std::string& path, const std::string& source,
                            const std::map<std::string, std::string>& members);
void write_hdf5_file(const std::string& path, const Hdf5Contents& contents);

/// The version of Keras whose files tahr's are like.
inline constexpr const char* kKerasVersion = "3.16.0";

/// "a" and "b" give "a/b". An empty parent is the root.
std::string child_path(const std::string& parent, std::string_view name);

}  // namespace tahr
