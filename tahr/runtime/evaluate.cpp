#include "tahr/runtime/evaluate.h"

#include <list>
#include <ostream>

#include "tahr/core/engine_lock.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/graph/structure_key.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

/// Ops wait until a chain of them is this long, so that they fuse. A loop's chains then repeat, and so find a program.
constexpr uint32_t kLongestWait = 64;

/// Ancestry is kept so that a gradient can still be taken without a tape. That through weights is kept far longer.
constexpr uint32_t kDeepestHistory = 10'000;
constexpr uint64_t kMostHistoryBytes = 64 << 20;
constexpr uint32_t kDeepestHistoryOfWeights = 100'000;

constexpr size_t kMostCachedBytes = 128 << 20;

/// The programs that ran last, as far as they fit.
class ProgramCache {
 public:
  /// Never destroyed: a plugin may already be unloading by the time that static destructors run.
  static ProgramCache& shared() {
    static ProgramCache& instance = *new ProgramCache;
    return instance;
  }

  struct Entry {
    std::string key;
    /// Keeps the backend, whose address is in the key.
    Strategy strategy;
    std::shared_ptr<Executable> executable;
    size_t bytes;
  };

  std::shared_ptr<Executable> find(const std::string& key) {
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().executable;
  }

  void add(Entry entry) {
    bytes_ += entry.bytes;
    entries_.push_front(std::move(entry));
    positions_[entries_.front().key] = entries_.begin();
    for (; bytes_ > kMostCachedBytes; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      positions_.erase(entries_.back().key);
    }
  }

  int64_t compile_count = 0;

 private:
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> positions_;
  size_t bytes_ = 0;
};

/// The nodes between some tensors and the values that are at hand.
class Computation {
 public:
  explicit Computation(const Tensors& wanted) {
    for (const Tensor& tensor : wanted) {
      if (!is_at_hand(tensor)) reach(tensor).is_wanted = true;
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Tensor& input : nodes_[i]->inputs) {
        if (!is_at_hand(input)) ++reach(input).count;
      }
    }
    std::ranges::sort(nodes_, {}, &Node::id);
    std::vector<const Node*> kept;
    std::ranges::copy_if(nodes_, std::back_inserter(kept), [&](const Node* node) { return is_kept(*node); });
    for (const Node* node : kept) {
      // A scan's last results are only for its gradient.
      const int count =
          static_cast<int>(node->types.size()) - (node->op == Op::Scan ? node->as<ScanSpec>().carries : 0);
      for (int i = 0; i < count; ++i) results_.push_back(node->output(i));
    }
  }

  void run(const Strategy& strategy) {
    Backend& backend = *strategy.backend();
    StructureKey key;
    key.bytes = std::to_string(reinterpret_cast<uintptr_t>(&backend)) + to_string(strategy.precision()).front();
    Buffers arguments;
    TensorMap<bool> taken;
    for (const Node* node : nodes_) {
      for (const Tensor& input : node->inputs) {
        if (uses_.contains(&input.node()) || !taken.try_emplace(input).second) continue;
        key.add_parameter(input);
        arguments.push_back(buffer_on(input, strategy.backend()));
      }
      if (has_open_starts(*node)) arguments.push_back(backend.upload(starts_of(*node), Placement::Whole));
      key.add_node(*node, has_open_starts(*node));
    }
    for (const Tensor& result : results_) key.add_result(result);
    std::map<int, Sharding> shardings;
    for (int i = 0; i < std::ssize(arguments); ++i) {
      for (const AxisShare& share : arguments[i]->sharding()) {
        shardings[i].push_back(share);
        key.bytes += sprint(" {} {} {}", i, share.parts, share.stride);
      }
    }

    ProgramCache& cache = ProgramCache::shared();
    std::shared_ptr<Executable> executable = cache.find(key.bytes);
    if (!executable) {
      Program program = program_for(strategy);
      program.shardings = std::move(shardings);
      executable = compile(program, strategy.backend());
      ++cache.compile_count;
      // A host op's function may be another language's, and hold any amount of memory.
      if (host_calls(program.graph).empty())
        cache.add({std::move(key.bytes), strategy, executable, program_bytes(program.graph)});
    }
    keep(executable->run(arguments), strategy.backend());
  }

 private:
  struct Uses {
    /// By the other nodes here.
    int64_t count = 0;
    bool is_wanted = false;
  };

  Uses& reach(const Tensor& tensor) {
    const auto [uses, is_new] = uses_.try_emplace(&tensor.node());
    if (is_new) nodes_.push_back(&tensor.node());
    return uses->second;
  }

  /// What something else refers to would otherwise be computed again.
  bool is_kept(const Node& node) const {
    const Uses& uses = uses_.at(&node);
    if (uses.is_wanted) return true;
    return node.op != Op::Broadcast && node.op != Op::Iota && node.weak_from_this().use_count() > uses.count;
  }

  /// So that a loop over a tensor's rows needs one program.
  static bool has_open_starts(const Node& node) {
    return node.op == Op::Slice && is_at_hand(node.inputs[0]) &&
           std::ranges::any_of(node.as<Region>().starts, [](int64_t start) { return start > 0; }) &&
           std::ranges::all_of(node.as<Region>().strides, [](int64_t stride) { return stride == 1; }) &&
           node.inputs[0].shape().elements() <= INT32_MAX;
  }

  static Array starts_of(const Node& slice) {
    return Array({slice.inputs[0].rank()}, slice.as<Region>().starts).astype(DType::Int32);
  }

  static BufferPtr buffer_on(const Tensor& tensor, const std::shared_ptr<Backend>& backend) {
    const Node& node = tensor.node();
    if (node.resident.backend == backend) return node.resident.buffers[tensor.index()];
    const BufferPtr buffer = backend->upload(value_of(tensor), Placement::Whole);
    if (node.types.size() == 1 && !tensor.shape().empty()) {
      node.resident = {backend, {buffer}, false};
      node.is_resident = true;
    }
    return buffer;
  }

  /// Data goes in as arguments, which keeps the program small and the same for all data of one shape.
  Program program_for(const Strategy& strategy) const {
    Program program{.precision = strategy.precision(), .name = "evaluate"};
    Tensors& parameters = program.graph.parameters;
    TensorMap<Tensor> inside;
    for (const Node* node : nodes_) {
      Tensors inputs;
      for (const Tensor& input : node->inputs) {
        if (!inside.contains(input)) inside[input] = parameters.emplace_back(parameter(input.type()));
        inputs.push_back(inside[input]);
      }
      if (has_open_starts(*node)) {
        inputs.push_back(parameters.emplace_back(parameter({DType::Int32, {inputs[0].rank()}})));
        inside[node->output()] = make_op(Op::DynamicSlice, inputs, node->type());
      } else {
        for (const Tensor& copy : clone(*node, inputs)) inside[node->output(copy.index())] = copy;
      }
    }
    for (const Tensor& result : results_) program.graph.results.push_back(inside.at(result));
    program.placements.assign(parameters.size(), Placement::Whole);
    return program;
  }

  void keep(Buffers buffers, const std::shared_ptr<Backend>& backend) const {
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Node& node = results_[i].node();
      if (results_[i].index() == 0) node.resident = {backend, Buffers(node.types.size())};
      node.resident.buffers[results_[i].index()] = std::move(buffers[i]);
      node.is_resident = true;
    }
  }

  std::vector<const Node*> nodes_;
  std::unordered_map<const Node*, Uses> uses_;
  Tensors results_;
};

