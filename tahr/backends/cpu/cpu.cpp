#include "tahr/backends/cpu/cpu.h"

#include <atomic>
#include <cstring>
#include <set>

#include "tahr/backends/cpu/plan.h"
#include "tahr/backends/cpu/simd/level.h"
#include "tahr/backends/cpu/steps/products.h"
#include "tahr/backends/cpu/steps/recurrence.h"
#include "tahr/backends/cpu/threads.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops/attention.h"
#include "tahr/graph/ops/recurrence.h"

namespace tahr::cpu {
namespace {

/// A program's claim on the memory for whatever lives only during a run. All programs share that memory, so they run
/// one at a time. It shrinks when the program that needed most is gone.
class Workspace {
 public:
  explicit Workspace(size_t bytes) : bytes_(bytes) {
    const EngineLock lock;
    arena().claims.insert(bytes);
  }
  Workspace(const Workspace&) = delete;

  ~Workspace() {
    const EngineLock lock;
    Arena& all = arena();
    all.claims.erase(all.claims.find(bytes_));
    if (all.claims.empty() || *all.claims.rbegin() < all.size) all = {std::move(all.claims)};
  }

  std::byte* memory() const {
    Arena& all = arena();
    if (bytes_ > all.size || !all.memory) {
      all.memory.reset();
      all.memory = allocate_bytes(bytes_);
      all.size = bytes_;
    }
    return all.memory.get();
  }

 private:
  struct Arena {
    std::multiset<size_t> claims;
    std::shared_ptr<std::byte> memory;
    size_t size = 0;
  };

  /// Never destroyed, since programs may outlive `main`.
  static Arena& arena() {
    static Arena& instance = *new Arena;
    return instance;
  }

  const size_t bytes_;
};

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
        plan_(program.graph, {}, updates_, {program.precision, profile_.get()}) {
    for (int i = 0; i < std::ssize(program.placements) && environment("TAHR_PREPARED_WEIGHTS") != "0"; ++i) {
      if (program.placements[i] == Placement::Variable) read_variables_.insert(i);
    }
    for (const int updated : updates_) read_variables_.erase(updated);
    auto bytes = static_cast<double>(plan_.workspace_bytes());
    for (const TensorType& type : parameters_) bytes += static_cast<double>(type.byte_count());
    for (size_t i = updates_.size(); i < results_.size(); ++i) bytes += static_cast<double>(results_[i].byte_count());
    require_host_memory(bytes, program.name.empty() ? "The computation" : sprint("One run of '{}'", program.name));
  }

  Buffers run(const Buffers& arguments) override {
    if (arguments.size() != parameters_.size()) {
      fail<Error>("A program takes {}, and got {}.", count_of(parameters_.size(), "argument"), arguments.size());
    }
    const EngineLock lock;
    plan_.attach(workspace_.memory());
    for (size_t i = 0; i < arguments.size(); ++i) plan_.set_parameter(i, checked(arguments, i).value.bytes());
    for (const int updated : updates_) static_cast<HostBuffer&>(*arguments[updated]).prepared.note_change();
    for (const int read : read_variables_) {
      PreparedWeights& forms = static_cast<HostBuffer&>(*arguments[read]).prepared;
      forms.note_reading_run();
      plan_.set_prepared(read, &forms);
    }
    Buffers results;
    results.reserve(results_.size());
    for (const int updated : updates_) results.push_back(arguments[updated]);
    for (size_t i = updates_.size(); i < results_.size(); ++i) {
      const Array output = Array::empty(results_[i].shape, results_[i].dtype);
      plan_.set_result(i, output.bytes());
      results.push_back(std::make_shared<HostBuffer>(output));
    }
    const Team team(threads_);
    plan_.run();
    if (profile_) profile_->count_run();
    return results;
  }

 private:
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
  Plan plan_;
  const Workspace workspace_{plan_.workspace_bytes()};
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
