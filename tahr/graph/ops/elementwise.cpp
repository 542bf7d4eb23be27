// The elementwise primitives of floats, and the ops that are one of them. Operands broadcast as in NumPy.

#include <cmath>
#include <numbers>

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

using T = const Tensor&;

Tensor as_bool(T x) { return ops::cast(x, DType::Bool); }

Tensor unary(Op op, T x) { return make_op(op, {x}, x.type()); }

/// On two bools it is `for_bools`, as in Keras.
Tensor arithmetic(Op op, Op for_bools, T a, T b) {
  Tensors alike = promote({a, b});
  const DType dtype = alike[0].dtype();
  return make_elementwise(dtype == DType::Bool ? for_bools : op, std::move(alike), dtype);
}

Tensor comparison(Op op, T a, T b) {
  const Tensors alike = promote({a, b});
  const bool orders = op == Op::Less || op == Op::LessEqual;
  return make_elementwise(op, orders ? Tensors{as_number(alike[0]), as_number(alike[1])} : alike, DType::Bool);
}

/// By repeated squaring. Only 1 and -1 have a whole negative power.
Tensor whole_power(T base, T exponent) {
  Tensor result = ops::ones_like(base);
  Tensor factor = base;
  const std::optional<double> known = uniform_value(exponent);
  for (int bit = 0; bit < 8 * static_cast<int>(byte_size(base.dtype())) && !(known && std::exp2(bit) > *known); ++bit) {
    result = ops::where(ops::bitwise_and(ops::right_shift(exponent, bit), 1) == 1, result * factor, result);
    factor = factor * factor;
  }
  return ops::where(exponent < 0 && ops::abs(base) != 1, 0, result);
}

template <auto kRule>
Tensors unary_gradient(const Backprop& step) {
  return {kRule(step.x(), step.y(), step.dy())};
}

/// A tie splits the gradient evenly, as in JAX. It doesn't compare an operand with the result, which a compiler may
/// have rounded differently.
Tensors extremum_gradient(const Backprop& step) {
  const auto share = [&](T x, T other) {
    const Tensor wins = step.node.op == Op::Max ? x > other : x < other;
    return ops::where(wins, step.dy(), ops::where(x == other, step.dy() * 0.5, 0));
  };
  return {share(step.x(0), step.x(1)), share(step.x(1), step.x(0))};
}

Tensors power_gradient(const Backprop& step) {
  const Tensor& x = step.x();
  const Tensor& exponent = step.x(1);
  return {step.dy() * exponent * ops::power(x, ops::where(exponent == 0, 1, exponent - 1)),
          step.dy() * step.y() * ops::log(ops::where(x == 0, 1, x))};
}

}  // namespace

