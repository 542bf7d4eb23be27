#include "tahr/cluster/cluster.h"

#include <cstring>
#include <set>

#include "tahr/cluster/exchanges.h"
#include "tahr/cluster/partition.h"
#include "tahr/core/job.h"
#include "tahr/core/log.h"
#include "tahr/core/rank_waits.h"
#include "tahr/core/text.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/devices.h"

namespace tahr::cluster {
namespace {

uint32_t mixed(uint32_t digest, std::string_view bytes) {
  return static_cast<uint32_t>(std::hash<std::string_view>()(bytes)) + digest * 1000003;
}

uint32_t mixed(uint32_t digest, const Array& array) {
  return mixed(digest, {reinterpret_cast<const char*>(array.bytes()), array.byte_count()});
}

/// Of the ops, their types and their numbers.
uint32_t digest_of(const Graph& graph, uint32_t digest = 0) {
  for (const Node* node : ordered_nodes(graph.results)) {
    digest = mixed(digest, sprint("{} {}", op_name(node->op), node->type()));
    if (node->op == Op::Constant) digest = mixed(digest, value_of(node->output()));
    for (const GraphPtr& body : bodies_of(*node)) digest = digest_of(*body, digest);
  }
  return digest;
}

/// "running 'train_step' on cpu, with 1,210 values in its variables and a batch of float32 (8, 4), int32 (8,)".
std::string purpose_of(const Program& program, const std::string& device) {
  int64_t values = 0;
  std::vector<std::string> batch;
  for (size_t i = 0; i < program.placements.size(); ++i) {
    const TensorType& type = program.graph.parameters[i].type();
    if (program.placements[i] == Placement::Variable) values += type.shape.elements();
    if (program.placements[i] == Placement::Batch) batch.push_back(type.str());
  }
  return sprint("running '{}' on {}, with {} values in its variables and a batch of {}", program.name, device,
                with_commas(values), join(batch));
}

bool has_rows(const Shape& shape, Placement placement) {
  return placement == Placement::Batch && shape.rank() > 0 && shape.elements() > 0;
}

/// What the host gave. A program's results are the rank's own backend's buffers, with nothing around them.
struct Upload : Buffer {
  /// Of a batch, this rank may have read only its own rows.
  Array read() const override {
    if (!batch) return own->read();
    const Array mine = batch.rows(rows.begin, rows.end);
    std::string share(reinterpret_cast<const char*>(mine.bytes()), mine.byte_count());
    share.resize(batch.byte_count() / batch.shape()[0] * most_rows);
    const Array whole = Array::empty(batch.shape(), batch.dtype());
    std::memcpy(whole.bytes(), job::gather("reading a batch back", share).data(), whole.byte_count());
    return whole;
  }

  Sharding sharding() const override { return own->sharding(); }

  BufferPtr own;
  Array batch;
  job::Rows rows;
  /// That any rank has.
  int64_t most_rows = 0;
  /// Of a variable's value.
  uint32_t digest = 0;
};

struct SharedProgram : Executable {
  Buffers run(const Buffers& arguments) override {
    Buffers unwrapped = arguments;
    uint32_t variables = 0;
    for (BufferPtr& argument : unwrapped) {
      const auto upload = std::dynamic_pointer_cast<Upload>(argument);
      if (!upload) continue;
      variables = variables * 31 + upload->digest;
      argument = upload->own;
    }
    if (purpose.empty()) return own->run(unwrapped);
    const auto turn = job::take_turn();
    require_same_start(variables);
    try {
      Buffers results = own->run(unwrapped);
      results.resize(result_count);
      return results;
    } catch (const std::exception& error) {
      job::abort_job(sprint("Rank {} failed in the middle of a step, and the job ends: {}", job::rank(), error.what()));
    }
  }

  std::optional<double> planned_bytes() const override { return own->planned_bytes(); }

  void require_same_start(uint32_t variables) const {
    const std::vector<int64_t> all = job::meet(purpose, static_cast<int64_t>(uint64_t{digest} << 32 | variables));
    const auto other = std::ranges::find_if(all, [&](int64_t each) { return each != all[0]; });
    if (other == all.end()) return;
    if (*other >> 32 != all[0] >> 32) {
      fail("Ranks 0 and {} are both {}, and their models, losses, metrics or optimizers differ. Give all the same.",
           other - all.begin(), purpose);
    }
    fail(
        "Ranks 0 and {} are both {}, and those values differ. Give every rank the same seeds and files, and a backup "
        "folder that all of them can read.",
        other - all.begin(), purpose);
  }

