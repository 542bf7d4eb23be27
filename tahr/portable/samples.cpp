#include "tahr/portable/samples.h"

#include <algorithm>
#include <unordered_set>

#include "tahr/core/text.h"
#include "tahr/graph/passes/passes.h"

namespace tahr::portable {
namespace {

bool is_gradient_composite(const Node& node) { return node.op == Op::AttentionGrad || node.op == Op::RecurrenceGrad; }

bool has_gradient_composite(const Graph& graph) {
  return std::ranges::any_of(ordered_nodes(graph.results), [](const Node* node) {
    return is_gradient_composite(*node) ||
           std::ranges::any_of(bodies_of(*node), [](const GraphPtr& body) { return has_gradient_composite(*body); });
  });
}

/// Python's lines of it are indented.
std::string without_traceback(std::string_view text) {
  if (!text.starts_with("Traceback")) return std::string(text);
  size_t start = 0;
  do {
    start = text.find('\n', start) + 1;
  } while (start > 0 && start < text.size() && (text[start] == ' ' || text[start] == '\n'));
  return std::string(text.substr(start));
}

}  // namespace

Sample Sample::of(const StepFunction& function, const std::vector<TensorType>& types, const TraceOptions& options) {
  TraceContext& context = TraceContext::current();
  // It may be asked for in the middle of a layer's call.
  const Scoped outermost(context.call, {});
  const Scoped unwatched(context.probe, nullptr);
  const OriginScope nowhere{Origin()};
  const TracedStep step(function, types);
  Graph graph = step.program.graph;
  Variant variant{.variables = step.variables, .updates = step.program.updates, .output_names = step.output_names};
  variant.example = shapes_of(types);
  for (const auto& [derivation, check, place] : step.id_checks) {
    graph.results.push_back(derivation.results[0]);
    variant.checks.push_back({check, {check.limit}, below(options.owner, place)});
  }
  // Their operands are laid out for the kernels of the day.
  if (has_gradient_composite(graph)) graph = decompose_composites(graph, std::not_fn(is_gradient_composite));
  if (options.pass) graph = options.pass(graph);
  variant.graph = record(graph, options.owner);

  const std::vector<const Node*> nodes = ordered_nodes(graph.results);
  const std::unordered_set<const Node*> used(nodes.begin(), nodes.end());
  Variables read;
  for (size_t i = 0; i < step.variables.size(); ++i)
    read.push_back(used.contains(&graph.parameters[i].node()) ? step.variables[i] : Variable());
  return {std::move(variant), Outline(graph), read};
}

bool Sample::has_ends_of(const Sample& other) const {
  return read == other.read && variant.updates == other.variant.updates &&
         variant.output_names == other.variant.output_names && variant.checks.size() == other.variant.checks.size();
}

bool Sample::agrees_with(const Variant& other) const {
  if (outline_at(other, variant.example) != outline) return false;
  const Sizes sizes(other.terms, variant.example);
  return std::ranges::equal(variant.checks, other.checks,
                            [&](const auto& own, const auto& its) { return own.limit.value == sizes(its.limit); });
}

const Sample* Samples::at(const Point& point) {
  const auto [entry, is_new] = samples_.try_emplace(point);
  if (is_new) {
    try {
      entry->second = Sample::of(function_, with_shapes(types_, point), options_);
    } catch (const std::exception& error) {
      // Python's Ctrl-C arrives as an exception too.
      if (std::string_view(error.what()).ends_with("KeyboardInterrupt")) throw;
      if (first_refusal_.empty()) first_refusal_ = without_traceback(error.what());
    }
  }
  return entry->second ? &*entry->second : nullptr;
}

void Samples::refuse() const { throw InputError(first_refusal_); }

std::optional<Outline> outline_at(const Variant& variant, const Point& point) {
  try {
    const std::optional<Sizes> sizes = variant.sizes_for(point);
    return sizes ? std::optional(Outline(instantiate(variant.graph, *sizes))) : std::nullopt;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace tahr::portable
