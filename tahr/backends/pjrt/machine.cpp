#include "tahr/backends/pjrt/machine.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "tahr/core/log.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kGoogleVendor = "0x1ae0";
constexpr std::string_view kNvidiaVendor = "0x10de";
constexpr std::string_view kDisplayClass = "0x03";

std::vector<std::string>& added_folders() {
  static std::vector<std::string> folders;
  return folders;
}

/// The paths inside `folder` that match a shell pattern, with later versions first.
std::vector<std::string> matches(const std::string& folder, const std::string& pattern) {
  std::string escaped;
  for (const char c : folder) escaped += c == '/' ? std::string{c} : std::string{'\\', c};
  glob_t found{};
  glob((escaped + "/" + pattern).c_str(), 0, nullptr, &found);
  const std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return {paths.rbegin(), paths.rend()};
}

/// The folders in a variable such as PATH. Relative ones are left out, so that no code is loaded from wherever the
/// user happens to be.
std::vector<std::string> folders_in(const char* variable) {
  std::vector<std::string> folders;
  std::istringstream list(environment(variable));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) folders.push_back(folder);
  }
  return folders;
}

std::string first_word(const fs::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

/// One attribute of each of a vendor's PCI devices.
std::vector<std::string> pci_attribute(const std::string& root, std::string_view vendor, const char* attribute) {
  std::vector<std::string> values;
  for (const fs::path device : matches(root, "sys/bus/pci/devices/*")) {
    if (first_word(device / "vendor") == vendor) values.push_back(first_word(device / attribute));
  }
  return values;
}

}  // namespace

Machine Machine::current() {
  Machine machine{.package_folders = added_folders(), .tpu_library = environment("TPU_LIBRARY_PATH")};
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) machine.visible_gpus = visible;
  const auto add = [&](const std::vector<std::string>& folders) {
    machine.package_folders.insert(machine.package_folders.end(), folders.begin(), folders.end());
  };
  const auto add_prefixes = [&](const char* variable, const std::string& suffix) {
    for (const std::string& folder : folders_in(variable)) add(matches(folder + suffix, "lib*/python3*/*-packages"));
  };
  add(folders_in("PYTHONPATH"));
  add_prefixes("VIRTUAL_ENV", "");
  add_prefixes("CONDA_PREFIX", "");
  add_prefixes("HOME", "/.local");
  add_prefixes("PATH", "/..");
#ifdef TAHR_BUILD_PACKAGES
  add({TAHR_BUILD_PACKAGES});
#endif
  return machine;
}

std::string Machine::tpus() const {
  // Google's network and storage devices have the same vendor.
  const std::map<std::string, std::string> generations{{"0x0027", "v2 or v3 "}, {"0x0056", ""},     {"0x005e", "v4 "},
                                                       {"0x0062", "v5p "},      {"0x0063", "v5e "}, {"0x006f", "v6e "},
                                                       {"0x0076", "7x "},       {"0x007c", "8t "},  {"0x0083", "8i "}};
  std::vector<std::string> ids = pci_attribute(root, kGoogleVendor, "device");
  std::erase_if(ids, [&](const std::string& id) { return !generations.contains(id); });
  return ids.empty() ? "" : count_of(ids.size(), "TPU " + generations.at(ids.front()) + "chip");
}

bool Machine::has_gpu() const {
  return has_gpu_driver() ||
         std::ranges::any_of(pci_attribute(root, kNvidiaVendor, "class"),
                             [](const std::string& code) { return code.starts_with(kDisplayClass); });
}

bool Machine::has_gpu_driver() const {
  return !matches(root, "dev/nvidia[0-9]*").empty() || !matches(root, "usr/lib/wsl/lib/libcuda.so*").empty();
}

std::vector<std::string> Machine::gpu_files() const {
  std::vector<std::string> files = matches(root, "dev/nvidia[0-9]*");
  // A scheduler hides the GPUs of other jobs so.
  std::erase_if(files, [](const std::string& file) { return access(file.c_str(), R_OK) != 0; });
  for (std::string& file : files) file = fs::path(file).filename();
  return files;
}

int Machine::gpu_count() const {
  if (!visible_gpus) return static_cast<int>(gpu_files().size());
  return visible_gpus->empty() ? 0 : static_cast<int>(std::ranges::count(*visible_gpus, ',')) + 1;
}

int Machine::gpu_driver_version() const {
  // "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 ..."
  std::ifstream file(root + "/proc/driver/nvidia/version");
  for (std::string word; file >> word;) {
    int version = 0;
    if (*std::from_chars(word.data(), word.data() + word.size(), version).ptr == '.') return version;
  }
  return 0;
}

std::vector<std::string> Machine::installed(const std::vector<std::string>& patterns) const {
  std::vector<std::string> files;
  for (const std::string& folder : package_folders) {
    for (const std::string& pattern : patterns) {
      for (const std::string& match : matches(folder, pattern)) {
        std::error_code error;
        const std::string file = fs::canonical(match, error);
        if (!error && std::ranges::count(files, file) == 0) files.push_back(file);
      }
    }
  }
  return files;
}

void add_package_folder(const std::string& folder) { added_folders().push_back(folder); }

}  // namespace tahr::pjrt
