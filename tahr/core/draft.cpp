#include "tahr/core/draft.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fstream>
#include <map>
#include <random>
#include <vector>

#include "tahr/core/text.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

// A draft is named ".tahr-MACHINE-RANDOM-TARGET.partial". Its lock, and libzip's own draft, add an ending to that.
constexpr std::string_view kDraftStart = ".tahr-";
constexpr std::string_view kDraftEnd = ".partial";
constexpr const char* kLockEnd = ".lock";

/// Some network file systems keep locks from other machines. A draft from there is abandoned after this long unchanged.
constexpr std::chrono::hours kLongestPause{1};

/// The same for all processes under one running kernel, in any container.
const std::string& machine_mark() {
  static const std::string mark = [] {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    return sprint("{}{:x}-", kDraftStart, std::hash<std::string>()(boot));
  }();
  return mark;
}

std::string target_mark(const fs::path& target) {
  return sprint("-{:x}{}", std::hash<std::string>()(target.filename()), kDraftEnd);
}

bool is_long_unchanged(const fs::path& file) {
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(file, error);
  return !error && fs::file_time_type::clock::now() - changed > kLongestPause;
}

/// `files` are all whose names start with the draft's.
void remove_if_abandoned(const fs::path& draft, const std::vector<fs::path>& files, const fs::path& target) {
  const int lock = open((draft.string() + kLockEnd).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  const int obstacle = lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0 ? errno : 0;
  const std::string name = draft.filename();
  const bool is_gone = (obstacle == 0 || obstacle == ENOENT) &&
                       (name.starts_with(machine_mark()) || name.ends_with(target_mark(target)));
  if (is_gone || (obstacle != EWOULDBLOCK && std::ranges::all_of(files, is_long_unchanged))) {
    for (const fs::path& file : files) unlink(file.c_str());
  }
  if (lock >= 0) close(lock);
}

}  // namespace

void refuse_to_write(const std::string& path, std::string_view cause) {
  fail<FileError>("Can't write '{}': {}.", path, cause);
}

Draft::Draft(const fs::path& target, const std::string& shown, bool is_private) {
  constexpr int kNewFile = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
  const auto refuse = [&](int cause) {
    refuse_to_write(shown, cause == ENOENT ? "its folder doesn't exist; create it first" : std::strerror(cause));
  };
  remove_abandoned(target);
  std::random_device random;
  // Another writer may take the lock's file for an abandoned one, in the moment before it is locked.
  do {
    if (lock_ >= 0) close(lock_);
    path_ = target.parent_path() / sprint("{}{:08x}{:08x}{}", machine_mark(), random(), random(), target_mark(target));
    lock_ = open((path_ + kLockEnd).c_str(), kNewFile, 0600);
    if (lock_ < 0) refuse(errno);
  } while ((flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !fs::exists(path_ + kLockEnd));
  const int file = open(path_.c_str(), kNewFile, is_private ? 0600 : 0666);
  if (file < 0) {
    const int cause = errno;
    discard();
    refuse(cause);
  }
  close(file);
}

Draft::~Draft() { discard(); }

void Draft::discard() const {
  unlink(path_.c_str());
  // Closed first, because NFS keeps a file that is removed while open under another name.
  close(lock_);
  unlink((path_ + kLockEnd).c_str());
}

void Draft::remove_abandoned(const fs::path& target) {
  std::map<fs::path, std::vector<fs::path>> drafts;
  std::error_code error;
  for (fs::directory_iterator entry(target.parent_path() / ".", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const size_t ending = name.starts_with(kDraftStart) ? name.find(kDraftEnd) : std::string::npos;
    if (ending != std::string::npos)
      drafts[target.parent_path() / name.substr(0, ending + kDraftEnd.size())].push_back(entry->path());
  }
  for (const auto& [draft, files] : drafts) remove_if_abandoned(draft, files, target);
}

}  // namespace tahr
