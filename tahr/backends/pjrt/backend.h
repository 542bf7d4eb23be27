#pragma once

#include <memory>
#include <string>

#include "tahr/backends/pjrt/compile_cache.h"
#include "tahr/backends/pjrt/options.h"
#include "tahr/backends/pjrt/peers.h"
#include "tahr/core/error.h"
#include "tahr/graph/backend.h"

/// TPUs, GPUs and XLA's CPU compiler, through their PJRT plugins.
namespace tahr::pjrt {

struct BackendOptions {
  /// As `--device` spells it, without a count.
  std::string name;
  /// The plugin's path.
  std::string plugin;
  /// Zero for all of an accelerator's devices, or for one of a CPU plugin's.
  int devices = 0;
  /// It counts only in a job of several ranks.
  Peers peers = Peers::None;
  CompileCache cache = CompileCache::from_environment();
  Options client;
  /// For the compiler.
  Options flags;
  /// Whether `client` leaves some of this host's devices out.
  bool hides_devices = false;
};

/// A plugin that loaded and then couldn't take hold of its devices.
class StartError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// Throws a DeviceError if the plugin doesn't load or start, or has too few devices.
std::shared_ptr<Backend> make_backend(const BackendOptions& options);

/// The compiler's count for a program that such a backend compiled, with each loop's body counted once.
double flops_per_device(const Executable& executable);

}  // namespace tahr::pjrt