  std::unique_ptr<Executable> own;
  size_t result_count = 0;
  /// Empty for a program with no batch, which each rank runs by itself.
  std::string purpose;
  uint32_t digest = 0;
  Traffic traffic;
};

class ClusterBackend : public Backend {
 public:
  ClusterBackend(std::shared_ptr<Backend> own, bool runs_host_calls)
      : own_(std::move(own)), runs_host_calls_(runs_host_calls) {}

  std::string name() const override { return own_->name(); }
  std::string description() const override { return sprint("{} ranks of {}", job::size(), own_->description()); }
  int device_count() const override { return own_->device_count() * (own_->spans_job() ? 1 : job::size()); }
  bool spans_job() const override { return true; }
  std::vector<std::shared_ptr<Backend>> single_devices() override {
    const std::vector<std::shared_ptr<Backend>> parts = own_->single_devices();
    return parts.empty() ? std::vector{own_} : parts;
  }
  bool has_kernel(const Node& composite) const override { return own_->has_kernel(composite); }

  BufferPtr upload(const Array& array, Placement placement) override {
    if (placement == Placement::Variable) return upload_split(array, {});
    const auto upload = std::make_shared<Upload>();
    Array own = array;
    if (has_rows(array.shape(), placement)) {
      upload->batch = array;
      upload->rows = job::own_rows(array.shape()[0], device_count());
      upload->most_rows = (array.shape()[0] + device_count() - 1) / device_count() * (device_count() / job::size());
      if (!own_->spans_job()) own = array.rows(upload->rows.begin, upload->rows.end);
    }
    upload->own = own_->upload(own, placement);
    return upload;
  }

  BufferPtr upload_split(const Array& array, const Sharding& sharding) override {
    const auto upload = std::make_shared<Upload>();
    upload->digest = mixed(0, array);
    upload->own = own_->upload_split(array, sharding);
    return upload;
  }

  std::unique_ptr<Executable> compile(const Program& program) override {
    auto shared = std::make_unique<SharedProgram>();
    std::vector<Holding> holdings;
    for (const Tensor& parameter : program.graph.parameters) {
      const bool is_split = has_rows(parameter.shape(), program.placements[holdings.size()]);
      holdings.push_back(is_split ? Holding{Split{0, parameter.size(0)}} : Holding());
    }
    if (!std::ranges::all_of(holdings, &Holding::is_whole)) {
      shared->purpose = purpose_of(program, name());
      shared->digest = digest_of(program.graph);
      shared->result_count = program.graph.results.size();
    }
    shared->own = shared->purpose.empty() || own_->spans_job() ? own_->compile(program)
                                                               : compile_share(program, holdings, shared->traffic);
    return shared;
  }

 private:
  std::unique_ptr<Executable> compile_share(Program program, const std::vector<Holding>& holdings, Traffic& traffic) {
    const Partition part = partition(program.graph, holdings, Shares(device_count()));
    warn_of(part.bottlenecks);
    const Schedule schedule = schedule_exchanges(part.graph);
    traffic = {schedule.exchanges, schedule.bytes};
    program.graph = schedule.graph;
    if (!runs_host_calls_) return tahr::compile(program, own_);
    // Again, because a share may be too small for a kernel that suits the whole batch.
    program.graph = optimize(program.graph, [&](const Node& node) { return has_kernel(node); }, evaluate_on_host);
    return own_->compile(program);
  }

  void warn_of(const std::vector<const Node*>& bottlenecks) {
    for (const Node* node : bottlenecks) {
      const std::string layer(node->origin.path());
      if (!warned_of_.insert(layer).second) continue;
      warn(
          sprint("The op '{}'{} mixes the rows of a batch, so every rank computes it whole. More ranks won't speed up "
                 "that part of the step.",
                 op_name(node->op), layer.empty() ? "" : sprint(" in '{}'", layer)));
    }
  }

  const std::shared_ptr<Backend> own_;
  const bool runs_host_calls_;
  std::set<std::string> warned_of_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(std::shared_ptr<Backend> own, bool runs_host_calls) {
  return std::make_shared<ClusterBackend>(std::move(own), runs_host_calls);
}

Traffic traffic_of(const Executable& executable) { return dynamic_cast<const SharedProgram&>(executable).traffic; }

}  // namespace tahr::cluster
