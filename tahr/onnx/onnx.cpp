#include "tahr/onnx/onnx.h"

#include <algorithm>
#include <numeric>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/ops/recurrence.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/onnx/lowering.h"

namespace tahr::onnx {
namespace {

using portable::OpenFunction;
using portable::Variant;

/// A protocol buffer can't be larger.
constexpr size_t kMostModelBytes = INT32_MAX;

bool is_random_state(const TensorType& type) { return type == TensorType{DType::UInt32, {2}}; }

/// Whether the bits differ from run to run. Those of a fixed seed are part of the model, and are computed exactly.
bool is_noise(const Node& bits, const Graph& graph) {
  Tensors advanced;
  std::ranges::copy_if(graph.results, std::back_inserter(advanced),
                       [](const Tensor& x) { return is_random_state(x.type()); });
  const std::vector<const Node*> states = ordered_nodes(advanced);
  return std::ranges::any_of(ordered_nodes(bits.inputs), [&](const Node* source) {
    const bool is_in_body =
        std::ranges::none_of(graph.parameters, [&](const Tensor& x) { return &x.node() == source; });
    return source->op == Op::Parameter && (is_in_body ? !advanced.empty() : std::ranges::count(states, source) > 0);
  });
}

bool has_operator(const Node& node, const Graph& graph) {
  if (node.op == Op::RandomBits) return is_noise(node, graph);
  if (node.op == Op::Softmax || node.op == Op::LayerNorm) return true;
  return node.op == Op::Recurrence && node.type().dtype != DType::Float64 &&
         !is_present(node.inputs[recurrence::kInputDropout]) && !is_present(node.inputs[recurrence::kStateDropout]);
}

std::string all_of(Builder& out, const Names& conditions) {
  std::string all = out.constant(Array::full({1}, 1, DType::Bool));
  for (const std::string& condition : conditions) all = out.op("And", {all, condition});
  return out.op("Squeeze", {all});
}

/// What the inputs' sizes must meet for the variant, beyond the `declared` types.
Names conditions_of(Builder& out, const Variant& variant, const std::vector<TensorType>& declared) {
  Names conditions;
  for (const auto& [size, least, most] : variant.ranges) {
    if (least > 1) conditions.push_back(out.op("GreaterOrEqual", {out.sizes({size}), out.ints({least})}));
    if (most < INT64_MAX) conditions.push_back(out.op("LessOrEqual", {out.sizes({size}), out.ints({most})}));
  }
  for (int64_t i = 0; const OpenType& type : variant.argument_types()) {
    for (int64_t axis = 0; axis < std::ssize(type.sizes); ++axis) {
      if (type.sizes[axis].is_term || declared[i].shape[axis] != kAnySize) continue;
      const Attributes which{Attribute::of("start", axis), Attribute::of("end", axis + 1)};
      conditions.push_back(
          out.op("Equal", {out.op("Shape", {out.document().arguments[i]}, which), out.sizes({type.sizes[axis]})}));
    }
    ++i;
  }
  return conditions;
}

/// tahr refuses an id outside its table, and so does the file.
std::string with_ids_checked(Builder& out, const std::string& x, DType dtype, const Variant::Check& check, Value& ids) {
  const std::string all = out.cast(whole_form(out, ids), DType::Int64);
  const Attribute dropped = Attribute::of("keepdims", 0);
  const Size least = check.check.wraps ? out.derived(Term::Sub, {0}, check.limit) : Size{0};
  const std::string holds =
      out.op("And", {out.op("GreaterOrEqual", {out.op("ReduceMin", {all}, {dropped}), out.size(least)}),
                     out.op("Less", {out.op("ReduceMax", {all}, {dropped}), out.size(check.limit)})});
  out.document().layer = check.origin;
  return out.guarded(x, dtype, holds, sprint("{} out of range", check.check.noun));
}

Names outputs_of(Builder& out, const Variant& variant) {
  for (const int updated : variant.updates) {
    const Variable& variable = variant.variables[updated];
    if (is_random_state(variable.type())) continue;
    fail(
        "Each prediction changes its variable '{}', and an ONNX model has no state. Make the state an input and an "
        "output.",
        variable.path());
  }
  Values arguments;
  for (const Variable& variable : variant.variables)
    arguments.push_back(std::make_shared<Value>(variant.graph.parameters[arguments.size()], "", "", variable.array()));
  for (const std::string& name : out.document().arguments)
    arguments.push_back(named_value(variant.graph.parameters[arguments.size()], name));
  std::vector<size_t> wanted(variant.graph.results.size() - variant.updates.size());
  std::iota(wanted.begin(), wanted.end(), variant.updates.size());
  const Values results = lower(out, variant.graph, arguments, wanted);
  Names names;
  while (names.size() < variant.output_names.size()) names.push_back(whole_form(out, *results[names.size()]));
  for (size_t i = 0; i < variant.checks.size(); ++i) {
    if (variant.checks[i].check.ignored) continue;
    names[0] = with_ids_checked(out, names[0], results[0]->type.dtype, variant.checks[i], *results[names.size() + i]);
  }
  return names;
}

/// The variants from `first` on, of which the first that takes the inputs runs. Gives the graph's nodes and results.
std::pair<Builder, Names> choice_from(Document& document, std::vector<Variant>& variants, size_t first,
                                      const OpenFunction& function) {
  Variant& variant = variants[first];
  Builder out(document, variant.terms);
  const Names conditions = conditions_of(out, variant, function.argument_types());
  if (first + 1 == variants.size()) {
    Names results = outputs_of(out, variant);
    document.layer.clear();
    if (!conditions.empty()) {
      results[0] = out.guarded(results[0], function.output_types()[0].dtype, all_of(out, conditions),
                               "the inputs' shapes must be " + function.str());
    }
    return {out, results};
  }
  std::vector<OpenType> types;
  for (const TensorType& type : function.output_types())
    types.push_back({type.dtype, SizeList(type.shape.size(), {0, true})});
  const std::string is_this = all_of(out, conditions);
  Builder chosen = out.inner();
  const Names results = outputs_of(chosen, variant);
  auto [others, alternatives] = choice_from(document, variants, first + 1, function);
  const Names outputs = out.ops("If", {is_this}, results.size(),
                                {Attribute::graph("then_branch", chosen.finish("", results, types)),
                                 Attribute::graph("else_branch", others.finish("", alternatives, types))});
  return {out, outputs};
}

/// Axes that have one size have one name.
class AxisNames {
 public:
  /// Where there are several variants, only the rows are sure to agree.
  explicit AxisNames(bool is_only_variant) : is_only_variant_(is_only_variant) {}

