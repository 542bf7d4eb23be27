#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tahr/backends/pjrt/options.h"
#include "tahr/backends/pjrt/peers.h"
#include "tahr/backends/pjrt/plugin.h"
#include "tahr/graph/tensor.h"

namespace tahr::pjrt {

using DeviceBuffer = Handle<PJRT_Buffer>;
using DeviceProgram = Handle<PJRT_LoadedExecutable>;
using Devices = std::span<PJRT_Device* const>;

/// A run that has begun. Each member has one entry for each device.
struct Launch {
  std::vector<std::vector<DeviceBuffer>> results;
  std::vector<Handle<PJRT_Event>> done;
};

/// A plugin's devices on this host, and what can be done with them. It must outlive every handle that it gives out.
/// Failures are PluginErrors.
class Client {
 public:
  /// Accelerators have one owner, so all who ask share the first client, with its `options`. A CPU plugin gives a new
  /// one, with `cpu_devices`.
  static std::shared_ptr<const Client> open(const Plugin& plugin, int cpu_devices, Peers peers, Options options);

  Client(const Plugin& plugin, const Options& options, Peers peers = Peers::None);

  const Plugin& plugin() const { return plugin_; }
  Devices devices() const { return devices_; }
  int id_of(PJRT_Device* device) const;

  /// The ids of the devices of each host that the plugin has joined, this one included. Both are in order.
  std::vector<std::vector<int>> ids_by_host() const;

  /// "tpu", "cuda", "cpu".
  const std::string& platform() const { return platform_; }
  bool is_cpu() const { return platform_ == "cpu"; }
  std::string platform_version() const;

  /// "TPU v5 lite".
  std::string device_kind() const;

  /// One array for each device. They travel side by side, and are free again on return.
  std::vector<DeviceBuffer> upload(const Arrays& arrays, Devices devices) const;
  Array download(const DeviceBuffer& buffer, const TensorType& type) const;

  DeviceProgram compile(std::string_view stablehlo, std::string_view options) const;
  std::string serialize(const DeviceProgram& program) const;
  DeviceProgram deserialize(std::string_view bytes) const;

  double planned_bytes(const DeviceProgram& program) const { return plugin_.planned_bytes(executable(program)); }
  double flops_per_device(const DeviceProgram& program) const;

  /// `arguments` has one row for each of the devices that the program was compiled for, in their order.
  Launch launch(const DeviceProgram& program, const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                size_t result_count) const;

 private:
  PJRT_DeviceDescription* description(PJRT_Device* device) const;
  Handle<PJRT_Executable> executable(const DeviceProgram& program) const;

  const Plugin& plugin_;
  Handle<PJRT_Client> client_;
  /// In the order of their ids.
  std::vector<PJRT_Device*> devices_;
  std::string platform_;
};

}  // namespace tahr::pjrt
