#pragma once

#include <string>
#include <vector>

#include "tahr/backends/pjrt/backend.h"
#include "tahr/backends/pjrt/machine.h"

/// What XLA's CUDA plugin needs to be told.
namespace tahr::pjrt::cuda {

/// The installed plugins, newest first.
std::vector<std::string> plugins(const Machine& machine);

bool is_plugin(const std::string& path);

/// 12 or 13: the CUDA that a plugin is for, and the newest that the machine's driver runs.
int version_of(const std::string& plugin);
int newest_version(const Machine& machine);

/// The compiler's flags, which point it to pip's ptxas and libdevice.
Options flags_for(const std::string& plugin, const Machine& machine);

/// `devices` is as in `BackendOptions`. The ranks on one host divide its GPUs among them.
std::shared_ptr<Backend> open(const std::string& name, const std::string& plugin, int devices, const Machine& machine);

}  // namespace tahr::pjrt::cuda
