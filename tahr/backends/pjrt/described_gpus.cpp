// Compiles for GPUs that aren't there: the CUDA plugin takes a description in their place.

#include <numeric>

#include "tahr/backends/pjrt/cuda.h"
#include "tahr/backends/pjrt/diagnosis.h"
#include "tahr/backends/pjrt/discovery.h"
#include "tahr/backends/pjrt/stablehlo/module.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

/// A GpuTargetConfigProto, from NVIDIA's figures for the H100 SXM and for compute capability 9.0.
constexpr std::string_view kH100 = R"(
  device_description_str: "NVIDIA H100"
  platform_name: "CUDA"
  runtime_version { major: 12 minor: 8 }
  dnn_version_info { major: 9 minor: 8 }
  gpu_device_info {
    cuda_compute_capability { major: 9 minor: 0 }
    core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
    device_memory_size: 85899345920  memory_bandwidth: 3350000000000  l2_cache_size: 52428800
    threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
    registers_per_block_limit: 65536  registers_per_core_limit: 65536
    shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
    block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  }
)";

[[noreturn]] void refuse_to_run() { fail<DeviceError>("These GPUs are only described, so nothing can run on them."); }

struct PlannedProgram : Executable {
  explicit PlannedProgram(double bytes) : bytes(bytes) {}
  Buffers run(const Buffers& /*arguments*/) override { refuse_to_run(); }
  std::optional<double> planned_bytes() const override { return bytes; }

  double bytes;
};

class DescribedGpus : public Backend {
 public:
  DescribedGpus(const std::string& path, int count, Options flags)
      : plugin_(Plugin::load(path)), ids_(count), flags_(std::move(flags)) {
    std::iota(ids_.begin(), ids_.end(), 0);
    const Options options{{"target_config", std::string(kH100)}, {"topology", sprint("1x1x{}", count)}};
    const std::vector<PJRT_NamedValue> values = named_values(options);
    const auto made =
        plugin_.call(&PJRT_Api::PJRT_TopologyDescription_Create,
                     {.topology_name = "", .create_options = values.data(), .num_options = values.size()});
    topology_ = plugin_.own(made.topology);
  }

  std::string name() const override { return "H100"; }
  int device_count() const override { return static_cast<int>(ids_.size()); }
  bool has_kernel(const Node& node) const override { return stablehlo::writes_whole(node.op); }
  BufferPtr upload(const Array& /*array*/, Placement /*placement*/) override { refuse_to_run(); }

  std::unique_ptr<Executable> compile(const Program& program) override {
    stablehlo::Module module = stablehlo::emit(program, device_count(), stablehlo::Platform::Gpu);
    const Padded<PJRT_Program> text = as_program(module.text);
    const std::string options = encode_compile_options(ids_, flags_, false);
    try {
      const auto made = plugin_.call(&PJRT_Api::PJRT_Compile, {.topology = topology_.get(),
                                                               .program = &text.fields,
                                                               .compile_options = options.data(),
                                                               .compile_options_size = options.size()});
      return std::make_unique<PlannedProgram>(plugin_.planned_bytes(plugin_.own(made.executable)));
    } catch (const PluginError& error) {
      Diagnosis(program, name(), std::move(module.layers)).raise(error, "compiling");
    }
  }

 private:
  const Plugin& plugin_;
  std::vector<int> ids_;
  Options flags_;
  Handle<PJRT_TopologyDescription> topology_;
};

}  // namespace

std::shared_ptr<Backend> open_described_gpus(int count, const Machine& machine) {
  const std::vector<std::string> plugins = cuda::plugins(machine);
  if (plugins.empty()) return nullptr;
  try {
    return std::make_shared<DescribedGpus>(plugins.front(), count, cuda::flags_for(plugins.front(), machine));
  } catch (const PluginError& error) {
    fail<DeviceError>("The plugin '{}' doesn't compile for a described GPU: {}", plugins.front(), error.what());
  }
}

}  // namespace tahr::pjrt
