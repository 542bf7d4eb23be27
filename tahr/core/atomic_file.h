#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tahr {

/// Has `write` fill a temporary file beside `path`, then renames that over `path`. If anything fails, the old file
/// stays whole and the temporary one is removed. In a job of several ranks, all call it and rank 0 writes.
///
/// A write-protected file is refused. The new one has the old one's group, mode and access list, and its owner where
/// the system allows that. A symbolic link stays a link.
void write_atomically(const std::string& path, const std::function<void(const std::string& temporary)>& write);

/// Replaces the file with these bytes, whole or not at all.
void write_file(const std::string& path, std::string_view bytes);

/// Makes the folders that `path` lies in, where they are missing.
void make_folder_of(const std::string& path);

/// Throws now if a later write to `path` would fail for lack of a folder or of permission.
void require_writable(const std::string& path);

/// Whether the file is there and this process may not write to it. One that nobody may write to counts for root too.
bool is_write_protected(const std::string& path);

/// Removes the temporary files that killed processes left beside `path`. Every write does this first.
void remove_abandoned_drafts(const std::string& path);

/// An empty file beside `path`, for a part of it that is too large to hold in memory. It goes with this object.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& path);
  const std::string& path() const { return path_; }

 private:
  std::shared_ptr<void> draft_;
  std::string path_;
};

}  // namespace tahr