/// The passes remove this and the next.
TAHR_PRIMITIVE(Identity){
    Family::Elementwise,
    unary_gradient<[](T, T, T dy) { return dy; }>,
};
TAHR_PRIMITIVE(StopGradient){Family::Elementwise};
TAHR_PRIMITIVE(Neg){
    Family::Elementwise,
    unary_gradient<[](T, T, T dy) { return -dy; }>,
};
TAHR_PRIMITIVE(Abs){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return ops::where(x >= 0, dy, -dy); }>,
};
TAHR_PRIMITIVE(Sign){
    Family::Elementwise,
    unary_gradient<[](T x, T, T) { return ops::zeros_like(x); }>,
};
TAHR_PRIMITIVE(Exp){
    Family::Elementwise,
    unary_gradient<[](T, T y, T dy) { return dy * y; }>,
};
TAHR_PRIMITIVE(Expm1){
    Family::Elementwise,
    unary_gradient<[](T, T y, T dy) { return dy * (y + 1); }>,
};
TAHR_PRIMITIVE(Log){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return dy / x; }>,
};
TAHR_PRIMITIVE(Log1p){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return dy / (x + 1); }>,
};
TAHR_PRIMITIVE(Sqrt){
    Family::Elementwise,
    unary_gradient<[](T, T y, T dy) { return dy * (0.5 / y); }>,
};
TAHR_PRIMITIVE(Rsqrt){
    Family::Elementwise,
    unary_gradient<[](T x, T y, T dy) { return dy * (-0.5 * y / x); }>,
};
TAHR_PRIMITIVE(Tanh){
    Family::Elementwise,
    unary_gradient<[](T, T y, T dy) { return dy * ((1 - y) * (1 + y)); }>,
};
TAHR_PRIMITIVE(Sigmoid){
    Family::Elementwise,
    unary_gradient<[](T, T y, T dy) { return dy * (y * (1 - y)); }>,
};
TAHR_PRIMITIVE(Erf){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return dy * (ops::exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi)); }>,
};
TAHR_PRIMITIVE(Sin){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return dy * ops::cos(x); }>,
};
TAHR_PRIMITIVE(Cos){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return -dy * ops::sin(x); }>,
};
TAHR_PRIMITIVE(Floor){
    Family::Elementwise,
    unary_gradient<[](T x, T, T) { return ops::zeros_like(x); }>,
};
/// Halves go to the even neighbour.
TAHR_PRIMITIVE(Round){
    Family::Elementwise,
    unary_gradient<[](T x, T, T) { return ops::zeros_like(x); }>,
};
/// Gives Bool.
TAHR_PRIMITIVE(IsFinite){Family::Elementwise};
/// Bool only.
TAHR_PRIMITIVE(Not){Family::Elementwise};
/// To the result's type. Floats truncate and saturate, NaN gives 0, integers wrap, and any nonzero value is true.
TAHR_PRIMITIVE(Convert){
    Family::Elementwise,
    unary_gradient<[](T x, T, T dy) { return ops::cast(dy, x.dtype()); }>,
};
/// Between types of one size.
TAHR_PRIMITIVE(Bitcast){Family::Elementwise};
/// Integers wrap.
TAHR_PRIMITIVE(Add){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {step.dy(), step.dy()}; },
};
TAHR_PRIMITIVE(Sub){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {step.dy(), -step.dy()}; },
};
TAHR_PRIMITIVE(Mul){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {step.dy() * step.x(1), step.dy() * step.x(0)}; },
};
/// Floats only.
TAHR_PRIMITIVE(Div){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {step.dy() / step.x(1), -(step.dy() / step.x(1)) * step.y()}; },
};
/// Floats only.
TAHR_PRIMITIVE(Pow){Family::Elementwise, power_gradient};
/// NaN if either is.
TAHR_PRIMITIVE(Max){Family::Elementwise, extremum_gradient};
TAHR_PRIMITIVE(Min){Family::Elementwise, extremum_gradient};
TAHR_PRIMITIVE(Equal){Family::Elementwise};
TAHR_PRIMITIVE(NotEqual){Family::Elementwise};
TAHR_PRIMITIVE(Less){Family::Elementwise};
TAHR_PRIMITIVE(LessEqual){Family::Elementwise};
/// (condition, if true, if false)
TAHR_PRIMITIVE(Select){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors {
      return {Tensor(), ops::where(step.x(), step.dy(), 0), ops::where(step.x(), 0, step.dy())};
    },
};

Tensor bitcast(const Tensor& x, DType dtype) {
  if (byte_size(x.dtype()) != byte_size(dtype) || x.dtype() == DType::Bool || dtype == DType::Bool) {
    fail("Bits can be reread only as a number of the same size, and not from {} as {}.", x.dtype(), dtype);
  }
  return x.dtype() == dtype ? x : make_op(Op::Bitcast, {x}, {dtype, x.shape()});
}

