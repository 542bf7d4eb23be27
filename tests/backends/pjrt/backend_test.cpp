// The backend's promises, on real XLA.

#include "tahr/backends/pjrt/backend.h"

#include <filesystem>
#include <fstream>
#include <future>

#include "tahr/backends/pjrt/discovery.h"
#include "tahr/backends/pjrt/stablehlo/module.h"
#include "tahr/core/atomic_file.h"
#include "tahr/graph/autodiff.h"
#include "tahr/ops/control.h"
#include "tests/backends/pjrt/support.h"

namespace tahr::testing {
namespace {

namespace fs = std::filesystem;

/// They live side by side for all the tests. A client isn't closed at exit, and would then count as a leak.
Backend& xla(int devices = 1) {
  static auto& opened = *new std::map<int, std::shared_ptr<Backend>>;
  if (!opened.contains(devices)) opened[devices] = pjrt::open("xla-cpu", devices);
  return *opened[devices];
}

const Array kKey({2}, {7U, 9U});

/// A step of SGD through batch statistics and dropout. It gives the next kernel, then the predictions.
Call training_step(int64_t rows, int64_t width) {
  const auto step = [](const Tensors& in) {
    const Tensor hidden = ops::matmul(in[1], in[0]);
    const Tensor kept = ops::random_bits(in[2], hidden.shape()) < 0xC0000000U;
    const Tensor y = ops::where(kept, ops::tanh(hidden - 0.5 * ops::channel_moments(hidden).mean), 0);
    return Tensors{in[0] - 0.1 * grad(ops::mean(y * y), in[0]), y};
  };
  return {step,
          {random_floats({width, width}, 1), random_floats({rows, width}, 2), kKey},
          {Placement::Variable, Placement::Batch},
          {0}};
}

std::vector<fs::path> files_in(const std::string& folder) { return {fs::directory_iterator(folder), {}}; }

TEST(Partitions, AnyRowCountGivesTheAnswerOfOneDevice) {
  for (const auto& [devices, rows] : {std::pair{3, 8}, {3, 1}, {8, 21}, {8, 3}, {8, 9}}) {
    SCOPED_TRACE(std::to_string(rows) + " rows on " + xla(devices).name());
    training_step(rows, 4).expect_reference_results(xla(devices));
  }
}

TEST(Partitions, ASplitBatchReadsBackAsItWasUploaded) {
  for (const Array& batch :
       {random_floats({21, 2}, 1), random_ints({3}, 9, 2), Array::zeros({0, 4}), Array({}, {true})}) {
    EXPECT_EQ(xla(8).upload(batch, Placement::Batch)->read(), batch);
  }
}

/// How much of the one-device program's arithmetic each of eight devices does.
double share_of_work(const Call& call) {
  return pjrt::flops_per_device(*call.compile(xla(8))) / pjrt::flops_per_device(*call.compile(xla(1)));
}

TEST(Partitions, EachOfEightDevicesDoesAnEighthOfAStep) {
  EXPECT_NEAR(share_of_work(training_step(512, 64)), 1.0 / 8, 0.01);
  EXPECT_NEAR(share_of_work(training_step(509, 64)), 1.0 / 8, 0.01);
}

TEST(Partitions, NoiseThatNeverMeetsABatchIsSplitToo) {
  const auto generate = [](const Tensors& in) {
    const Tensor noise = ops::cast(ops::random_bits(in[1], {256, 64}), DType::Float32) * 0x1p-32;
    return Tensors{ops::mean(ops::abs(ops::matmul(noise, in[0])))};
  };
  const Call call{generate, {random_floats({64, 64}, 1), kKey}};
  EXPECT_NEAR(share_of_work(call), 1.0 / 8, 0.01);
  call.expect_reference_results(xla(8));
}

TEST(Partitions, ALoopIsSplitAlongItsBatch) {
  const auto recur = [](const Tensors& in) {
    const auto cell = [&](const Tensors& state, const Tensors& row) {
      return ScanResult{{ops::tanh(ops::matmul(state[0], in[1]) * 0.1 + row[0])}, {}};
    };
    return Tensors{
        grad(ops::mean(scan(cell, {ops::zeros({256, 32})}, {ops::swapaxes(in[0], 0, 1)}).carries[0]), in[1])};
  };
  const Call call{recur, {random_floats({256, 3, 32}, 1), random_floats({32, 32}, 2)}, {Placement::Batch}};
  EXPECT_NEAR(share_of_work(call), 1.0 / 8, 0.01);
  call.expect_reference_results(xla(8));
}

TEST(Runs, VariablesAreDonatedAndAnotherThreadUploadsMeanwhile) {
  Backend& backend = xla(3);
  const Call call{[](const Tensors& in) { return Tensors{in[0] + ops::sum(in[1])}; },
                  {Array::zeros({}), Array::zeros({5})},
                  {Placement::Variable, Placement::Batch},
                  {0}};
  const std::unique_ptr<Executable> step = call.compile(backend);
  const BufferPtr first = call.upload(backend).front();
  const auto prefetch = [&](int i) {
    return std::async(std::launch::async, [&, i] { return backend.upload(Array::full({5}, i), Placement::Batch); });
  };
  BufferPtr total = first;
  std::future<BufferPtr> next = prefetch(1);
  for (int i = 1; i <= 50; ++i) total = step->run({total, std::exchange(next, prefetch(i + 1)).get()}).front();
  EXPECT_EQ(total->read().item(), 5 * 50 * 51 / 2);
  EXPECT_THROW(first->read(), Error);
}

TEST(Runs, AResultOutlivesItsProgramAndItsBackend) {
  const Call call = product_in("dense");
  BufferPtr result;
  {
    const std::shared_ptr<Backend> backend = pjrt::open("xla-cpu", 2);
    result = call.compile(*backend)->run(call.upload(*backend)).front();
  }
  EXPECT_TRUE(close(result->read(), reference::evaluate(call.trace(), call.data).front()));
}

TEST(Runs, AProgramMayHaveNoArgumentsOrNoResults) {
  for (const int devices : {1, 3}) {
    Call{[](const Tensors&) { return Tensors{ops::arange(5)}; }}.expect_reference_results(xla(devices));
    EXPECT_TRUE(Call([](const Tensors&) { return Tensors(); }, {kKey}).run(xla(devices)).empty());
  }
}

TEST(Runs, AProgramTooLargeForTheHostNamesItsLargestLayer) {
  const auto huge = [](const Tensors& in) {
    const OriginScope scope("net/wide");
    return Tensors{ops::exp(ops::broadcast_to(in[0], {1 << 20, 1 << 20, 2}))};
  };
  EXPECT_TRUE(refuses([&] { Call(huge, {random_floats({2}, 1)}).compile(xla()); },
                      {"out of memory", "test_step", "'net/wide'", "8.0 TiB", "smaller batch"}));
}

TEST(Text, Float32AsksForTheHighestPrecisionAndMixedForBFloat16) {
  Program program{product_in("dense").trace(), {Placement::Whole, Placement::Whole}};
  EXPECT_NE(stablehlo::emit(program, 1).text.find("HIGHEST"), std::string::npos);
  program.precision = Precision::MixedBFloat16;
  EXPECT_NE(stablehlo::emit(program, 1).text.find("(tensor<6x5xbf16>, tensor<5x7xbf16>) -> (tensor<6x7xf32>)"),
            std::string::npos);

  const auto convolve = [](const Tensors& in) { return grad(ops::square(ops::conv(in[0], in[1], {})), in); };
  const Call call{convolve,
                  {random_floats({3, 5, 5, 2}, 1), random_floats({3, 3, 2, 4}, 2)},
                  {Placement::Batch},
                  {},
                  Precision::MixedBFloat16};
  const Arrays exact = reference::evaluate(call.trace(), call.data);
  const Arrays rounded = call.run(xla(3));
  for (size_t i = 0; i < exact.size(); ++i) EXPECT_TRUE(close(rounded[i], exact[i], 2e-2));
}

TEST(Text, AnyLayerNameStaysAStringAndTheDumpHoldsIt) {
  const TemporaryFolder folder;
  const Setting dump("TAHR_DUMP", folder / "new");
  product_in("a\") \\\n}\xC3\xA9").expect_reference_results(xla());
  const std::vector<fs::path> files = files_in(folder / "new");
  ASSERT_EQ(files.size(), 1U);
  EXPECT_TRUE(files[0].string().ends_with("_test_step.mlir"));
  EXPECT_NE(contents(files[0]).find(R"(loc("a\22) \5C\0A}\C3\A9/dot"))"), std::string::npos);
}

