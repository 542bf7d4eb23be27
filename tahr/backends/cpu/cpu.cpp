#include "tahr/backends/cpu/cpu.h"

#include <atomic>
#include <cstring>
#include <set>

#include "tahr/backends/cpu/plan.h"
#include "tahr/backends/cpu/simd/level.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/steps/recurrence.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/backends/cpu/workspace.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/attention.h"
#include "tahr/graph/ops/recurrence.h"

namespace tahr::cpu {
namespace {

class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(Array value) : value(std::move(value)) {}
  Array read() const override { return value.copy(); }
  Array take() override { return value; }

  const Array value;
  PreparedWeights prepared;
};

class CpuExecutable : public Executable {
 public:
  CpuExecutable(const Program& program, int threads)
      : threads_(threads),
        parameters_(types_of(program.graph.parameters)),
        results_(types_of(program.graph.results)),
        updates_(program.updates),
        profile_(Profile::start(program.name)),
        settings_{program.precision, profile_.get()},
        graph_(updates_.empty() && !profile_ && !calls_host(program.graph) ? program.graph : Graph()),
        plans_{std::make_shared<Plan>(program.graph, std::vector<Layout>(), updates_, settings_)} {
    for (int i = 0; i < std::ssize(program.placements) && environment("TAHR_PREPARED_WEIGHTS") != "0"; ++i) {
      if (program.placements[i] == Placement::Variable) read_variables_.insert(i);
    }
    for (const int updated : updates_) read_variables_.erase(updated);
    auto bytes = static_cast<double>(plans_[0]->workspace_bytes());
    for (const TensorType& type : parameters_) bytes += static_cast<double>(type.byte_count());
    for (size_t i = updates_.size(); i < results_.size(); ++i) bytes += static_cast<double>(results_[i].byte_count());
    require_host_memory(bytes, program.name.empty() ? "The computation" : sprint("One run of '{}'", program.name));
  }

  Buffers run(const Buffers& arguments) override {
    if (arguments.size() != parameters_.size()) {
      fail<Error>("A program takes {}, and got {}.", count_of(parameters_.size(), "argument"), arguments.size());
    }
    const EngineLock lock;
    const std::shared_ptr<Plan> plan = idle_plan();
    const Workspace::Loan loan(workspace_);
    plan->attach(loan.memory());
    const Buffers results = bind(*plan, arguments);
    std::optional<EngineLock::Lapse> lapse;
    if (is_reentrant()) lapse.emplace(lock);
    const Team team(threads_, std::max(EngineLock::Lapse::count() + (lapse ? 0 : 1), 1));
    plan->run();
    if (profile_) profile_->count_run();
    return results;
  }

  bool is_reentrant() const override { return !graph_.results.empty(); }

 private:
  static bool calls_host(const Graph& graph) {
    return std::ranges::any_of(ordered_nodes(graph.results), [](const Node* node) { return node->op == Op::HostCall; });
  }

  /// A plan knows where its values are, so runs at the same time have one each.
  std::shared_ptr<Plan> idle_plan() {
    for (const std::shared_ptr<Plan>& plan : plans_) {
      if (plan.use_count() == 1) return plan;
    }
    const Team team(threads_);
    return plans_.emplace_back(std::make_shared<Plan>(graph_, std::vector<Layout>(), updates_, settings_));
  }

  /// Tells the plan where its arguments are, and gives the buffers that it will fill.
  Buffers bind(Plan& plan, const Buffers& arguments) const {
    for (size_t i = 0; i < arguments.size(); ++i) plan.set_parameter(i, checked(arguments, i).value.bytes());
    for (const int updated : updates_) static_cast<HostBuffer&>(*arguments[updated]).prepared.note_change();
    for (const int read : read_variables_) {
      PreparedWeights& forms = static_cast<HostBuffer&>(*arguments[read]).prepared;
      forms.note_reading_run();
      plan.set_prepared(read, &forms);
    }
    Buffers results;
    results.reserve(results_.size());
    for (const int updated : updates_) results.push_back(arguments[updated]);
    for (size_t i = updates_.size(); i < results_.size(); ++i) {
      const Array output = Array::empty(results_[i].shape, results_[i].dtype);
      plan.set_result(i, output.bytes());
      results.push_back(std::make_shared<HostBuffer>(output));
    }
    return results;
  }

  HostBuffer& checked(const Buffers& arguments, size_t index) const {
    auto* buffer = dynamic_cast<HostBuffer*>(arguments[index].get());
    const TensorType& type = parameters_[index];
    if (!buffer || buffer->value.dtype() != type.dtype || buffer->value.shape() != type.shape) {
      fail<Error>("Argument {} of a program must be a {} buffer on the CPU.", index, type);
    }
    return *buffer;
  }

  const int threads_;
  const std::vector<TensorType> parameters_;
  const std::vector<TensorType> results_;
  const std::vector<int> updates_;
  std::set<int> read_variables_;
  const std::shared_ptr<Profile> profile_;
  const Settings settings_;
  /// For further plans. Empty if runs take turns.
  const Graph graph_;
  std::vector<std::shared_ptr<Plan>> plans_;
  const Workspace workspace_{plans_[0]->workspace_bytes()};
};

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int threads)
      : threads_(threads), description_(sprint("cpu ({}, {})", count_of(threads, "thread"), simd::level_name())) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override { return description_; }

  /// The other composites fuse with their neighbours as decompositions, which kernels of their own would prevent.
  bool has_kernel(const Node& node) const override {
    if (is_recurrence(node.op)) return !is_wide(node.type().dtype) && suits_recurrence_kernels(node, threads_);
    if (is_attention(node.op)) return !is_wide(node.type().dtype) && environment("TAHR_ATTENTION") != "0";
    return node.op == Op::RandomBits || family_of(node.op) == Family::Library;
  }

  BufferPtr upload(const Array& array, Placement placement) override {
    return std::make_shared<HostBuffer>(placement == Placement::Variable ? copy_of(array) : array);
  }

  BufferPtr upload_split(const Array& array, const Sharding& /*sharding*/) override {
    return upload(array, array.is_sole_owner() ? Placement::Whole : Placement::Variable);
  }

  std::unique_ptr<Executable> compile(const Program& program) override {
    if (program.precision == Precision::MixedBFloat16 && !has_bfloat16_instructions() && !has_warned_.exchange(true)) {
      warn("This CPU has no bfloat16 instructions, so mixed_bfloat16 computes in float32 and will be no faster.");
    }
    const Team team(threads_);
    return std::make_unique<CpuExecutable>(program, threads_);
  }

 private:
  /// On all threads, because the first touch of new memory is most of a large model's start.
  Array copy_of(const Array& array) const {
    const Team team(threads_);
    const Array copy = Array::empty(array.shape(), array.dtype());
    const int threads = Team::threads_for(static_cast<double>(array.size()));
    share_evenly(static_cast<int64_t>(array.byte_count()), threads, [&](int64_t begin, int64_t end, int) {
      std::memcpy(copy.bytes() + begin, array.bytes() + begin, end - begin);
    });
    return copy;
  }

  const int threads_;
  const std::string description_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace

std::shared_ptr<Backend> make_backend() { return make_backend(default_thread_count()); }

std::shared_ptr<Backend> make_backend(int threads) { return std::make_shared<CpuBackend>(threads); }

}  // namespace tahr::cpu
