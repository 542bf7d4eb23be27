#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tahr::pjrt {

/// Where accelerators and their plugins are looked for. Looking reads a few small files, and loads nothing.
struct Machine {
  /// What stands before /sys, /dev and /usr.
  std::string root;
  /// Where pip puts packages, best first.
  std::vector<std::string> package_folders;
  /// TPU_LIBRARY_PATH.
  std::string tpu_library;
  /// CUDA_VISIBLE_DEVICES.
  std::optional<std::string> visible_gpus;

  static Machine current();

  /// "4 TPU v5e chips"; empty if there are none.
  std::string tpus() const;

  /// Whether there is an NVIDIA GPU, with or without its driver.
  bool has_gpu() const;
  bool has_gpu_driver() const;

  /// The names of the device files of the GPUs that this process may open.
  std::vector<std::string> gpu_files() const;

  /// How many GPUs CUDA would show it.
  int gpu_count() const;

  /// The NVIDIA driver's main version, such as 550. Zero if it isn't known.
  int gpu_driver_version() const;

  /// The files that match each of `patterns` in the package folders, in that order.
  std::vector<std::string> installed(const std::vector<std::string>& patterns) const;
};

/// Puts a folder such as Python's site-packages ahead of those that are searched for plugins.
void add_package_folder(const std::string& folder);

}  // namespace tahr::pjrt
