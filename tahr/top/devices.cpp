// Which backend serves which device name.

#include "tahr/top/devices.h"

#include <algorithm>

#include "tahr/backends/cpu/cpu.h"
#include "tahr/backends/pjrt/discovery.h"
#include "tahr/backends/reference/reference.h"
#include "tahr/cluster/cluster.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/pod.h"
#include "tahr/core/text.h"
#include "tahr/runtime/device_name.h"
#include "tahr/runtime/devices.h"
#include "tahr/runtime/strategy.h"

namespace tahr {
namespace {

std::shared_ptr<Backend> open_named(const DeviceName& name) {
  if (name.kind == "reference") return reference::make_backend();
  if (name.kind == "cpu") return cpu::make_backend();
  if (name.kind != "auto") return pjrt::open(name.kind, name.count);
  if (std::shared_ptr<Backend> accelerator = pjrt::open_accelerator(name.count)) return accelerator;
  if (name.count > 1) fail<DeviceError>("There aren't {} TPU cores or GPUs to use. Leave the count out.", name.count);
  return open_named({"cpu"});
}

DeviceStatus status_of(const std::string& kind) {
  try {
    const std::shared_ptr<Backend> backend = open_named({kind});
    return {kind, backend->device_count(), backend->description()};
  } catch (const DeviceError& error) {
    return {kind, 0, error.what()};
  }
}

}  // namespace

std::shared_ptr<Backend> open_backend(const std::string& device) {
  // This starts MPI, whose faults are no faults of the device.
  job::ranks_on_these_cores();
  try {
    const std::shared_ptr<Backend> own = open_named(DeviceName::parse(device));
    // Without MPI, nothing could carry another device's sums, so each host computes the whole batch on it.
    if (job::size() == 1 || (job::is_pod() && !own->spans_job())) return own;
    return cluster::make_backend(own, /*runs_host_calls=*/own->name() == "cpu");
  } catch (const DeviceError& error) {
    fail<DeviceError>("The device '{}' can't be used. {}", device, error.what());
  }
}

std::shared_ptr<Backend> open_described_gpus(int count) { return pjrt::open_described_gpus(count); }

void join_pod() {
  const bool names_plugin = environment("TAHR_DEVICE").find('/') != std::string::npos;
  if (!Strategy::in_scope() && (names_plugin || !pjrt::Machine().tpus().empty())) Strategy::current();
}

Arrays evaluate_on_host(const Node& node, const Arrays& inputs) { return reference::evaluate_node(node, inputs); }

DeviceSurvey survey_devices() {
  DeviceSurvey survey;
  // In the order in which "auto" prefers them.
  for (const char* kind : {"tpu", "gpu", "cpu", "xla-cpu", "reference"}) survey.devices.push_back(status_of(kind));
  survey.automatic = std::ranges::find_if(survey.devices, &DeviceStatus::count)->name;
  return survey;
}

std::string DeviceSurvey::str() const {
  constexpr size_t kDetailColumn = 16;
  std::string text;
  for (const auto& [name, count, detail] : devices) {
    text += sprint("{:<{}}{:<5}", name, kDetailColumn - 5, count > 0 ? "yes" : "no");
    for (const char c : detail) text += c == '\n' ? "\n" + std::string(kDetailColumn, ' ') : std::string{c};
    text += '\n';
  }
  return text + sprint("\nauto stands for {}.\n", automatic);
}

Config DeviceSurvey::to_config() const {
  Config listed = Config::list();
  for (const auto& [name, count, detail] : devices) {
    listed.push_back(Config::dict({{"name", name}, {"available", count > 0}, {"count", count}, {"detail", detail}}));
  }
  return Config::dict({{"auto", automatic}, {"devices", listed}});
}

void add_plugin_folder(const std::string& folder) { pjrt::add_package_folder(folder); }

}  // namespace tahr
