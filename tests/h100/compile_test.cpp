// XLA's GPU compiler takes tahr's programs, and makes of them what it should. Nothing runs.

#include <filesystem>
#include <map>
#include <sstream>

#include "bench/workloads.h"
#include "tahr/backends/reference/reference.h"
#include "tahr/conformance/case.h"
#include "tahr/core/text.h"
#include "tahr/inspect/check.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/devices.h"
#include "tahr/tahr.h"
#include "tests/support/expect.h"

namespace tahr::testing {
namespace {

namespace fs = std::filesystem;

/// XLA reads its flags once, so this comes before the plugin loads. It writes out the programs of training steps, and
/// doesn't tune the kernels' machine code, which nothing here reads.
const TemporaryFolder kDumps;
const Setting kFlags("XLA_FLAGS",
                     "--xla_backend_optimization_level=0 --xla_gpu_disable_gpuasm_optimizations "
                     "--xla_dump_hlo_module_re=train_step --xla_dump_hlo_as_text --xla_dump_to=" +
                         kDumps.path());

std::shared_ptr<Backend> h100s(int count = 1) {
  const std::shared_ptr<Backend> backend = open_described_gpus(count);
  if (!backend) throw Error("The CUDA plugin isn't installed. `make test-full` puts it in .conda-cuda/.");
  return backend;
}

/// Compiles each step for the GPU. Its runs give zeros.
class Rehearsal : public Backend {
 public:
  std::string name() const override { return "rehearsal"; }
  bool has_kernel(const Node& node) const override { return gpu_->has_kernel(node); }
  BufferPtr upload(const Array& array, Placement placement) override { return host_->upload(array, placement); }

  std::unique_ptr<Executable> compile(const Program& program) override {
    if (program.name != "evaluate") gpu_->compile(program);
    Program zeros = program;
    for (Tensor& result : zeros.graph.results) result = ops::zeros(result.shape(), result.dtype());
    return host_->compile(zeros);
  }

 private:
  const std::shared_ptr<Backend> gpu_ = h100s();
  const std::shared_ptr<Backend> host_ = reference::make_backend();
};

/// The lines of the optimized programs since the last call.
std::vector<std::string> optimized_lines() {
  std::vector<std::string> lines;
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(kDumps.path()), {})) {
    std::istringstream text(file.string().ends_with("after_optimizations.txt") ? contents(file) : "");
    for (std::string line; std::getline(text, line);) lines.push_back(line);
    fs::remove(file);
  }
  return lines;
}

std::vector<std::string> lines_with(const std::vector<std::string>& lines, std::string_view text) {
  std::vector<std::string> found;
  std::ranges::copy_if(lines, std::back_inserter(found),
                       [&](const auto& line) { return line.find(text) != line.npos; });
  return found;
}

/// "f32[3,3]" of "%x = (f32[3,3]{1,0}, u8[0]) custom-call(".
std::string result_of(const std::string& line) {
  const size_t start = line.find_first_not_of("= (", line.find('='));
  return line.substr(start, line.find(']', start) + 1 - start);
}

/// Many cases go into one program, since most of a small one's time is the compiler's start.
void expect_op_cases_compile(Precision precision, int devices) {
  constexpr size_t kCasesAtOnce = 20;
  const std::shared_ptr<Backend> gpus = h100s(devices);
  const std::vector<conformance::Case>& cases = conformance::op_cases();
  for (size_t first = 0; first < cases.size(); first += kCasesAtOnce) {
    Program program{.precision = precision, .name = "cases"};
    std::vector<std::string> names;
    for (size_t i = first; i < std::min(first + kCasesAtOnce, cases.size()); ++i) {
      const bool has_gradients = cases[i].checks.gradient != conformance::Gradient::None;
      const Graph graph = (has_gradients ? cases[i].with_gradients() : cases[i]).trace();
      // Only products and convolutions depend on the precision.
      const auto is_product = [](const Node* node) {
        return family_of(node->op) == Family::Product || is_composite(node->op) || is_control(node->op);
      };
      if (precision != Precision::Float32 && std::ranges::none_of(ordered_nodes(graph.results), is_product)) continue;
      std::ranges::copy(graph.parameters, std::back_inserter(program.graph.parameters));
      std::ranges::copy(graph.results, std::back_inserter(program.graph.results));
      names.push_back(cases[i].name);
    }
    program.placements.assign(program.graph.parameters.size(), Placement::Batch);
    EXPECT_NO_THROW(compile(program, gpus)) << join(names);
  }
}