bool is_too_long(const Ancestry& history) {
  if (TraceContext::current().open_tapes > 0) return false;
  if (history.depth <= kDeepestHistory && history.bytes <= kMostHistoryBytes) return false;
  return !history.has_weights || history.depth > kDeepestHistoryOfWeights || history.bytes > host_memory_limit() / 4;
}

}  // namespace

void compute(const Tensors& tensors) {
  if (!std::ranges::all_of(tensors, &Tensor::has_value)) {
    fail(
        "This tensor has no value to read: it describes a model, or stands for every run of a step. To look at it, "
        "return it from the model or the jit function. To choose between values, use ops::where.");
  }
  if (std::ranges::all_of(tensors, [](const Tensor& tensor) { return tensor.node().op == Op::Constant; })) return;
  const EngineLock lock;
  if (!std::ranges::all_of(tensors, is_at_hand)) Computation(tensors).run(Strategy::current());
}

Arrays evaluate(const Tensors& tensors) {
  compute(tensors);
  Arrays values;
  for (const Tensor& tensor : tensors) values.push_back(value_of(tensor));
  return values;
}

int64_t eager_compile_count() {
  const EngineLock lock;
  return ProgramCache::shared().compile_count;
}

Array Tensor::array() const { return evaluate({*this}).front(); }

Tensor Tensor::settled() const {
  if (!defined() || !has_value()) return *this;
  const Ancestry& history = node_->history;
  const bool forgets = is_too_long(history);
  if ((history.waiting < kLongestWait && !forgets) || TraceContext::current().is_building || Trace::current())
    return *this;
  const EngineLock lock;
  compute({*this});
  if (!forgets) return *this;
  const Resident& own = node_->resident;
  const Ancestry flags{.has_weights = history.has_weights, .was_dropped = true};
  return stored_constant(type(), {own.backend, {own.buffers[index_]}, own.owns_memory}, {}, flags).with_mask(mask());
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "<undefined tensor>";
  return tensor.has_value() ? out << tensor.array() : out << sprint("<tensor {}>", tensor.type());
}

}  // namespace tahr
