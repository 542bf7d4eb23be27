#include "tahr/inspect/verify.h"

#include <cmath>
#include <map>

#include "tahr/backends/reference/reference.h"
#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/ops.h"
#include "tahr/runtime/compile.h"
#include "tahr/runtime/step.h"

namespace tahr {
namespace {

using Comparison = VerifyReport::Comparison;

constexpr int64_t kUsualRows = 4;
/// A sum that cancels is all rounding error. So its error counts against this share of the values around it.
constexpr double kLeastScale = 0.01;

/// How a result on the device differs from the reference's.
struct Gap {
  double largest_error = 0;
  double largest_value = 0;
  double squared_error = 0;
  double squared_value = 0;
  bool finite_on_device = true;
  bool finite_on_reference = true;

  void add(const Array& actual, const Array& expected) {
    const Array got = actual.astype(DType::Float64);
    const Array wanted = expected.astype(DType::Float64);
    const double* a = got.data<double>();
    for (const double b : wanted.values<double>()) {
      const double error = std::abs(*a - b);
      finite_on_device &= std::isfinite(*a++);
      finite_on_reference &= std::isfinite(b);
      if (!std::isfinite(error)) continue;
      largest_error = std::max(largest_error, error);
      largest_value = std::max(largest_value, std::abs(b));
      squared_error += error * error;
      squared_value += b * b;
    }
  }

  void note_in(Comparison& comparison, double error, double scale) const {
    if (error > 0) comparison.error = std::max(comparison.error, error / scale);
    comparison.finite_on_device &= finite_on_device;
    comparison.finite_on_reference &= finite_on_reference;
  }
};

/// A layer's forward or its backward part.
using Part = std::pair<std::string_view, bool>;

Part part_of(const Node& node) { return {node.origin.path(), node.origin.backward}; }

bool is_computed(const Tensor& tensor) {
  const Op op = tensor.node().op;
  return op != Op::Parameter && op != Op::Constant && !uniform_value(tensor);
}

Array random_array(const TensorType& type, HostRandom& random, const std::function<double(HostRandom&)>& draw) {
  const Array values = Array::empty(type.shape, DType::Float64);
  for (double& value : values.values<double>()) value = draw(random);
  return values.astype(type.dtype);
}

/// Floats from 0 to 1, which suit any layer, and ids wherever the model looks them up.
Arrays random_inputs(const Subject& model, const std::vector<TensorType>& types) {
  const TracedStep step(model.predict, types);
  HostRandom random({1, 0});
  Arrays inputs;
  for (const TensorType& type : types) {
    std::optional<int64_t> limit;
    for (const auto& ids : step.id_checks) {
      if (std::ranges::count(ids.sources(), inputs.size()) > 0)
        limit = std::min(ids.check.limit, limit.value_or(INT64_MAX));
    }
    inputs.push_back(random_array(type, random, [&](HostRandom& source) {
      return limit || !is_float(type.dtype) ? static_cast<double>(source.below(limit.value_or(2))) : source.uniform();
    }));
  }
  return inputs;
}

/// One traced function of the model, run on the reference backend, with all that passes between its layers.
class Trial {
 public:
  Trial(const StepFunction& function, const Arrays& inputs, Strategy strategy) : strategy_(std::move(strategy)) {
    std::vector<TensorType> types;
    for (const Array& input : inputs) types.push_back({input.dtype(), input.shape()});
    const TracedStep step(function, types);
    step.check(inputs);
    rows_ = inputs.front().shape()[0];
    // Without its updates, the program changes no variable.
    program_ = step.program;
    Tensors& results = program_.graph.results;
    results.erase(results.begin(), results.begin() + std::ssize(program_.updates));
    program_.updates.clear();
    program_.precision = strategy_.precision();
    program_.name = "verify";
    for (const Variable& variable : step.variables) arguments_.push_back(variable.array());
    arguments_.insert(arguments_.end(), inputs.begin(), inputs.end());
    result_names_ = step.output_names;
    run_reference();
  }

  void compare_layers(const std::string& output_name, double tolerance, std::vector<Comparison>& comparisons) const {
    const Arrays actual = run_isolated();
    std::vector<Gap> gaps(handed_on_.size());
    TensorMap<double> magnitudes;
    std::map<Part, double> scales;
    for (size_t i = 0; i < handed_on_.size(); ++i) {
      gaps[i].add(actual[i], expected_.at(handed_on_[i]));
      magnitudes[handed_on_[i]] = is_float(handed_on_[i].dtype()) ? gaps[i].largest_value : 0;
    }
    for (const Node* node : nodes_) {
      double& scale = scales[part_of(*node)];
      for (const Tensors& tensors : {node->inputs, node->outputs()}) {
        for (const Tensor& tensor : tensors) {
          const bool counts = magnitudes.contains(tensor) && tensor.node().origin.backward == node->origin.backward;
          if (counts) scale = std::max(scale, kLeastScale * magnitudes.at(tensor));
        }
      }
    }
    std::map<Part, size_t> positions;
    for (size_t i = 0; i < handed_on_.size(); ++i) {
      const Part part = part_of(handed_on_[i].node());
      if (part.first.empty()) continue;
      if (positions.try_emplace(part, comparisons.size()).second) {
        comparisons.push_back({std::string(part.first), part.second ? "gradient" : output_name, false, 0, tolerance});
      }
      gaps[i].note_in(comparisons[positions[part]], gaps[i].largest_error,
                      std::max(gaps[i].largest_value, scales[part]));
    }
  }

