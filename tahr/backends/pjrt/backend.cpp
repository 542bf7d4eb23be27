#include "tahr/backends/pjrt/backend.h"

#include <atomic>
#include <cctype>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "tahr/backends/pjrt/sharded_buffer.h"
#include "tahr/backends/pjrt/stablehlo/module.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

namespace fs = std::filesystem;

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

  Buffers results_of(Launch launch) const {
    const auto source = std::make_shared<const Run>(diagnosis, std::move(launch.done));
    Buffers results;
    for (size_t i = 0; i < result_types.size(); ++i) {
      const auto result = std::make_shared<ShardedBuffer>();
      result->group = group;
      result->type = result_types[i];
      result->source = source;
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
};

class PjrtBackend : public Backend {
 public:
  PjrtBackend(GroupPtr group, CompileCache cache)
      : group_(std::move(group)),
        client_(*group_->client),
        cache_(std::move(cache)),
        options_(client_.compile_options(group_->ids)),
        identity_(compiler_identity(client_)) {}

  std::string name() const override { return group_->name; }

  std::string description() const override {
    return sprint("{} ({} x {}, PJRT {})", name(), device_count(), client_.device_kind(),
                  client_.plugin().api_version());
  }

  int device_count() const override { return group_->job_size(); }
  bool spans_job() const override { return group_->job_size() > group_->size(); }

  /// Random bits stay one op until they are written, so that they can be shared out among the devices.
  bool has_kernel(const Node& node) const override {
    return node.op == Op::RandomBits || stablehlo::has_library_op(node.op);
  }

  BufferPtr upload(const Array& array, Placement placement) override {
    return ShardedBuffer::upload(group_, array, placement);
  }

  std::unique_ptr<Executable> compile(const Program& program) override {
    stablehlo::Module module = stablehlo::emit(program, device_count());
    dump(program.name, module.text);
    auto compiled = std::make_unique<CompiledProgram>();
    compiled->group = group_;
    compiled->diagnosis = std::make_shared<const Diagnosis>(program, name(), std::move(module.layers));
    try {
      compiled->program = load_or_compile(module.text);
      if (client_.is_cpu()) require_room_on_host(compiled->program);
    } catch (const PluginError& error) {
      compiled->diagnosis->raise(error, "compiling");
    }
    for (const Array& constant : module.constants) compiled->constants.push_back(upload(constant, Placement::Whole));
    for (const Tensor& result : program.graph.results) compiled->result_types.push_back(result.type());
    return compiled;
  }

 private:
  DeviceProgram load_or_compile(const std::string& text) const {
    const std::string key = identity_ + options_ + text;
    try {
      if (const std::optional<std::string> stored = cache_.find(key)) return client_.deserialize(*stored);
    } catch (const PluginError&) {
      // The entry is replaced below.
    }
    const auto start = std::chrono::steady_clock::now();
    DeviceProgram program = client_.compile(text, options_);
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
    const double needed = static_cast<double>(client_.planned_bytes(program)) * group_->size();
    const auto limit = static_cast<double>(host_memory_limit());
    if (needed <= limit) return;
    throw PluginError(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                      sprint("It needs {}, and this machine has {}.", human_bytes(needed), human_bytes(limit)));
  }

  GroupPtr group_;
  const Client& client_;
  CompileCache cache_;
  std::string options_;
  std::string identity_;
};

/// Orders all the job's devices by rank, whatever order the plugin gave its hosts.
void join_ranks(DeviceGroup& group) {
  const std::string purpose = sprint("opening {}", count_of(group.size(), "device"));
  group.ids.resize(group.devices.size() * job::size());
  for (int device = 0; device < group.size(); ++device) {
    const std::vector<int64_t> ids = job::meet(purpose, group.client->id_of(group.devices[device]));
    for (int rank = 0; rank < job::size(); ++rank)
      group.ids[rank * group.size() + device] = static_cast<int>(ids[rank]);
  }
  group.first = job::rank() * group.size();
  if (std::set(group.ids.begin(), group.ids.end()).size() < group.ids.size()) {
    fail<DeviceError>("Two ranks hold the same device. Start one rank on each host, with `mpirun -ppn 1`.");
  }
}

}  // namespace

std::shared_ptr<Backend> make_backend(const BackendOptions& options) {
  try {
    const auto client = Client::open(Plugin::load(options.plugin), std::max(options.devices, 1),
                                     job::size() > 1 ? options.peers : Peers::None);
    const size_t present = client->devices().size();
    const size_t count = options.devices > 0 ? options.devices : present;
    if (count > present)
      fail<DeviceError>("This host has {}. Ask for no more than that.", count_of(present, "such device"));
    const std::string name = present > 1 ? sprint("{}:{}", options.name, count) : options.name;
    const auto group = std::make_shared<DeviceGroup>(client, client->devices().first(count), name);
    if (!client->has_peers()) {
      for (PJRT_Device* device : group->devices) group->ids.push_back(client->id_of(device));
      return std::make_shared<PjrtBackend>(group, options.cache);
    }
    join_ranks(*group);
    // Hosts tune a program together, so none may take its own from a cache.
    return std::make_shared<PjrtBackend>(group, CompileCache());
  } catch (const PluginError& error) {
    throw StartError(sprint("The plugin '{}' didn't start: {}", options.plugin, error.what()));
  }
}

double flops_per_device(const Executable& executable) {
  const auto& compiled = dynamic_cast<const CompiledProgram&>(executable);
  return compiled.group->client->flops_per_device(compiled.program);
}

}  // namespace tahr::pjrt
