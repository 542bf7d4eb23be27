#include "tahr/top/export.h"

#include <algorithm>

#include "tahr/backends/pjrt/stablehlo/module.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/formats/carried/inputs.h"
#include "tahr/graph/passes/passes.h"
#include "tahr/onnx/onnx.h"
#include "tahr/runtime/devices.h"

namespace tahr {
namespace {

/// Narrows the inputs' types to what the options ask for.
void apply_sizes(carried::ModelInputs& inputs, const ExportOptions& options) {
  const bool has_sizes = options.batch_size || options.length;
  if (options.shapes.empty() && !has_sizes) return;
  if (!options.shapes.empty() && has_sizes) fail("Give either the inputs' shapes, or a batch size and a length.");
  if (!options.shapes.empty() && options.shapes.size() != inputs.types.size())
    fail("It has {}, and got {}.", count_of(inputs.types.size(), "input"), count_of(options.shapes.size(), "shape"));
  if (std::min(options.batch_size.value_or(1), options.length.value_or(1)) < 1) fail("Sizes must be 1 or more.");
  bool takes_length = false;
  for (size_t i = 0; i < inputs.types.size(); ++i) {
    Shape shape = options.shapes.empty() ? inputs.promised[i] : options.shapes[i];
    if (!inputs.types[i].shape.admits(shape) ||
        std::ranges::any_of(shape, [](int64_t size) { return size < 1 && size != kAnySize; }))
      fail("Expected the input '{}' to have the shape {}, and got {}.", inputs.names[i], inputs.types[i].shape, shape);
    shape[0] = options.batch_size.value_or(shape[0]);
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      takes_length = takes_length || shape[axis] == kAnySize;
      const int64_t declared = inputs.types[i].shape[axis];
      if (shape[axis] == kAnySize) shape[axis] = declared != kAnySize ? declared : options.length.value_or(kAnySize);
    }
    inputs.types[i].shape = inputs.promised[i] = shape;
  }
  if (options.length && !takes_length) fail("None of its inputs has an open length. Leave the length out.");
  inputs.examples.clear();
}

std::string as_onnx(const Model& model, const carried::ModelInputs& inputs) {
  const portable::OpenFunction function =
      portable::generalize(inputs.predict, inputs.types, inputs.examples, {model.name(), onnx::prepare});
  if (!inputs.are_open_in(function)) {
    fail(
        "Its code does other things at each size, so one graph can't leave them open. Give a batch size and a length.");
  }
  return onnx::write(function, model.name(), inputs.names,
                     carried::output_names(model, function.variants[0].output_names));
}

void require_lowerable(const Graph& graph) {
  for (const Node* node : ordered_nodes(graph.results)) {
    for (const GraphPtr& body : bodies_of(*node)) require_lowerable(*body);
    if (node->op != Op::HostCall && (family_of(node->op) != Family::Library || stablehlo::writes_whole(node->op)))
      continue;
    fail("The op '{}' of the layer '{}' has no form in StableHLO. Write that layer with other ops.",
         node->op == Op::HostCall ? node->as<HostSpec>().name : op_name(node->op), node->origin.path());
  }
}

std::string as_stablehlo(const Model& model, const carried::ModelInputs& inputs) {
  std::vector<TensorType> types = inputs.types;
  for (size_t i = 0; i < types.size(); ++i) {
    types[i].shape = inputs.promised[i];
    if (std::ranges::count(types[i].shape, kAnySize) == 0) continue;
    fail("StableHLO needs every size, and the input '{}' has the shape {}. Give a batch size{}.", inputs.names[i],
         types[i].shape, std::ranges::count(types[i].shape.from(1), kAnySize) > 0 ? " and a length" : "");
  }
  const TracedStep step(inputs.predict, types);
  if (!step.program.updates.empty()) {
    fail(
        "Each prediction changes its variable '{}', and a StableHLO function has no state. Make the state, or the "
        "noise, an input.",
        step.variables[step.program.updates[0]].path());
  }
  const Tensors arguments = part(step.program.graph.parameters, step.variables.size());
  Tensors weights;
  for (const Variable& variable : step.variables) weights.push_back(constant(variable.array()));
  const Graph graph{arguments, inline_graph(step.program.graph, joined(weights, arguments))};
  const auto is_written = [](const Node& node) { return stablehlo::writes_whole(node.op); };
  const Program program{.graph = optimize(graph, is_written, evaluate_on_host),
                        .placements = std::vector(arguments.size(), Placement::Whole),
                        .name = model.name()};
  require_lowerable(program.graph);
  return stablehlo::emit_whole(program);
}

}  // namespace

bool is_export_path(const std::string& path) {
  return lowercase(path).ends_with(".onnx") || lowercase(path).ends_with(".mlir");
}

void export_model(const Model& model, const std::string& path, const ExportOptions& options) {
  if (!is_export_path(path))
    fail<FileError>("Can't tell which format to export to '{}'. End the name in .onnx or .mlir.", path);
  require_writable(path);
  const EngineLock lock;
  std::string bytes;
  try {
    carried::ModelInputs inputs(model);
    apply_sizes(inputs, options);
    bytes = lowercase(path).ends_with(".onnx") ? as_onnx(model, inputs) : as_stablehlo(model, inputs);
  } catch (const InputError& error) {
    fail("Can't export the model '{}' to '{}'. {}", model.name(), path, error.what());
  }
  write_file(path, bytes);
}

}  // namespace tahr
