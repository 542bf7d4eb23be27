#include "tahr/core/text.h"
#include "tahr/graph/primitive.h"

namespace tahr {

/// [SymbolSpec] A tensor of a model's description. No backend sees one.
TAHR_PRIMITIVE(Symbol){Family::Source};

/// An argument of a graph.
TAHR_PRIMITIVE(Parameter){Family::Source};

/// [Literal]
TAHR_PRIMITIVE(Constant){Family::Source};

/// [HostSpec] The runtime splits programs around these. Only `cluster` gives the CPU backend one.
TAHR_PRIMITIVE(HostCall){
    Family::Host,
    [](const Backprop& step) -> Tensors {
      fail(
          "{}: a gradient can't pass through the host op '{}', because tahr can't see inside its function. Apply "
          "stop_gradient to its inputs, freeze the layers before it, or write it with tahr's ops.",
          step.node.origin.layer ? step.node.origin.path() : "grad", step.node.as<HostSpec>().name);
    },
};

std::string_view op_name(Op op) { return kPrimitives[static_cast<size_t>(op)].name; }

Family family_of(Op op) { return rules_of(op).family; }

Tensors decompose(const Node& composite, const Tensors& inputs) {
  return rules_of(composite.op).decomposition(composite, inputs);
}

}  // namespace tahr