TEST(Text, ALargeConstantStaysOutOfIt) {
  const Array table = random_floats({100, 100}, 1);
  const Call call{[&](const Tensors& in) { return Tensors{ops::matmul(in[0], table)}; },
                  {random_floats({4, 100}, 2)},
                  {Placement::Batch}};
  EXPECT_LT(stablehlo::emit({call.trace(), call.placements}, 3).text.size(), 2000U);
  call.expect_reference_results(xla(3));
}

TEST(CompileCache, ServesAProgramAgainAndReplacesADamagedOne) {
  const TemporaryFolder folder;
  const auto run = [&](int devices) {
    const pjrt::CompileCache cache{.folder = folder / "cache", .least_seconds = 0};
    training_step(5, 4).expect_reference_results(
        *pjrt::make_backend({.name = "xla-cpu", .plugin = cpu_plugin(), .devices = devices, .cache = cache}));
  };
  run(3);
  const fs::path entry = files_in(folder / "cache").at(0);
  // Storing replaces the file, and so parts it from this link.
  fs::create_hard_link(entry, folder / "first");
  run(3);
  EXPECT_TRUE(fs::equivalent(entry, folder / "first"));

  std::fstream(entry).seekp(-100, std::ios::end) << "damage";
  run(3);
  EXPECT_FALSE(fs::equivalent(entry, folder / "first"));
  run(1);
  EXPECT_EQ(files_in(folder / "cache").size(), 2U);
}

TEST(CompileCache, MissesOnAnyDamageAndKeepsToItsSize) {
  const TemporaryFolder folder;
  const pjrt::CompileCache cache{.folder = folder.path(), .most_bytes = 400};
  cache.store("key", "program");
  EXPECT_EQ(cache.find("key"), "program");
  EXPECT_EQ(cache.find("other"), std::nullopt);
  const fs::path entry = files_in(folder.path()).at(0);
  const std::string whole = contents(entry);
  for (size_t size = 0; size < whole.size(); ++size) {
    std::ofstream(entry) << whole.substr(0, size);
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
  fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  cache.store("large", std::string(340, 'x'));
  EXPECT_TRUE(cache.find("large"));
  EXPECT_FALSE(fs::exists(entry));

  write_file(folder / "file", "");
  EXPECT_NO_THROW(pjrt::CompileCache{folder / "file/cache"}.store("key", "program"));
  const Setting off("TAHR_COMPILE_CACHE", "off");
  EXPECT_EQ(pjrt::CompileCache::from_environment().folder, "");
}

}  // namespace
}  // namespace tahr::testing
