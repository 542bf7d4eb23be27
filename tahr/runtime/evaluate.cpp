#include "tahr/runtime/evaluate.h"

#include <ostream>

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/runtime/compile.h"

namespace tahr {

bool has_value(const Tensor& tensor) {
  return std::ranges::none_of(ordered_nodes({tensor}),
                              [](const Node* node) { return node->op == Op::Parameter || node->op == Op::Symbol; });
}

Arrays evaluate(const Tensors& tensors) {
  Arrays values;
  if (std::ranges::all_of(tensors, [](const Tensor& tensor) { return tensor.node().op == Op::Constant; })) {
    for (const Tensor& tensor : tensors) values.push_back(tensor.node().as<Literal>().value);
    return values;
  }
  if (!std::ranges::all_of(tensors, has_value)) {
    fail(
        "This tensor has no value to read: it describes a model, or stands for every run of a step. To look at it, "
        "return it from the model or the jit function. To choose between values, use ops::where.");
  }

  const EngineLock lock;
  // Data goes in as arguments, which keeps the program small and the same for all data of one shape.
  const Strategy strategy = Strategy::current();
  Program program{.precision = strategy.precision(), .name = "evaluate"};
  Buffers arguments;
  program.graph.results = inline_graph({{}, tensors}, {}, [&](const Node& node, Tensors inputs) {
    if (node.op != Op::Constant || node.type().shape.rank() == 0) return clone(node, std::move(inputs));
    program.graph.parameters.push_back(parameter(node.type()));
    program.placements.push_back(Placement::Whole);
    arguments.push_back(strategy.backend()->upload(node.as<Literal>().value, Placement::Whole));
    return Tensors{program.graph.parameters.back()};
  });
  for (const BufferPtr& result : compile(program, strategy.backend())->run(arguments)) values.push_back(result->read());
  return values;
}

Array Tensor::array() const { return evaluate({*this}).front(); }

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (!tensor.defined()) return out << "<undefined tensor>";
  return has_value(tensor) ? out << tensor.array() : out << sprint("<tensor {}>", tensor.type());
}

}  // namespace tahr
