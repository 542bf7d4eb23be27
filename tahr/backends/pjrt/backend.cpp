#include "tahr/backends/pjrt/backend.h"

#include <atomic>
#include <cctype>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>
#include <utility>

#include "tahr/backends/pjrt/hosts.h"
#include "tahr/backends/pjrt/sharded_buffer.h"
#include "tahr/backends/pjrt/stablehlo/module.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/pod.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

namespace fs = std::filesystem;

/// A TPU keeps a program's arguments in a small table, unless they come as one tuple.
constexpr size_t kMostTpuArguments = 2000;

constexpr std::chrono::seconds kUsualStart(10);

/// Writes the text to the folder that TAHR_DUMP names, before the compiler has had a chance to crash on it.
void dump(std::string name, const std::string& text) {
  static std::atomic<int> count = 0;
  const std::string folder = environment("TAHR_DUMP");
  if (folder.empty() || job::rank() > 0) return;
  const job::Alone alone;
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  std::error_code reported_below;
  fs::create_directories(folder, reported_below);
  write_file(sprint("{}/{:03}_{:.100}.mlir", folder, count++, name), text);
}

/// All that a compiled program depends on, apart from its text and its options.
std::string compiler_identity(const Client& client) {
  const std::string& path = client.plugin().path();
  std::error_code ignored;
  std::string identity = sprint("{} {} {}\n{} {}\n{}\n{}\n", path, fs::file_size(path, ignored),
                                fs::last_write_time(path, ignored).time_since_epoch().count(), client.device_kind(),
                                client.platform_version(), environment("XLA_FLAGS"), environment("LIBTPU_INIT_ARGS"));
  if (!client.is_cpu()) return identity;
  // A home folder may be shared by machines with different processors.
  std::ifstream processor("/proc/cpuinfo");
  for (std::string line; std::getline(processor, line) && !line.empty();) {
    if (line.starts_with("model") || line.starts_with("flags") || line.starts_with("Features")) identity += line + "\n";
  }
  return identity;
}

struct CompiledProgram : Executable {
  Buffers run(const Buffers& arguments) override {
    std::vector<std::vector<PJRT_Buffer*>> rows(group->size());
    for (const Buffers* buffers : {&arguments, &std::as_const(constants)}) {
      for (const BufferPtr& buffer : *buffers) {
        const auto* sharded = dynamic_cast<const ShardedBuffer*>(buffer.get());
        if (!sharded || sharded->group != group)
          fail<Error>("A program on {} got another device's buffer.", group->name);
        for (size_t device = 0; device < rows.size(); ++device) rows[device].push_back(sharded->shards[device].get());
      }
    }
    try {
      return results_of(group->client->launch(program, rows, result_types.size()));
    } catch (const PluginError& error) {
      diagnosis->raise(error, "running");
    }
  }

  std::optional<double> planned_bytes() const override { return group->client->planned_bytes(program); }

  Buffers results_of(Launch launch) const {
    const auto source = std::make_shared<const Run>(diagnosis, std::move(launch.done));
    Buffers results;
    for (size_t i = 0; i < result_types.size(); ++i) {
      const auto result = std::make_shared<ShardedBuffer>();
      result->group = group;
      result->type = result_types[i];
      result->source = source;
      if (const auto split = result_shardings.find(i); split != result_shardings.end()) result->split = split->second;
      for (std::vector<DeviceBuffer>& row : launch.results) result->shards.push_back(std::move(row[i]));
      results.push_back(result);
    }
    return results;
  }

  GroupPtr group;
  std::shared_ptr<const Diagnosis> diagnosis;
  DeviceProgram program;
  Buffers constants;
  std::vector<TensorType> result_types;
  std::map<size_t, Sharding> result_shardings;
};

class PjrtBackend : public Backend {
 public:
  PjrtBackend(GroupPtr group, CompileCache cache, Options flags)
      : group_(std::move(group)),
        client_(*group_->client),
        cache_(std::move(cache)),
        given_flags_(std::move(flags)),
        flags_(given_flags_),
        identity_(compiler_identity(client_)) {
    // By default, a maximum on the CPU may drop a NaN.
    if (client_.is_cpu()) flags_.push_back({"xla_cpu_enable_fast_min_max", false});
  }

  std::string name() const override { return group_->name; }

  std::string description() const override {
    return sprint("{} ({} x {}, PJRT {})", name(), device_count(), client_.device_kind(),
                  client_.plugin().api_version());
  }

  int device_count() const override { return group_->job_size(); }
  bool spans_job() const override { return group_->job_size() > group_->size(); }

  std::vector<std::shared_ptr<Backend>> single_devices() override {
    for (int i = static_cast<int>(singles_.size()); device_count() > 1 && i < group_->size(); ++i) {
      const int id = group_->ids[group_->first + i];
      const auto one = std::make_shared<DeviceGroup>(group_->client, group_->devices.subspan(i, 1),
                                                     sprint("{} #{}", name(), group_->first + i), std::vector{id});
      singles_.push_back(std::make_shared<PjrtBackend>(one, cache_, given_flags_));
    }
    return singles_;
  }

  bool has_kernel(const Node& node) const override { return stablehlo::writes_whole(node.op); }

  BufferPtr upload(const Array& array, Placement placement) override {
    return ShardedBuffer::upload(group_, array, placement);
  }

  BufferPtr upload_split(const Array& array, const Sharding& sharding) override {
    return ShardedBuffer::upload(group_, array, Placement::Variable, sharding);
  }

