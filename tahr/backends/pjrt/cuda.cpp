#include "tahr/backends/pjrt/cuda.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>

#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"

namespace tahr::pjrt::cuda {
namespace {

constexpr int kFirstDriverForCuda13 = 580;

/// The rest is for cuDNN, NCCL and the programs' code, which XLA doesn't count.
constexpr float kUsualMemoryShare = 0.9F;

/// A file of one of NVIDIA's wheels. Those for CUDA 13 share a folder.
std::string nvidia_file(const std::string& plugin, std::string_view wheel, std::string_view file,
                        const Machine& machine) {
  const std::vector<std::string> found =
      machine.installed({sprint("nvidia/{}/{}", version_of(plugin) == 12 ? wheel : "cu13", file)});
  return found.empty() ? "" : found.front();
}

float memory_share() {
  const std::string text = environment("TAHR_GPU_MEMORY");
  if (text.empty()) return kUsualMemoryShare;
  char* end = nullptr;
  const float share = std::strtof(text.c_str(), &end);
  if (*end != '\0' || !(share > 0 && share <= 1))
    fail("TAHR_GPU_MEMORY must be a share of each GPU's memory, above 0 and up to 1, and is '{:.40}'.", text);
  return share;
}

/// CUDA's numbers for the GPUs that this rank takes. Empty for all that it sees.
std::vector<int64_t> own_gpus(int devices, const Machine& machine) {
  char host[256]{};
  gethostname(host, sizeof host - 1);
  const std::string view =
      sprint("{} {} {}", &host[0], join(machine.gpu_files()), machine.visible_gpus.value_or("all"));
  const auto digest = static_cast<int64_t>(std::hash<std::string>()(view));
  // Counted here, because each launcher has its own variables for a rank's place on its host, and some have none.
  const std::vector<int64_t> views = job::meet("choosing its GPUs", digest);
  const int64_t sharers = std::ranges::count(views, digest);
  const int64_t place = std::count(views.begin(), views.begin() + job::rank(), digest);
  const int64_t present = machine.gpu_count();
  const int64_t each = devices > 0 ? devices : std::max<int64_t>(present / sharers, 1);
  if (sharers == 1 && each >= present) return {};
  if (each * sharers > present) {
    fail<DeviceError>("{} ranks on this host want {} each, and it has {}. Start fewer ranks on each host.", sharers,
                      count_of(each, "GPU"), present);
  }
  std::vector<int64_t> own(each);
  std::iota(own.begin(), own.end(), place * each);
  return own;
}

}  // namespace

std::vector<std::string> plugins(const Machine& machine) {
  return machine.installed({"jax_plugins/xla_cuda*/xla_cuda_plugin.so", "xla_plugins/xla_cuda*_pjrt/xla_gpu_pjrt.so"});
}

bool is_plugin(const std::string& path) {
  return path.ends_with("/xla_cuda_plugin.so") || path.ends_with("/xla_gpu_pjrt.so");
}

int version_of(const std::string& plugin) { return plugin.find("/xla_cuda12") == std::string::npos ? 13 : 12; }

int newest_version(const Machine& machine) {
  const int driver = machine.gpu_driver_version();
  return driver > 0 && driver < kFirstDriverForCuda13 ? 12 : 13;
}

Options flags_for(const std::string& plugin, const Machine& machine) {
  Options flags;
  const std::filesystem::path ptxas = nvidia_file(plugin, "cuda_nvcc", "bin/ptxas", machine);
  if (!ptxas.empty() && environment("XLA_FLAGS").find("xla_gpu_cuda_data_dir") == std::string::npos)
    flags.push_back({"xla_gpu_cuda_data_dir", ptxas.parent_path().parent_path().string()});
  const std::string choice = environment("TAHR_GPU_DETERMINISTIC");
  if (choice == "1") flags.push_back({"xla_gpu_deterministic_ops", true});
  if (choice != "1" && choice != "0" && !choice.empty())
    fail("TAHR_GPU_DETERMINISTIC must be 0 or 1, and is '{:.40}'.", choice);
  return flags;
}

std::shared_ptr<Backend> open(const std::string& name, const std::string& plugin, int devices, const Machine& machine) {
  // XLA chooses its GPUs once in a process. This is how many each plugin can still give.
  static auto& taken = *new std::map<std::string, size_t>;
  const std::vector<int64_t> own = own_gpus(devices, machine);
  const size_t wanted = own.empty() ? machine.gpu_count() : own.size();
  if (taken.contains(plugin) && wanted > taken[plugin]) {
    fail<DeviceError>(
        "This process has started on {}, and XLA can't add more. Open the device with the most GPUs first.",
        count_of(taken[plugin], "GPU"));
  }
  BackendOptions options{.name = name,
                         .plugin = plugin,
                         .devices = devices,
                         .peers = Peers::Told,
                         .client = {{"preallocate", false}, {"memory_fraction", memory_share()}},
                         .flags = flags_for(plugin, machine),
                         .hides_devices = !own.empty()};
  if (!own.empty()) options.client.push_back({"visible_devices", own});
  // The plugin's run path leads to NVIDIA's other libraries. cuDNN looks for this one itself, in the wrong folder.
  const std::string nvrtc =
      nvidia_file(plugin, "cuda_nvrtc", sprint("lib/libnvrtc.so.{}", version_of(plugin)), machine);
  if (!nvrtc.empty()) dlopen(nvrtc.c_str(), RTLD_LAZY);
  const std::shared_ptr<Backend> backend = make_backend(options);
  taken.try_emplace(plugin, own.empty() ? SIZE_MAX : own.size());
  return backend;
}

}  // namespace tahr::pjrt::cuda
