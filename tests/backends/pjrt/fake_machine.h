#pragma once

// A made-up machine, with the mock plugin in the place of real ones.

#include <filesystem>
#include <fstream>

#include "tahr/backends/pjrt/discovery.h"
#include "tahr/core/text.h"
#include "tests/backends/pjrt/support.h"

namespace tahr::testing {

namespace fs = std::filesystem;

inline constexpr int kResourceExhausted = 8;
inline constexpr int kInternal = 13;

/// Makes a stage of the mock plugin fail until the end of the scope.
struct Fault {
  Fault(const std::string& stage, const std::string& message = "", int code = kInternal)
      : stage("MOCK_PLUGIN_FAULT", stage),
        message("MOCK_PLUGIN_MESSAGE", message),
        code("MOCK_PLUGIN_CODE", std::to_string(code)) {}

  Setting stage;
  Setting message;
  Setting code;
};

class FakeMachine : public ::testing::Test {
 protected:
  std::string add_file(const std::string& path, const std::string& bytes) {
    fs::create_directories(fs::path(folder / path).parent_path());
    std::ofstream(folder / path, std::ios::binary) << bytes;
    return folder / path;
  }

  void add_pci_device(const std::string& vendor, const std::string& device, const std::string& kind = "0xff0000") {
    const std::string slot = sprint("sys/bus/pci/devices/0000:00:{:02}.0/", slots++);
    add_file(slot + "vendor", vendor + "\n");
    add_file(slot + "device", device + "\n");
    add_file(slot + "class", kind + "\n");
  }

  void add_tpu() { add_pci_device("0x1ae0", "0x0063"); }
  std::string add_mock(const std::string& path) { return add_file(path, contents(MOCK_PLUGIN)); }
  std::string add_libtpu() { return add_mock("site [1]/libtpu/libtpu.so"); }

  std::string add_gpus(int count, int cuda = 13) {
    for (int gpu = 0; gpu < count; ++gpu) add_file(sprint("dev/nvidia{}", gpu), "");
    return add_mock(sprint("site [1]/jax_plugins/xla_cuda{}/xla_cuda_plugin.so", cuda));
  }

  /// Whether the mock has noted this.
  bool was_asked(const std::string& text) const { return contents(folder / "log").find(text) != std::string::npos; }

  std::shared_ptr<Backend> open(const std::string& kind, int devices = 0) { return pjrt::open(kind, devices, machine); }

  std::shared_ptr<Backend> working_tpu() {
    add_tpu();
    add_libtpu();
    return open("tpu");
  }

  const TemporaryFolder folder;
  pjrt::Machine machine{folder.path(), {folder / "site [1]"}};
  const Setting real{"MOCK_PLUGIN_REAL", cpu_plugin()};
  const Setting no_cache{"TAHR_COMPILE_CACHE", "off"};
  const Setting log{"MOCK_PLUGIN_LOG", folder / "log"};
  const Warnings warnings;
  int slots = 0;
};

}  // namespace tahr::testing
