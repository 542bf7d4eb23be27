#include "tahr/backends/reference/kernels.h"
#include "tahr/core/text.h"

namespace tahr::reference {
namespace {

[[noreturn]] void fail_kernel(Op op) { fail<Error>("The reference backend has no kernel for '{}'.", op_name(op)); }

double apply_to_kind(Op op, double a, double b) {
  switch (op) {
    case Op::Abs: return std::abs(a);
    case Op::Exp: return std::exp(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Sigmoid: return 1 / (1 + std::exp(-a));
    case Op::Erf: return std::erf(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Lgamma: return std::lgamma(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Floor: return std::floor(a);
    case Op::Round: return std::nearbyint(a);
    case Op::IsFinite: return std::isfinite(a);
    case Op::Div: return a / b;
    case Op::Pow: return std::pow(a, b);
    case Op::Remainder: return std::fmod(a, b);
    case Op::ErfInv:
    case Op::Polygamma:
    case Op::Gammainc:
    case Op::GammaincSlope: return special_function(op, a, b);
    default: fail_kernel(op);
  }
}

Whole apply_to_kind(Op op, Whole a, Whole b) {
  switch (op) {
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Not: return a == 0;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return a << (b & 63);
    case Op::ShiftRight: return a >> (b & 63);
    case Op::Quotient: return b == 0 ? -1 : a / b;
    case Op::Remainder: return b == 0 ? a : a % b;
    default: fail_kernel(op);
  }
}

template <class Number>
Number apply(Op op, Number a, Number b, Number c) {
  switch (op) {
    case Op::Neg: return -a;
    case Op::Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return multiply(a, b);
    case Op::Max: return larger(a, b);
    case Op::Min: return smaller(a, b);
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Select: return a != 0 ? b : c;
    default: return apply_to_kind(op, a, b);
  }
}

}  // namespace

Array elementwise(const Node& node, const Arrays& inputs) {
  return with_elements(node, inputs, inputs.back().dtype(), [&](const auto& in) {
    const auto& second = in[in.size() > 1 ? 1 : 0];
    auto out = in.front();
    for (size_t i = 0; i < out.size(); ++i) out[i] = apply(node.op, in.front()[i], second[i], in.back()[i]);
    return out;
  });
}

}  // namespace tahr::reference
