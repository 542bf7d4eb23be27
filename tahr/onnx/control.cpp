// Loops and branches. Their graphs use what doesn't change by its name outside.

#include <numeric>

#include "tahr/onnx/lowering.h"

namespace tahr::onnx {
namespace {

Names body_results(Builder& out, const OpenGraph& body, const Values& arguments) {
  std::vector<size_t> all(body.results.size());
  std::iota(all.begin(), all.end(), 0);
  Names names;
  for (const auto& result : lower(out, body, arguments, all)) names.push_back(whole_form(out, *result));
  return names;
}

/// Copies, so that nothing that is made inside a graph is remembered outside it.
Values operands_from(const Lowering& step, size_t first) {
  Values values;
  for (size_t i = first; i < step.in.size(); ++i) {
    if (!step.in[i]->data) step.x(i);
    values.push_back(std::make_shared<Value>(*step.in[i]));
  }
  return values;
}

Names branches_from(Builder& out, const Lowering& step, const std::string& index, size_t first) {
  if (first + 1 == step.node.bodies.size()) return body_results(out, step.node.bodies[first], operands_from(step, 1));
  const std::string is_this = out.op("Equal", {index, out.number(static_cast<double>(first), DType::Int32)});
  Builder chosen = out.inner();
  Builder others = out.inner();
  const Names results = body_results(chosen, step.node.bodies[first], operands_from(step, 1));
  const Names alternatives = branches_from(others, step, index, first + 1);
  return out.ops("If", {is_this}, results.size(),
                 {Attribute::graph("then_branch", chosen.finish("", results, step.node.types)),
                  Attribute::graph("else_branch", others.finish("", alternatives, step.node.types))});
}

Names loop(const Lowering& step) {
  Builder& out = step.out;
  const OpenGraph& body = step.node.bodies[0];
  const auto carries = static_cast<size_t>(step.numbers(0, 1)[0]);
  const size_t rows_end = carries + step.numbers(1, 2)[0];
  const Size length = step.node.numbers[2];
  const bool reverse = step.numbers(3)[0] != 0;
  const bool is_while = step.node.op == Op::While;
  Names operands{is_while ? "" : out.size(length), is_while ? step.x() : out.number(1, DType::Bool)};
  for (size_t i = 0; i < carries; ++i) operands.push_back(step.x(i));
  Values arguments = operands_from(step, 0);

  Builder inside = out.inner();
  const std::string turn = out.fresh_name("turn");
  const std::string goes_on = out.fresh_name("goes_on");
  std::string inputs = input_field(turn, DType::Int64, {}) + input_field(goes_on, DType::Bool, {});
  // A negative index counts from the end.
  const std::string row = reverse ? inside.op("Sub", {inside.number(-1, DType::Int64), turn}) : turn;
  for (size_t i = 0; i < rows_end; ++i) {
    const OpenType& type = body.parameters[i];
    const std::string name = i < carries ? out.fresh_name("carry") : inside.op("Gather", {step.x(i), row});
    if (i < carries) inputs += input_field(name, type.dtype, dimensions_of(type));
    arguments[i] = named_value(type, name);
  }
  Names results = body_results(inside, body, arguments);
  std::vector<OpenType> types = step.node.types;
  for (size_t i = carries; i < types.size(); ++i) types[i].sizes.erase(types[i].sizes.begin());
  results.insert(results.begin(), is_while ? results[0] : goes_on);
  types.insert(types.begin(), OpenType{DType::Bool});

  results = out.ops("Loop", operands, step.node.types.size(),
                    {Attribute::graph("body", inside.finish(inputs, results, types))});
  for (size_t i = carries; reverse && i < results.size(); ++i) results[i] = out.flip(results[i], {0});
  return results;
}

}  // namespace

Names control(const Lowering& step) {
  if (step.node.op != Op::Case) return loop(step);
  // Before any inner graph is begun.
  operands_from(step, 0);
  return branches_from(step.out, step, step.x(), 0);
}

}  // namespace tahr::onnx
