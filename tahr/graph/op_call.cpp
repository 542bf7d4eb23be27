#include "tahr/graph/op_call.h"

#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/graph/ops/indexing.h"

namespace tahr {
namespace {

template <class T>
std::vector<T> each_of(const Tree& tree) {
  std::vector<T> values;
  for (const Tree& item : tree.is_none() ? Tree::List() : tree.items()) values.push_back(Argument<T>::from(item));
  return values;
}

/// From the form in which Keras stores a subscript's item.
Index index_from(const Tree& item) {
  if (item.is_none()) return Index::new_axis();
  if (item.is_int()) return item.as_int();
  if (!item.is_dict()) return item.as_tensor();
  const std::string& kind = item["class_name"].as_string();
  if (kind == "__ellipsis__") return Index::ellipsis();
  if (kind != "__slice__") fail("Expected a number, a slice or a tensor in a subscript, but found {}.", item);
  const auto bound = [&](std::string_view key) {
    const Tree& value = item["config"][key];
    if (value.is_tensor() && !value.as_tensor().has_value()) {
      fail("A slice's bounds decide its shape, so they can't be computed in the step. Use ops.slice or ops.take.");
    }
    return Argument<Index::Bound>::from(value);
  };
  return Index::range(bound("start"), bound("stop"), bound("step").value_or(1));
}

Tree index_to(const Index& item) {
  using Bound = Argument<Index::Bound>;
  switch (item.kind) {
    case Index::Kind::Position: return *item.start;
    case Index::Kind::Picks: return item.picks;
    case Index::Kind::NewAxis: return {};
    case Index::Kind::Ellipsis: return class_instance("__ellipsis__");
    default:
      return class_instance("__slice__",
                            {{"start", Bound::to(item.start)}, {"stop", Bound::to(item.stop)}, {"step", item.step}});
  }
}

}  // namespace

Tree class_instance(const char* class_name, Tree::Dict config) {
  return Tree::dict({{"class_name", class_name}, {"config", Tree::dict(std::move(config))}});
}

#define TAHR_CONVERT(Type, from_tree, to_tree)  \
  template <>                                   \
  Type Argument<Type>::from(const Tree& tree) { \
    return from_tree;                           \
  }                                             \
  template <>                                   \
  Tree Argument<Type>::to(const Type& value) {  \
    return to_tree;                             \
  }

TAHR_CONVERT(bool, tree.as_bool(), value)
TAHR_CONVERT(int64_t, tree.as_int(), value)
TAHR_CONVERT(double, tree.as_double(), value)
TAHR_CONVERT(std::string_view, tree.as_string(), value)
TAHR_CONVERT(DType, parse_dtype(tree.as_string()), to_string(value))
TAHR_CONVERT(Tree, tree, value)
TAHR_CONVERT(Tensor, tree.as_tensor(), value.defined() ? Tree(value) : Tree())
TAHR_CONVERT(Dim, tree.as_size(), value)
TAHR_CONVERT(AxisOrder, each_of<int>(tree), value.empty() ? Tree() : Tree::list_of(value))
TAHR_CONVERT(Ints, each_of<int64_t>(tree), value.empty() ? Tree() : value.size() == 1 ? value[0] : Tree::list_of(value))
TAHR_CONVERT(Axes, tree.is_none() ? Axes() : Axes(each_of<int>(tree)), Tree::from_config(value.to_config()))

template <>
int Argument<int>::from(const Tree& tree) {
  const Tree& only = tree.is_list() && tree.as_list().size() == 1 ? tree.as_list()[0] : tree;
  return static_cast<int>(std::clamp<int64_t>(only.as_int(), -INT32_MAX, INT32_MAX));
}
template <>
Tree Argument<int>::to(const int& value) {
  return value;
}

template <>
Tensors Argument<Tensors>::from(const Tree& tree) {
  Tensors tensors;
  if (tree.is_tensor()) {
    for (int64_t row = 0; row < tree.as_tensor().size(0); ++row)
      tensors.push_back(ops::get_item(tree.as_tensor(), {row}));
    return tensors;
  }
  for (const Tree& item : tree.as_list()) tensors.push_back(item.as_tensor());
  return tensors;
}
template <>
Tree Argument<Tensors>::to(const Tensors& value) {
  return Tree::list_of(value);
}

template <>
Dims Argument<Dims>::from(const Tree& tree) {
  Dims sizes;
  for (const Tree& size : tree.items()) {
    if (size.is_none()) fail("Expected a size, such as one from ops.shape(x) or -1, and got None.");
    sizes.push_back(size.as_size());
  }
  return sizes;
}
template <>
Tree Argument<Dims>::to(const Dims& value) {
  return Tree::list_of(value);
}

template <>
Widths Argument<Widths>::from(const Tree& tree) {
  const Tensor given = tree.as_tensor();
  if (given.rank() > 2 || (given.rank() > 0 && given.size(-1) != 1 && given.size(-1) != 2)) {
    fail("Expected a width, a pair of them or a pair for each axis, and got {}.", tree);
  }
  const std::vector<int64_t> all = given.array().to_vector<int64_t>();
  const size_t step = given.rank() > 0 ? given.size(-1) : 1;
  Widths widths;
  for (size_t i = 0; i < all.size(); i += step) widths.emplace_back(all[i], all[i + step - 1]);
  return widths;
}
template <>
Tree Argument<Widths>::to(const Widths& value) {
  Tree::List pairs;
  for (const auto& [before, after] : value) pairs.push_back(Tree::list({before, after}));
  return Tree::list(pairs);
}

template <>
Subscript Argument<Subscript>::from(const Tree& tree) {
  if (!tree.is_list()) return {index_from(tree)};
  Subscript subscript;
  for (const Tree& item : tree.as_list()) subscript.push_back(index_from(item));
  return subscript;
}
template <>
Tree Argument<Subscript>::to(const Subscript& value) {
  Tree::List items;
  for (const Index& item : value) items.push_back(index_to(item));
  return Tree::list(items);
}

bool any_symbolic(const Tensors& tensors) { return std::ranges::any_of(tensors, &Tensor::is_symbolic); }

bool is_anchored(const OpDeclaration& op) {
  return TraceContext::current().recording.noise_anchor.defined() && op.is_random();
}

void fail_argument(const OpParameter& parameter, const Error& error) {
  fail("The argument '{}': {}", parameter.name, error.what());
}

Tensors apply_op(const OpDeclaration& op, const Tree::List& arguments) {
  Tensor symbol = is_anchored(op) ? TraceContext::current().recording.noise_anchor : Tensor();
  for (const Tree& argument : arguments) {
    if (!argument.is_symbolic()) continue;
    argument.visit_tensors([&](const Tensor& tensor) { symbol = tensor.is_symbolic() ? tensor : symbol; });
  }
  if (symbol.defined()) return symbol.node().as<SymbolSpec>().origin->record(op, arguments);
  try {
    Tensors results = (BuildingScope(), op.function(arguments));
    for (Tensor& result : results) result = result.with_mask({}).settled();
    return results;
  } catch (Error& error) {
    if (!current_origin().layer) error.locate(sprint("In {}", op.name));
    throw;
  }
}

}  // namespace tahr
