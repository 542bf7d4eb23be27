#include "tahr/onnx/builder.h"

#include <algorithm>

#include "tahr/core/text.h"

namespace tahr::onnx {

Builder Builder::inner() const {
  Builder inside(document_, terms_);
  inside.sizes_ = sizes_;
  return inside;
}

std::string Builder::fresh_name(std::string_view stem) const {
  return sprint("{}/{}:{}", document_.layer, stem, document_.name_count++);
}

Names Builder::ops(std::string_view type, const Names& inputs, size_t results, const Attributes& attributes) {
  Names outputs;
  while (outputs.size() < results) outputs.push_back(fresh_name(type));
  nodes_ += node_field(type, outputs.front(), inputs, outputs, attributes);
  return outputs;
}

std::string Builder::op(std::string_view type, const Names& inputs, const Attributes& attributes) {
  return ops(type, inputs, 1, attributes).front();
}

void Builder::rename(const std::string& x, const std::string& name) {
  nodes_ += node_field("Identity", fresh_name("Identity"), {x}, {name}, {});
}

std::string Builder::constant(const Array& value) {
  const std::string_view bytes(reinterpret_cast<const char*>(value.bytes()), value.byte_count());
  const std::pair key(TensorType{value.dtype(), value.shape()}.str(), std::hash<std::string_view>()(bytes));
  for (auto [known, end] = document_.constants.equal_range(key); known != end; ++known) {
    if (known->second.first == value) return known->second.second;
  }
  const std::string name = fresh_name("constant");
  document_.constants.emplace(key, std::pair(value, name));
  document_.initializers += initializer_field(name, value);
  return name;
}

Size Builder::derived(Term::Kind kind, Size a, Size b) {
  if (!a.is_term && !b.is_term) return {portable::apply(kind, a.value, b.value)};
  if (kind == Term::Sub && a == b) return {0};
  if (kind <= Term::Div && b == Size{kind >= Term::Mul ? 1 : 0}) return a;
  terms_.push_back({kind, a, b});
  return {std::ssize(terms_) - 1, true};
}

std::string Builder::term(size_t index) {
  const auto [kind, a, b] = terms_[index];
  if (kind == Term::Axis)
    return op("Shape", {document_.arguments[a.value]},
              {Attribute::of("start", b.value), Attribute::of("end", b.value + 1)});
  const std::string x = sizes({a});
  const std::string y = sizes({b});
  // ONNX's quotient rounds towards zero.
  if (kind == Term::Div) return op("Div", {op("Sub", {x, op("Mod", {x, y})}), y});
  constexpr const char* kOperators[] = {"", "Add", "Sub", "Mul", "", "Mod", "Min", "Max"};
  return op(kOperators[kind], {x, y});
}

std::string Builder::sizes(const SizeList& list) {
  if (const auto known = sizes_.find(list); known != sizes_.end()) return known->second;
  if (std::ranges::none_of(list, &Size::is_term)) {
    std::vector<int64_t> values;
    for (const Size size : list) values.push_back(size.value);
    return ints(values);
  }
  if (list.size() == 1) return sizes_[list] = term(list[0].value);
  Names parts;
  for (const Size size : list) parts.push_back(sizes({size}));
  return sizes_[list] = op("Concat", parts, {Attribute::of("axis", 0)});
}

std::string Builder::real(const portable::Real& real) {
  const auto wide = [&](double value) { return number(value, DType::Float64); };
  if (real.scale == 0) return wide(real.offset);
  std::string x = cast(size(real.numerator), DType::Float64);
  if (real.denominator != Size{1}) x = op("Div", {x, cast(size(real.denominator), DType::Float64)});
  if (real.power != 1) x = op("Pow", {x, wide(real.power)});
  if (real.scale != 1) x = op("Mul", {x, wide(real.scale)});
  return real.offset == 0 ? x : op("Add", {x, wide(real.offset)});
}

std::string Builder::reshape(const std::string& x, const SizeList& shape) {
  SizeList target = shape;
  // With one size left to the operator, the shape is a constant.
  if (std::ranges::count_if(shape, &Size::is_term) == 1 && std::ranges::count(shape, Size{0}) == 0)
    *std::ranges::find_if(target, &Size::is_term) = {-1};
  const bool has_zero = std::ranges::count(shape, Size{0}) > 0;
  return op("Reshape", {x, sizes(target)}, has_zero ? Attributes{Attribute::of("allowzero", 1)} : Attributes());
}

std::string Builder::transpose(const std::string& x, const std::vector<int64_t>& order) {
  return op("Transpose", {x}, {Attribute::of("perm", order)});
}

std::string Builder::unsqueeze(const std::string& x, const std::vector<int64_t>& axes) {
  return axes.empty() ? x : op("Unsqueeze", {x, ints(axes)});
}

std::string Builder::flip(const std::string& x, const std::vector<int64_t>& axes) {
  const std::string backwards = ints(std::vector<int64_t>(axes.size(), -1));
  return op("Slice", {x, backwards, ints(std::vector(axes.size(), INT64_MIN)), ints(axes), backwards});
}

std::string Builder::select(const std::string& condition, const std::string& a, const std::string& b, DType dtype) {
  // ONNX Runtime has no Where for these.
  if (dtype == DType::Bool) return op("Or", {op("And", {condition, a}), op("And", {op("Not", {condition}), b})});
  if (is_float(dtype) || dtype == DType::Int32 || dtype == DType::Int64) return op("Where", {condition, a, b});
  return cast(op("Where", {condition, cast(a, DType::Int64), cast(b, DType::Int64)}), dtype);
}

std::string Builder::guarded(const std::string& x, DType dtype, const std::string& holds, std::string_view complaint) {
  // ONNX has no assertion, but a runtime refuses an index outside its table, and names the node.
  const std::string zero = fresh_name(complaint);
  const Names operands{constant(Array::zeros({1}, dtype)), cast(op("Not", {holds}), DType::Int64)};
  nodes_ += node_field("Gather", zero, operands, {zero}, {});
  return op(dtype == DType::Bool ? "Or" : "Add", {x, zero});
}

std::string Builder::finish(const std::string& inputs, const Names& results, const std::vector<OpenType>& types) {
  std::string outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs += output_field(op("Identity", {results[i]}), types[i].dtype, dimensions_of(types[i]));
  return nodes_ + name_field(fresh_name("graph")) + inputs + outputs;
}

std::vector<Dimension> dimensions_of(const OpenType& type) {
  std::vector<Dimension> shape;
  for (const Size size : type.sizes) shape.push_back(size.is_term ? Dimension("") : Dimension(size.value));
  return shape;
}

}  // namespace tahr::onnx