  std::vector<Dimension> of(const OpenType& type, const Shape& declared, const std::string& owner, bool is_input) {
    std::vector<Dimension> shape(declared.begin(), declared.end());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (declared[axis] != kAnySize) continue;
      const Size size = type.sizes[axis];
      const bool is_batch = is_input && axis == 0 && names_.empty();
      const std::string name = is_batch ? "batch" : sprint("{}_axis_{}", owner, axis);
      shape[axis] =
          size.is_term && (is_only_variant_ || axis == 0) ? names_.try_emplace(size, name).first->second : name;
    }
    return shape;
  }

 private:
  bool is_only_variant_;
  std::map<Size, std::string> names_;
};

}  // namespace

Graph prepare(const Graph& graph) {
  return prune_scans(decompose_composites(graph, [&](const Node& node) { return has_operator(node, graph); }));
}

std::string write(const OpenFunction& function, const std::string& name, const Names& inputs, Names outputs) {
  Document document{inputs};
  std::vector<Variant> variants = function.variants;
  auto [out, results] = choice_from(document, variants, 0, function);

  std::string ends;
  AxisNames axes(variants.size() == 1);
  const std::vector<TensorType> input_types = function.argument_types();
  for (size_t i = 0; const OpenType& type : variants[0].argument_types()) {
    ends += input_field(inputs[i], type.dtype, axes.of(type, input_types[i].shape, inputs[i], true));
    ++i;
  }
  const std::vector<TensorType> output_types = function.output_types();
  for (size_t i = 0; const OpenType& type : variants[0].output_types()) {
    while (std::ranges::count(inputs, outputs[i]) + std::ranges::count(outputs, outputs[i]) > 1)
      outputs[i] += "_output";
    out.rename(results[i], outputs[i]);
    ends += output_field(outputs[i], type.dtype, axes.of(type, output_types[i].shape, outputs[i], false));
    ++i;
  }
  if (const size_t bytes = document.initializers.size() + out.nodes().size(); bytes > kMostModelBytes - (1 << 20)) {
    fail("It takes {}, and an ONNX file holds at most 2 GiB. Export it as .keras or .mlir.",
         human_bytes(static_cast<double>(bytes)));
  }
  return model_message(out.nodes() + name_field(name) + std::move(document.initializers) + ends);
}

}  // namespace tahr::onnx
