#include "tahr/graph/tree.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"

namespace tahr {
namespace {

/// Appends the numbers of nested lists of this shape. False if something else is among them.
bool collect_numbers(const Tree& tree, const Shape& shape, int axis, Tree::List& numbers) {
  if (axis == shape.rank()) {
    numbers.push_back(tree);
    return tree.is_number() || tree.is_bool();
  }
  if (!tree.is_list()) return false;
  if (std::ssize(tree.as_list()) != shape[axis]) fail("The rows of {} differ in length. Pad them to one length.", tree);
  return std::ranges::all_of(tree.as_list(),
                             [&](const Tree& row) { return collect_numbers(row, shape, axis + 1, numbers); });
}

Tensor tensor_of_lists(const Tree& lists) {
  Shape shape;
  for (const Tree* row = &lists; row && row->is_list(); row = shape.back() > 0 ? row->as_list().data() : nullptr) {
    shape.push_back(std::ssize(row->as_list()));
  }
  Tree::List numbers;
  if (!collect_numbers(lists, shape, 0, numbers)) {
    Tensors rows;
    for (const Tree& row : lists.as_list()) rows.push_back(row.as_tensor());
    return ops::stack(rows);
  }
  DType dtype = numbers.empty() ? DType::Float64 : DType::Bool;
  std::vector<double> values;
  for (const Tree& number : numbers) {
    dtype = std::max(dtype, number.is_bool() ? DType::Bool : number.is_int() ? DType::Int64 : DType::Float64);
    values.push_back(number.as_double());
  }
  return Array(shape, values).astype(dtype);
}

Dim substituted_size(const Dim& size, const std::function<Tensor(const Tensor&)>& replacement) {
  if (!size.is_symbolic()) return size;
  const Dim::Expression& own = size.expression();
  if (own.source.defined()) return replacement(own.source).dim(own.axis);
  const Dim first = substituted_size(own.operands[0], replacement);
  return Dim::of(own.operation, first, substituted_size(own.operands[1], replacement));
}

Config size_to_config(const Dim& size, const std::function<Config(const Tensor&)>& refer) {
  if (!size.is_symbolic()) return static_cast<int64_t>(size);
  const Dim::Expression& own = size.expression();
  if (own.source.defined()) return refer(own.source).set("axis", own.axis);
  const Config operands =
      Config::list({size_to_config(own.operands[0], refer), size_to_config(own.operands[1], refer)});
  return Config::dict({{"size_operation", std::string(1, own.operation)}, {"operands", operands}});
}

}  // namespace

Tree::Tree(const Dim& size) {
  if (size.is_symbolic()) {
    value_.emplace<Dim>(size);
  } else {
    value_.emplace<int64_t>(size);
  }
}

Tree Tree::list(List items) {
  Tree tree;
  tree.value_ = std::move(items);
  return tree;
}

Tree Tree::dict(Dict entries) {
  Tree tree;
  tree.value_ = std::move(entries);
  return tree;
}

template <class T>
const T& Tree::get(std::string_view expected) const {
  if (!is<T>()) fail("Expected {}, and got {}.", expected, *this);
  return std::get<T>(value_);
}

bool Tree::as_bool() const { return is_number() || is_tensor() ? as_double() != 0 : get<bool>("true or false"); }

int64_t Tree::as_int() const {
  if (is_int()) return std::get<int64_t>(value_);
  if (is_open_size()) return std::get<Dim>(value_);
  const double number = is_number() || is_tensor() ? as_double() : NAN;
  if (!(std::abs(number) < 0x1p63) || number != std::floor(number)) fail("Expected a whole number, and got {}.", *this);
  return static_cast<int64_t>(number);
}

double Tree::as_double() const {
  if (is_bool()) return std::get<bool>(value_);
  if (is_int() || is_open_size()) return static_cast<double>(as_int());
  if (!is_tensor()) return get<double>("a number");
  const auto& tensor = std::get<Tensor>(value_);
  if (!tensor.has_value()) fail("Expected a number that is known before the step runs, and got {}.", *this);
  return tensor.item();
}

Tree::List Tree::items() const {
  if (is_list()) return as_list();
  if (!is_tensor() || as_tensor().rank() != 1) return {*this};
  const std::vector<double> numbers = as_tensor().array().to_vector<double>();
  return {numbers.begin(), numbers.end()};
}

const std::string& Tree::as_string() const { return get<std::string>("a string"); }
Dim Tree::as_size() const { return is_open_size() ? std::get<Dim>(value_) : Dim(as_int()); }
const Tree::List& Tree::as_list() const { return get<List>("a list"); }
const Tree::Dict& Tree::as_dict() const { return get<Dict>("a dictionary"); }
const Tree::Opaque& Tree::as_opaque() const { return get<Opaque>("an object"); }

Tensor Tree::as_tensor() const {
  if (is_tensor()) return std::get<Tensor>(value_);
  if (is_none()) return {};
  if (is_bool()) return as_bool();
  if (is_int()) return as_int();
  if (is_open_size()) return ops::convert_to_tensor(*this);
  return is_list() ? tensor_of_lists(*this) : Tensor(get<double>("a tensor, an array or a number"));
}

const Tree& Tree::operator[](std::string_view key) const {
  static const Tree kNone;
  if (is_none()) return kNone;
  const auto found = std::ranges::find(as_dict(), key, &Dict::value_type::first);
  return found == as_dict().end() ? kNone : found->second;
}

void Tree::visit_tensors(const std::function<void(const Tensor&)>& visit) const {
  if (is_tensor()) {
    visit(std::get<Tensor>(value_));
  } else if (is_open_size()) {
    const Dim::Expression& size = std::get<Dim>(value_).expression();
    if (size.source.defined()) visit(size.source);
    for (const Dim& operand : size.operands) Tree(operand).visit_tensors(visit);
  } else if (is_list()) {
    for (const Tree& item : as_list()) item.visit_tensors(visit);
  } else if (is_dict()) {
    for (const auto& entry : as_dict()) entry.second.visit_tensors(visit);
  }
}

bool Tree::is_symbolic() const {
  if (is_list()) return std::ranges::any_of(as_list(), &Tree::is_symbolic);
  if (is_dict()) return std::ranges::any_of(as_dict(), &Tree::is_symbolic, &Dict::value_type::second);
  return is_open_size() || (is_tensor() && std::get<Tensor>(value_).is_symbolic());
}

Tree Tree::map(const std::function<Tree(const Tree&)>& change) const {
  if (!is_list() && !is_dict()) return change(*this);
  Tree result = is_list() ? list() : dict();
  result.flavour = flavour;
  if (is_list()) {
    for (const Tree& item : as_list()) std::get<List>(result.value_).push_back(item.map(change));
  } else {
    Dict& entries = std::get<Dict>(result.value_) = as_dict();
    std::vector<Dict::value_type*> in_order;
    for (auto& entry : entries) in_order.push_back(&entry);
    std::ranges::sort(in_order, {}, [](const auto* entry) -> const std::string& { return entry->first; });
    for (auto* entry : in_order) entry->second = entry->second.map(change);
  }
  return result;
}

Tree Tree::substituted(const std::function<Tensor(const Tensor&)>& replacement) const {
  return map([&](const Tree& leaf) -> Tree {
    if (leaf.is_open_size()) return substituted_size(leaf.as_size(), replacement);
    return leaf.is_symbolic() ? replacement(leaf.as_tensor()) : leaf;
  });
}

Tree Tree::filled(const Tensors& tensors, size_t& next) const {
  return map([&](const Tree& leaf) -> Tree {
    if (!leaf.is_tensor() || leaf.as_tensor().defined()) return leaf;
    if (next == tensors.size()) fail("The arguments {} need more than {}.", *this, count_of(next, "tensor"));
    return tensors[next++];
  });
}

Tree Tree::hollowed(Tensors& tensors) const {
  return map([&](const Tree& leaf) -> Tree {
    if (!leaf.is_tensor()) return leaf;
    tensors.push_back(leaf.as_tensor());
    return Tensor();
  });
}

Config Tree::to_config(const std::function<Config(const Tensor&)>& refer) const {
  if (is_none()) return {};
  if (is_bool()) return as_bool();
  if (is_int()) return as_int();
  if (is_number()) return as_double();
  if (is_string()) return as_string();
  if (is_tensor()) return refer(as_tensor());
  if (is_open_size()) return size_to_config(as_size(), refer);
  if (is_opaque()) {
    if (!as_opaque().stored) fail("A file can't hold the argument {}. Pass a number, a string or a list.", *this);
    return as_opaque().stored(as_opaque().object);
  }
  Config config = is_list() ? Config::list() : Config::dict();
  if (is_list()) {
    for (const Tree& item : as_list()) config.push_back(item.to_config(refer));
  } else {
    for (const auto& [key, item] : as_dict()) config.set(key, item.to_config(refer));
  }
  return config;
}

Tree Tree::from_config(const Config& config, const std::function<Tree(const Config&)>& resolve) {
  if (config.is_null()) return {};
  if (config.is_bool()) return config.as_bool();
  if (config.is_int()) return config.as_int();
  if (config.is_number()) return config.as_double();
  if (config.is_string()) return config.as_string();
  if (config.is_list()) {
    List items;
    for (const Config& item : config.as_list()) items.push_back(from_config(item, resolve));
    return list(std::move(items));
  }
  if (config.contains("size_operation")) {
    const auto operand = [&](size_t i) { return from_config(config.at("operands").at(i), resolve).as_size(); };
    return Dim::of(*config["size_operation"].as_string().c_str(), operand(0), operand(1));
  }
  if (Tree resolved = resolve ? resolve(config) : Tree(); !resolved.is_none()) return resolved;
  Dict entries;
  for (const auto& [key, item] : config.as_dict()) entries.emplace_back(key, from_config(item, resolve));
  return dict(std::move(entries));
}

std::string Tree::str() const {
  const auto described = [](const Tree& leaf) -> Tree {
    if (leaf.is_tensor())
      return leaf.as_tensor().defined() ? "a tensor of " + leaf.as_tensor().type().str() : "a tensor";
    return leaf.is_open_size() ? "an open size" : leaf.is_opaque() ? "an object" : leaf;
  };
  const Config config = map(described).to_config({});
  return config.is_string() && !is_string() ? config.as_string() : config.str();
}

}  // namespace tahr
