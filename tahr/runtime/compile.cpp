#include "tahr/runtime/compile.h"

#include <set>

#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/graph/run_control.h"
#include "tahr/runtime/devices.h"

namespace tahr {
namespace {

/// Runs a program as device stages with host calls between them. Values pass from stage to stage in numbered slots,
/// of which the first are the program's arguments. Only the last stage updates variables, so a host call that throws
/// leaves them as they were.
class SplitProgram : public Executable {
 public:
  SplitProgram(const Program& program, std::shared_ptr<Backend> backend)
      : program_(program), backend_(std::move(backend)) {
    for (const Tensor& parameter : program.graph.parameters) slot(parameter);
    assign_stages();
    // Backwards, because a stage has to give whatever the later ones take.
    for (int stage = static_cast<int>(stages_.size()) - 1; stage >= 0; --stage) compile_stage(stage);
  }

  Buffers run(const Buffers& arguments) override {
    Buffers slots = arguments;
    slots.resize(slots_.size());
    Buffers results;
    for (const Stage& stage : stages_) {
      for (const Node* call : stage.calls) run_on_host(*call, slots);
      if (!stage.executable) continue;
      Buffers inputs;
      for (const size_t input : stage.inputs) inputs.push_back(slots[input]);
      results = stage.executable->run(inputs);
      for (size_t i = 0; i < stage.outputs.size(); ++i) slots[slots_.at(stage.outputs[i])] = results[i];
    }
    return results;
  }

  std::optional<double> planned_bytes() const override {
    std::optional<double> most;
    for (const Stage& stage : stages_) {
      if (stage.executable) most = std::max(most, stage.executable->planned_bytes());
    }
    return most;
  }

 private:
  struct Stage {
    /// These run first.
    std::vector<const Node*> calls;
    std::vector<size_t> inputs;
    Tensors outputs;
    std::unique_ptr<Executable> executable;
  };

  size_t slot(const Tensor& tensor) { return slots_.try_emplace(tensor, slots_.size()).first->second; }

  void assign_stages() {
    for (const Node* node : nodes_) {
      int stage = 0;
      for (const Tensor& input : node->inputs) stage = std::max(stage, stage_of_.at(&input.node()));
      stage_of_[node] = stage += node->op == Op::HostCall ? 1 : 0;
      stages_.resize(std::max<size_t>(stages_.size(), stage + 1));
      if (node->op != Op::HostCall) continue;
      stages_[stage].calls.push_back(node);
      for (const Tensor& output : node->outputs()) slot(output);
      for (const Tensor& input : node->inputs) demand(input);
    }
  }

  /// Makes sure that the tensor's slot gets filled.
  size_t demand(const Tensor& tensor) {
    if (!slots_.contains(tensor)) stages_[stage_of_.at(&tensor.node())].outputs.push_back(tensor);
    return slot(tensor);
  }

  void compile_stage(int index) {
    Stage& stage = stages_[index];
    const bool is_last = index + 1 == std::ssize(stages_);
    const Tensors& wanted = is_last ? program_.graph.results : stage.outputs;
    if (wanted.empty()) return;

    Program part{.precision = program_.precision,
                 .name = sprint("{}_part{}", program_.name, index + 1),
                 .devices_per_row = program_.devices_per_row};
    TensorMap<Tensor> inside;
    const auto receive = [&](const Tensor& outer) {
      const size_t from = demand(outer);
      if (const auto split = program_.shardings.find(static_cast<int>(from)); split != program_.shardings.end())
        part.shardings[static_cast<int>(stage.inputs.size())] = split->second;
      stage.inputs.push_back(from);
      part.placements.push_back(from < program_.placements.size() ? program_.placements[from] : Placement::Whole);
      part.graph.parameters.push_back(inside[outer] = parameter(outer.type()));
    };
    for (size_t i = 0; is_last && i < program_.updates.size(); ++i) {
      receive(program_.graph.parameters[program_.updates[i]]);
      part.updates.push_back(static_cast<int>(i));
    }

    const auto runs_here = [&](const Node& node) {
      if (node.op == Op::Parameter || node.op == Op::HostCall) return false;
      return stage_of_.at(&node) == index || node.op == Op::Constant || node.op == Op::Broadcast;
    };
    TensorMap<bool> needed;
    for (const Tensor& tensor : wanted) needed[tensor] = true;
    const auto is_needed = [&](const Node& node) {
      return std::ranges::any_of(node.outputs(), [&](const Tensor& output) { return needed.contains(output); });
    };
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if (!runs_here(**node) || !is_needed(**node)) continue;
      for (const Tensor& input : (*node)->inputs) needed[input] = true;
    }

    const auto lookup = [&](const Tensors& tensors) {
      Tensors found;
      for (const Tensor& tensor : tensors) {
        if (!inside.contains(tensor)) receive(tensor);
        found.push_back(inside.at(tensor));
      }
      return found;
    };
    for (const Node* node : nodes_) {
      if (!runs_here(*node) || !is_needed(*node)) continue;
      for (const Tensor& copy : clone(*node, lookup(node->inputs))) inside[node->output(copy.index())] = copy;
    }
    part.graph.results = lookup(wanted);
    stage.executable = backend_->compile(part);
  }

