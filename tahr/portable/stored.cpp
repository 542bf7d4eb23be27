#include "tahr/portable/stored.h"

#include <algorithm>
#include <cstring>

#include "tahr/core/text.h"

namespace tahr::portable {
namespace {

constexpr size_t kMostAxes = 16;
constexpr int kMostNesting = 16;
constexpr size_t kMostStoredVariants = 64;

constexpr std::string_view kTermNames[] = {"axis", "add", "sub", "mul", "div", "mod", "min", "max"};

template <class Items, class Convert>
Config listed(const Items& items, Convert convert) {
  Config::List list;
  for (const auto& item : items) list.push_back(convert(item));
  return Config::list(std::move(list));
}

template <class Convert>
auto read_all(const Config& list, Convert convert) {
  std::vector<decltype(convert(list))> items;
  for (const Config& item : list.is_null() ? Config::List() : list.as_list()) items.push_back(convert(item));
  return items;
}

Config size_form(Size size) { return size.is_term ? Config::list({size.value}) : Config(size.value); }

Config type_form(const OpenType& type) { return Config::list({to_string(type.dtype), listed(type.sizes, size_form)}); }

Config real_form(const Real& real) {
  if (real.scale == 0) return real.offset;
  return Config::list({real.offset, real.scale, size_form(real.numerator), size_form(real.denominator), real.power});
}

Config shape_form(const Shape& shape) { return Config::list_of(shape); }

Config check_form(const Variant::Check& each) {
  const IdCheck& check = each.check;
  return Config::dict({{"limit", size_form(each.limit)},
                       {"noun", check.noun},
                       {"advice", check.advice},
                       {"ignored", check.ignored ? Config(*check.ignored) : Config()},
                       {"wraps", check.wraps},
                       {"layer", each.origin}});
}

size_t position(const Config& stored, size_t count, std::string_view noun) {
  if (stored.as_int() < 0 || static_cast<size_t>(stored.as_int()) >= count)
    fail("It uses {} {}, and has only {} by then.", noun, stored, count);
  return stored.as_int();
}

Size read_size(const Config& stored, size_t terms) {
  if (!stored.is_list()) return {stored.as_int()};
  return {static_cast<int64_t>(position(stored.at(0), terms, "term")), true};
}

OpenType read_type(const Config& stored, size_t terms) {
  const OpenType type{parse_dtype(stored.at(0).as_string()),
                      read_all(stored.at(1), [&](const Config& size) { return read_size(size, terms); })};
  if (type.sizes.size() > kMostAxes) fail("A tensor has {} axes, and the limit is {}.", type.sizes.size(), kMostAxes);
  return type;
}

Real read_real(const Config& stored, size_t terms) {
  if (!stored.is_list()) return {stored.as_double()};
  return {stored.at(0).as_double(), stored.at(1).as_double(), read_size(stored.at(2), terms),
          read_size(stored.at(3), terms), stored.at(4).as_double()};
}

Op read_op(const std::string& name) {
  for (size_t i = 0; i < kOpCount; ++i) {
    if (op_name(static_cast<Op>(i)) == name) return static_cast<Op>(i);
  }
  fail("It has the op '{:.60}', which this tahr doesn't know. Update tahr.", name);
}

Term read_term(const Config& stored, size_t earlier, const std::vector<Shape>& arguments) {
  const auto kind = std::ranges::find(kTermNames, stored.at(0).as_string()) - std::begin(kTermNames);
  if (kind == std::ssize(kTermNames)) fail("It has a term of the unknown kind {}.", stored.at(0));
  if (kind == Term::Axis)
    position(stored.at(2), arguments[position(stored.at(1), arguments.size(), "argument")].size(), "axis");
  return {static_cast<Term::Kind>(kind), read_size(stored.at(1), earlier), read_size(stored.at(2), earlier)};
}

Variant::Check read_check(const Config& stored, size_t terms) {
  IdCheck check{0, stored.at("noun").as_string(), stored.at("advice").as_string()};
  if (!stored["ignored"].is_null()) check.ignored = stored["ignored"].as_int();
  check.wraps = stored.at("wraps").as_bool();
  return {check, read_size(stored.at("limit"), terms), stored.at("layer").as_string()};
}

void require_consistent(const Variant& variant) {
  const size_t variables = variant.variables.size();
  if (variant.graph.parameters.size() != variables + variant.example.size() ||
      variant.graph.results.size() != variant.updates.size() + variant.output_names.size() + variant.checks.size()) {
    fail("A graph has other parameters or results than its function.");
  }
  const std::optional<Sizes> sizes = variant.sizes_for(variant.example);
  if (!sizes) fail("A graph doesn't take its own example.");
  const Graph graph = instantiate(variant.graph, *sizes);
  for (size_t i = 0; i < variables; ++i) {
    const Variable& variable = variant.variables[i];
    if (graph.parameters[i].type() == variable.type() &&
        std::ranges::none_of(variant.graph.parameters[i].sizes, &Size::is_term))
      continue;
    fail("A graph takes '{}' as {}, and it is {}.", variable.name(), graph.parameters[i].type(), variable.type());
  }
  for (size_t i = 0; i < variant.updates.size(); ++i) {
    const Variable& variable = variant.variables[variant.updates[i]];
    if (graph.results[i].type() != variable.type())
      fail("A graph assigns {} to '{}', which is {}.", graph.results[i].type(), variable.name(), variable.type());
  }
}

bool have_same_ends(const Variant& a, const Variant& b) {
  return a.output_names == b.output_names && std::ranges::equal(a.example, b.example, {}, &Shape::rank, &Shape::rank);
}

}  // namespace

Config Writer::write(const Array& array) {
  const std::string_view bytes(reinterpret_cast<const char*>(array.bytes()), array.byte_count());
  const size_t hash = std::hash<std::string_view>()(bytes);
  const auto [first, last] = offsets_.equal_range(hash);
  auto known =
      std::find_if(first, last, [&](auto& each) { return bytes_.compare(each.second, bytes.size(), bytes) == 0; });
  if (known == last) {
    known = offsets_.emplace(hash, bytes_.size());
    bytes_ += bytes;
  }
  return Config::list({to_string(array.dtype()), shape_form(array.shape()), known->second});
}

Config Writer::write(const OpenNode& node) {
  Config stored = Config::dict({{"op", op_name(node.op)}, {"types", listed(node.types, type_form)}});
  if (!node.inputs.empty()) stored.set("inputs", Config::list_of(node.inputs));
  if (!node.numbers.empty()) stored.set("numbers", listed(node.numbers, size_form));
  if (!node.reals.empty()) stored.set(node.is_ramp ? "ramp" : "reals", listed(node.reals, real_form));
  if (!node.bodies.empty())
    stored.set("bodies", listed(node.bodies, [&](const OpenGraph& body) { return write(body); }));
  if (node.value) stored.set("value", write(node.value));
  if (!node.origin.empty()) stored.set("layer", node.origin);
  return stored;
}

Config Writer::write(const OpenGraph& graph) {
  return Config::dict({{"parameters", listed(graph.parameters, type_form)},
                       {"nodes", listed(graph.nodes, [&](const OpenNode& node) { return write(node); })},
                       {"results", Config::list_of(graph.results)}});
}

Config Writer::write(const OpenFunction& function, const Refer& refer) {
  const auto term_form = [](const Term& term) {
    return Config::list({kTermNames[term.kind], size_form(term.a), size_form(term.b)});
  };
  const auto range_form = [](const Variant::Range& range) {
    return Config::list({size_form(range.size), range.least, range.most == INT64_MAX ? Config() : Config(range.most)});
  };
  return listed(function.variants, [&](const Variant& variant) {
    return Config::dict({{"example", listed(variant.example, shape_form)},
                         {"terms", listed(variant.terms, term_form)},
                         {"ranges", listed(variant.ranges, range_form)},
                         {"variables", listed(variant.variables, refer)},
                         {"updates", Config::list_of(variant.updates)},
                         {"outputs", Config::list_of(variant.output_names)},
                         {"checks", listed(variant.checks, check_form)},
                         {"graph", write(variant.graph)}});
  });
}

Array Reader::array(const Config& stored) {
  Array& array = arrays_[stored.dump()];
  if (array) return array;
  const TensorType type = Sizes({}, {})(read_type(stored, 0));
  const size_t offset = position(stored.at(2), bytes_.size() + 1, "byte");
  // The same bytes may serve under a few shapes.
  copied_ += type.byte_count();
  if (type.byte_count() > bytes_.size() - offset || copied_ > 16 * bytes_.size() + (size_t{1} << 20))
    fail("An array of the type {} lies outside the stored bytes.", type);
  array = Array::empty(type.shape, type.dtype);
  std::copy_n(bytes_.data() + offset, type.byte_count(), reinterpret_cast<char*>(array.bytes()));
  if (type.dtype == DType::Bool &&
      bytes_.substr(offset, array.size()).find_first_not_of("\0\1", 0, 2) != std::string::npos)
    fail("An array of bools holds other numbers.");
  return array;
}

OpenNode Reader::node(const Config& stored, size_t terms, size_t tensors, int depth) {
  OpenNode node{read_op(stored.at("op").as_string())};
  node.inputs = read_all(stored["inputs"], [&](const Config& input) { return position(input, tensors, "tensor"); });
  node.types = read_all(stored["types"], [&](const Config& type) { return read_type(type, terms); });
  if (node.types.empty()) fail("The op '{}' has no result.", op_name(node.op));
  node.numbers = read_all(stored["numbers"], [&](const Config& number) { return read_size(number, terms); });
  node.is_ramp = stored.contains("ramp");
  node.reals =
      read_all(stored[node.is_ramp ? "ramp" : "reals"], [&](const Config& each) { return read_real(each, terms); });
  node.bodies = read_all(stored["bodies"], [&](const Config& body) { return graph(body, terms, depth + 1); });
  if (stored.contains("value")) node.value = array(stored["value"]);
  if (stored.contains("layer")) node.origin = stored["layer"].as_string();
  return node;
}

OpenGraph Reader::graph(const Config& stored, size_t terms, int depth) {
  if (depth > kMostNesting) fail("Its loops and branches nest more than {} deep.", kMostNesting);
  OpenGraph graph{read_all(stored.at("parameters"), [&](const Config& type) { return read_type(type, terms); })};
  size_t tensors = graph.parameters.size();
  for (const Config& each : stored.at("nodes").as_list())
    tensors += graph.nodes.emplace_back(node(each, terms, tensors, depth)).types.size();
  graph.results = read_all(stored.at("results"), [&](const Config& each) { return position(each, tensors, "tensor"); });
  return graph;
}

Variant Reader::variant(const Config& stored, const Resolve& resolve) {
  Variant variant;
  variant.example = read_all(stored.at("example"), [](const Config& shape) { return Shape(shape.as_ints()); });
  for (const Config& term : stored.at("terms").as_list())
    variant.terms.push_back(read_term(term, variant.terms.size(), variant.example));
  const size_t terms = variant.terms.size();
  variant.ranges = read_all(stored.at("ranges"), [&](const Config& range) {
    const int64_t most = range.at(2).is_null() ? INT64_MAX : range.at(2).as_int();
    return Variant::Range{read_size(range.at(0), terms), range.at(1).as_int(), most};
  });
  variant.variables = read_all(stored.at("variables"), resolve);
  variant.updates = read_all(stored.at("updates"), [&](const Config& updated) {
    return static_cast<int>(position(updated, variant.variables.size(), "variable"));
  });
  variant.output_names = read_all(stored.at("outputs"), [](const Config& name) { return name.as_string(); });
  variant.checks = read_all(stored.at("checks"), [&](const Config& check) { return read_check(check, terms); });
  variant.graph = graph(stored.at("graph"), terms, 0);
  require_consistent(variant);
  return variant;
}

OpenFunction Reader::function(const Config& stored, const Resolve& resolve) {
  if (stored.as_list().empty() || stored.as_list().size() > kMostStoredVariants)
    fail("A function has {} graphs, and needs from 1 to {}.", stored.as_list().size(), kMostStoredVariants);
  const OpenFunction function{read_all(stored, [&](const Config& each) { return variant(each, resolve); })};
  for (const Variant& each : function.variants) {
    if (!have_same_ends(each, function.variants[0])) fail("The graphs of a function differ in what they take or give.");
  }
  return function;
}

}  // namespace tahr::portable