  /// Rounding errors add up here, and tip a few ReLUs and maxima the other way, which moves whole gradients. So this
  /// compares norms, and allows more.
  void compare_whole(const std::string& model, double tolerance, std::vector<Comparison>& comparisons) const {
    const Arrays actual = run(program_, arguments_);
    Named<Gap> gaps;
    for (size_t i = 0; i < actual.size(); ++i) {
      gaps.entry(result_names_[i]).add(actual[i], expected_.at(program_.graph.results[i]));
    }
    for (const auto& [name, gap] : gaps) {
      comparisons.push_back({model, name, true, 0, name == "gradient" ? 5 * std::sqrt(tolerance) : 10 * tolerance});
      gap.note_in(comparisons.back(), std::sqrt(gap.squared_error), std::sqrt(gap.squared_value));
    }
  }

 private:
  void run_reference() {
    nodes_ = ordered_nodes(program_.graph.results);
    // What another part uses, and whether it is an output and not just kept for the layer's own gradient.
    TensorMap<bool> crossing;
    for (const Tensor& result : program_.graph.results) crossing[result] = true;
    for (const Node* node : nodes_) {
      for (const Tensor& input : node->inputs) {
        if (!is_computed(input) || part_of(input.node()) == part_of(*node)) continue;
        crossing[input] |= input.node().origin.backward == node->origin.backward;
      }
    }
    Graph graph{program_.graph.parameters};
    for (const Node* node : nodes_) {
      for (const Tensor& output : node->outputs()) {
        if (!crossing.contains(output)) continue;
        graph.results.push_back(output);
        if (crossing.at(output) && is_computed(output)) handed_on_.push_back(output);
      }
    }
    const Arrays values = reference::evaluate(graph, arguments_);
    for (size_t i = 0; i < values.size(); ++i) expected_[graph.results[i]] = values[i];
  }

  /// Runs one program in which each part takes the reference's values in place of the other parts' results.
  Arrays run_isolated() const {
    Program isolated = program_;
    Arrays arguments = arguments_;
    TensorMap<Tensor> copies;
    TensorMap<Tensor> supplied;
    const auto supply = [&](const Tensor& tensor) {
      if (supplied.contains(tensor)) return supplied.at(tensor);
      arguments.push_back(expected_.at(tensor));
      isolated.placements.push_back(tensor.rank() > 0 && tensor.size(0) == rows_ ? Placement::Batch : Placement::Whole);
      return supplied[tensor] = isolated.graph.parameters.emplace_back(parameter(tensor.type()));
    };
    for (const Node* node : nodes_) {
      Tensors inputs;
      for (const Tensor& input : node->inputs) {
        inputs.push_back(is_computed(input) && part_of(input.node()) != part_of(*node) ? supply(input)
                                                                                       : copies.at(input));
      }
      const Tensors outputs = node->op == Op::Parameter ? node->outputs() : clone(*node, inputs);
      for (const Tensor& output : node->outputs()) copies[output] = outputs[output.index()];
    }
    isolated.graph.results.clear();
    for (const Tensor& tensor : handed_on_) isolated.graph.results.push_back(copies.at(tensor));
    return run(isolated, arguments);
  }

  Arrays run(const Program& program, const Arrays& arguments) const {
    Buffers buffers;
    for (const Array& argument : arguments) {
      buffers.push_back(strategy_.backend()->upload(argument, program.placements[buffers.size()]));
    }
    Arrays results;
    for (const BufferPtr& result : compile(program, strategy_.backend())->run(buffers))
      results.push_back(result->read());
    return results;
  }

  Strategy strategy_;
  int64_t rows_ = 0;
  Program program_;
  Arrays arguments_;
  std::vector<std::string> result_names_;
  std::vector<const Node*> nodes_;
  /// The layers' outputs and gradients, in the order in which they are computed.
  Tensors handed_on_;
  TensorMap<Array> expected_;
};

Logs named(const std::string& name, const Tensors& tensors, Logs logs = {}) {
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) logs.emplace_back(name, tensor);
  }
  return logs;
}

/// The gradients of a random mix of the outputs, since a plain sum has none through a softmax.
Tensors gradients_of(const Subject& model, const Tensors& outputs) {
  HostRandom random({2, 0});
  Tensor mix = 0.0F;
  for (const Tensor& output : outputs) {
    if (is_float(output.dtype()))
      mix = mix + ops::sum(output * random_array(output.type(), random, &HostRandom::normal));
  }
  return grad_where_connected(mix, model.trained());
}

