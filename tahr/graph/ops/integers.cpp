// Bit operations, and division with a remainder.

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

Tensor bitwise(Op op, const Tensor& x, const Tensor& y) {
  const Tensors alike = promote({x, y});
  if (is_float(alike[0].dtype())) fail("A bitwise op needs integers, and got {} and {}.", x.type(), y.type());
  return make_elementwise(op, alike, alike[0].dtype());
}

Tensors promote_to_numbers(const Tensor& x, const Tensor& y) {
  const bool are_bools = x.dtype() == DType::Bool && y.dtype() == DType::Bool;
  return promote({are_bools ? ops::cast(x, DType::Int32) : x, y});
}

/// A shift by the whole width or more leaves only copies of the sign.
Tensor shifted(Op op, const Tensor& x, const Tensor& y) {
  const Tensors alike = promote_to_numbers(x, y);
  const int last = 8 * static_cast<int>(byte_size(alike[0].dtype())) - 1;
  if (const auto bits = bare_number(y); bits && *bits >= 0 && *bits <= last) return bitwise(op, alike[0], alike[1]);
  const Tensor fits = alike[1] >= 0 && alike[1] <= last;
  const Tensor result = bitwise(op, alike[0], ops::where(fits, alike[1], last));
  return op == Op::ShiftRight && !is_unsigned(result.dtype()) ? result : ops::where(fits, result, 0);
}

/// Whether a truncated quotient is one above the floored one.
Tensor rounds_up(const Tensor& remainder, const Tensor& divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

}  // namespace

/// This and the next two are logical on Bool, and bitwise on integers.
TAHR_PRIMITIVE(And){Family::Elementwise};
TAHR_PRIMITIVE(Or){Family::Elementwise};
TAHR_PRIMITIVE(Xor){Family::Elementwise};
/// By less than the type's width.
TAHR_PRIMITIVE(ShiftLeft){Family::Elementwise};
/// The same. A signed type keeps its sign.
TAHR_PRIMITIVE(ShiftRight){Family::Elementwise};
/// Integers only. It rounds towards zero, and by zero all bits are set.
TAHR_PRIMITIVE(Quotient){Family::Elementwise};
/// With the first operand's sign. An integer's remainder by zero is itself.
TAHR_PRIMITIVE(Remainder){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors {
      return {step.dy(), -step.dy() * ops::round((step.x(0) - step.y()) / step.x(1))};
    },
};

namespace ops::definitions {

/// The bits that both have.
TAHR_OP()
Tensor bitwise_and(const Tensor& x, const Tensor& y) { return bitwise(Op::And, x, y); }
/// The bits that either has.
TAHR_OP()
Tensor bitwise_or(const Tensor& x, const Tensor& y) { return bitwise(Op::Or, x, y); }
/// The bits that just one has.
TAHR_OP()
Tensor bitwise_xor(const Tensor& x, const Tensor& y) { return bitwise(Op::Xor, x, y); }

/// Flips every bit.
TAHR_OP("alias=bitwise_not was=BitwiseNot")
Tensor bitwise_invert(const Tensor& x) { return x.dtype() == DType::Bool ? !x : bitwise_xor(x, cast(-1, x.dtype())); }

/// Moves the bits to the left.
TAHR_OP("alias=bitwise_left_shift was=BitwiseLeftShift")
Tensor left_shift(const Tensor& x, const Tensor& y) { return shifted(Op::ShiftLeft, x, y); }
/// Moves the bits to the right.
TAHR_OP("alias=bitwise_right_shift was=BitwiseRightShift")
Tensor right_shift(const Tensor& x, const Tensor& y) { return shifted(Op::ShiftRight, x, y); }

/// The remainder with the sign of `x1`.
TAHR_OP()
Tensor fmod(const Tensor& x1, const Tensor& x2) {
  const Tensors alike = promote_to_numbers(x1, x2);
  const Tensor remainder = make_elementwise(Op::Remainder, alike, alike[0].dtype());
  return is_float(remainder.dtype()) ? remainder : where(alike[1] == 0, 0, remainder);
}

/// The remainder with the sign of `x2`.
TAHR_OP()
Tensor mod(const Tensor& x1, const Tensor& x2) {
  const Tensor remainder = fmod(x1, x2);
  return where(rounds_up(remainder, x2), remainder + x2, remainder);
}

/// The quotient, rounded down.
TAHR_OP()
Tensor floor_divide(const Tensor& x1, const Tensor& x2) {
  const Tensors alike = promote_to_numbers(x1, x2);
  const Tensor remainder = fmod(alike[0], alike[1]);
  const Tensor quotient = is_float(remainder.dtype()) ? round((alike[0] - remainder) / alike[1])
                                                      : make_elementwise(Op::Quotient, alike, remainder.dtype());
  const Tensor floored = where(rounds_up(remainder, alike[1]), quotient - 1, quotient);
  return is_float(floored.dtype()) ? where(alike[1] == 0, ops::stop_gradient(alike[0] / alike[1]), floored) : floored;
}

}  // namespace ops::definitions
}  // namespace tahr
