#include "tahr/backends/pjrt/stablehlo/module.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tahr/backends/pjrt/stablehlo/lowerings.h"
#include "tahr/backends/pjrt/stablehlo/marks.h"
#include "tahr/core/text.h"
#include "tahr/graph/axis_rules.h"
#include "tahr/graph/ops/building.h"
#include "tahr/graph/passes/noise_axes.h"

namespace tahr::stablehlo {
namespace {

constexpr int64_t kLargestInlineConstant = 4096;

std::unordered_set<const Node*> operands_of_equal(const std::vector<const Node*>& nodes) {
  std::unordered_set<const Node*> operands;
  for (const Node* node : nodes) {
    if (node->op == Op::Equal) operands.insert({&node->inputs[0].node(), &node->inputs[1].node()});
  }
  return operands;
}

bool is_float_extreme(const Node& node) {
  return (node.op == Op::ReduceMax || node.op == Op::ReduceMin) && is_float(node.type().dtype);
}

/// XLA's partitioner gives wrong results when devices share an axis along which these slide or pick, and it doesn't
/// divide evenly.
bool is_mispartitioned(Op op) {
  return family_of(op) == Family::Pooling || (family_of(op) == Family::Product && op != Op::Dot) ||
         op == Op::DynamicSlice || op == Op::DynamicUpdate || op == Op::ScatterAdd || op == Op::Scatter;
}

class Emitter {
 public:
  Emitter(const Program& program, int devices, Platform platform, int64_t largest_inline = kLargestInlineConstant)
      : program_(program), devices_(devices), platform_(platform), largest_inline_(largest_inline) {}

  Module emit() && {
    Values arguments;
    std::vector<std::optional<Split>> rows;
    for (int i = 0; i < std::ssize(program_.graph.parameters); ++i) {
      const bool is_resident = program_.placements[i] == Placement::ResidentBatch;
      const Shape& shape = program_.graph.parameters[i].shape();
      const bool has_rows = is_split(shape, is_resident ? Placement::Batch : program_.placements[i], devices_);
      arguments.push_back(has_rows && (is_resident || program_.devices_per_row > 1) ? marks_.shared_out(argument(i), 0)
                                                                                    : argument(i));
      marks_.note_weight(arguments.back(), split_of(i));
      rows.push_back(has_rows ? std::optional(Split{0, shape[0]}) : std::nullopt);
    }
    if (devices_ > 1) noise_axes_ = noise_axes(program_.graph, rows);
    const Values results = write(program_.graph, arguments);
    out_.locate("");
    out_.ops("func.return", results, {});

    std::vector<std::string> result_types;
    for (size_t i = 0; i < results.size(); ++i)
      result_types.push_back(
          declared(results[i].type, i < program_.updates.size() ? split_of(program_.updates[i]) : Sharding()));
    module_.text = sprint(
        "module @{} attributes {{mhlo.num_partitions = {} : i32, mhlo.num_replicas = 1 : i32}} {{\n"
        "{}  func.func @main(\n      {})\n      -> ({}) {{\n{}  }}\n}}\n",
        string_literal(program_.name.empty() ? "program" : program_.name), devices_,
        devices_ > 1 ? sprint("  {}\n", marks_.mesh()) : "", join(parameters_, ",\n      "),
        join(result_types, ",\n          "), out_.text());
    return std::move(module_);
  }

 private:
  Sharding split_of(int parameter) const {
    return program_.shardings.contains(parameter) ? program_.shardings.at(parameter) : Sharding();
  }

  /// A type in main's signature.
  std::string declared(const TensorType& type, const Sharding& split, std::vector<std::string> marks = {}) const {
    if (devices_ > 1) marks.push_back("sdy.sharding = " + marks_.text(type.shape, split));
    return type_text(type) + (marks.empty() ? "" : " {" + join(marks) + "}");
  }

  Value parameter(const TensorType& type, const Sharding& split = {}, std::vector<std::string> marks = {}) {
    Value value = out_.fresh(type);
    parameters_.push_back(value.name + ": " + declared(type, split, std::move(marks)));
    return value;
  }

  Value argument(int index) {
    const auto& [dtype, shape] = program_.graph.parameters[index].type();
    if (is_split(shape, program_.placements[index], devices_)) {
      const Value padded = parameter({dtype, shape.with(0, shard_rows(shape[0], devices_) * devices_)},
                                     split_along(0, shape, {devices_}));
      return out_.slice(padded, Sizes(shape.size(), 0), Sizes(shape.size(), 1), shape);
    }
    const auto update = std::ranges::find(program_.updates, index);
    if (update == program_.updates.end()) return parameter({dtype, shape}, split_of(index));
    return parameter({dtype, shape}, split_of(index),
                     {sprint("tf.aliasing_output = {} : i32", update - program_.updates.begin())});
  }

