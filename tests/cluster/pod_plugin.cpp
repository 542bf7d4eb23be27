// A plugin that passes for one host of several, with two devices on each. It runs the whole job's program on XLA's CPU
// plugin, whose path is in POD_PLUGIN_REAL. The other hosts' arguments reach it through the key-value store alone, so
// the results are right only if the store works and each host feeds the right rows to the right devices.
//
// With no launcher there is no store. POD_PLUGIN_HOST and POD_PLUGIN_HOSTS then give its place, and the folder
// POD_PLUGIN_FOLDER stands for the pod's network.

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int64_t kDevicesPerHost = 2;

const PJRT_Api* real = nullptr;
PJRT_Client_Create_Args lent;
std::span<PJRT_Device* const> own_devices;

template <class Args>
Args call(PJRT_Error* (*entry)(Args*), std::type_identity_t<Args> args) {
  args.struct_size = sizeof args;
  if (entry(&args)) throw std::runtime_error("A call of the pod plugin failed.");
  return args;
}

PJRT_CallbackError missing = [](PJRT_Error_Code, const char*, size_t) { return reinterpret_cast<PJRT_Error*>(&lent); };

int64_t option(std::string_view name) {
  for (const PJRT_NamedValue& value : std::span(lent.create_options, lent.num_options)) {
    if (std::string_view(value.name, value.name_size) == name) return value.int64_value;
  }
  throw std::runtime_error("The pod plugin wasn't told its place.");
}

std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

bool has_store() { return lent.kv_get_callback != nullptr; }

void put(const std::string& key, const std::string& bytes) {
  if (has_store()) {
    call(lent.kv_put_callback,
         {.key = key.data(), .key_size = key.size(), .value = bytes.data(), .value_size = bytes.size()});
    return;
  }
  const std::string path = setting("POD_PLUGIN_FOLDER") + "/" + key;
  std::ofstream(path + ".part", std::ios::binary) << bytes;
  std::filesystem::rename(path + ".part", path);
}

