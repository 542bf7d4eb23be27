#pragma once

#include <memory>
#include <string>

#include "tahr/graph/backend.h"

// The runtime knows backends by their interface alone. Whoever links it defines these; libtahr does so in top/.
namespace tahr {

/// A new backend for a device as `--device` spells it. Throws a DeviceError if that device can't be used.
std::shared_ptr<Backend> open_backend(const std::string& device);

/// A backend that compiles for so many H100 GPUs, which needn't be there, and runs nothing. Null if the CUDA plugin
/// isn't installed.
std::shared_ptr<Backend> open_described_gpus(int count);

/// A pod's hosts find each other when their device opens. This opens the current one if it could be a pod's, for
/// whatever must be the same on all hosts before the first step.
void join_pod();

/// Computes one node on the host, for constant folding.
Arrays evaluate_on_host(const Node& node, const Arrays& inputs);

}  // namespace tahr
