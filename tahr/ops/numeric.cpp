// Elementwise functions that are made of others.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// The bits of a float as a signed integer.
Tensor bits_of(const Tensor& x) { return bitcast(x, integer_type(byte_size(x.dtype()), true)); }

/// Beyond it, a square would lose its one, or overflow.
double huge_for(const Tensor& x) { return 1 / std::sqrt(limits_of(x.dtype()).epsilon); }

}  // namespace

/// `|x|`, as a float.
TAHR_OP()
Tensor fabs(const Tensor& x) { return abs(as_float(x)); }
/// `1 / x`.
TAHR_OP()
Tensor reciprocal(const Tensor& x) { return 1 / x; }
/// `2^x`.
TAHR_OP()
Tensor exp2(const Tensor& x) { return power(2, as_float(x)); }
/// The logarithm to base 2.
TAHR_OP()
Tensor log2(const Tensor& x) { return log(x) / std::numbers::ln2; }
/// The logarithm to base 10.
TAHR_OP()
Tensor log10(const Tensor& x) { return log(x) / std::numbers::ln10; }
/// From degrees to radians.
TAHR_OP()
Tensor deg2rad(const Tensor& x) { return as_float(x) * (std::numbers::pi / 180); }
/// From radians to degrees.
TAHR_OP()
Tensor rad2deg(const Tensor& x) { return as_float(x) * (180 / std::numbers::pi); }
/// Whether each element is NaN.
TAHR_OP()
Tensor isnan(const Tensor& x) { return x != x; }  // NOLINT(misc-redundant-expression)
/// Whether each element is positive infinity.
TAHR_OP()
Tensor isposinf(const Tensor& x) { return as_float(x) == INFINITY; }
/// Whether each element is negative infinity.
TAHR_OP()
Tensor isneginf(const Tensor& x) { return as_float(x) == -INFINITY; }
/// Whether each element is infinite.
TAHR_OP()
Tensor isinf(const Tensor& x) { return fabs(x) == INFINITY; }
/// Whether each element has a minus sign, as -0 has.
TAHR_OP()
Tensor signbit(const Tensor& x) { return is_float(x.dtype()) ? bits_of(x) < 0 : x < 0; }

/// `x` itself, since no tensor is complex.
TAHR_OP("alias=conj")
Tensor conjugate(const Tensor& x) { return x; }
/// `x` itself, since no tensor is complex.
TAHR_OP()
Tensor real(const Tensor& x) { return x; }
/// Zeros, since no tensor is complex.
TAHR_OP()
Tensor imag(const Tensor& x) { return zeros_like(x); }
/// True throughout, since no tensor is complex.
TAHR_OP()
Tensor isreal(const Tensor& x) { return ones_like(x, DType::Bool); }
/// Pi for negative numbers, and zero for others.
TAHR_OP()
Tensor angle(const Tensor& x) { return arctan2(0, x); }

/// The tangent.
TAHR_OP()
Tensor tan(const Tensor& x) { return sin(x) / cos(x); }
/// The inverse tangent.
TAHR_OP()
Tensor arctan(const Tensor& x) { return arctan2(x, 1); }
/// The inverse sine.
TAHR_OP()
Tensor arcsin(const Tensor& x) { return arctan2(x, sqrt((1 - as_float(x)) * (1 + as_float(x)))); }
/// The inverse cosine.
TAHR_OP()
Tensor arccos(const Tensor& x) { return arctan2(sqrt((1 - as_float(x)) * (1 + as_float(x))), x); }
/// The inverse hyperbolic tangent.
TAHR_OP()
Tensor arctanh(const Tensor& x) { return (log1p(x) - log1p(-as_float(x))) / 2; }
/// The hyperbolic cosine.
TAHR_OP()
Tensor cosh(const Tensor& x) { return exp(as_float(x) - std::numbers::ln2) + exp(-as_float(x) - std::numbers::ln2); }
/// The hyperbolic sine.
TAHR_OP()
Tensor sinh(const Tensor& x) { return tanh(x) * cosh(x); }

/// The inverse hyperbolic sine.
TAHR_OP()
Tensor arcsinh(const Tensor& x) {
  const Tensor size = fabs(x);
  const Tensor is_huge = size > huge_for(size);
  const Tensor small = where(is_huge, 1, size);
  const Tensor result = where(is_huge, log(where(is_huge, size, 1)) + std::numbers::ln2,
                              log1p(small + square(small) / (1 + sqrt(1 + square(small)))));
  return where(x < 0, -result, result);
}