Arrays chosen_inputs(const Subject& model, const VerifyOptions& options, int device_count) {
  int64_t rows =
      options.batch_size.value_or(fixed_batch_size(model).value_or(std::max<int64_t>(kUsualRows, device_count)));
  if (!options.x.empty()) rows = std::min(rows, count_rows({options.x}));
  const std::vector<TensorType> types = input_types(model, options.x, rows, options.length);
  if (options.x.empty()) return random_inputs(model, types);
  Arrays inputs;
  for (const Array& array : options.x) inputs.push_back(narrow(array.rows(0, rows), step_dtype(array)));
  return inputs;
}

std::string verdict(const Comparison& comparison, const std::string& device) {
  const std::string subject = sprint("the {} of {}'{}'", comparison.quantity,
                                     comparison.whole_step ? "the whole step of " : "", comparison.layer);
  if (!comparison.finite_on_reference) {
    return sprint("{} isn't finite on the reference backend. The cause is in the model or its data", subject);
  }
  if (!comparison.finite_on_device)
    return sprint("{} isn't finite on {}, and is on the reference backend", subject, device);
  return sprint("{} differs by {:.2g} of its scale, and {:.2g} is allowed", subject, comparison.error,
                comparison.allowed);
}

}  // namespace

VerifyReport verify(const Subject& model, const VerifyOptions& options) {
  const Strategy strategy = model.strategy();
  const Strategy::Scope scope(strategy);
  const double tolerance = options.tolerance.value_or(strategy.precision() == Precision::Float32 ? 1e-4 : 3e-2);
  const Arrays inputs = chosen_inputs(model, options, strategy.device_count());
  VerifyReport report{model.name, strategy.description(), inputs.front().shape()[0]};
  std::vector<Comparison> whole_steps;
  for (const bool training : {false, true}) {
    const std::string output_name = training ? "training output" : "output";
    const StepFunction function = [&](const Tensors& x) {
      const Tensors outputs = model.call(x, training);
      try {
        return named("gradient", training ? gradients_of(model, outputs) : Tensors(), named(output_name, outputs));
      } catch (const InputError& error) {
        report.notes.push_back(sprint("No gradient was compared. {}", error.what()));
        return named(output_name, outputs);
      }
    };
    const Trial trial(function, inputs, strategy);
    trial.compare_layers(output_name, tolerance, report.comparisons);
    trial.compare_whole(model.name, tolerance, whole_steps);
  }
  report.comparisons.insert(report.comparisons.end(), whole_steps.begin(), whole_steps.end());
  return report;
}

VerifyReport verify(const Model& model, const VerifyOptions& options) { return verify(Subject::of(model), options); }

const Comparison* VerifyReport::first_failure() const {
  const auto found = std::ranges::find(comparisons, false, &Comparison::passed);
  return found == comparisons.end() ? nullptr : &*found;
}

std::string VerifyReport::str() const {
  std::vector<std::vector<std::string>> table{{"Layer", "Output", "Training output", "Gradient"}};
  std::map<std::string, size_t> rows;
  for (const Comparison& comparison : comparisons) {
    const std::string name = comparison.whole_step ? "The whole step" : comparison.layer;
    if (rows.try_emplace(name, table.size()).second) table.push_back({name, "", "", ""});
    const bool is_finite = comparison.finite_on_device && comparison.finite_on_reference;
    table[rows[name]][comparison.quantity == "output"     ? 1
                      : comparison.quantity == "gradient" ? 3
                                                          : 2] =
        (comparison.passed() ? "" : "! ") + (is_finite ? sprint("{:.1e}", comparison.error) : "not finite");
  }
  std::vector<std::string> lines = notes;
  lines.push_back(passed() ? "Every layer matches."
                           : sprint("The first fault: {}.", verdict(*first_failure(), device)));
  return sprint("Relative errors of '{}' on {} against the reference backend, for {}\n{}\n{}\n", printable(model),
                device, count_of(batch_size, "row"), text_table(table, "<>>>"), join(lines, "\n"));
}

Config VerifyReport::to_config() const {
  const auto described = [](const Comparison& comparison) {
    return Config::dict({{"layer", comparison.layer},
                         {"quantity", comparison.quantity},
                         {"whole_step", comparison.whole_step},
                         {"error", comparison.error},
                         {"allowed", comparison.allowed},
                         {"finite_on_device", comparison.finite_on_device},
                         {"finite_on_reference", comparison.finite_on_reference},
                         {"passed", comparison.passed()}});
  };
  Config listed = Config::list();
  for (const Comparison& comparison : comparisons) listed.push_back(described(comparison));
  return Config::dict({{"model", model},
                       {"device", device},
                       {"batch_size", batch_size},
                       {"passed", passed()},
                       {"first_failure", passed() ? Config() : described(*first_failure())},
                       {"comparisons", listed},
                       {"notes", Config::list_of(notes)}});
}

}  // namespace tahr
