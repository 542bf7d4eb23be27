// Finding devices and reporting their failures, on a made-up machine with the mock plugin.

#include "tahr/backends/pjrt/discovery.h"

#include <dlfcn.h>

#include <filesystem>

#include "tahr/core/text.h"
#include "tahr/runtime/devices.h"
#include "tahr/top/devices.h"
#include "tests/backends/pjrt/fake_machine.h"

namespace tahr::testing {
namespace {

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST_F(FakeMachine, WithNoTpuLibtpuIsNeverLoaded) {
  const std::string libtpu = add_libtpu();
  add_pci_device("0x1ae0", "0x0042");  // A network card.
  machine.tpu_library = add_mock("renamed.so");
  fs::create_symlink(libtpu, folder / "link.so");
  for (const std::string& device : {std::string("tpu"), libtpu, folder / "link.so", machine.tpu_library}) {
    EXPECT_TRUE(refuses([&] { open(device); }, {"no TPU", "xla-cpu:8"}));
  }
  EXPECT_EQ(pjrt::open_accelerator(0, machine), nullptr);
  EXPECT_TRUE(warnings.messages.empty());
  EXPECT_EQ(dlopen(libtpu.c_str(), RTLD_LAZY | RTLD_NOLOAD), nullptr);
  EXPECT_EQ(dlopen(machine.tpu_library.c_str(), RTLD_LAZY | RTLD_NOLOAD), nullptr);
}

TEST_F(FakeMachine, ATpuIsFoundAndGivesRowMajorResultsOnAllOrSomeOfItsCores) {
  const std::shared_ptr<Backend> all = working_tpu();
  EXPECT_EQ(all->name(), "tpu:4");
  EXPECT_EQ(pjrt::open_accelerator(0, machine)->name(), "tpu:4");
  product_in("dense").expect_reference_results(*all);
  product_in("dense").expect_reference_results(*open("tpu", 2));
  EXPECT_TRUE(refuses([&] { open("tpu", 8); }, {"4 such devices"}));
}

TEST_F(FakeMachine, AMissingLibtpuIsAnErrorByNameAndAWarningForAuto) {
  add_tpu();
  add_tpu();
  EXPECT_TRUE(refuses([&] { open("tpu"); }, {"2 TPU v5e chips", "pip install libtpu"}));
  EXPECT_EQ(pjrt::open_accelerator(0, machine), nullptr);
  ASSERT_EQ(warnings.messages.size(), 1U);
  EXPECT_NE(warnings.messages[0].find("pip install libtpu"), std::string::npos);

  machine.tpu_library = folder / "elsewhere.so";
  EXPECT_TRUE(refuses([&] { open("tpu"); }, {"TPU_LIBRARY_PATH", "elsewhere.so"}));
  add_mock("elsewhere.so");
  EXPECT_EQ(open("tpu")->device_count(), 4);
}

TEST_F(FakeMachine, AnOldOrBusyTpuSaysWhatToDoAndWorksOnceThatIsDone) {
  {
    const Fault fault("old");
    EXPECT_TRUE(refuses([&] { working_tpu(); }, {"too old", "0.40", "Upgrade"}));
  }
  {
    const Fault fault("start", "The TPU is already in use by process with pid 77.");
    EXPECT_THROW(open("tpu"), DeviceError);
    EXPECT_TRUE(refuses([&] { open("tpu"); }, {"pid 77", "one process at a time"}));
  }
  EXPECT_EQ(open("tpu")->device_count(), 4);
}

TEST_F(FakeMachine, EachThingThatAGpuLacksIsNamed) {
  EXPECT_TRUE(refuses([&] { open("gpu"); }, {"no NVIDIA GPU", "jax[cuda13]"}));
  add_pci_device("0x10de", "0x2330", "0x030200");
  EXPECT_TRUE(refuses([&] { open("gpu"); }, {"no driver"}));
  add_file("dev/nvidia0", "");
  EXPECT_EQ(pjrt::open_accelerator(0, machine), nullptr);
  EXPECT_EQ(warnings.messages.size(), 1U);
  add_mock("site [1]/jax_plugins/xla_cuda13/xla_cuda_plugin.so");
  {
    const Fault fault("start", "No visible GPU devices.");
    EXPECT_TRUE(refuses([&] { open("gpu"); }, {"No visible GPU devices.", "CUDA_VISIBLE_DEVICES"}));
  }
  EXPECT_EQ(pjrt::open_accelerator(0, machine)->name(), "gpu:4");
}

TEST_F(FakeMachine, APathMustLeadToAPlugin) {
  EXPECT_TRUE(refuses([&] { open(folder / "missing.so"); }, {"no such file"}));
  EXPECT_TRUE(refuses([&] { open(add_file("text.so", "text")); }, {"can't be loaded", "text.so"}));
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&::testing::UnitTest::GetInstance), &library);
  EXPECT_TRUE(refuses([&] { open(library.dli_fname); }, {"isn't a PJRT plugin"}));
  EXPECT_TRUE(refuses([&] { open("xla-cpu"); }, {"pip install xla-cpu-pjrt"}));
  EXPECT_EQ(open(cpu_plugin(), 5)->device_count(), 5);
}

