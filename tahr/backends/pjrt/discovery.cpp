#include "tahr/backends/pjrt/discovery.h"

#include <dlfcn.h>

#include <filesystem>
#include <map>

#include "tahr/backends/pjrt/backend.h"
#include "tahr/backends/pjrt/cuda.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

namespace fs = std::filesystem;

/// Well above any real host. On a CPU plugin, each is a thread that every collective waits for.
constexpr int kMostDevices = 64;

/// The file that `path` leads to; empty if there is none.
std::string real_file(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) ? fs::canonical(path, error).string() : "";
}

std::string find_libtpu(const Machine& machine) {
  if (!machine.tpu_library.empty()) {
    const std::string named = real_file(machine.tpu_library);
    if (named.empty()) {
      fail<DeviceError>("TPU_LIBRARY_PATH is '{}', which isn't a file. Unset it, or point it at libtpu.so.",
                        machine.tpu_library);
    }
    return named;
  }
  for (const std::string& installed : machine.installed({"libtpu/libtpu.so"})) return installed;
  for (const char* folder : {"/usr/local/lib", "/usr/lib", "/lib"}) {
    if (const std::string found = real_file(machine.root + folder + "/libtpu.so"); !found.empty()) return found;
  }
  fail<DeviceError>("There is no libtpu.so for this machine's {}. Run `pip install libtpu`, or set TPU_LIBRARY_PATH.",
                    machine.tpus());
}

/// Where there is no TPU, libtpu hangs waiting for a cloud's metadata server. So it is loaded only after this.
void require_tpu(const Machine& machine) {
  if (!machine.tpus().empty()) return;
  fail<DeviceError>(
      "This machine has no TPU. Run the program on a TPU VM, or in Colab or Kaggle with a TPU runtime. To rehearse "
      "eight cores here, use the device xla-cpu:8.");
}

std::shared_ptr<Backend> start_tpu(const BackendOptions& options) {
  // As it was before tahr first loaded it.
  static auto& was_loaded = *new std::map<std::string, bool>;
  was_loaded.try_emplace(options.plugin, dlopen(options.plugin.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr);
  try {
    return make_backend(options);
  } catch (const StartError& error) {
    if (was_loaded[options.plugin]) {
      fail<DeviceError>(
          "{}\nAnother library of this process has taken the TPU first, as Keras on JAX or TensorFlow does. Restart "
          "the "
          "process, and set KERAS_BACKEND=tahr or JAX_PLATFORMS=cpu before Keras or JAX is imported.",
          error.what());
    }
    fail<DeviceError>(
        "{}\nA TPU serves one process at a time: stop any other that holds it, a notebook's kernel too. If there is "
        "none, remove /tmp/libtpu_lockfile, or run `pip install --upgrade libtpu`.",
        error.what());
  }
}

std::shared_ptr<Backend> open_gpu(int devices, const Machine& machine) {
  const int version = cuda::newest_version(machine);
  std::vector<std::string> plugins = cuda::plugins(machine);
  const size_t too_new =
      std::erase_if(plugins, [&](const std::string& each) { return cuda::version_of(each) > version; });
  const std::string_view hardware = machine.has_gpu_driver() ? ""
                                    : machine.has_gpu()      ? "The NVIDIA GPU here has no driver running, or isn't "
                                                               "passed to this container: `nvidia-smi` must list it."
                                                             : "This machine has no NVIDIA GPU.";
  if (plugins.empty()) {
    const std::string lack = too_new == 0 ? "The CUDA plugin isn't installed"
                                          : sprint("The CUDA plugin is too new for the driver, which is of version {}",
                                                   machine.gpu_driver_version());
    fail<DeviceError>("{}{}{}: `pip install \"jax[cuda{}]\"` brings the right one and its libraries.", hardware,
                      hardware.empty() ? "" : " ", lack, version);
  }
  // A plugin for an older CUDA may suit a driver that a newer one doesn't.
  std::vector<std::string> lines;
  for (const std::string& plugin : plugins) {
    try {
      return cuda::open("gpu", plugin, devices, machine);
    } catch (const StartError& error) {
      lines.emplace_back(error.what());
    }
  }
  lines.emplace_back(!hardware.empty() ? hardware
                                       : "Check in `nvidia-smi` that the GPU is free and that the driver has the "
                                         "plugin's CUDA version, and that CUDA_VISIBLE_DEVICES doesn't hide it.");
  throw DeviceError(join(lines, "\n"));
}

std::shared_ptr<Backend> open_xla_cpu(int devices, const Machine& machine) {
  const std::vector<std::string> plugins = machine.installed({"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"});
  if (plugins.empty()) fail<DeviceError>("XLA's CPU plugin isn't installed. Run `pip install xla-cpu-pjrt`.");
  return make_backend({.name = "xla-cpu", .plugin = plugins.front(), .devices = devices});
}

std::shared_ptr<Backend> open_path(const std::string& path, int devices, const Machine& machine) {
  BackendOptions options{.name = path, .plugin = real_file(path), .devices = devices};
  if (options.plugin.empty()) fail<DeviceError>("There is no such file. Give the path of a PJRT plugin's .so file.");
  if (cuda::is_plugin(options.plugin)) return cuda::open(path, options.plugin, devices, machine);
  const auto is_libtpu = [](const fs::path& file) { return file.filename().string().starts_with("libtpu"); };
  if (!is_libtpu(path) && !is_libtpu(options.plugin) && options.plugin != real_file(machine.tpu_library)) {
    return make_backend(options);
  }
  require_tpu(machine);
  options.peers = Peers::Found;
  return start_tpu(options);
}

}  // namespace

std::shared_ptr<Backend> open(const std::string& kind, int devices, const Machine& machine) {
  if (devices > kMostDevices) fail<DeviceError>("One host has at most {} devices.", kMostDevices);
  if (kind == "gpu") return open_gpu(devices, machine);
  if (kind == "xla-cpu") return open_xla_cpu(devices, machine);
  if (kind != "tpu") return open_path(kind, devices, machine);
  require_tpu(machine);
  return start_tpu({.name = "tpu", .plugin = find_libtpu(machine), .devices = devices, .peers = Peers::Found});
}

std::shared_ptr<Backend> open_accelerator(int devices, const Machine& machine) {
  for (const auto& [kind, present] : {std::pair{"tpu", !machine.tpus().empty()}, {"gpu", machine.has_gpu()}}) {
    try {
      if (present) return open(kind, devices, machine);
    } catch (const DeviceError& error) {
      warn(sprint(
          "The {} of this machine is left unused. {}\nTo choose the CPU without this warning, set TAHR_DEVICE=cpu.",
          kind, error.what()));
    }
  }
  return nullptr;
}

}  // namespace tahr::pjrt
