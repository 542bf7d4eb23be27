#include "tahr/backends/pjrt/client.h"

#include <sched.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "tahr/backends/pjrt/scoped_setting.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

PJRT_Buffer_Type buffer_type(DType dtype) {
  constexpr PJRT_Buffer_Type kTypes[]{
      PJRT_Buffer_Type_PRED, PJRT_Buffer_Type_S8,  PJRT_Buffer_Type_U8,  PJRT_Buffer_Type_S16, PJRT_Buffer_Type_U16,
      PJRT_Buffer_Type_S32,  PJRT_Buffer_Type_U32, PJRT_Buffer_Type_S64, PJRT_Buffer_Type_U64, PJRT_Buffer_Type_F16,
      PJRT_Buffer_Type_BF16, PJRT_Buffer_Type_F32, PJRT_Buffer_Type_F64};
  return kTypes[static_cast<size_t>(dtype)];
}

PJRT_Client* create_client(const Plugin& plugin, const Options& options, Peers peers) {
  const std::vector<PJRT_NamedValue> values = named_values(options);
  PJRT_Client_Create_Args args{.create_options = values.data(), .num_options = values.size()};
  if (peers != Peers::None) lend_store(args);
  return plugin.call(&PJRT_Api::PJRT_Client_Create, args).client;
}

/// A device that waits for the others holds one of a CPU client's threads. With none to spare, XLA deadlocks and then
/// ends the process.
int threads_for(int cpu_devices) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return std::max(CPU_COUNT(&cores), 2 * cpu_devices);
}

}  // namespace

std::shared_ptr<const Client> Client::open(const Plugin& plugin, int cpu_devices, Peers peers, Options options) {
  static std::mutex mutex;
  static auto& shared = *new std::map<const Plugin*, std::shared_ptr<const Client>>;
  const std::lock_guard lock(mutex);
  if (shared.contains(&plugin)) return shared.at(&plugin);
  if (peers == Peers::Told) {
    options.push_back({"node_id", int64_t{job::rank()}});
    options.push_back({"num_nodes", int64_t{job::size()}});
  }
  // Plugins refuse options that they don't know, and only a client can tell which kind this one is.
  const auto client = std::make_shared<const Client>(plugin, options, peers);
  if (!client->is_cpu() || client->ids_by_host().size() > 1) return shared[&plugin] = client;
  std::optional<ScopedSetting> threads;
  if (cpu_devices > 1) threads.emplace("PJRT_NPROC", std::to_string(threads_for(cpu_devices)));
  return std::make_shared<const Client>(plugin, Options{{"cpu_device_count", int64_t{cpu_devices}}});
}

Client::Client(const Plugin& plugin, const Options& options, Peers peers)
    : plugin_(plugin), client_(plugin.own(create_client(plugin, options, peers))) {
  const auto listed = plugin_.call(&PJRT_Api::PJRT_Client_AddressableDevices, {.client = client_.get()});
  devices_.assign(listed.addressable_devices, listed.addressable_devices + listed.num_addressable_devices);
  if (devices_.empty()) throw PluginError(PJRT_Error_Code_NOT_FOUND, "It has no devices on this host.");
  std::ranges::sort(devices_, {}, [&](PJRT_Device* device) { return id_of(device); });
  const auto named = plugin_.call(&PJRT_Api::PJRT_Client_PlatformName, {.client = client_.get()});
  platform_.assign(named.platform_name, named.platform_name_size);
}

std::vector<std::vector<int>> Client::ids_by_host() const {
  const auto listed = plugin_.call(&PJRT_Api::PJRT_Client_Devices, {.client = client_.get()});
  std::map<int, std::vector<int>> hosts;
  for (PJRT_Device* device : Devices(listed.devices, listed.num_devices)) {
    const auto host =
        plugin_.call(&PJRT_Api::PJRT_DeviceDescription_ProcessIndex, {.device_description = description(device)});
    hosts[host.process_index].push_back(id_of(device));
  }
  std::vector<std::vector<int>> ids;
  for (const auto& [index, own] : hosts) std::ranges::sort(ids.emplace_back(own));
  return ids;
}

std::string Client::platform_version() const {
  const auto found = plugin_.call(&PJRT_Api::PJRT_Client_PlatformVersion, {.client = client_.get()});
  return {found.platform_version, found.platform_version_size};
}

PJRT_DeviceDescription* Client::description(PJRT_Device* device) const {
  return plugin_.call(&PJRT_Api::PJRT_Device_GetDescription, {.device = device}).device_description;
}

std::string Client::device_kind() const {
  const auto found =
      plugin_.call(&PJRT_Api::PJRT_DeviceDescription_Kind, {.device_description = description(devices_.front())});
  return {found.device_kind, found.device_kind_size};
}

