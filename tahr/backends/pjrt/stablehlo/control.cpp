// Loops and branches.

#include "tahr/backends/pjrt/stablehlo/lowerings.h"

#include "tahr/core/text.h"

namespace tahr::stablehlo {
namespace {

/// `operands`, then the index of the start of row `t` in the first of them.
Values at_row(Writer& out, Values operands, const Value& t) {
  const int rank = operands.front().type.shape.rank();
  operands.push_back(t);
  operands.insert(operands.end(), rank - 1, out.scalar(0, DType::Int32));
  return operands;
}

Value read_row(Writer& out, const Value& sequence, const Value& t) {
  const Shape& shape = sequence.type.shape;
  const Value row = out.op("dynamic_slice", at_row(out, {sequence}, t), {sequence.type.dtype, shape.with(0, 1)},
                           "slice_sizes = " + array(shape.with(0, 1)));
  return out.reshape(row, shape.from(1));
}

Value write_row(Writer& out, const Value& stack, const Value& row, const Value& t) {
  return out.op("dynamic_update_slice", at_row(out, {stack, out.reshape(row, stack.type.shape.with(0, 1))}, t),
                stack.type);
}

/// A while loop whose state is (the node's operands, its stacked outputs, a step count).
Values loop(Writer& out, const Node& node, const Values& in, const Block& step) {
  const ScanSpec& spec = node.as<ScanSpec>();
  const auto number = [&](int64_t value) { return out.scalar(static_cast<double>(value), DType::Int32); };
  const int result_count = static_cast<int>(node.types.size());
  // Where the state holds one of the node's results.
  const auto slot = [&](int result) { return result < spec.carries ? result : in.size() + result - spec.carries; };

  Values initial = in;
  for (int i = spec.carries; i < result_count; ++i) initial.push_back(out.full(node.types[i], 0));
  initial.push_back(number(0));
  const Types types = types_of(initial);

  const std::string condition = out.region(types, [&](const Values& state) {
    return Values{node.op == Op::While ? state.front() : out.compare("LT", state.back(), number(spec.length))};
  });
  const std::string body = out.region(types, [&](Values state) {
    const Value t = spec.reverse ? out.binary("subtract", number(spec.length - 1), state.back()) : state.back();
    Values arguments(state.begin(), state.begin() + std::ssize(in));
    for (int i = spec.carries; i < spec.carries + spec.sequences; ++i) arguments[i] = read_row(out, state[i], t);
    const Values results = step(arguments);
    for (int i = 0; i < result_count; ++i) {
      state[slot(i)] = i < spec.carries ? results[i] : write_row(out, state[slot(i)], results[i], t);
    }
    state.back() = out.binary("add", state.back(), number(1));
    return state;
  });

  const Values last = out.ops("while", initial, types, "", condition + ", " + body);
  Values results;
  for (int i = 0; i < result_count; ++i) results.push_back(last[slot(i)]);
  return results;
}

}  // namespace

Values control(Writer& out, const Node& node, const Values& in,
               const std::function<Values(const Graph&, const Values&)>& write) {
  const std::vector<GraphPtr> bodies = bodies_of(node);
  if (node.op != Op::Case)
    return loop(out, node, in, [&](const Values& arguments) { return write(*bodies[0], arguments); });
  const Values arguments(in.begin() + 1, in.end());
  // One branch is there to be computed again. The barrier keeps XLA from sharing it with the first time.
  if (bodies.size() == 1)
    return write(*bodies[0],
                 arguments.empty() ? arguments : out.ops("optimization_barrier", arguments, types_of(arguments)));
  std::vector<std::string> regions;
  for (const GraphPtr& body : bodies)
    regions.push_back(out.region({}, [&](const Values&) { return write(*body, arguments); }));
  return out.ops("case", {in[0]}, node.types, "", join(regions));
}

// Nothing fuses through a loop, even one that never runs. XLA on a CPU drops an optimization barrier before it fuses.
Value computed_once(Writer& out, const Value& x, const Value& never) {
  const Types types{x.type, never.type};
  const std::string condition = out.region(types, [](const Values& state) { return Values{state[1]}; });
  const std::string body = out.region(types, [&](const Values& state) {
    return Values{out.op("negate", {state[0]}, x.type), out.op("not", {state[1]}, never.type)};
  });
  return out.ops("while", {x, never}, types, "", condition + ", " + body).front();
}

}  // namespace tahr::stablehlo
