#include "tahr/graph/ops/scan.h"

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/bodies.h"
#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

int64_t scan_length(const Tensors& sequences, int64_t length) {
  for (const Tensor& sequence : sequences) {
    if (length < 0 && sequence.rank() > 0) length = sequence.size(0);
    if (sequence.rank() == 0 || sequence.size(0) != length) {
      fail("scan needs sequences with the same first axis, and one has the shape {}.", sequence.shape());
    }
  }
  if (length < 0) fail("scan needs a sequence, or a length.");
  return length;
}

/// The carries that each step of a scan began with, stacked.
Tensors carry_history(const Node& node) {
  const ScanSpec& spec = node.as<ScanSpec>();
  const Tensors& results = spec.body->results;
  Tensors history;
  for (int i = 0; i < spec.carries; ++i) {
    const auto found = std::find_if(results.begin() + spec.carries, results.end(),
                                    [&](const Tensor& result) { return result.same_as(spec.body->parameters[i]); });
    if (found == results.end()) fail<Error>("A scan that has been through the passes can't be differentiated.");
    history.push_back(node.output(static_cast<int>(found - results.begin())));
  }
  return history;
}

/// A scan in the other direction, which recomputes each step from its carries and pulls the cotangents back through it.
Tensors scan_gradient(const Backprop& step) {
  const Node& node = step.node;
  const ScanSpec& spec = node.as<ScanSpec>();
  const size_t carry_count = spec.carries;
  const size_t row_count = carry_count + spec.sequences;

  // Positions among the node's operands, and then among its results.
  std::vector<size_t> carried;
  std::vector<size_t> stacked;
  std::vector<size_t> seeded;
  Tensors initial;
  Tensors sequences = joined(carry_history(node), part(node.inputs, carry_count, row_count));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i < carry_count ? !is_float(step.x(i).dtype()) : !step.needed[i]) continue;
    if (i >= carry_count && i < row_count) {
      stacked.push_back(i);
    } else {
      carried.push_back(i);
      initial.push_back(or_zeros(i < carry_count ? step.cotangents[i] : Tensor(), step.x(i)));
    }
  }
  for (size_t i = carry_count; i < node.types.size(); ++i) {
    if (!step.cotangents[i].defined()) continue;
    seeded.push_back(i);
    sequences.push_back(step.cotangents[i]);
  }

  const auto backward = [&](const Tensors& carries, const Tensors& rows) {
    const Tensors arguments = detached(joined(part(rows, 0, row_count), part(node.inputs, row_count)));
    const Tensors results = inline_graph(*spec.body, arguments);

    Tensors cotangents(results.size());
    for (size_t i = 0; i < carried.size() && carried[i] < carry_count; ++i) cotangents[carried[i]] = carries[i];
    for (size_t i = 0; i < seeded.size(); ++i) cotangents[seeded[i]] = rows[row_count + i];
    Tensors wanted;
    for (const size_t i : carried) wanted.push_back(arguments[i]);
    for (const size_t i : stacked) wanted.push_back(arguments[i]);
    const Tensors gradients = vjp(results, cotangents, wanted);

    ScanResult next;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Tensor gradient = or_zeros(gradients[i], wanted[i]);
      if (i >= carried.size()) {
        next.outputs.push_back(gradient);
      } else {
        next.carries.push_back(carried[i] < carry_count ? gradient : carries[i] + gradient);
      }
    }
    return next;
  };
  const ScanResult pulled = pure_scan(backward, initial, sequences, {.reverse = !spec.reverse, .length = spec.length});

  Tensors gradients(node.inputs.size());
  for (size_t i = 0; i < carried.size(); ++i) gradients[carried[i]] = pulled.carries[i];
  for (size_t i = 0; i < stacked.size(); ++i) gradients[stacked[i]] = pulled.outputs[i];
  return gradients;
}

Tensors make_loop(Op op, const TracedBody& body, const Tensors& operands, const Tensors& stacked, ScanSpec spec) {
  std::vector<TensorType> types = types_of(body.carries);
  for (const Tensor& row : stacked) types.push_back({row.dtype(), Shape{spec.length} + row.shape()});
  BodyCloser closer(joined(body.carries, body.rows), body.first_id, true);
  const Tensors results = closer.close(joined(body.results.carries, stacked));
  spec.body = std::make_shared<const Graph>(Graph{closer.parameters, results});
  spec.carries = static_cast<int>(body.carries.size());
  spec.sequences = static_cast<int>(body.rows.size());
  return types.empty() ? Tensors() : make_node(op, joined(operands, closer.captured), types, spec);
}

}  // namespace

/// [ScanSpec]
TAHR_PRIMITIVE(Scan){Family::Control, scan_gradient};

/// [ScanSpec]
TAHR_PRIMITIVE(While){
    Family::Control,
    [](const Backprop& step) -> Tensors {
      fail(
          "{}: a gradient can't pass through a while_loop, whose number of turns isn't known. Use "
          "scan, or fori_loop with fixed bounds, or apply stop_gradient to its results.",
          step.node.origin.layer ? step.node.origin.path() : "grad");
    },
};

TracedBody TracedBody::of(const ScanBody& body, const Tensors& carries, const Tensors& sequences) {
  if (any_symbolic(carries) || any_symbolic(sequences))
    fail("A loop can't take an Input's descendants. Call it inside a layer's call.");
  TracedBody traced{next_node_id(), parameters_like(carries)};
  for (const Tensor& sequence : sequences)
    traced.rows.push_back(parameter({sequence.dtype(), sequence.shape().from(1)}));
  traced.results = body(traced.carries, traced.rows);
  Tensors& next = traced.results.carries;
  if (next.size() != carries.size()) {
    fail("A loop's body must return as many carries as it takes, {}, and returned {}.", carries.size(), next.size());
  }
  for (size_t i = 0; i < carries.size(); ++i) {
    if (bare_number(next[i])) next[i] = promote({next[i], traced.carries[i]})[0];
    if (next[i].type() == carries[i].type()) continue;
    fail("A loop's carry {} must keep its type, {}, and the body returned {}.", i, carries[i].type(), next[i].type());
  }
  return traced;
}

ScanResult make_scan(const TracedBody& body, const Tensors& carries, const Tensors& sequences, ScanOptions options) {
  const int64_t length = scan_length(sequences, options.length);
  const Tensors& outputs = body.results.outputs;
  if (length == 0) {
    ScanResult unchanged{carries};
    for (const Tensor& row : outputs) unchanged.outputs.push_back(ops::zeros(Shape{0} + row.shape(), row.dtype()));
    return unchanged;
  }
  // The incoming carries are stacked too, for the gradient. A pass drops them when nothing uses them.
  const Tensors results = make_loop(Op::Scan, body, joined(carries, sequences), joined(outputs, body.carries),
                                    {.length = length, .reverse = options.reverse});
  return {part(results, 0, carries.size()), part(results, carries.size(), carries.size() + outputs.size())};
}

Tensors make_while(const TracedBody& body, const Tensors& carries) {
  return make_loop(Op::While, body, carries, {}, {});
}

}  // namespace tahr
