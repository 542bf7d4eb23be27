#include "tahr/conformance/check.h"

#include <cmath>

#include "tahr/backends/reference/reference.h"
#include "tahr/core/text.h"
#include "tahr/runtime/compile.h"

namespace tahr::conformance {
namespace {

/// "[2, 0, 5]".
std::string position(int64_t offset, const Shape& shape) {
  std::vector<std::string> indices;
  for (const int64_t stride : shape.strides()) {
    indices.push_back(std::to_string(offset / stride));
    offset %= stride;
  }
  return "[" + join(indices) + "]";
}

/// What each result of the case with its gradients is.
std::vector<std::string> result_names(const Case& op_case) {
  std::vector<std::string> names;
  for (const Tensor& result : op_case.trace().results) {
    names.push_back(sprint("result {} ({})", names.size(), op_name(result.node().op)));
  }
  for (size_t i = 0; i < op_case.samples.size(); ++i) {
    if (is_float(op_case.samples[i].type.dtype)) names.push_back(sprint("the gradient of input {}", i));
  }
  return names;
}

std::vector<std::string> faults(const Case& op_case, Backend& backend, Placement placement) {
  const Case whole_case = op_case.checks.gradient == Gradient::None ? op_case : op_case.with_gradients();
  const Graph graph = whole_case.trace();
  const Arrays inputs = whole_case.inputs();
  const Arrays expected = reference::evaluate(graph, inputs);

  Program program{.graph = graph, .name = op_case.name};
  Buffers arguments;
  for (const Array& input : inputs) {
    const bool has_rows = input.rank() > 0 && input.size() > 0;
    program.placements.push_back(placement == Placement::Batch && !has_rows ? Placement::Whole : placement);
    arguments.push_back(backend.upload(input, program.placements.back()));
  }
  const std::unique_ptr<Executable> executable =
      compile(program, std::shared_ptr<Backend>(std::shared_ptr<void>(), &backend));

  // The second run finds a kernel that spoils its arguments, or that counts on fresh memory.
  std::vector<std::string> found;
  for (int run = 0; run < 2 && found.empty(); ++run) {
    const Buffers results = executable->run(arguments);
    if (results.size() != expected.size()) return {sprint("{} results, not {}", results.size(), expected.size())};
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string fault = difference(results[i]->read(), expected[i], op_case.checks);
      if (fault.empty()) continue;
      found.push_back(sprint("{}{}: {}", result_names(op_case)[i], run > 0 ? " on the second run" : "", fault));
    }
  }
  return found;
}

}  // namespace

std::string difference(const Array& actual, const Array& expected, const Checks& checks) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return sprint("it is {} {}, not {} {}", actual.dtype(), actual.shape(), expected.dtype(), expected.shape());
  }
  const Array got = actual.astype(DType::Float64);
  const Array wanted = expected.astype(DType::Float64);
  double largest = 1;
  for (const double value : wanted.values<double>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const double tolerance = is_float(expected.dtype()) ? checks.tolerance : 0;
  // A double doesn't hold every 64-bit integer.
  if (is_wide(expected.dtype()) && !is_float(expected.dtype()) &&
      !std::equal(actual.bytes(), actual.bytes() + actual.byte_count(), expected.bytes())) {
    return sprint("it is {}, not {}", actual, expected);
  }
  std::string first;
  int64_t wrong = 0;
  int64_t offset = 0;
  for (const double *a = got.data<double>(), *b = wanted.data<double>(); offset < got.size(); ++offset, ++a, ++b) {
    if (*a == *b || (std::isnan(*a) && std::isnan(*b))) continue;
    const double scale = checks.pointwise_floor ? std::max(*checks.pointwise_floor, std::abs(*b)) : largest;
    if (std::isfinite(*b) && std::abs(*a - *b) <= tolerance * scale) continue;
    if (wrong++ == 0) first = sprint("{} is {:.10g}, not {:.10g}", position(offset, expected.shape()), *a, *b);
  }
  return wrong == 0 ? "" : sprint("{} of the {} elements of {} differ; {}", wrong, got.size(), got.shape(), first);
}

std::string check(const Case& op_case, Backend& backend, Placement placement) {
  std::vector<std::string> found;
  try {
    found = faults(op_case, backend, placement);
  } catch (const std::exception& error) {
    found = {error.what()};
  }
  return found.empty() ? "" : sprint("'{}' on {}:\n  {}", op_case.name, backend.name(), join(found, "\n  "));
}

}  // namespace tahr::conformance
