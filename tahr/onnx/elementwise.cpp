#include <cmath>
#include <numbers>

#include "tahr/onnx/lowering.h"

namespace tahr::onnx {
namespace {

const char* same_operator(Op op) {
  switch (op) {
    case Op::Neg: return "Neg";
    case Op::Abs: return "Abs";
    case Op::Sign: return "Sign";
    case Op::Exp: return "Exp";
    case Op::Log: return "Log";
    case Op::Sqrt: return "Sqrt";
    case Op::Tanh: return "Tanh";
    case Op::Sigmoid: return "Sigmoid";
    case Op::Erf: return "Erf";
    case Op::Sin: return "Sin";
    case Op::Cos: return "Cos";
    case Op::Floor: return "Floor";
    case Op::Round: return "Round";
    case Op::Not: return "Not";
    case Op::Add: return "Add";
    case Op::Sub: return "Sub";
    case Op::Mul: return "Mul";
    case Op::Div:
    case Op::Quotient: return "Div";
    case Op::Pow: return "Pow";
    case Op::Max: return "Max";
    case Op::Min: return "Min";
    case Op::Equal: return "Equal";
    case Op::Less: return "Less";
    case Op::LessEqual: return "LessOrEqual";
    default: return nullptr;
  }
}

/// In int64, where a shift is a product or a quotient that rounds down.
std::string shifted(const Lowering& step, const Names& in) {
  Builder& out = step.out;
  if (is_wide(step.type().dtype)) step.refuse();
  const std::string x = out.cast(in[0], DType::Int64);
  const std::string factor = out.cast(out.op("BitShift", {out.number(1, DType::UInt64), out.cast(in[1], DType::UInt64)},
                                             {Attribute::text("direction", "LEFT")}),
                                      DType::Int64);
  if (step.node.op == Op::ShiftLeft) return out.cast(out.op("Mul", {x, factor}), step.type().dtype);
  return out.cast(out.op("Div", {out.op("Sub", {x, out.op("Mod", {x, factor})}), factor}), step.type().dtype);
}

}  // namespace

std::string elementwise(const Lowering& step) {
  Builder& out = step.out;
  Names in;
  for (size_t i = 0; i < step.in.size(); ++i) in.push_back(step.small(i));
  const DType dtype = step.in.back()->type.dtype;
  const auto number = [&](double value) { return out.number(value, dtype); };
  const std::string bitwise = dtype == DType::Bool ? "" : "Bitwise";
  if (const char* name = same_operator(step.node.op)) return out.op(name, in);
  switch (step.node.op) {
    case Op::Rsqrt: return out.op("Reciprocal", {out.op("Sqrt", in)});
    case Op::Expm1: return out.op("Sub", {out.op("Exp", in), number(1)});
    case Op::Log1p: return out.op("Log", {out.op("Add", {in[0], number(1)})});
    case Op::Erfc: return out.op("Sub", {number(1), out.op("Erf", in)});
    case Op::IsFinite: return out.op("Less", {out.op("Abs", in), number(INFINITY)});
    case Op::Convert: return out.cast(in[0], step.type().dtype);
    case Op::Bitcast:
      if (is_float(dtype) || is_float(step.type().dtype)) step.refuse();
      return out.cast(in[0], step.type().dtype);
    case Op::NotEqual: return out.op("Not", {out.op("Equal", in)});
    case Op::Select: return out.select(in[0], in[1], in[2], dtype);
    case Op::And: return out.op(bitwise + "And", in);
    case Op::Or: return out.op(bitwise + "Or", in);
    case Op::Xor: return out.op(bitwise + "Xor", in);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shifted(step, in);
    case Op::Remainder: return out.op("Mod", in, {Attribute::of("fmod", 1)});
    case Op::Atan2: {
      const auto is_negative = [&](const std::string& x) { return out.op("Less", {x, number(0)}); };
      const std::string slope = out.op("Where", {out.op("Equal", {in[0], number(0)}), number(0), out.op("Div", in)});
      const std::string half_turn =
          out.op("Where", {is_negative(in[0]), number(-std::numbers::pi), number(std::numbers::pi)});
      return out.op("Add", {out.op("Atan", {slope}), out.op("Where", {is_negative(in[1]), half_turn, number(0)})});
    }
    default: step.refuse();
  }
}

}  // namespace tahr::onnx