std::string get(const std::string& key) {
  if (has_store()) {
    const auto got =
        call(lent.kv_get_callback,
             {.key = key.data(), .key_size = key.size(), .timeout_in_ms = 300'000, .callback_error = &missing});
    std::string bytes(got.value, got.value_size);
    got.value_deleter_callback(got.value);
    return bytes;
  }
  const std::string path = setting("POD_PLUGIN_FOLDER") + "/" + key;
  for (int waits = 0; !std::filesystem::exists(path); ++waits) {
    if (waits > 100'000) throw std::runtime_error("Another host of the pod never came.");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

PJRT_Error* create(PJRT_Client_Create_Args* args) {
  lent = *args;
  PJRT_KeyValueTryGetCallback_Args absent{.key = "none", .key_size = 4, .callback_error = &missing};
  if (has_store() && !lent.kv_try_get_callback(&absent)) throw std::runtime_error("The store made up a value.");
  const int64_t hosts = has_store() ? option("num_nodes") : std::stoi(setting("POD_PLUGIN_HOSTS"));
  // Backwards, because a pod's hosts needn't be in the order of the ranks.
  const int64_t host = has_store() ? hosts - 1 - option("node_id") : std::stoi(setting("POD_PLUGIN_HOST"));
  put("started " + std::to_string(host), "yes");
  for (int64_t other = 0; other < hosts; ++other) get("started " + std::to_string(other));

  const std::string_view name = "cpu_device_count";
  const PJRT_NamedValue count{.struct_size = sizeof count,
                              .name = name.data(),
                              .name_size = name.size(),
                              .type = PJRT_NamedValue_kInt64,
                              .int64_value = kDevicesPerHost * hosts,
                              .value_size = 1};
  lent.client = args->client = call(real->PJRT_Client_Create, {.create_options = &count, .num_options = 1}).client;
  own_devices = {call(real->PJRT_Client_Devices, {.client = lent.client}).devices + host * kDevicesPerHost,
                 kDevicesPerHost};
  return nullptr;
}

void send(const std::string& key, PJRT_Buffer* buffer) {
  std::string bytes(call(real->PJRT_Buffer_ToHostBuffer, {.src = buffer}).dst_size, '\0');
  PJRT_Event* done =
      call(real->PJRT_Buffer_ToHostBuffer, {.src = buffer, .dst = bytes.data(), .dst_size = bytes.size()}).event;
  call(real->PJRT_Event_Await, {.event = done});
  put(key, bytes);
}

PJRT_Buffer* receive(const std::string& key, PJRT_Buffer* like, PJRT_Device* device) {
  const std::string bytes = get(key);
  const auto shape = call(real->PJRT_Buffer_Dimensions, {.buffer = like});
  const auto made = call(real->PJRT_Client_BufferFromHostBuffer,
                         {.client = lent.client,
                          .data = bytes.data(),
                          .type = call(real->PJRT_Buffer_ElementType, {.buffer = like}).type,
                          .dims = shape.dims,
                          .num_dims = shape.num_dims,
                          .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                          .device = device});
  return made.buffer;
}

PJRT_Error* execute(PJRT_LoadedExecutable_Execute_Args* args) {
  const auto listed = call(real->PJRT_LoadedExecutable_AddressableDevices, {.executable = args->executable});
  const std::span devices(listed.addressable_devices, listed.num_addressable_devices);
  if (devices.size() == args->num_devices) return real->PJRT_LoadedExecutable_Execute(args);
  static int runs = 0;
  const auto key = [run = runs++](size_t partition, size_t argument) {
    return std::to_string(run) + " " + std::to_string(partition) + " " + std::to_string(argument);
  };
  const size_t first = std::ranges::find(devices, own_devices.front()) - devices.begin();
  for (size_t own = 0; own < args->num_devices; ++own) {
    for (size_t i = 0; i < args->num_args; ++i) send(key(first + own, i), args->argument_lists[own][i]);
  }

  PJRT_Executable* program =
      call(real->PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = args->executable}).executable;
  const size_t result_count = call(real->PJRT_Executable_NumOutputs, {.executable = program}).num_outputs;
  std::vector<std::vector<PJRT_Buffer*>> arguments(devices.size());
  std::vector results(devices.size(), std::vector<PJRT_Buffer*>(result_count));
  std::vector<PJRT_Buffer* const*> argument_lists;
  std::vector<PJRT_Buffer**> output_lists;
  for (size_t partition = 0; partition < devices.size(); ++partition) {
    for (size_t i = 0; i < args->num_args; ++i)
      arguments[partition].push_back(receive(key(partition, i), args->argument_lists[0][i], devices[partition]));
    argument_lists.push_back(arguments[partition].data());
    output_lists.push_back(results[partition].data());
  }
  std::vector<PJRT_Event*> done(devices.size());
  call(real->PJRT_LoadedExecutable_Execute, {.executable = args->executable,
                                             .options = args->options,
                                             .argument_lists = argument_lists.data(),
                                             .num_devices = devices.size(),
                                             .num_args = args->num_args,
                                             .output_lists = output_lists.data(),
                                             .device_complete_events = done.data()});
  for (size_t own = 0; own < args->num_devices; ++own) {
    std::ranges::copy(results[first + own], args->output_lists[own]);
    args->device_complete_events[own] = done[first + own];
  }
  return nullptr;
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {
  const char* path = std::getenv("POD_PLUGIN_REAL");
  real = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(dlopen(path, RTLD_LAZY), "GetPjrtApi"))();
  static PJRT_Api api;
  api = *real;
  api.PJRT_Client_Create = create;
  api.PJRT_LoadedExecutable_Execute = execute;
  api.PJRT_Client_AddressableDevices = [](PJRT_Client_AddressableDevices_Args* args) -> PJRT_Error* {
    args->addressable_devices = own_devices.data();
    args->num_addressable_devices = own_devices.size();
    return nullptr;
  };
  api.PJRT_DeviceDescription_ProcessIndex = [](PJRT_DeviceDescription_ProcessIndex_Args* args) -> PJRT_Error* {
    const int id = call(real->PJRT_DeviceDescription_Id, {.device_description = args->device_description}).id;
    args->process_index = id / static_cast<int>(kDevicesPerHost);
    return nullptr;
  };
  return &api;
}