TEST(H100, TakesEveryOpCase) { expect_op_cases_compile(Precision::Float32, 1); }
TEST(H100, TakesEveryOpCaseInBFloat16) { expect_op_cases_compile(Precision::MixedBFloat16, 1); }

class H100Workloads : public ::testing::TestWithParam<std::tuple<bench::Workload, Precision>> {};

TEST_P(H100Workloads, StayOnTheDeviceInTheirPrecision) {
  const auto& [workload, precision] = GetParam();
  const bench::Step step = [&] {
    const auto scope = Strategy("cpu").scope();
    return std::get<0>(GetParam()).make(std::get<0>(GetParam()).batch);
  }();
  const auto scope = Strategy(std::make_shared<Rehearsal>(), precision).scope();
  optimized_lines();
  step();
  const std::vector<std::string> lines = optimized_lines();
  const std::string type = precision == Precision::Float32 ? "f32[" : "bf16[";
  const std::vector<std::string> convolutions = lines_with(lines, "__cudnn$conv");
  for (const std::string& line : convolutions) EXPECT_TRUE(result_of(line).starts_with(type)) << line;
  EXPECT_EQ(lines_with(lines, " convolution(").size(), 0U);
  EXPECT_GT(convolutions.size() + lines_with(lines, " dot(").size() + lines_with(lines, "__cublas").size(), 0U);
  for (const char* trip : {"infeed(", "outfeed(", " send(", " recv(", "callback", "S(5)"})
    EXPECT_EQ(lines_with(lines, trip), std::vector<std::string>());
  // Only a recurrent layer's loops may remain, and their length must be known, or the host would test each turn.
  EXPECT_EQ(lines_with(lines, " while(").size(), workload.name == "lstm" ? 2U : 0U);
  EXPECT_EQ(lines_with(lines, " while("), lines_with(lines_with(lines, " while("), "known_trip_count"));
}

INSTANTIATE_TEST_SUITE_P(All, H100Workloads,
                         ::testing::Combine(::testing::ValuesIn(bench::workloads()),
                                            ::testing::Values(Precision::Float32, Precision::MixedBFloat16)),
                         [](const auto& info) {
                           return sprint("{}_{}", std::get<0>(info.param).name, to_string(std::get<1>(info.param)));
                         });

TEST(H100, CheckReportsItsMemoryAndSplitWeightsNeedLess) {
  const auto scope = Strategy("cpu").scope();
  const Sequential model{Input({1024}), Dense(4096), Dense(4096), Dense(1024)};
  model.compile({.optimizer = "adam", .loss = "mse"});
  const CheckReport whole = check(model, {.device = "gpu:8"});
  EXPECT_GT(whole.compiled_bytes.value(), whole.weight_bytes + whole.state_bytes);
  EXPECT_LT(check(model, {.device = "gpu:8", .splitting = {.evenly = true}}).compiled_bytes.value(),
            whole.compiled_bytes.value() / 4);
}

TEST(H100, TakesAPoolingsGradientWhenDeterministic) {
  const Setting deterministic("TAHR_GPU_DETERMINISTIC", "1");
  const auto scope = Strategy("cpu").scope();
  const Sequential model{Input({8}, {.dtype = "int32"}), Embedding(50, 8), Conv1D(8, 3), MaxPooling1D(), Flatten()};
  model.compile({.optimizer = "sgd", .loss = "mse"});
  const CheckReport report = check(model, {.device = "gpu:1"});
  EXPECT_TRUE(report.compiled_bytes) << report.str();
}

}  // namespace
}  // namespace tahr::testing