  void run_on_host(const Node& call, Buffers& slots) const {
    Arrays inputs;
    for (const Tensor& input : call.inputs) inputs.push_back(slots[slots_.at(input)]->read());
    const Arrays outputs = (*call.as<HostSpec>().function)(inputs);
    for (const Tensor& output : call.outputs()) {
      slots[slots_.at(output)] = backend_->upload(outputs[output.index()].copy(), Placement::Whole);
    }
  }

  const Program program_;
  const std::shared_ptr<Backend> backend_;
  const std::vector<const Node*> nodes_ = ordered_nodes(program_.graph.results);
  std::unordered_map<const Node*, int> stage_of_;
  TensorMap<size_t> slots_;
  std::vector<Stage> stages_;
};

/// A node that the host runs with `function`.
Tensors as_host_call(const Node& node, Tensors inputs, std::function<Arrays(const Arrays&)> function) {
  const HostSpec spec{std::string(op_name(node.op)), std::make_shared<const decltype(function)>(std::move(function))};
  return make_node(Op::HostCall, std::move(inputs), node.types, spec);
}

/// Hands the host what the device can't run: library ops without a kernel, and loops and branches around a host op.
class HostMover {
 public:
  HostMover(const Program& program, std::shared_ptr<Backend> backend)
      : program_(program), backend_(std::move(backend)) {}

  bool needs_host(const Graph& graph) const {
    return std::ranges::any_of(ordered_nodes(graph.results), [&](const Node* node) { return needs_host(*node); });
  }

  Tensors operator()(const Node& node, Tensors inputs) const {
    if (node.op == Op::HostCall || !needs_host(node)) return clone(node, std::move(inputs));
    const Tensor copy = clone(node, parameters_like(inputs)).front();
    if (!is_control(node.op)) {
      say_once(node);
      return as_host_call(node, std::move(inputs),
                          [copy](const Arrays& in) { return evaluate_on_host(copy.node(), in); });
    }
    std::vector<std::shared_ptr<Executable>> bodies;
    for (const GraphPtr& body : bodies_of(node)) {
      const std::vector placements(body->parameters.size(), Placement::Whole);
      bodies.push_back(compile({*body, placements, {}, program_.precision, program_.name + "_body"}, backend_));
    }
    const auto run_body = [bodies, backend = backend_](size_t body, const Arrays& arguments) {
      Buffers buffers;
      for (const Array& argument : arguments) buffers.push_back(backend->upload(argument, Placement::Whole));
      Arrays results;
      for (const BufferPtr& result : bodies[body]->run(buffers)) results.push_back(result->read());
      return results;
    };
    return as_host_call(node, std::move(inputs),
                        [=](const Arrays& in) { return run_control(copy.node(), in, run_body); });
  }

 private:
  bool needs_host(const Node& node) const {
    if (family_of(node.op) == Family::Library) return !backend_->has_kernel(node);
    return node.op == Op::HostCall ||
           std::ranges::any_of(bodies_of(node), [&](const GraphPtr& body) { return needs_host(*body); });
  }

  void say_once(const Node& node) const {
    static auto& said = *new std::set<std::pair<Op, std::string>>;
    if (!said.emplace(node.op, backend_->name()).second) return;
    warn(sprint("{} can't run the op '{}'{}, so it runs on the host, and its operands travel there and back.",
                backend_->name(), op_name(node.op), node.origin.layer ? sprint(" in '{}'", node.origin.path()) : ""));
  }

  const Program& program_;
  const std::shared_ptr<Backend> backend_;
};

}  // namespace

std::vector<const Node*> host_calls(const Graph& graph) {
  std::vector<const Node*> calls;
  for (const Node* node : ordered_nodes(graph.results)) {
    if (node->op == Op::HostCall) calls.push_back(node);
    for (const GraphPtr& body : bodies_of(*node)) std::ranges::copy(host_calls(*body), std::back_inserter(calls));
  }
  return calls;
}

size_t program_bytes(const Graph& graph) {
  constexpr size_t kBytesOfNode = 4096;
  size_t bytes = 0;
  for (const Node* node : ordered_nodes(graph.results)) {
    bytes += kBytesOfNode + (node->op == Op::Constant ? node->type().byte_count() : 0);
    for (const GraphPtr& body : bodies_of(*node)) bytes += program_bytes(*body);
  }
  return bytes;
}

std::unique_ptr<Executable> compile(Program program, const std::shared_ptr<Backend>& backend) {
  program.graph =
      optimize(program.graph, [&](const Node& node) { return backend->has_kernel(node); }, evaluate_on_host);
  const HostMover mover(program, backend);
  if (!mover.needs_host(program.graph)) return backend->compile(program);
  program.graph = rewrite(program.graph, mover);
  return std::make_unique<SplitProgram>(program, backend);
}

}  // namespace tahr