namespace ops::definitions {

/// `-x`.
TAHR_OP()
Tensor negative(const Tensor& x) { return unary(Op::Neg, as_number(x)); }
/// `|x|`.
TAHR_OP()
Tensor absolute(const Tensor& x) { return x.dtype() == DType::Bool ? x : unary(Op::Abs, x); }
/// `|x|`.
TAHR_OP()
Tensor abs(const Tensor& x) { return definitions::absolute(x); }
/// -1, 0 or 1.
TAHR_OP()
Tensor sign(const Tensor& x) { return unary(Op::Sign, as_number(x)); }
/// `e^x`.
TAHR_OP()
Tensor exp(const Tensor& x) { return unary(Op::Exp, as_float(x)); }
/// `e^x - 1`, which stays exact near zero.
TAHR_OP()
Tensor expm1(const Tensor& x) { return unary(Op::Expm1, as_float(x)); }
/// The natural logarithm.
TAHR_OP()
Tensor log(const Tensor& x) { return unary(Op::Log, as_float(x)); }
/// `log(1 + x)`, which stays exact near zero.
TAHR_OP()
Tensor log1p(const Tensor& x) { return unary(Op::Log1p, as_float(x)); }
/// The square root.
TAHR_OP()
Tensor sqrt(const Tensor& x) { return unary(Op::Sqrt, as_float(x)); }
/// The hyperbolic tangent.
TAHR_OP()
Tensor tanh(const Tensor& x) { return unary(Op::Tanh, as_float(x)); }
/// The sine.
TAHR_OP()
Tensor sin(const Tensor& x) { return unary(Op::Sin, as_float(x)); }
/// The cosine.
TAHR_OP()
Tensor cos(const Tensor& x) { return unary(Op::Cos, as_float(x)); }
/// Rounds down.
TAHR_OP()
Tensor floor(const Tensor& x) { return unary(Op::Floor, as_float(x)); }
/// `1 / sqrt(x)`.
TAHR_OP("module=math")
Tensor rsqrt(const Tensor& x) { return unary(Op::Rsqrt, as_float(x)); }
/// The error function.
TAHR_OP("module=math")
Tensor erf(const Tensor& x) { return unary(Op::Erf, as_float(x)); }
/// `1 / (1 + exp(-x))`.
TAHR_OP("module=nn")
Tensor sigmoid(const Tensor& x) { return unary(Op::Sigmoid, as_float(x)); }
/// Rounds up.
TAHR_OP()
Tensor ceil(const Tensor& x) { return -floor(-as_float(x)); }
/// Rounds towards zero.
TAHR_OP()
Tensor trunc(const Tensor& x) { return is_float(x.dtype()) ? sign(x) * floor(abs(x)) : x; }
/// `x * x`.
TAHR_OP()
Tensor square(const Tensor& x) { return as_number(x) * x; }
/// Whether each element is neither infinite nor NaN.
TAHR_OP()
Tensor isfinite(const Tensor& x) { return make_op(Op::IsFinite, {as_float(x)}, {DType::Bool, x.shape()}); }
/// True where `x` is false.
TAHR_OP()
Tensor logical_not(const Tensor& x) { return unary(Op::Not, as_bool(x)); }

/// Halves go to the even neighbour.
TAHR_OP()
Tensor round(const Tensor& x, int decimals = 0) {
  if (decimals >= 0 && !is_float(x.dtype())) return x;
  if (decimals == 0) return unary(Op::Round, x);
  const double scale = std::pow(10.0, std::abs(decimals));
  const Tensor full = as_full_float(x);
  return cast(decimals > 0 ? unary(Op::Round, full * scale) / scale : unary(Op::Round, full / scale) * scale,
              x.dtype());
}

/// The sum, element by element.
TAHR_OP()
Tensor add(const Tensor& x1, const Tensor& x2) { return arithmetic(Op::Add, Op::Or, x1, x2); }
/// The product, element by element.
TAHR_OP()
Tensor multiply(const Tensor& x1, const Tensor& x2) { return arithmetic(Op::Mul, Op::And, x1, x2); }
/// The larger of each pair.
TAHR_OP()
Tensor maximum(const Tensor& x1, const Tensor& x2) { return arithmetic(Op::Max, Op::Or, x1, x2); }
/// The smaller of each pair.
TAHR_OP()
Tensor minimum(const Tensor& x1, const Tensor& x2) { return arithmetic(Op::Min, Op::And, x1, x2); }

/// The difference, element by element.
TAHR_OP()
Tensor subtract(const Tensor& x1, const Tensor& x2) {
  return arithmetic(Op::Sub, Op::Sub, x2.dtype() == DType::Bool ? as_number(x1) : x1, x2);
}

/// Integers give floats.
TAHR_OP()
Tensor true_divide(const Tensor& x1, const Tensor& x2) { return of_floats(Op::Div, {x1, x2}); }
/// The quotient, element by element.
TAHR_OP()
Tensor divide(const Tensor& x1, const Tensor& x2) { return definitions::true_divide(x1, x2); }

/// Zero where `x2` is.
TAHR_OP()
Tensor divide_no_nan(const Tensor& x1, const Tensor& x2) {
  const Tensors alike = promote_to_floats({x1, x2});
  const Tensor by_zero = alike[1] == 0;
  return where(by_zero, 0, alike[0] / where(by_zero, 1, alike[1]));
}

/// The first to the power of the second.
TAHR_OP()
Tensor power(const Tensor& x1, const Tensor& x2) {
  const Tensors alike = promote({x1, x2});
  const Tensor base = as_number(alike[0]);
  // Small whole powers are products: faster, and exact for a negative base.
  const std::optional<double> exponent = bare_number(x2);
  if (exponent == 2.0 || exponent == 3.0) return exponent == 2.0 ? base * base : base * base * base;
  return is_float(base.dtype()) || exponent.value_or(0) < 0 ? of_floats(Op::Pow, {base, alike[1]})
                                                            : whole_power(base, as_number(alike[1]));
}

/// A bound may be None.
TAHR_OP("config=x_min,x_max")
Tensor clip(const Tensor& x, const Tensor& x_min = {}, const Tensor& x_max = {}) {
  const Tensor raised = x_min.defined() ? maximum(as_number(x), x_min) : as_number(x);
  return x_max.defined() ? minimum(raised, x_max) : raised;
}

/// Whether each pair is equal.
TAHR_OP()
Tensor equal(const Tensor& x1, const Tensor& x2) { return comparison(Op::Equal, x1, x2); }
/// Whether each pair differs.
TAHR_OP()
Tensor not_equal(const Tensor& x1, const Tensor& x2) { return comparison(Op::NotEqual, x1, x2); }
/// Whether the first of each pair is smaller.
TAHR_OP()
Tensor less(const Tensor& x1, const Tensor& x2) { return comparison(Op::Less, x1, x2); }
/// Whether the first of each pair is smaller or equal.
TAHR_OP()
Tensor less_equal(const Tensor& x1, const Tensor& x2) { return comparison(Op::LessEqual, x1, x2); }
/// Whether the first of each pair is larger.
TAHR_OP()
Tensor greater(const Tensor& x1, const Tensor& x2) { return less(x2, x1); }
/// Whether the first of each pair is larger or equal.
TAHR_OP()
Tensor greater_equal(const Tensor& x1, const Tensor& x2) { return less_equal(x2, x1); }
/// Whether both of each pair are true.
TAHR_OP()
Tensor logical_and(const Tensor& x1, const Tensor& x2) { return bitwise_and(as_bool(x1), as_bool(x2)); }
/// Whether either of each pair is true.
TAHR_OP()
Tensor logical_or(const Tensor& x1, const Tensor& x2) { return bitwise_or(as_bool(x1), as_bool(x2)); }
/// Whether just one of each pair is true.
TAHR_OP()
Tensor logical_xor(const Tensor& x1, const Tensor& x2) { return bitwise_xor(as_bool(x1), as_bool(x2)); }

/// With the condition alone, it is `nonzero`, stacked.
TAHR_OP()
Tensor where(const Tensor& condition, const Tensor& x1 = {}, const Tensor& x2 = {}) {
  if (x1.defined() != x2.defined()) fail("where needs both of its choices, or neither.");
  if (!x1.defined()) return stack(nonzero(condition));
  const Tensors choices = promote({x1, x2});
  return make_elementwise(Op::Select, {as_bool(condition), choices[0], choices[1]}, choices[0].dtype());
}

TAHR_KERAS_MODULE("core")

/// Floats become integers by truncation, and stop at the type's limits. Integers wrap.
TAHR_OP()
Tensor cast(const Tensor& x, DType dtype) {
  const std::optional<double> number = bare_number(x);
  // A bare number is known more exactly than its type holds it.
  const bool wraps = number && is_integer(dtype) && !is_float(x.dtype()) &&
                     (*number < limits_of(dtype).lowest || *number > limits_of(dtype).highest);
  if (number)
    return constant(wraps ? Array::full({}, *number, DType::Int64).astype(dtype) : Array::full({}, *number, dtype));
  return x.dtype() == dtype ? x : make_op(Op::Convert, {x}, {dtype, x.shape()});
}

/// No gradient flows back through the result.
TAHR_OP()
Tensor stop_gradient(const Tensor& variable) { return unary(Op::StopGradient, variable); }

}  // namespace ops::definitions
}  // namespace tahr