  std::unique_ptr<Executable> compile(const Program& program) override {
    const std::vector<int> ids = ids_for(program);
    stablehlo::Module module =
        stablehlo::emit(program, static_cast<int>(ids.size()), stablehlo::platform_named(client_.platform()));
    const bool tuples_arguments =
        client_.platform() == "tpu" && program.placements.size() + module.constants.size() > kMostTpuArguments;
    dump(program.name, module.text);
    auto compiled = std::make_unique<CompiledProgram>();
    compiled->group = group_;
    compiled->diagnosis = std::make_shared<const Diagnosis>(program, name(), std::move(module.layers));
    try {
      compiled->program = load_or_compile(module.text, encode_compile_options(ids, flags_, tuples_arguments));
      if (client_.is_cpu()) require_room_on_host(compiled->program);
    } catch (const PluginError& error) {
      compiled->diagnosis->raise(error, "compiling");
    }
    for (const Array& constant : module.constants) compiled->constants.push_back(upload(constant, Placement::Whole));
    for (const Tensor& result : program.graph.results) compiled->result_types.push_back(result.type());
    for (size_t i = 0; i < program.updates.size(); ++i) {
      if (program.shardings.contains(program.updates[i]))
        compiled->result_shardings[i] = program.shardings.at(program.updates[i]);
    }
    return compiled;
  }

 private:
  /// A program with no batch runs on this host's devices alone, since the other hosts may not run it at all.
  std::vector<int> ids_for(const Program& program) const {
    for (size_t i = 0; i < program.placements.size(); ++i) {
      if (stablehlo::is_split(program.graph.parameters[i].shape(), program.placements[i], device_count()))
        return group_->ids;
    }
    const auto first = group_->ids.begin() + group_->first;
    return {first, first + group_->size()};
  }

  DeviceProgram load_or_compile(const std::string& text, const std::string& options) const {
    const std::string key = identity_ + options + text;
    try {
      if (const std::optional<std::string> stored = cache_.find(key)) return client_.deserialize(*stored);
    } catch (const PluginError&) {
      // The entry is replaced below.
    }
    const auto start = std::chrono::steady_clock::now();
    DeviceProgram program = client_.compile(text, options);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    try {
      if (!cache_.folder.empty() && elapsed.count() >= cache_.least_seconds)
        cache_.store(key, client_.serialize(program));
    } catch (const PluginError&) {
      // Not every plugin can serialize every program.
    }
    return program;
  }

  /// Linux grants memory that it doesn't have and kills the process later, so a CPU plugin never gets to complain.
  void require_room_on_host(const DeviceProgram& program) const {
    const double needed = client_.planned_bytes(program) * group_->size();
    const auto limit = static_cast<double>(host_memory_limit());
    if (needed <= limit) return;
    throw PluginError(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                      sprint("It needs {}, and this machine has {}.", human_bytes(needed), human_bytes(limit)));
  }

  GroupPtr group_;
  const Client& client_;
  CompileCache cache_;
  Options given_flags_;
  Options flags_;
  std::string identity_;
  std::vector<std::shared_ptr<Backend>> singles_;
};

/// A pod's plugin doesn't return until every host has started it.
std::shared_ptr<const Client> open_client(const BackendOptions& options) {
  std::promise<void> opened;
  std::thread([name = options.name, end = opened.get_future()] {
    if (end.wait_for(kUsualStart) == std::future_status::ready) return;
    // Not through `warn`, whose handler may need a lock that the waiting thread holds.
    std::fputs(sprint("tahr: {} is still starting. On a pod, it waits for the other hosts: start the same command on "
                      "each of them.\n",
                      name)
                   .c_str(),
               stderr);
  }).detach();
  return Client::open(Plugin::load(options.plugin), std::max(options.devices, 1),
                      job::size() > 1 && !job::is_pod() ? options.peers : Peers::None, options.client);
}

}  // namespace

std::shared_ptr<Backend> make_backend(const BackendOptions& options) {
  try {
    const std::shared_ptr<const Client> client = open_client(options);
    const size_t present = client->devices().size();
    const size_t count = options.devices > 0 ? options.devices : present;
    if (count > present)
      fail<DeviceError>("This host has {}. Ask for no more than that.", count_of(present, "such device"));
    const std::string name = present > 1 || options.hides_devices ? sprint("{}:{}", options.name, count) : options.name;
    const auto group = std::make_shared<DeviceGroup>(client, client->devices().first(count), name);
    for (PJRT_Device* device : group->devices) group->ids.push_back(client->id_of(device));
    if (client->ids_by_host().size() == 1) return std::make_shared<PjrtBackend>(group, options.cache, options.flags);
    const bool has_launcher = job::size() > 1 && !job::is_pod();
    has_launcher ? order_by_launcher(*group) : order_by_plugin(*group);
    // Hosts tune a program together, so none may take its own from a cache.
    const auto backend = std::make_shared<PjrtBackend>(group, CompileCache(), options.flags);
    if (job::size() == 1) join_as_pod(*group, backend);
    return backend;
  } catch (const PluginError& error) {
    throw StartError(sprint("The plugin '{}' didn't start: {}", options.plugin, error.what()));
  }
}

double flops_per_device(const Executable& executable) {
  const auto& compiled = dynamic_cast<const CompiledProgram&>(executable);
  return compiled.group->client->flops_per_device(compiled.program);
}

}  // namespace tahr::pjrt