  Values write(const Graph& graph, const Values& arguments) {
    std::unordered_map<const Node*, Values> written;
    for (size_t i = 0; i < arguments.size(); ++i) written[&graph.parameters[i].node()] = {arguments[i]};
    const auto lookup = [&](const Tensors& tensors) {
      Values values;
      for (const Tensor& tensor : tensors) values.push_back(written.at(&tensor.node())[tensor.index()]);
      return values;
    };
    const std::vector<const Node*> nodes = ordered_nodes(graph.results);
    const std::unordered_set<const Node*> compared = operands_of_equal(nodes);
    for (const Node* node : nodes) {
      if (node->op == Op::Parameter) continue;
      locate(*node);
      // A maximum's gradient finds its place by equality. XLA would compute the operand twice, and round differently.
      if (is_float_extreme(*node) && compared.contains(&node->inputs[0].node())) {
        Value& x = written.at(&node->inputs[0].node())[node->inputs[0].index()];
        // A loop would make an accelerator stop for the host.
        x = platform_ == Platform::Cpu ? computed_once(out_, x, argument_for(Array::zeros({}, DType::Bool)))
                                       : out_.op("optimization_barrier", {x}, x.type);
      }
      written[node] =
          marks_.around_weights(*node, lookup(node->inputs), [&](const Values& in) { return write(*node, in); });
    }
    return lookup(graph.results);
  }

  void locate(const Node& node) {
    const std::string layer(node.origin.path());
    if (layer.empty()) return out_.locate("");
    const std::string place = sprint("{}/{}{}", layer, node.origin.backward ? "gradient/" : "", op_name(node.op));
    module_.layers[place] = layer;
    out_.locate(place);
  }

  Values write(const Node& node, const Values& in) {
    if (is_control(node.op)) {
      return control(out_, node, in, [&](const Graph& body, const Values& arguments) {
        const size_t first = in.size() - arguments.size();
        for (size_t i = 0; i < arguments.size(); ++i) marks_.note_same(arguments[i], in[first + i]);
        return write(body, arguments);
      });
    }
    if (is_composite(node.op)) return composite(node, in);
    if (node.type().shape.elements() == 0) return Values(node.types.size(), out_.full(node.type(), 0));
    return has_library_op(node.op) ? library(out_, node, in) : Values{primitive(node, in)};
  }

  Value primitive(const Node& node, const Values& in) {
    if (node.op == Op::Constant) return constant(value_of(node.output()));
    if (node.op == Op::Iota) return out_.iota(node.type().shape, node.as<AxisList>().front());
    if (is_float_extreme(node) && devices_ > 1) return extreme_across_devices(out_, node, in);
    return devices_ > 1 && is_mispartitioned(node.op) ? along_ruled_axes(node, in) : lowered(node, in);
  }

  Value lowered(const Node& node, const Values& in) {
    switch (family_of(node.op)) {
      case Family::Elementwise: return elementwise(out_, node, in);
      case Family::Movement: return movement(out_, node, in);
      case Family::Reduction: return reduction(out_, node, in);
      case Family::Product: return product(out_, node, in, program_.precision, platform_);
      case Family::Pooling: return pooling(out_, node, in);
      default: fail<Error>("The op '{}' has no form in StableHLO.", op_name(node.op));
    }
  }

  /// Lets devices share only those axes of the operands and the result that have an axis rule.
  Value along_ruled_axes(const Node& node, Values in) {
    const AxisRules rules = axis_rules(node);
    // XLA adds up this one's terms from all devices, even where some of them hold the same rows.
    const bool sums_over_all = node.op == Op::ConvKernelGrad && node.as<Window>().groups > 1;
    for (size_t i = 0; i < in.size(); ++i) {
      in[i] =
          sums_over_all ? marks_.shared_among_all(in[i], 0) : marks_.shared_along(in[i], rules, &AxisRule::operands, i);
    }
    return marks_.shared_along(lowered(node, in), rules, &AxisRule::results, 0);
  }

  Value constant(const Array& value) {
    return value.size() <= largest_inline_ ? out_.constant(value) : argument_for(value);
  }

  Value argument_for(const Array& value) {
    module_.constants.push_back(value);
    return parameter({value.dtype(), value.shape()});
  }

  Values composite(const Node& node, const Values& in) {
    const OriginScope scope(node.origin);
    const BuildingScope building;
    Graph graph;
    for (const Value& operand : in) graph.parameters.push_back(tahr::parameter(operand.type));
    graph.results = decompose(node, graph.parameters);
    const Values results = write(graph, in);
    // The partitioner splits only what is connected to something split. Noise may never meet the batch, as in a
    // generator's step, and every device would then do all of that work.
    const auto rows = noise_axes_.find(&node);
    return rows == noise_axes_.end() ? results : Values{marks_.shared_out(results.front(), rows->second)};
  }

  const Program& program_;
  int devices_;
  Platform platform_;
  int64_t largest_inline_;
  std::unordered_map<const Node*, int> noise_axes_;
  std::vector<std::string> parameters_;
  Writer out_;
  Marks marks_{out_, devices_, program_.devices_per_row};
  Module module_;
};

}  // namespace

Module emit(const Program& program, int devices, Platform platform) {
  return Emitter(program, devices, platform).emit();
}

// For a TPU it writes nothing but plain StableHLO.
std::string emit_whole(const Program& program) { return Emitter(program, 1, Platform::Tpu, INT64_MAX).emit().text; }

// Random bits stay one op until they are written, so that they can be shared out among the devices.
bool writes_whole(Op op) { return op == Op::RandomBits || has_library_op(op); }

bool is_split(const Shape& shape, Placement placement, int devices) {
  return devices > 1 && placement == Placement::Batch && shape.rank() > 0 && shape.elements() > 0;
}

}  // namespace tahr::stablehlo