/// The inverse hyperbolic cosine.
TAHR_OP()
Tensor arccosh(const Tensor& x) {
  const Tensor above = as_float(x) - 1;
  const Tensor is_huge = above > huge_for(above);
  return where(is_huge, log(x) + std::numbers::ln2, log1p(above + sqrt(above) * sqrt(above + 2)));
}

/// `sin(pi x) / (pi x)`.
TAHR_OP()
Tensor sinc(const Tensor& x) {
  const Tensor turned = as_float(x) * std::numbers::pi;
  const Tensor safe = where(x == 0, 1, turned);
  return where(x == 0, 1 - square(turned) / 6, sin(safe) / safe);
}

/// The cube root.
TAHR_OP()
Tensor cbrt(const Tensor& x) {
  const Tensor root = power(fabs(x), 1.0 / 3);
  return where(x < 0, -root, root);
}

/// The modified Bessel function of order zero.
TAHR_OP()
Tensor i0(const Tensor& x) {
  // It is the mean of exp(x cos t) over half a turn, which equal steps give to rounding long before it overflows.
  const Tensor size = expand_dims(abs(as_full_float(x)), -1);
  const int steps = is_wide(size.dtype()) ? 128 : 32;
  const Tensor drops = cos((arange(steps, {}, {}, size.dtype()) + 0.5) * (std::numbers::pi / steps)) - 1;
  const Tensor half = exp(squeeze(size, -1) / 2);
  return cast(where(isinf(x), INFINITY, mean(exp(size * drops), -1) * half * half), float_type(x));
}

/// `log(e^x1 + e^x2)`, without overflow.
TAHR_OP()
Tensor logaddexp(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  const Tensor high = where(x1 >= x2, both[0], both[1]);
  const Tensor low = where(x1 >= x2, both[1], both[0]);
  return high + log1p(exp(where(isinf(high) && low == high, 0, low - high)));
}

/// `log2(2^x1 + 2^x2)`, without overflow.
TAHR_OP()
Tensor logaddexp2(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  return logaddexp(both[0] * std::numbers::ln2, both[1] * std::numbers::ln2) / std::numbers::ln2;
}

/// The length of the vector (x1, x2).
TAHR_OP()
Tensor hypot(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  const Tensor scale = stop_gradient(maximum(abs(both[0]), abs(both[1])));
  const Tensor safe = where(scale == 0, 1, scale);
  const Tensor length = scale * sqrt(square(both[0] / safe) + square(both[1] / safe) + (scale == 0));
  return where(isinf(x1) || isinf(x2), INFINITY, length);
}

/// The size of the first, with the sign of the second.
TAHR_OP()
Tensor copysign(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  return where(signbit(both[1]), -abs(both[0]), abs(both[0]));
}

/// 0 below zero, 1 above, and the second argument at zero.
TAHR_OP()
Tensor heaviside(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  return where(x1 == 0, both[1], where(isnan(x1), both[0], x1 > 0));
}

/// The float next to the first, in the direction of the second.
TAHR_OP()
Tensor nextafter(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  const Tensor bits = bits_of(both[0]);
  const Tensor least = bitcast(bitwise_or(bits_of(copysign(zeros_like(both[0]), both[1])), 1), both[0].dtype());
  const Tensor moved = bitcast(where((both[1] > both[0]) == (bits >= 0), bits + 1, bits - 1), least.dtype());
  return where(isnan(x1) || isnan(x2), NAN, where(x1 == x2, both[1], where(left_shift(bits, 1) == 0, least, moved)));
}

/// `x1 * 2^x2`.
TAHR_OP()
Tensor ldexp(const Tensor& x1, const Tensor& x2) {
  if (is_float(x2.dtype())) fail("ldexp needs whole exponents, and got {}.", x2.type());
  // In two halves, since the power alone may be out of range where the product isn't.
  const Tensor exponent = cast(x2, DType::Int32);
  const Tensor half = right_shift(exponent, 1);
  const DType dtype = float_type(x1);
  return where(x1 == 0 || isinf(x1), as_float(x1),
               as_float(x1) * exp2(cast(half, dtype)) * exp2(cast(exponent - half, dtype)));
}

/// The first to the power of the second, as a float.
TAHR_OP()
Tensor float_power(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote_to_floats({x1, x2});
  return power(both[0], both[1]);
}

/// The larger, or the one that isn't NaN.
TAHR_OP()
Tensor fmax(const Tensor& x1, const Tensor& x2) { return where(x1 > x2 || isnan(x2), x1, x2); }
/// The smaller of each pair, passing over NaN.
TAHR_OP()
Tensor fmin(const Tensor& x1, const Tensor& x2) { return where(x1 < x2 || isnan(x2), x1, x2); }

