#include "tahr/portable/open_function.h"

#include <algorithm>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"

namespace tahr::portable {
namespace {

std::vector<TensorType> merged_types(const std::vector<Variant>& variants,
                                     std::vector<OpenType> (Variant::*types_in)() const) {
  std::vector<TensorType> merged;
  for (const Variant& variant : variants) {
    for (size_t i = 0; const auto& [dtype, sizes] : (variant.*types_in)()) {
      Shape shape;
      for (const Size size : sizes) shape.push_back(size.is_term ? kAnySize : size.value);
      if (i == merged.size()) merged.push_back({dtype, shape});
      Shape& known = merged[i++].shape;
      for (size_t axis = 0; axis < std::min(known.size(), shape.size()); ++axis)
        known[axis] = known[axis] == shape[axis] ? known[axis] : kAnySize;
    }
  }
  return merged;
}

std::string described(Size size, const Variant& variant) {
  if (!size.is_term) return std::to_string(size.value);
  const auto range = std::ranges::find(variant.ranges, size, &Variant::Range::size);
  if (range == variant.ranges.end() || (range->least == 1 && range->most == INT64_MAX)) return "None";
  return range->most == INT64_MAX ? sprint("{} or more", range->least) : sprint("{} to {}", range->least, range->most);
}

std::string listed(const std::vector<Shape>& shapes) {
  std::vector<std::string> parts;
  for (const Shape& shape : shapes) parts.push_back(shape.str());
  return join(parts, " and ");
}

Logs run(const Variant& variant, const Sizes& sizes, const Tensors& arguments) {
  const Scoped uncast(TraceContext::current().call.compute_dtype, std::nullopt);
  Tensors operands = joined({variant.variables.begin(), variant.variables.end()}, arguments);
  for (size_t i = 0; i < operands.size(); ++i)
    operands[i] = ops::cast(operands[i].with_mask({}), variant.graph.parameters[i].dtype);
  Tensors results;
  try {
    results = replay(variant.graph, operands, sizes);
  } catch (const InputError& error) {
    fail("Its saved graph doesn't work for {}, as it does for {}. {}", listed(shapes_of(types_of(arguments))),
         listed(variant.example), error.what());
  }
  auto next = results.begin();
  for (const int updated : variant.updates) variant.variables[updated].assign(*next++);
  Logs outputs;
  for (const std::string& name : variant.output_names) outputs.emplace_back(name, *next++);
  for (auto [check, limit, origin] : variant.checks) {
    std::optional<OriginScope> scope;
    if (!origin.empty()) scope.emplace(origin);
    check.limit = sizes(limit);
    require_ids(*next++, check);
  }
  return outputs;
}

}  // namespace

std::vector<Shape> shapes_of(const std::vector<TensorType>& types) {
  std::vector<Shape> shapes;
  for (const TensorType& type : types) shapes.push_back(type.shape);
  return shapes;
}

std::vector<TensorType> with_shapes(std::vector<TensorType> types, const std::vector<Shape>& shapes) {
  for (size_t i = 0; i < types.size(); ++i) types[i].shape = shapes[i];
  return types;
}

std::vector<OpenType> Variant::argument_types() const {
  return {graph.parameters.begin() + std::ssize(variables), graph.parameters.end()};
}

std::vector<OpenType> Variant::output_types() const {
  std::vector<const OpenType*> all;
  for (const OpenType& type : graph.parameters) all.push_back(&type);
  for (const OpenNode& node : graph.nodes) {
    for (const OpenType& type : node.types) all.push_back(&type);
  }
  std::vector<OpenType> types;
  for (size_t i = 0; i < output_names.size(); ++i) types.push_back(*all[graph.results[updates.size() + i]]);
  return types;
}

std::optional<Sizes> Variant::sizes_for(const std::vector<Shape>& arguments) const {
  if (!std::ranges::equal(arguments, example, {}, &Shape::rank, &Shape::rank)) return {};
  const Sizes sizes(terms, arguments);
  for (const auto& [size, least, most] : ranges) {
    if (sizes(size) < least || sizes(size) > most) return {};
  }
  for (size_t i = 0; const OpenType& type : argument_types()) {
    if (sizes(type).shape != arguments[i++]) return {};
  }
  return sizes;
}

Logs OpenFunction::operator()(Tensors arguments) const {
  const std::vector<Shape> shapes = shapes_of(types_of(arguments));
  for (const Variant& variant : variants) {
    if (const std::optional<Sizes> sizes = variant.sizes_for(shapes)) return run(variant, *sizes, arguments);
  }
  fail("Its saved graph takes {}, and got {}. Other sizes need its code.", str(), listed(shapes));
}

bool OpenFunction::takes(const std::vector<Shape>& arguments) const {
  return std::ranges::any_of(variants,
                             [&](const Variant& variant) { return variant.sizes_for(arguments).has_value(); });
}

std::vector<TensorType> OpenFunction::argument_types() const {
  return merged_types(variants, &Variant::argument_types);
}

std::vector<TensorType> OpenFunction::output_types() const { return merged_types(variants, &Variant::output_types); }

std::string OpenFunction::str() const {
  std::vector<std::string> choices;
  for (const Variant& variant : variants) {
    std::vector<std::string> shapes;
    for (const OpenType& type : variant.argument_types()) {
      std::vector<std::string> sizes;
      for (const Size size : type.sizes) sizes.push_back(described(size, variant));
      shapes.push_back(sprint("({})", join(sizes)));
    }
    choices.push_back(join(shapes, " and "));
  }
  return join(choices, ", or ");
}

}  // namespace tahr::portable
