#include "tahr/core/mpi/library_search.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "tahr/core/log.h"
#include "tahr/core/mpi/launch.h"

namespace tahr::mpi {
namespace {

using Folders = std::vector<std::filesystem::path>;

bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

Folders folders_in(const char* variable) {
  Folders folders;
  std::istringstream list(environment(variable));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.emplace_back(folder);
  }
  return folders;
}

bool is_active_environment(const std::filesystem::path& prefix) {
  std::error_code ignored;
  return std::filesystem::equivalent(prefix, environment("CONDA_PREFIX"), ignored) ||
         std::filesystem::equivalent(prefix, environment("VIRTUAL_ENV"), ignored);
}

/// Where MPICH, Red Hat, Intel and Debian put an installation's libraries.
void add_library_folders(const std::filesystem::path& prefix, Folders& folders) {
  utsname system{};
  uname(&system);
  for (const char* folder : {"lib", "lib64", "lib/release"}) folders.push_back(prefix / folder);
  folders.push_back(prefix / "lib" / (std::string(system.machine) + "-linux-gnu"));
}

/// Every version of ldconfig's cache holds its paths as C strings.
void add_system_folders(Folders& folders) {
  const std::vector<std::string> names = library_names();
  std::ifstream cache("/etc/ld.so.cache", std::ios::binary);
  for (std::string text; std::getline(cache, text, '\0');) {
    const std::filesystem::path path = text;
    if (path.is_absolute() && std::ranges::count(names, path.filename().string()) > 0)
      folders.push_back(path.parent_path());
  }
}

}  // namespace

std::vector<std::string> library_names() {
  const std::string open_mpi = "libmpi.so.40";
  if (Launch::get().protocol == Launch::Protocol::OpenMpi) return {open_mpi};
  // The second is Debian's and Ubuntu's.
  std::vector<std::string> names{"libmpi.so.12", "libmpich.so.12"};
  // Open MPI always speaks PMIx, and MPICH only if it was built to.
  if (Launch::get().protocol == Launch::Protocol::Pmix) names.insert(names.begin(), open_mpi);
  return names;
}

std::string find_library() {
  Folders folders = folders_in("LD_LIBRARY_PATH");
  Folders own;
  for (const std::filesystem::path& bin : folders_in("PATH")) {
    if (!is_present(bin / "mpiexec")) continue;
    const bool is_passed_over = Launch::get().started_here_by_mpiexec == 0 && is_active_environment(bin / "..");
    add_library_folders(bin / "..", is_passed_over ? own : folders);
  }
  add_system_folders(folders);
  folders.insert(folders.end(), own.begin(), own.end());
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& name : library_names()) {
      if (is_present(folder / name)) return folder / name;
    }
  }
  return library_names().front();
}

}  // namespace tahr::mpi
