// What a save keeps of the file that it replaces, and what a killed one leaves behind.

#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "tahr/core/atomic_file.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

constexpr uid_t kNobody = 65534;
constexpr const char* kAccessListName = "system.posix_acl_access";

struct stat status_of(const std::string& path) {
  struct stat status{};
  EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
  return status;
}

mode_t mode_of(const std::string& path) { return status_of(path).st_mode & 0777; }

/// Linux's stored form of a list that lets the owner write, one more user read, and nobody else in.
std::string one_more_reader() {
  const std::vector<uint32_t> words{2, 0x60001, ~0U, 0x40002, 1234, 0x00004, ~0U, 0x40010, ~0U, 0x00020, ~0U};
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
}

std::string access_list_of(const std::string& path) {
  std::string list(256, '\0');
  list.resize(std::max<ssize_t>(getxattr(path.c_str(), kAccessListName, list.data(), list.size()), 0));
  return list;
}

class SavedFiles : public ::testing::Test {
 protected:
  SavedFiles() { write_file(path, "old"); }
  ~SavedFiles() override { umask(outer_mask); }

  int64_t count_files() const { return std::distance(std::filesystem::directory_iterator(folder.path()), {}); }

  const mode_t outer_mask = umask(022);
  const TemporaryFolder folder;
  const std::string path = folder / "model";
};

TEST_F(SavedFiles, AWriteProtectedOneIsRefused) {
  chmod(path.c_str(), 0444);
  EXPECT_TRUE(refuses([&] { write_file(path, "new"); }, {"model", "write-protected"}));
  EXPECT_TRUE(refuses([&] { require_writable(path); }, {"write-protected"}));
  EXPECT_EQ(contents(path), "old");
}

TEST_F(SavedFiles, ADraftIsNoMoreReadableThanItsFile) {
  EXPECT_EQ(mode_of(path), 0644);
  chmod(path.c_str(), 0640);
  write_atomically(path, [](const std::string& draft) { EXPECT_EQ(mode_of(draft), 0600); });
  EXPECT_EQ(mode_of(path), 0640);
  EXPECT_EQ(mode_of(ScratchFile(path).path()), 0600);
}

TEST_F(SavedFiles, TheOwnerAndTheGroupStayOrTheSaveIsRefused) {
  if (geteuid() != 0) GTEST_SKIP() << "Only root can give a file to others.";
  ASSERT_EQ(chown(path.c_str(), kNobody, 4321), 0);
  chmod(path.c_str(), 0640);
  write_file(path, "new");
  EXPECT_EQ(status_of(path).st_uid, kNobody);
  EXPECT_EQ(status_of(path).st_gid, 4321);
  chmod(folder.path().c_str(), 0777);
  ASSERT_EQ(seteuid(kNobody), 0);
  EXPECT_TRUE(refuses([&] { write_file(path, "newer"); }, {"group, 4321"}));
  EXPECT_TRUE(refuses([&] { require_writable(path); }, {"group, 4321"}));
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_EQ(contents(path), "new");
}

TEST_F(SavedFiles, TheAccessListIsTheOldFilesAndNotTheFolders) {
  const std::string list = one_more_reader();
  if (setxattr(folder.path().c_str(), "system.posix_acl_default", list.data(), list.size(), 0) != 0)
    GTEST_SKIP() << "This file system has no access lists.";
  write_file(path, "new");
  EXPECT_EQ(access_list_of(path), "");
  ASSERT_EQ(setxattr(path.c_str(), kAccessListName, list.data(), list.size(), 0), 0);
  removexattr(folder.path().c_str(), "system.posix_acl_default");
  write_file(path, "newer");
  EXPECT_EQ(access_list_of(path), list);
}

TEST_F(SavedFiles, ALinkToAFileThatIsNotThereYetStays) {
  std::filesystem::create_symlink("later", folder / "link");
  write_file(folder / "link", "new");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
  EXPECT_EQ(contents(folder / "later"), "new");
}

TEST_F(SavedFiles, AnyLaterSaveRemovesTheDraftsOfAKilledOneAndNoOthers) {
  const pid_t child = fork();
  if (child == 0) {
    const ScratchFile part(path);
    write_atomically(path, [](const std::string& draft) {
      std::ofstream(draft + ".abcdef.part") << "a library's own draft";
      raise(SIGKILL);
    });
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_GT(count_files(), 3);
  {
    const ScratchFile in_use(path);
    write_file(folder / "other", "new");
    write_file(path, "new");
    EXPECT_TRUE(std::filesystem::exists(in_use.path()));
  }
  EXPECT_EQ(count_files(), 2);
}

TEST_F(SavedFiles, ADraftFromAnotherMachineGoesOnceItIsOld) {
  const std::string draft = folder / ".tahr-17-0-5eed.partial";
  std::ofstream(draft) << "half";
  write_file(path, "new");
  ASSERT_TRUE(std::filesystem::exists(draft));
  std::filesystem::last_write_time(draft, std::filesystem::last_write_time(draft) - std::chrono::hours(2));
  write_file(path, "newer");
  EXPECT_EQ(count_files(), 1);
}

}  // namespace
}  // namespace tahr::testing
