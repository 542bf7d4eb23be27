#include "tahr/backends/pjrt/plugin.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "tahr/backends/pjrt/scoped_setting.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

/// The first that takes Shardy's ops in a program as they are. Every entry that tahr calls is older.
constexpr int kOldestMinorVersion = 70;

/// Once the process is exiting, a plugin's own statics may be gone, so its objects are left to the system.
std::atomic<bool> exiting = false;

template <class Args>
void destroy(const Plugin& plugin, PJRT_Error* (*PJRT_Api::*entry)(Args*), const std::type_identity_t<Args>& args) {
  try {
    if (!exiting) plugin.call(entry, args);
  } catch (const Error&) {
    // A destructor has no one to tell.
  }
}

}  // namespace

void Destroy::operator()(PJRT_Client* client) const {
  destroy(*plugin, &PJRT_Api::PJRT_Client_Destroy, {.client = client});
}

void Destroy::operator()(PJRT_Buffer* buffer) const {
  destroy(*plugin, &PJRT_Api::PJRT_Buffer_Destroy, {.buffer = buffer});
}

void Destroy::operator()(PJRT_Event* event) const { destroy(*plugin, &PJRT_Api::PJRT_Event_Destroy, {.event = event}); }

void Destroy::operator()(PJRT_Executable* executable) const {
  destroy(*plugin, &PJRT_Api::PJRT_Executable_Destroy, {.executable = executable});
}

void Destroy::operator()(PJRT_LoadedExecutable* executable) const {
  destroy(*plugin, &PJRT_Api::PJRT_LoadedExecutable_Destroy, {.executable = executable});
}

void Destroy::operator()(PJRT_TopologyDescription* topology) const {
  destroy(*plugin, &PJRT_Api::PJRT_TopologyDescription_Destroy, {.topology = topology});
}

const Plugin& Plugin::load(const std::string& path) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, Plugin>;
  const std::lock_guard lock(mutex);
  if (!loaded.contains(path)) loaded.emplace(path, Plugin(path));
  return loaded.at(path);
}

Plugin::Plugin(const std::string& path) : path_(path), process_(getpid()) {
  // XLA's warnings and errors often hold the diagnosis, and its routine notes don't. It reads this as it loads.
  const ScopedSetting log_level("TF_CPP_MIN_LOG_LEVEL", "1");
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) fail<DeviceError>("The plugin can't be loaded ({}). Install it again.", dlerror());
  const auto get_api = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"));
  api_ = get_api ? get_api() : nullptr;
  if (!api_) fail<DeviceError>("'{}' isn't a PJRT plugin: it has no GetPjrtApi.", path);
  if (api_->pjrt_api_version.major_version != PJRT_API_MAJOR) {
    fail<DeviceError>("The plugin '{}' has PJRT version {}, which is too new. Upgrade tahr.", path, api_version());
  }
  if (api_->pjrt_api_version.minor_version < kOldestMinorVersion) {
    fail<DeviceError>("The plugin '{}' is too old: it has PJRT version {}, and tahr needs 0.{}. Upgrade it with pip.",
                      path, api_version(), kOldestMinorVersion);
  }
  call(&PJRT_Api::PJRT_Plugin_Initialize, {});
  std::atexit([] { exiting = true; });
}

void Plugin::await(const Handle<PJRT_Event>& event) const { call(&PJRT_Api::PJRT_Event_Await, {.event = event.get()}); }

double Plugin::planned_bytes(const Handle<PJRT_Executable>& executable) const {
  const auto plan = call(&PJRT_Api::PJRT_Executable_GetCompiledMemoryStats, {.executable = executable.get()});
  return static_cast<double>(plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes +
                             plan.temp_size_in_bytes);
}

Padded<PJRT_Program> as_program(std::string_view stablehlo) {
  constexpr std::string_view kFormat = "mlir";
  return Padded<PJRT_Program>({.code = const_cast<char*>(stablehlo.data()),
                               .code_size = stablehlo.size(),
                               .format = kFormat.data(),
                               .format_size = kFormat.size()});
}

std::string Plugin::api_version() const {
  return sprint("{}.{}", api_->pjrt_api_version.major_version, api_->pjrt_api_version.minor_version);
}

void Plugin::require_same_process() const {
  if (process_ == getpid()) return;
  fail<DeviceError>(
      "This process was forked from one that had opened the plugin '{}', whose threads and devices don't survive a "
      "fork. Start it with multiprocessing's method 'spawn', or fork before the device is opened.",
      path_);
}

void Plugin::check(PJRT_Error* error) const {
  if (!error) return;
  Padded<PJRT_Error_Message_Args> message({.error = error});
  api_->PJRT_Error_Message(&message.fields);
  PluginError failure(call(&PJRT_Api::PJRT_Error_GetCode, {.error = error}).code,
                      std::string(message.fields.message, message.fields.message_size));
  Padded<PJRT_Error_Destroy_Args> spent({.error = error});
  api_->PJRT_Error_Destroy(&spent.fields);
  throw failure;
}

PJRT_Error* Plugin::missing_entry() {
  throw PluginError(PJRT_Error_Code_UNIMPLEMENTED, "The plugin lacks a part of the PJRT API.");
}

}  // namespace tahr::pjrt
