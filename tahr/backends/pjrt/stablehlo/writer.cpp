#include "tahr/backends/pjrt/stablehlo/writer.h"

#include <utility>

#include "tahr/core/text.h"

namespace tahr::stablehlo {
namespace {

std::string_view element_text(DType dtype) {
  constexpr std::string_view kNames[]{"i1",  "i8",   "ui8", "i16",  "ui16", "i32", "ui32",
                                      "i64", "ui64", "f16", "bf16", "f32",  "f64"};
  return kNames[static_cast<size_t>(dtype)];
}

void append_hex(std::string& text, unsigned char byte) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  text += kDigits[byte / 16];
  text += kDigits[byte % 16];
}

std::string names(const Values& values) {
  std::vector<std::string> parts;
  for (const Value& value : values) parts.push_back(value.name);
  return join(parts);
}

std::string types_text(const Types& types) {
  std::vector<std::string> parts;
  for (const TensorType& type : types) parts.push_back(type_text(type));
  return join(parts);
}

}  // namespace

Value Writer::fresh(TensorType type) { return {sprint("%{}", count_++), std::move(type)}; }

Values Writer::ops(std::string_view name, const Values& operands, const Types& results, std::string_view attributes,
                   std::string_view regions) {
  Values values;
  for (const TensorType& type : results) values.push_back(fresh(type));
  text_ += indent_;
  if (!values.empty()) text_ += names(values) + " = ";
  text_ += sprint("\"{}{}\"({})", name.find('.') == std::string_view::npos ? "stablehlo." : "", name, names(operands));
  if (!regions.empty()) text_ += sprint(" ({})", regions);
  if (!attributes.empty()) text_ += sprint(" {{{}}}", attributes);
  text_ += sprint(" : ({}) -> ({}){}\n", types_text(types_of(operands)), types_text(results), location_);
  return values;
}

Value Writer::op(std::string_view name, const Values& operands, const TensorType& result, std::string_view attributes,
                 std::string_view regions) {
  return ops(name, operands, {result}, attributes, regions).front();
}

Values Writer::through_complex(std::string_view name, const Values& parts, std::string_view attributes) {
  const TensorType& type = parts[0].type;
  const std::string plain = type_text(type);
  const std::string_view element = element_text(type.dtype);
  const std::string complex = sprint("{}complex<{}>>", plain.substr(0, plain.size() - element.size() - 1), element);
  const Values made{fresh(type), fresh(type), fresh(type), fresh(type)};
  const auto line = [&](int result, std::string_view op, const std::string& call) {
    text_ += sprint("{}{} = \"stablehlo.{}\"{}{}\n", indent_, made[result].name, op, call, location_);
  };
  line(0, "complex", sprint("({0}) : ({1}, {1}) -> {2}", names(parts), plain, complex));
  line(1, name, sprint("({0}) {{{1}}} : ({2}) -> {2}", made[0].name, attributes, complex));
  line(2, "real", sprint("({}) : ({}) -> {}", made[1].name, complex, plain));
  line(3, "imag", sprint("({}) : ({}) -> {}", made[1].name, complex, plain));
  return {made[2], made[3]};
}

std::string Writer::region(const Types& arguments, const Block& block) {
  Values values;
  std::vector<std::string> declarations;
  for (const TensorType& type : arguments) {
    values.push_back(fresh(type));
    declarations.push_back(values.back().name + ": " + type_text(type));
  }
  std::string outer_text =
      std::exchange(text_, arguments.empty() ? "{\n" : sprint("{{\n{}^bb0({}):\n", indent_, join(declarations)));
  const std::string outer_indent = std::exchange(indent_, indent_ + "  ");
  const std::string outer_location = location_;
  const Values results = block(values);
  location_ = outer_location;
  ops("return", results, {});
  indent_ = outer_indent;
  return std::exchange(text_, std::move(outer_text)) + indent_ + "}";
}

std::string Writer::combiner(std::string_view name, DType dtype) {
  return region({{dtype}, {dtype}}, [&](const Values& in) { return Values{binary(name, in[0], in[1])}; });
}

Value Writer::constant(const Array& value) {
  // How MLIR packs bools into bytes has changed over time.
  if (value.dtype() == DType::Bool) return convert(constant(value.astype(DType::Int32)), DType::Bool);
  // Bit patterns are exact, and cover infinities and NaN.
  std::string bytes;
  for (size_t i = 0; i < value.byte_count(); ++i) append_hex(bytes, static_cast<unsigned char>(value.bytes()[i]));
  const TensorType type{value.dtype(), value.shape()};
  return op("constant", {}, type, sprint("value = dense<\"0x{}\"> : {}", bytes, type_text(type)));
}