TEST_F(FakeMachine, ACompileErrorNamesTheLayerThatThePluginPointsAt) {
  const std::shared_ptr<Backend> tpu = working_tpu();
  const Fault fault("compile", "Can't lower %dot.3, metadata={op_name=\"gan/dense_1/dot\"}\n" + std::string(9000, 'x'));
  const std::string message = message_of([&] { product_in("gan/dense_1").compile(*tpu); });
  for (const char* part : {"compiling 'test_step', at the layer 'gan/dense_1'", "TAHR_DUMP", "Can't lower"}) {
    EXPECT_NE(message.find(part), std::string::npos) << message;
  }
  EXPECT_LT(message.size(), 2000U);
}

TEST_F(FakeMachine, LackOfMemoryAtAnyStageIsADeviceError) {
  const std::shared_ptr<Backend> tpu = working_tpu();
  const Buffers data = product_in("wide").upload(*tpu);
  for (const char* stage : {"compile", "launch", "await"}) {
    const Fault fault(stage, "Used 17G of 16G hbm.", kResourceExhausted);
    EXPECT_TRUE(refuses([&] { product_in("wide").compile(*tpu)->run(data)[0]->read(); },
                        {"tpu:4 ran out of memory", "'wide'", "17G"}))
        << stage;
  }
  const Fault fault("upload", "No free block.", kResourceExhausted);
  EXPECT_TRUE(refuses([&] { product_in("wide").upload(*tpu); }, {"no room", "(6, 5)"}));
}

TEST_F(FakeMachine, ARunDoesNotWaitAndItsLateFailureComesWithTheRead) {
  const std::shared_ptr<Backend> tpu = working_tpu();
  const Call call = product_in("dense");
  const Buffers data = call.upload(*tpu);
  const Fault fault("await", "The core halted.");
  const Buffers results = call.compile(*tpu)->run(data);
  const std::string message = message_of([&] { results[0]->read(); });
  EXPECT_TRUE(message.starts_with("The device tpu:4 failed while running 'test_step'.")) << message;
  EXPECT_TRUE(message.ends_with("The core halted.")) << message;
}

TEST(DeviceNames, AreCheckedBeforeAnythingIsLoaded) {
  EXPECT_EQ(open_backend("XLA-CPU:3")->name(), "xla-cpu:3");
  EXPECT_EQ(open_backend("xla-cpu:1")->name(), "xla-cpu");
  for (const char* count : {"tpu:0", "tpu:", "tpu:-1", "tpu:two", "tpu:8x", "tpu:99999999999"}) {
    EXPECT_TRUE(refuses([&] { open_backend(count); }, {"how many devices"}));
  }
  EXPECT_TRUE(refuses([] { open_backend("xla_cpu"); }, {"xla-cpu"}));
  EXPECT_TRUE(refuses([] { open_backend("cpu:4"); }, {"xla-cpu:4"}));
  EXPECT_TRUE(refuses([] { open_backend("xla-cpu:5000"); }, {"'xla-cpu:5000'", "at most 64"}));
}

TEST(DeviceSurvey, SaysWhatWorksAndWhatAutoPicks) {
  const Config survey = survey_devices().to_config();
  EXPECT_EQ(open_backend("auto")->name(), open_backend(survey["auto"].as_string())->name());
  for (const Config& device : survey["devices"].as_list()) {
    const std::string outcome = message_of([&] { open_backend(device["name"].as_string()); });
    EXPECT_TRUE(outcome.ends_with(device["available"].as_bool() ? "no error" : device["detail"].as_string()))
        << outcome;
  }
}

TEST_F(FakeMachine, AnAddedFolderIsSearched) {
  const std::string plugin = add_mock("added/vendor/plugin.so");
  add_plugin_folder(folder / "added");
  EXPECT_EQ(pjrt::Machine::current().installed({"vendor/*.so"}), std::vector{fs::canonical(plugin).string()});
}

}  // namespace
}  // namespace tahr::testing
