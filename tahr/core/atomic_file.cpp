#include "tahr/core/atomic_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tahr/core/draft.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

/// A link stays a link, and the file that it names is written, even if that isn't there yet.
fs::path target_of(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = path;
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target, error);
  return target;
}

fs::path writable_target(const std::string& path) {
  if (path.empty()) refuse_to_write(path, "the path is empty");
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status)) refuse_to_write(path, "it is a folder; give a file name");
  if (error == std::errc::filename_too_long) refuse_to_write(path, "its name is too long");
  if (!fs::status_known(status)) refuse_to_write(path, error.message());
  if (fs::is_other(status)) refuse_to_write(path, "it isn't a regular file");
  if (is_write_protected(path))
    refuse_to_write(path, "it is write-protected; choose another name, or allow writing with chmod");
  return target_of(path);
}

/// Gives `draft` the group, mode, access list and owner of `target`, if there is one, in an order that never lets in
/// anyone whom `target` keeps out.
void copy_access(const fs::path& target, const std::string& draft, const std::string& shown) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  constexpr auto kKeep = static_cast<uid_t>(-1);
  struct stat old{};
  struct stat made{};
  if (stat(target.c_str(), &old) != 0 || stat(draft.c_str(), &made) != 0) return;
  std::string list(XATTR_SIZE_MAX, '\0');
  list.resize(std::max<ssize_t>(getxattr(target.c_str(), kAccessList, list.data(), list.size()), 0));
  const bool group_matters = !list.empty() || (old.st_mode & S_IRWXG) >> 3 != (old.st_mode & S_IRWXO);
  if (made.st_gid != old.st_gid && chown(draft.c_str(), kKeep, old.st_gid) != 0 && group_matters) {
    refuse_to_write(shown, sprint("a new file can't keep its group, {}; choose another name, or give it a group of "
                                  "yours with chgrp",
                                  old.st_gid));
  }
  // The draft may have got one from its folder.
  removexattr(draft.c_str(), kAccessList);
  if (!list.empty() && setxattr(draft.c_str(), kAccessList, list.data(), list.size(), 0) != 0)
    refuse_to_write(shown, sprint("a new file can't keep its access list: {}", std::strerror(errno)));
  // Some mounts have no modes, and only root may give a file away.
  chmod(draft.c_str(), old.st_mode & ACCESSPERMS);
  [[maybe_unused]] const bool has_owner = made.st_uid == old.st_uid || chown(draft.c_str(), old.st_uid, kKeep) == 0;
}

void flush_to_disk(const std::string& draft, const std::string& shown) {
  const int file = open(draft.c_str(), O_RDONLY | O_CLOEXEC);
  // Network and FUSE mounts may not know fsync; only a real write failure counts.
  const int cause = file < 0 || fsync(file) != 0 ? errno : 0;
  if (file >= 0) close(file);
  if (cause == EIO || cause == ENOSPC || cause == EDQUOT) refuse_to_write(shown, std::strerror(cause));
}

Draft draft_of(const fs::path& target, const std::string& shown) {
  std::error_code error;
  return {target, shown, fs::exists(target, error)};
}

}  // namespace

void write_atomically(const std::string& path, const std::function<void(const std::string&)>& write) {
  job::on_first_rank("writing a file", [&] {
    const fs::path target = writable_target(path);
    const Draft draft = draft_of(target, path);
    write(draft.path());
    flush_to_disk(draft.path(), path);
    copy_access(target, draft.path(), path);
    if (rename(draft.path().c_str(), target.c_str()) != 0) refuse_to_write(path, std::strerror(errno));
  });
}

void write_file(const std::string& path, std::string_view bytes) {
  write_atomically(path, [&](const std::string& temporary) {
    std::ofstream out(temporary, std::ios::binary);
    out.write(bytes.data(), std::ssize(bytes));
    out.close();
    if (!out) refuse_to_write(path, std::strerror(errno));
  });
}

void make_folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  job::on_first_rank("making a folder", [&] {
    std::error_code error;
    if (!folder.empty()) fs::create_directories(folder, error);
    if (error) fail<FileError>("Can't make the folder '{}': {}.", folder.string(), error.message());
  });
}

void require_writable(const std::string& path) {
  job::on_first_rank("checking that a file can be written", [&] {
    const fs::path target = writable_target(path);
    copy_access(target, draft_of(target, path).path(), path);
  });
}

bool is_write_protected(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
         (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && (errno == EACCES || errno == EPERM));
}

void remove_abandoned_drafts(const std::string& path) { Draft::remove_abandoned(target_of(path)); }

ScratchFile::ScratchFile(const std::string& path) {
  const auto draft = std::make_shared<Draft>(writable_target(path), path, true);
  draft_ = draft;
  path_ = draft->path();
}

}  // namespace tahr
