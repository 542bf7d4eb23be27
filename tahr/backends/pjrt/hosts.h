#pragma once

#include <memory>

#include "tahr/backends/pjrt/sharded_buffer.h"

/// Joins the devices of several hosts into one group, in the order of their ranks.
namespace tahr::pjrt {

/// Under a launcher, whose ranks needn't be in the order that the plugin gave its hosts.
void order_by_launcher(DeviceGroup& group);

/// With no launcher, as a pod is usually started. The plugin's order of hosts gives the ranks.
void order_by_plugin(DeviceGroup& group);

/// Makes the hosts of such a group the job's ranks. `backend` is the group's, and carries their messages.
void join_as_pod(const DeviceGroup& group, std::shared_ptr<Backend> backend);

}  // namespace tahr::pjrt