std::vector<DeviceBuffer> Client::upload(const Arrays& arrays, Devices devices) const {
  std::vector<DeviceBuffer> buffers;
  std::vector<Handle<PJRT_Event>> transfers;
  // Whatever fails, every transfer that has begun must end before its array may go.
  std::exception_ptr failure;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (const PluginError&) {
      if (!failure) failure = std::current_exception();
    }
  };
  for (size_t i = 0; i < arrays.size() && !failure; ++i) {
    attempt([&] {
      const auto made =
          plugin_.call(&PJRT_Api::PJRT_Client_BufferFromHostBuffer,
                       {.client = client_.get(),
                        .data = arrays[i].bytes(),
                        .type = buffer_type(arrays[i].dtype()),
                        .dims = arrays[i].shape().data(),
                        .num_dims = arrays[i].shape().size(),
                        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes,
                        .device = devices[i]});
      transfers.push_back(plugin_.own(made.done_with_host_buffer));
      buffers.push_back(plugin_.own(made.buffer));
    });
  }
  for (const Handle<PJRT_Event>& transfer : transfers) attempt([&] { plugin_.await(transfer); });
  if (failure) std::rethrow_exception(failure);
  return buffers;
}

Array Client::download(const DeviceBuffer& buffer, const TensorType& type) const {
  // Unless a layout is asked for, the bytes come in the device's own, whose axes a TPU may have permuted.
  std::vector<int64_t> minor_to_major;
  for (int axis = type.shape.rank() - 1; axis >= 0; --axis) minor_to_major.push_back(axis);
  Padded<PJRT_Buffer_MemoryLayout> row_major({.tiled = {.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE,
                                                        .minor_to_major = minor_to_major.data(),
                                                        .minor_to_major_size = minor_to_major.size()},
                                              .type = PJRT_Buffer_MemoryLayout_Type_Tiled});
  Array array = Array::empty(type.shape, type.dtype);
  if (array.size() == 0) return array;
  const auto copying = plugin_.call(
      &PJRT_Api::PJRT_Buffer_ToHostBuffer,
      {.src = buffer.get(), .host_layout = &row_major.fields, .dst = array.bytes(), .dst_size = array.byte_count()});
  plugin_.await(plugin_.own(copying.event));
  return array;
}

int Client::id_of(PJRT_Device* device) const {
  return plugin_.call(&PJRT_Api::PJRT_DeviceDescription_Id, {.device_description = description(device)}).id;
}

DeviceProgram Client::compile(std::string_view stablehlo, std::string_view options) const {
  const Padded<PJRT_Program> program = as_program(stablehlo);
  const auto made = plugin_.call(&PJRT_Api::PJRT_Client_Compile, {.client = client_.get(),
                                                                  .program = &program.fields,
                                                                  .compile_options = options.data(),
                                                                  .compile_options_size = options.size()});
  return plugin_.own(made.executable);
}

Handle<PJRT_Executable> Client::executable(const DeviceProgram& program) const {
  return plugin_.own(
      plugin_.call(&PJRT_Api::PJRT_LoadedExecutable_GetExecutable, {.loaded_executable = program.get()}).executable);
}

std::string Client::serialize(const DeviceProgram& program) const {
  const auto made = plugin_.call(&PJRT_Api::PJRT_Executable_Serialize, {.executable = executable(program).get()});
  std::string bytes(made.serialized_bytes, made.serialized_bytes_size);
  made.serialized_executable_deleter(made.serialized_executable);
  return bytes;
}

DeviceProgram Client::deserialize(std::string_view bytes) const {
  const auto made = plugin_.call(
      &PJRT_Api::PJRT_Executable_DeserializeAndLoad,
      {.client = client_.get(), .serialized_executable = bytes.data(), .serialized_executable_size = bytes.size()});
  return plugin_.own(made.loaded_executable);
}

double Client::flops_per_device(const DeviceProgram& program) const {
  const Handle<PJRT_Executable> owner = executable(program);
  const auto costs = plugin_.call(&PJRT_Api::PJRT_Executable_GetCostAnalysis, {.executable = owner.get()});
  for (const PJRT_NamedValue& cost : std::span(costs.properties, costs.num_properties)) {
    if (std::string_view(cost.name, cost.name_size) == "flops") return cost.float_value;
  }
  return 0;
}

Launch Client::launch(const DeviceProgram& program, const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                      size_t result_count) const {
  const size_t device_count = arguments.size();
  std::vector<PJRT_Buffer*> results(device_count * result_count);
  std::vector<PJRT_Event*> done(device_count);
  std::vector<PJRT_Buffer* const*> argument_rows;
  std::vector<PJRT_Buffer**> result_rows;
  for (size_t device = 0; device < device_count; ++device) {
    argument_rows.push_back(arguments[device].data());
    result_rows.push_back(results.data() + device * result_count);
  }
  Padded<PJRT_ExecuteOptions> options;
  plugin_.call(&PJRT_Api::PJRT_LoadedExecutable_Execute, {.executable = program.get(),
                                                          .options = &options.fields,
                                                          .argument_lists = argument_rows.data(),
                                                          .num_devices = device_count,
                                                          .num_args = arguments.front().size(),
                                                          .output_lists = result_rows.data(),
                                                          .device_complete_events = done.data()});
  Launch launch;
  for (size_t device = 0; device < device_count; ++device) {
    launch.done.push_back(plugin_.own(done[device]));
    std::vector<DeviceBuffer>& row = launch.results.emplace_back();
    for (PJRT_Buffer* result : std::span(result_rows[device], result_count)) row.push_back(plugin_.own(result));
  }
  return launch;
}

}  // namespace tahr::pjrt
