#include "tahr/onnx/lowering.h"

#include <algorithm>
#include <numeric>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"

namespace tahr::onnx {
namespace {

using portable::Sizes;

bool is_fixed(const OpenType& type) { return std::ranges::none_of(type.sizes, &Size::is_term); }

std::vector<bool> needed_nodes(const OpenGraph& graph, const std::vector<size_t>& results) {
  size_t end = graph.parameters.size();
  for (const OpenNode& node : graph.nodes) end += node.types.size();
  std::vector<bool> is_used(end);
  for (const size_t result : results) is_used[graph.results[result]] = true;
  std::vector<bool> needed(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const OpenNode& node = graph.nodes[i];
    for (size_t count = 0; count < node.types.size(); ++count) needed[i] = is_used[--end] || needed[i];
    // The runtime draws its own numbers.
    if (!needed[i] || node.op == Op::RandomBits) continue;
    for (const size_t input : node.inputs) is_used[input] = true;
  }
  return needed;
}

std::string positions(Builder& out, Size count) {
  return out.op("Range", {out.number(0, DType::Int64), out.size(count), out.number(1, DType::Int64)});
}

std::vector<int64_t> axes_but(const std::vector<int64_t>& kept, const OpenType& type) {
  const AxisList others = other_axes({kept.begin(), kept.end()}, static_cast<int>(type.sizes.size()));
  return {others.begin(), others.end()};
}

Value computed_constant(const Lowering& step) {
  Builder& out = step.out;
  const OpenType& type = step.type();
  Names parts;
  for (const portable::Real& real : step.node.reals) parts.push_back(out.real(real));
  if (step.node.is_ramp) {
    Size count{1};
    for (const Size size : type.sizes) count = out.derived(Term::Mul, size, count);
    const std::string steps = out.op("Mul", {out.cast(positions(out, count), DType::Float64), parts[1]});
    return *named_value(type, out.reshape(out.cast(out.op("Add", {steps, parts[0]}), type.dtype), type.sizes));
  }
  if (parts.size() == 1)
    return type.sizes.empty() ? *named_value(type, out.cast(parts[0], type.dtype))
                              : Value{type, out.cast(parts[0], type.dtype)};
  for (std::string& part : parts) part = out.unsqueeze(part, {0});
  const std::string joined = out.op("Concat", parts, {Attribute::of("axis", 0)});
  return *named_value(type, out.reshape(out.cast(joined, type.dtype), type.sizes));
}

std::string product(const Lowering& step) {
  std::vector<int64_t> swapped(step.sizes().size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  const auto factor = [&](size_t i) {
    return step.numbers()[i] != 0 ? step.out.transpose(step.x(i), swapped) : step.x(i);
  };
  return step.out.op("MatMul", {factor(0), factor(1)});
}

std::string composite(const Lowering& step) {
  Builder& out = step.out;
  switch (step.node.op) {
    case Op::Softmax: return out.op("Softmax", {step.x()});
    case Op::LayerNorm:
      if (step.node.reals[0].scale != 0) step.refuse();
      return out.op("LayerNormalization", {step.x(), step.x(1), step.x(2)},
                    {Attribute::real("epsilon", step.node.reals[0].offset)});
    case Op::RandomBits: {
      const std::string like = out.op("ConstantOfShape", {out.sizes(step.type().sizes)});
      const std::string uniform =
          out.op("RandomUniformLike", {like}, {Attribute::of("dtype", type_number(DType::Float64))});
      return out.cast(out.op("Mul", {uniform, out.number(UINT32_MAX, DType::Float64)}), DType::UInt32);
    }
    default: step.refuse();
  }
}

/// Weights that are only cast or reshaped stay weights.
Array folded(const Lowering& step) {
  const Op op = step.node.op;
  const bool keeps = op == Op::Reshape || (op == Op::Convert && is_float(step.type().dtype));
  if (op == Op::Constant) return step.node.value;
  if (!keeps || !step.in[0]->data || !is_fixed(step.type())) return {};
  return step.in[0]->data.astype(computed_as(step.type().dtype)).reshape(Sizes({}, {})(step.type()).shape);
}

Value single(const Lowering& step) {
  Builder& out = step.out;
  const OpenType& type = step.type();
  const Op op = step.node.op;
  if (const Array data = folded(step)) return {type, "", "", data};
  if (op == Op::Constant) return computed_constant(step);
  if (op == Op::Iota) {
    const std::string ramp = out.cast(positions(out, type.sizes[step.numbers()[0]]), DType::Int32);
    return {type, out.unsqueeze(ramp, axes_but(step.numbers(), type))};
  }
  if (op == Op::Broadcast) {
    // Leading axes broadcast by themselves.
    const std::vector<int64_t> axes = step.numbers();
    const bool is_trailing = axes.empty() || axes[0] + std::ssize(axes) == std::ssize(type.sizes);
    return {type, is_trailing ? step.small() : out.unsqueeze(step.x(), axes_but(axes, type))};
  }
  switch (family_of(op)) {
    case Family::Elementwise: {
      const std::string result = elementwise(step);
      const auto is_whole = [](const auto& operand) { return operand->small == operand->whole; };
      return {type, result, std::ranges::any_of(step.in, is_whole) ? result : ""};
    }
    case Family::Movement: return *named_value(type, movement(step));
    case Family::Reduction: return *named_value(type, reduction(step));
    case Family::Product:
    case Family::Pooling: return *named_value(type, op == Op::Dot ? product(step) : window(step));
    default: return *named_value(type, composite(step));
  }
}

Values results_of(const Lowering& step) {
  const Op op = step.node.op;
  if (op == Op::Identity || op == Op::StopGradient) return step.in;
  if (!is_control(op) && op != Op::Recurrence) return {std::make_shared<Value>(single(step))};
  Values values;
  for (const std::string& name : is_control(op) ? control(step) : recurrent_layer(step))
    values.push_back(named_value(step.node.types[values.size()], name));
  return values;
}

}  // namespace

std::shared_ptr<Value> named_value(const OpenType& type, const std::string& name) {
  return std::make_shared<Value>(type, name, name);
}

std::string whole_form(Builder& out, Value& value) {
  if (value.whole.empty() && value.data) value.small = value.whole = out.constant(value.data);
  if (value.whole.empty()) value.whole = out.op("Expand", {value.small, out.sizes(value.type.sizes)});
  return value.whole;
}

Values lower(Builder& out, const OpenGraph& graph, Values arguments, const std::vector<size_t>& results) {
  Values values = std::move(arguments);
  const std::vector<bool> needed = needed_nodes(graph, results);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const OpenNode& node = graph.nodes[i];
    Lowering step{out, node};
    for (const size_t input : node.inputs) step.in.push_back(values[input]);
    if (!node.origin.empty()) out.document().layer = node.origin;
    std::ranges::copy(needed[i] ? results_of(step) : Values(node.types.size()), std::back_inserter(values));
  }
  Values found;
  for (const size_t result : results) found.push_back(values[graph.results[result]]);
  return found;
}

std::string Lowering::small(size_t index) const { return in[index]->small.empty() ? x(index) : in[index]->small; }

std::vector<int64_t> Lowering::numbers(size_t begin, size_t end) const {
  std::vector<int64_t> fixed;
  for (size_t i = begin; i < std::min(end, node.numbers.size()); ++i) {
    if (node.numbers[i].is_term) refuse();
    fixed.push_back(node.numbers[i].value);
  }
  return fixed;
}

std::string Lowering::arranged(size_t index, const std::function<Tensor(const Tensor&)>& change) const {
  if (in[index]->data) return out.constant(change(constant(in[index]->data)).array());
  if (!is_fixed(in[index]->type)) refuse();
  const Tensor operand = parameter(Sizes({}, {})(in[index]->type));
  return whole_form(out, *lower(out, portable::record({{operand}, {change(operand)}}, ""), {in[index]}, {0}).front());
}

void Lowering::refuse() const {
  fail("The op '{}'{} has no form in ONNX. Write that layer with other ops, or export the model as .keras or .mlir.",
       op_name(node.op), node.origin.empty() ? "" : sprint(" of the layer '{}'", node.origin));
}

}  // namespace tahr::onnx
