#pragma once

#include <memory>
#include <string>

#include "tahr/backends/pjrt/machine.h"
#include "tahr/graph/backend.h"

namespace tahr::pjrt {

/// `kind` is "tpu", "gpu", "xla-cpu" or a plugin's path, and `devices` is zero for that kind's usual count. Throws a
/// DeviceError with the cause and the remedy.
std::shared_ptr<Backend> open(const std::string& kind, int devices = 0, const Machine& machine = Machine::current());

/// The TPUs, else the GPUs, else null. It warns of hardware that it can't use, and loads nothing if there is none.
std::shared_ptr<Backend> open_accelerator(int devices = 0, const Machine& machine = Machine::current());

/// Compiles for so many H100s, which needn't be there, and runs nothing. Null if no CUDA plugin is installed.
std::shared_ptr<Backend> open_described_gpus(int count, const Machine& machine = Machine::current());

}  // namespace tahr::pjrt
