// What a real TPU's or GPU's plugin must be told, as the mock hears it.

#include <dlfcn.h>

#include "tahr/core/log.h"
#include "tahr/graph/autodiff.h"
#include "tests/backends/pjrt/fake_machine.h"

namespace tahr::testing {
namespace {

class FakeGpus : public FakeMachine {
  const Setting platform_{"MOCK_PLUGIN_PLATFORM", "cuda"};
};

bool is_loaded(const std::string& library) { return dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

TEST_F(FakeGpus, TheCompilerIsPointedToPipsToolsAndNvrtcIsLoaded) {
  add_gpus(4);
  const fs::path ptxas = add_file("site [1]/nvidia/cu13/bin/ptxas", "");
  const std::string nvrtc = add_mock("site [1]/nvidia/cu13/lib/libnvrtc.so.13");
  product_in("dense").expect_reference_results(*open("gpu"));
  EXPECT_TRUE(was_asked("xla_gpu_cuda_data_dir"));
  EXPECT_TRUE(was_asked(fs::canonical(ptxas).parent_path().parent_path()));
  EXPECT_TRUE(is_loaded(nvrtc));
  EXPECT_FALSE(was_asked("xla_gpu_deterministic_ops"));
}

TEST_F(FakeGpus, AnOlderDriverGetsThePluginForCuda12) {
  add_file("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5\n");
  const std::string too_new = add_gpus(4);
  EXPECT_TRUE(refuses([&] { open("gpu"); }, {"too new for the driver", "550", "jax[cuda12]"}));
  add_gpus(4, 12);
  add_file("site [1]/nvidia/cuda_nvcc/bin/ptxas", "");
  const std::string nvrtc = add_mock("site [1]/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
  product_in("dense").compile(*open("gpu"));
  EXPECT_TRUE(was_asked("nvidia/cuda_nvcc"));
  EXPECT_TRUE(is_loaded(nvrtc));
  EXPECT_FALSE(is_loaded(too_new));
}

TEST_F(FakeGpus, OnlyThoseThatAreAskedForAreTakenAndTheirMemoryAsNeeded) {
  add_gpus(4);
  const Setting share("TAHR_GPU_MEMORY", "0.5");
  EXPECT_EQ(open("gpu", 1)->name(), "gpu:1");
  for (const char* option : {"visible_devices = 0\n", "preallocate = false", "memory_fraction = 0.5"})
    EXPECT_TRUE(was_asked(option)) << option;
  EXPECT_TRUE(refuses([&] { open("gpu"); }, {"started on 1 GPU", "most GPUs first"}));
  const Setting percent("TAHR_GPU_MEMORY", "50");
  EXPECT_TRUE(refuses([&] { open("gpu", 1); }, {"TAHR_GPU_MEMORY", "up to 1"}));
}

TEST_F(FakeGpus, AProgramKeepsBFloat16AndHasNoLoopAndCanBeDeterministic) {
  add_gpus(4);
  const Setting deterministic("TAHR_GPU_DETERMINISTIC", "1");
  const auto step = [](const Tensors& in) { return grad(ops::max(ops::conv(in[0], in[1], {})), in); };
  Call(step, {random_floats({3, 5, 5, 2}, 1), random_floats({3, 3, 2, 4}, 2)}, {}, {}, Precision::MixedBFloat16)
      .compile(*open("gpu", 1));
  EXPECT_TRUE(was_asked("(tensor<3x5x5x2xbf16>, tensor<3x3x2x4xbf16>) -> (tensor<3x3x3x4xbf16>)"));
  EXPECT_TRUE(was_asked("optimization_barrier"));
  EXPECT_FALSE(was_asked("stablehlo.while"));
  EXPECT_TRUE(was_asked("xla_gpu_deterministic_ops"));
}

TEST_F(FakeMachine, ATpuGetsManyArgumentsAsATuple) {
  working_tpu();
  const auto run = [&](size_t count) {
    const auto ends = [](const Tensors& in) { return Tensors{in.front() + in.back()}; };
    Call(ends, Arrays(count, random_floats({2}, 1))).expect_reference_results(*open("tpu", 1));
  };
  const std::string tupled = "options \x10\x01";
  run(2000);
  EXPECT_FALSE(was_asked(tupled));
  run(2001);
  EXPECT_TRUE(was_asked(tupled));
}

TEST_F(FakeMachine, ATpuThatJaxHasTakenIsSaidToBe) {
  add_tpu();
  ASSERT_NE(dlopen(add_libtpu().c_str(), RTLD_LAZY), nullptr);
  const Fault fault("start", "The TPU is already in use.");
  EXPECT_TRUE(refuses([&] { open("tpu"); }, {"Keras on JAX", "KERAS_BACKEND=tahr"}));
}

TEST_F(FakeMachine, ThePluginShowsItsWarningsAndOtherLibrariesKeepTheirLevel) {
  const std::string before = environment("TF_CPP_MIN_LOG_LEVEL");
  working_tpu();
  EXPECT_TRUE(was_asked("log level " + (before.empty() ? "1" : before)));
  EXPECT_EQ(environment("TF_CPP_MIN_LOG_LEVEL"), before);
}

TEST_F(FakeMachine, UploadsToAllDevicesBeginBeforeOneIsAwaited) {
  working_tpu()->upload(random_floats({8, 3}, 1), Placement::Batch);
  EXPECT_TRUE(was_asked("upload\nupload\nupload\nupload\nawait\n"));
}

}  // namespace
}  // namespace tahr::testing