/// The greatest common divisor.
TAHR_OP()
Tensor gcd(const Tensor& x1, const Tensor& x2) {
  const Tensors both = promote({x1, x2});
  if (!is_integer(both[0].dtype())) fail("gcd and lcm need integers, and got {} and {}.", x1.type(), x2.type());
  const Shape shape = broadcast_shapes(x1.shape(), x2.shape());
  const auto goes_on = [](const Tensors& pair) { return any(pair[1] != 0); };
  const auto reduce = [](const Tensors& pair) {
    return Tensors{where(pair[1] != 0, pair[1], pair[0]), fmod(pair[0], pair[1])};
  };
  return while_loop(goes_on, reduce, {broadcast_to(abs(both[0]), shape), broadcast_to(abs(both[1]), shape)})[0];
}

/// The least common multiple.
TAHR_OP()
Tensor lcm(const Tensor& x1, const Tensor& x2) {
  const Tensor divisor = gcd(x1, x2);
  return where(divisor == 0, 0, abs(floor_divide(x1, divisor) * x2));
}

/// Puts finite numbers in the place of NaN and infinities.
TAHR_OP()
Tensor nan_to_num(const Tensor& x, std::optional<double> nan = 0.0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {}) {
  if (!is_float(x.dtype())) return x;
  const Limits limits = limits_of(x.dtype());
  return where(
      isnan(x), nan.value_or(0),
      where(isposinf(x), posinf.value_or(limits.highest), where(isneginf(x), neginf.value_or(limits.lowest), x)));
}

/// Whether each pair is equal within tolerances.
TAHR_OP("call=rtol,atol")
Tensor isclose(const Tensor& x1, const Tensor& x2, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) {
  const Tensors both = promote_to_floats({x1, x2});
  const Tensor is_near = x1 == x2 || (isfinite(both[1]) && abs(both[0] - both[1]) <= atol + rtol * abs(both[1]));
  return equal_nan ? is_near || (isnan(x1) && isnan(x2)) : is_near;
}

/// Whether all pairs are equal within tolerances.
TAHR_OP("class=AllClose")
Tensor allclose(const Tensor& x1, const Tensor& x2, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) {
  return all(isclose(x1, x2, rtol, atol, equal_nan));
}

/// For each element, the choice of the first condition that holds.
TAHR_OP()
Tensor select(const Tensors& condlist, const Tensors& choicelist, const Tensor& default_ = 0) {
  if (condlist.size() != choicelist.size()) fail("select needs one choice for each condition.");
  Tensor result = default_;
  for (size_t i = condlist.size(); i-- > 0;) result = where(condlist[i], choicelist[i], result);
  return result;
}

/// The same bits as another type. The last axis grows or shrinks if the types differ in size.
TAHR_OP()
Tensor view(const Tensor& x, std::optional<DType> dtype = {}) {
  if (!dtype || dtype == x.dtype()) return x;
  if (x.dtype() == DType::Bool) return view(cast(x, DType::UInt8), dtype);
  if (dtype == DType::Bool) return view(x, DType::UInt8) != 0;
  const auto from = static_cast<int64_t>(byte_size(x.dtype()));
  const auto to = static_cast<int64_t>(byte_size(*dtype));
  if (from == to) return bitcast(x, *dtype);
  if (x.rank() == 0 || x.size(-1) * from % to != 0)
    fail("The last axis of {} doesn't hold a whole number of {}.", x.type(), *dtype);
  const Tensor bits = bitcast(x, integer_type(from, false));
  const DType larger = integer_type(std::max(from, to), false);
  const Tensor shifts = arange(0, 8 * std::max(from, to), 8 * std::min(from, to), larger);
  const Shape shape = x.shape().with(-1, x.size(-1) * from / to);
  const Tensor moved = from > to ? right_shift(expand_dims(bits, -1), shifts)
                                 : sum(left_shift(cast(reshape(bits, shape + shifts.shape()), larger), shifts), -1);
  return bitcast(cast(reshape(moved, shape), integer_type(to, false)), *dtype);
}

/// A cast that stops at the type's limits.
TAHR_OP("module=core")
Tensor saturate_cast(const Tensor& x, DType dtype) {
  const Limits from = limits_of(x.dtype());
  const Limits to = limits_of(dtype);
  if (is_float(x.dtype()) && is_integer(dtype)) return cast(x, dtype);
  const Tensor source = cast(x, widened(x.dtype()));
  return cast(
      clip(source, to.lowest > from.lowest ? cast(to.lowest, source.dtype()) : Tensor(),
           to.highest < from.highest ? cast(Tensor(constant(Array::full({}, to.highest, dtype))), source.dtype())
                                     : Tensor()),
      dtype);
}

}  // namespace tahr::ops::definitions