Value Writer::iota(const Shape& shape, int axis) {
  return op("iota", {}, {DType::Int32, shape}, sprint("iota_dimension = {} : i64", axis));
}

Value Writer::convert(const Value& x, DType dtype) {
  return x.type.dtype == dtype ? x : op("convert", {x}, {dtype, x.type.shape});
}

Value Writer::compare(std::string_view direction, const Value& a, const Value& b) {
  // Without its type, a comparison of constants is folded as if they had no sign.
  const DType dtype = a.type.dtype;
  const char* type = is_float(dtype) ? "FLOAT" : is_unsigned(dtype) || dtype == DType::Bool ? "UNSIGNED" : "SIGNED";
  return op(
      "compare", {a, b}, {DType::Bool, a.type.shape},
      sprint(
          "comparison_direction = #stablehlo<comparison_direction {}>, compare_type = #stablehlo<comparison_type {}>",
          direction, type));
}

Value Writer::select(const Value& condition, const Value& if_true, const Value& if_false) {
  return op("select", {condition, if_true, if_false}, if_true.type);
}

Value Writer::broadcast(const Value& x, const Shape& shape, const std::vector<int>& axes) {
  if (x.type.shape == shape) return x;
  return op("broadcast_in_dim", {x}, {x.type.dtype, shape}, "broadcast_dimensions = " + array(axes));
}

Value Writer::reshape(const Value& x, const Shape& shape) {
  return x.type.shape == shape ? x : op("reshape", {x}, {x.type.dtype, shape});
}

Value Writer::transpose(const Value& x, const std::vector<int>& order) {
  Shape shape;
  for (const int axis : order) shape.push_back(x.type.shape[axis]);
  return op("transpose", {x}, {x.type.dtype, shape}, "permutation = " + array(order));
}

Value Writer::reverse(const Value& x, const std::vector<int>& axes) {
  return op("reverse", {x}, x.type, "dimensions = " + array(axes));
}

Value Writer::slice(const Value& x, const Sizes& starts, const Sizes& strides, const Shape& shape) {
  if (x.type.shape == shape) return x;
  Sizes limits;
  for (int axis = 0; axis < shape.rank(); ++axis)
    limits.push_back(starts[axis] + (shape[axis] - 1) * strides[axis] + 1);
  return op(
      "slice", {x}, {x.type.dtype, shape},
      sprint("start_indices = {}, limit_indices = {}, strides = {}", array(starts), array(limits), array(strides)));
}

Value Writer::pad(const Value& x, const Value& fill, const Sizes& starts, const Sizes& strides, const Shape& shape) {
  if (x.type.shape.elements() == 0) return broadcast(fill, shape);
  Sizes after;
  Sizes between;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    after.push_back(shape[axis] - starts[axis] - (x.type.shape[axis] - 1) * strides[axis] - 1);
    between.push_back(strides[axis] - 1);
  }
  return op("pad", {x, fill}, {x.type.dtype, shape},
            sprint("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}", array(starts), array(after),
                   array(between)));
}

void Writer::locate(std::string_view place) { location_ = place.empty() ? "" : " loc(" + string_literal(place) + ")"; }

std::string type_text(const TensorType& type) {
  std::string text = "tensor<";
  for (const int64_t size : type.shape) text += sprint("{}x", size);
  return sprint("{}{}>", text, element_text(type.dtype));
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\') {
      literal += c;
    } else {
      append_hex(literal += '\\', static_cast<unsigned char>(c));
    }
  }
  return literal + '"';
}

std::string numbers(std::span<const int64_t> values) {
  std::vector<std::string> parts;
  for (const int64_t value : values) parts.push_back(std::to_string(value));
  return join(parts);
}

std::string numbers(std::span<const int> values) { return numbers(Sizes(values.begin(), values.end())); }

std::string array(const Sizes& values) { return values.empty() ? "array<i64>" : "array<i64: " + numbers(values) + ">"; }

std::string array(const std::vector<int>& values) { return array(Sizes(values.begin(), values.end())); }

std::string padding(const Sizes& low, const Sizes& high) {
  std::vector<std::string> pairs;
  for (size_t axis = 0; axis < low.size(); ++axis) pairs.push_back(sprint("[{}, {}]", low[axis], high[axis]));
  return sprint("padding = dense<[{}]> : tensor<{}x2xi64>", join(pairs), low.size());
}

std::vector<int> axis_range(int begin, int end) {
  std::vector<int> axes;
  for (int axis = begin; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Types types_of(const Values& values) {
  Types types;
  for (const Value& value : values) types.push_back(value.type);
  return types;
}

}  // namespace tahr::stablehlo
