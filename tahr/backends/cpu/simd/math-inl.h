// Highway's transcendental functions, extended to every input, and those that it lacks.

#if defined(TAHR_CPU_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TAHR_CPU_SIMD_MATH_INL_H
#undef TAHR_CPU_SIMD_MATH_INL_H
#else
#define TAHR_CPU_SIMD_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

template <class V>
HWY_INLINE V like(V, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <class V>
HWY_INLINE V keep_nan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

/// The coefficients go from the constant term up.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return like(x, first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, like(x, first));
  }
}

/// Beyond this, in either direction, a float32 exponential has overflowed or vanished.
inline constexpr double kExpRange = 104;

/// exp(x) as `2 * half_power * (1 + excess)`, for floats from -87 to 89.
template <class V>
struct Exponential {
  HWY_INLINE explicit Exponential(V x) {
    // Adding this rounds to a whole number, and leaves that number's biased exponent, less one, in the low bits.
    const V rounder = like(x, 0x1.8p23 + 126);
    const V shifted = hn::MulAdd(x, like(x, 1.44269504088896), rounder);
    const V whole = hn::Sub(shifted, rounder);
    const V rest = hn::MulAdd(whole, like(x, 2.12194440e-4), hn::MulAdd(whole, like(x, -0.693359375), x));
    // A minimax fit of expm1's relative error.
    excess = hn::MulAdd(hn::Mul(rest, rest),
                        polynomial(rest, 0.499999982, 0.166665435, 0.0416672004, 0.00836653843, 0.0013882517), rest);
    const hn::RebindToUnsigned<hn::DFromV<V>> words;
    half_power = hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<23>(hn::BitCast(words, shifted)));
  }

  V half_power;
  V excess;
};

/// For floats up to 89. Results below 3e-38 are zero.
template <class V>
HWY_INLINE V exp_without_overflow(V x) {
  const Exponential<V> parts(x);
  return hn::IfThenZeroElse(hn::Lt(x, like(x, -87)),
                            hn::Mul(hn::MulAdd(parts.excess, like(x, 2), like(x, 2)), parts.half_power));
}

/// For floats from -87 to 89.
template <class V>
HWY_INLINE V half_expm1(V x) {
  const Exponential<V> parts(x);
  return hn::MulAdd(parts.half_power, parts.excess, hn::Sub(parts.half_power, like(x, 0.5)));
}

template <class V>
HWY_INLINE V exp(V x) {
  if constexpr (hwy::IsSame<hn::TFromV<V>, float>()) {
    return hn::IfThenElse(hn::Gt(x, like(x, 89)), like(x, INFINITY), exp_without_overflow(x));
  } else {
    return keep_nan(x, hn::Exp(hn::DFromV<V>(), hn::Clamp(x, like(x, -kExpRange), like(x, kExpRange))));
  }
}

template <class V>
HWY_INLINE V expm1(V x) {
  const V half = half_expm1(hn::Clamp(x, like(x, -20), like(x, 89)));
  return keep_nan(x, hn::Add(half, half));
}

template <class V>
HWY_INLINE V log(V x) {
  const V zero = like(x, 0);
  const V inside = hn::IfThenElse(hn::Lt(x, like(x, INFINITY)), hn::Log(hn::DFromV<V>(), x), x);
  return hn::IfThenElse(hn::Lt(x, zero), like(x, NAN), hn::IfThenElse(hn::Eq(x, zero), like(x, -INFINITY), inside));
}

template <class V>
HWY_INLINE V log1p(V x) {
  // The quotient makes up for the rounding of 1 + x.
  const V one = like(x, 1);
  const V sum = hn::Add(x, one);
  const V correction = hn::IfThenElse(hn::Lt(x, like(x, 0x1p30)), hn::Div(x, hn::Sub(sum, one)), one);
  return hn::IfThenElse(hn::Eq(sum, one), x, hn::Mul(log(sum), correction));
}

template <class V>
HWY_INLINE V tanh(V x) {
  const V magnitude = hn::Min(hn::Abs(x), like(x, 10));
  const V grown = half_expm1(hn::Add(magnitude, magnitude));
  return keep_nan(x, hn::CopySignToAbs(hn::Div(grown, hn::Add(grown, like(x, 1))), x));
}

template <class V>
HWY_INLINE V sigmoid(V x) {
  const V one = like(x, 1);
  const V small = exp_without_overflow(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, like(x, 0)), small, one), hn::Add(one, small));
}

/// Least-squares fits: of erf(x) / x - 1 in x * x below one, and of log(erfc(x)) in x - 1 from one to four.
template <class V>
HWY_INLINE V erf(V x) {
  const V one = like(x, 1);
  const V magnitude = hn::Abs(x);
  const V excess = polynomial(hn::Mul(x, x), 0.128379166, -0.376126269, 0.112835975, -0.0268543288, 0.00518931194,
                              -0.000801885499, 7.88249711e-05);
  const V log_tail = polynomial(hn::Sub(hn::Min(magnitude, like(x, 4)), one), -1.84960553, -2.63896543, -0.84313674,
                                -0.0414192244, 0.0097411331, -0.00170857261, 0.000153278281);
  const V far = hn::CopySignToAbs(hn::Sub(one, exp_without_overflow(log_tail)), x);
  return hn::IfThenElse(hn::Ge(magnitude, one), far, hn::MulAdd(x, excess, x));
}

/// On doubles that hold floats.
template <class V>
HWY_INLINE V pow(V base, V exponent) {
  const V zero = like(base, 0);
  const V one = like(base, 1);
  const V magnitude = hn::Abs(base);
  const V half = hn::Mul(exponent, like(base, 0.5));
  const auto whole = hn::Eq(hn::Floor(exponent), exponent);
  V result = exp(hn::Mul(exponent, log(magnitude)));
  result = hn::IfThenElse(hn::And(hn::Eq(magnitude, one), hn::IsInf(exponent)), one, result);
  result = hn::IfThenElse(hn::And(whole, hn::Ne(hn::Floor(half), half)), hn::CopySignToAbs(result, base), result);
  result = hn::IfThenElse(hn::AndNot(whole, hn::And(hn::Lt(base, zero), hn::IsFinite(base))), like(base, NAN), result);
  return hn::IfThenElse(hn::Or(hn::Eq(exponent, zero), hn::Eq(base, one)), one, result);
}

/// On doubles. Highway's argument reduction has a limited range; the C library takes the rare angle beyond it.
template <bool kCosine, class V>
HWY_INLINE V sinusoid(V x) {
  constexpr hn::DFromV<V> d;
  if (hn::AllTrue(d, hn::Lt(hn::Abs(x), like(x, 39000)))) return kCosine ? hn::Cos(d, x) : hn::Sin(d, x);
  double lanes[hn::MaxLanes(d)];
  hn::StoreU(x, d, lanes);
  for (double& lane : lanes) lane = kCosine ? std::cos(lane) : std::sin(lane);
  return hn::LoadU(d, lanes);
}

}  // namespace tahr::cpu::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
