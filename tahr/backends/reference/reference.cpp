#include "tahr/backends/reference/reference.h"

#include "tahr/backends/reference/kernels.h"
#include "tahr/core/memory.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/run_control.h"

namespace tahr::reference {
namespace {

Arrays run_composite(const Node& node, const Arrays& inputs) {
  const BuildingScope building;
  Graph graph{parameters_like(node.inputs)};
  graph.results = decompose(node, graph.parameters);
  return evaluate(graph, inputs);
}

Arrays run_primitive(const Node& node, const Arrays& in) {
  require_host_memory(static_cast<double>(node.type().shape.elements()) * 3 * sizeof(double),
                      "A tensor on the reference backend");
  if (node.op == Op::Dot) return {dot(node, in)};
  if (node.op == Op::Fft) return fourier_transform(node, in);
  if (node.op == Op::Gammainc || node.op == Op::GammaincSlope) return {elementwise(node, in)};
  switch (family_of(node.op)) {
    case Family::Elementwise: return {elementwise(node, in)};
    case Family::Reduction: return {reduction(node, in)};
    case Family::Library: return factorization(node, in);
    case Family::Product:
    case Family::Pooling:
      return {array_of(window(node, {elements_of<double>(in.front()), elements_of<double>(in.back())}), node.type())};
    default: return {movement(node, in)};
  }
}

class HostBuffer : public Buffer {
 public:
  explicit HostBuffer(Array value) : value(std::move(value)) {}
  Array read() const override { return value.copy(); }

  const Array value;
};

class Interpreter : public Executable {
 public:
  explicit Interpreter(Graph graph) : graph_(std::move(graph)) {}

  Buffers run(const Buffers& arguments) override {
    Arrays values;
    for (const BufferPtr& argument : arguments) values.push_back(dynamic_cast<const HostBuffer&>(*argument).value);
    Buffers results;
    for (const Array& result : evaluate(graph_, values)) results.push_back(std::make_shared<HostBuffer>(result.copy()));
    return results;
  }

 private:
  Graph graph_;
};

class ReferenceBackend : public Backend {
 public:
  std::string name() const override { return "reference"; }
  bool has_kernel(const Node& node) const override { return family_of(node.op) == Family::Library; }

  BufferPtr upload(const Array& array, Placement placement) override {
    return std::make_shared<HostBuffer>(placement == Placement::Variable ? array.copy() : array);
  }

  std::unique_ptr<Executable> compile(const Program& program) override {
    return std::make_unique<Interpreter>(program.graph);
  }
};

}  // namespace

std::shared_ptr<Backend> make_backend() { return std::make_shared<ReferenceBackend>(); }

Arrays evaluate_node(const Node& node, const Arrays& inputs) {
  if (is_composite(node.op)) return run_composite(node, inputs);
  if (is_control(node.op)) {
    const std::vector<GraphPtr> bodies = bodies_of(node);
    return run_control(node, inputs,
                       [&](size_t body, const Arrays& arguments) { return evaluate(*bodies[body], arguments); });
  }
  const auto& [dtype, shape] = node.type();
  switch (node.op) {
    case Op::Constant: return {value_of(node.output())};
    case Op::Identity:
    case Op::StopGradient: return inputs;
    case Op::HostCall: return (*node.as<HostSpec>().function)(inputs);
    case Op::Reshape: return {inputs[0].reshape(shape)};
    case Op::Convert: return {inputs[0].astype(dtype)};
    case Op::Bitcast: return {Array::view(shape, dtype, inputs[0].bytes(), std::make_shared<Array>(inputs[0]))};
    default: return run_primitive(node, inputs);
  }
}

Arrays evaluate(const Graph& graph, const Arrays& arguments) {
  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  std::unordered_map<const Node*, int> uses;
  for (const Tensor& result : graph.results) ++uses[&result.node()];
  for (const Node* node : nodes) {
    for (const Tensor& input : node->inputs) ++uses[&input.node()];
  }

  std::unordered_map<const Node*, Arrays> values;
  for (size_t i = 0; i < arguments.size(); ++i) values[&graph.parameters[i].node()] = {arguments[i]};
  const auto consume = [&](const Tensors& tensors) {
    Arrays arrays;
    for (const Tensor& tensor : tensors) {
      arrays.push_back(values.at(&tensor.node())[tensor.index()]);
      if (--uses[&tensor.node()] == 0) values.erase(&tensor.node());
    }
    return arrays;
  };
  for (const Node* node : nodes) {
    if (node->op != Op::Parameter) values[node] = evaluate_node(*node, consume(node->inputs));
  }
  return consume(graph.results);
}

}  // namespace tahr::reference
