#include "tahr/backends/cpu/simd/elementwise.h"

#include "tahr/backends/cpu/simd/dispatch.h"
#include "tahr/core/text.h"
#include "tahr/core/threefry.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tahr/backends/cpu/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "tahr/backends/cpu/simd/math-inl.h"
#include "tahr/backends/cpu/simd/threefry-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tahr::cpu::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Ints = hn::ScalableTag<int32_t>;
using Words = hn::ScalableTag<uint32_t>;
using Bytes = hn::Rebind<uint8_t, Words>;
using Halves = hn::Rebind<uint16_t, Words>;
using Doubles = hn::ScalableTag<double>;
using HalfFloats = hn::Rebind<float, Doubles>;

/// Applies `Function` to `kArity` operands of the vector type `D`.
template <class D, int kArity, class Function>
void map(const MapCall& call) {
  constexpr D d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  using T = hn::TFromD<D>;
  const auto* a = static_cast<const T*>(call.in[0].data);
  const auto* b = static_cast<const T*>(call.in[1].data);
  const auto* c = static_cast<const T*>(call.in[2].data);
  const int64_t a_step = call.in[0].uniform ? 0 : kLanes;
  const int64_t b_step = call.in[1].uniform ? 0 : kLanes;
  const int64_t c_step = call.in[2].uniform ? 0 : kLanes;
  const auto apply = [&](auto load) HWY_ATTR __attribute__((always_inline)) {
    if constexpr (kArity == 1) return Function::of(load(a));
    if constexpr (kArity == 2) return Function::of(load(a), load(b));
    if constexpr (kArity == 3) return Function::of(load(a), load(b), load(c));
  };
  const auto whole = [&](const T* from) HWY_ATTR __attribute__((always_inline)) { return hn::LoadU(d, from); };
  constexpr hn::DFromV<decltype(apply(whole))> d_out;
  auto* out = static_cast<hn::TFromD<decltype(d_out)>*>(call.out);
  int64_t left = call.count;
  for (; left >= kLanes; left -= kLanes, out += kLanes) {
    hn::StoreU(apply(whole), d_out, out);
    a += a_step;
    if constexpr (kArity > 1) b += b_step;
    if constexpr (kArity > 2) c += c_step;
  }
  if (left == 0) return;
  hn::StoreN(apply([&](const T* from) HWY_ATTR { return hn::LoadN(d, from, left); }), d_out, out, left);
}

// Each defines a function of vectors for `map`. Lambdas would do, but GCC drops their target when it converts them.
#define TAHR_FUNCTION(name, parameters, ...) \
  struct name {                              \
    template <class V>                       \
    static HWY_INLINE auto of parameters {   \
      return __VA_ARGS__;                    \
    }                                        \
  }
#define TAHR_UNARY(name, ...) TAHR_FUNCTION(name, (V a), __VA_ARGS__)
#define TAHR_BINARY(name, ...) TAHR_FUNCTION(name, (V a, V b), __VA_ARGS__)

template <class Mask>
HWY_INLINE auto truth(Mask mask) {
  return hn::IfThenElseZero(hn::RebindMask(Words(), mask), hn::Set(Words(), 1));
}

template <class V>
HWY_INLINE auto is_nan(V a) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IsNaN(a);
  } else {
    return hn::MaskFalse(hn::DFromV<V>());
  }
}

template <class V>
HWY_INLINE V sign(V a) {
  const V zero = math::like(a, 0);
  const V clipped = hn::IfThenElse(hn::Gt(a, zero), math::like(a, 1), a);
  if constexpr (hwy::IsSigned<hn::TFromV<V>>()) return hn::IfThenElse(hn::Lt(a, zero), math::like(a, -1), clipped);
  return clipped;
}

/// To the nearest, with a tie going to the even one.
HWY_INLINE hn::Vec<Words> round_to_bfloat(hn::Vec<Floats> a) {
  const auto bits = hn::BitCast(Words(), a);
  const auto half = hn::Add(hn::Set(Words(), 0x7fff), hn::And(hn::ShiftRight<16>(bits), hn::Set(Words(), 1)));
  const auto rounded = hn::And(hn::Add(bits, half), hn::Set(Words(), 0xffff0000));
  return hn::IfThenElse(hn::RebindMask(Words(), hn::IsNaN(a)), hn::Set(Words(), 0x7fc00000), rounded);
}

/// Keeps the low bits of an integer.
template <int kSpareBits>
struct Wrap {
  template <class V>
  static HWY_INLINE V of(V a) {
    return hn::ShiftRight<kSpareBits>(hn::ShiftLeft<kSpareBits>(a));
  }
};

/// One element at a time, since not every instruction set rounds vectors of float16 as IEEE 754 says.
template <class From, class To>
void through_float16(const MapCall& call) {
  const auto* from = static_cast<const From*>(call.in[0].data);
  const int64_t step = call.in[0].uniform ? 0 : 1;
  for (int64_t i = 0; i < call.count; ++i)
    static_cast<To*>(call.out)[i] = static_cast<To>(static_cast<_Float16>(from[i * step]));
}

HWY_INLINE auto doubled(hn::Vec<HalfFloats> a) { return hn::PromoteTo(Doubles(), a); }

TAHR_UNARY(Copy, a);
TAHR_UNARY(Neg, hn::Neg(a));
TAHR_UNARY(Abs, hn::Abs(a));
TAHR_UNARY(Sign, sign(a));
TAHR_UNARY(Exp, math::exp(a));
TAHR_UNARY(Expm1, math::expm1(a));
TAHR_UNARY(Log, math::log(a));
TAHR_UNARY(Log1p, math::log1p(a));
TAHR_UNARY(Sqrt, hn::Sqrt(a));
TAHR_UNARY(Rsqrt, hn::Div(math::like(a, 1), hn::Sqrt(a)));
TAHR_UNARY(Tanh, math::tanh(a));
TAHR_UNARY(Sigmoid, math::sigmoid(a));
TAHR_UNARY(Erf, math::erf(a));
TAHR_UNARY(Sin, hn::DemoteTo(HalfFloats(), math::sinusoid<false>(doubled(a))));
TAHR_UNARY(Cos, hn::DemoteTo(HalfFloats(), math::sinusoid<true>(doubled(a))));
TAHR_UNARY(Floor, hn::Floor(a));
TAHR_UNARY(Round, hn::Round(a));
TAHR_UNARY(IsFinite, truth(hn::IsFinite(a)));
TAHR_UNARY(IsZero, truth(hn::Eq(a, math::like(a, 0))));
TAHR_UNARY(IsNonzero, truth(hn::Not(hn::Eq(a, math::like(a, 0)))));
TAHR_UNARY(ToFloat, hn::ConvertTo(Floats(), a));
TAHR_UNARY(ToInt, hn::ConvertTo(Ints(), hn::IfThenZeroElse(hn::IsNaN(a), a)));
TAHR_UNARY(ToWord, hn::ConvertTo(Words(), hn::IfThenElseZero(hn::Gt(a, math::like(a, 0)), a)));
TAHR_UNARY(Widen, hn::Min(hn::PromoteTo(Words(), a), hn::Set(Words(), 1)));
TAHR_UNARY(Narrow, hn::TruncateTo(Bytes(), a));
TAHR_UNARY(WidenInteger, hn::PromoteTo(Ints(), a));
TAHR_UNARY(NarrowToHalves, hn::TruncateTo(Halves(), a));
TAHR_UNARY(WidenBFloat, hn::ShiftLeft<16>(hn::PromoteTo(Words(), a)));
TAHR_UNARY(NarrowBFloat, hn::TruncateTo(Halves(), hn::ShiftRight<16>(a)));
TAHR_UNARY(RoundToBFloat, round_to_bfloat(a));
TAHR_BINARY(Add, hn::Add(a, b));
TAHR_BINARY(Sub, hn::Sub(a, b));
TAHR_BINARY(Mul, hn::Mul(a, b));
TAHR_BINARY(Div, hn::Div(a, b));
TAHR_BINARY(Pow, hn::DemoteTo(HalfFloats(), math::pow(doubled(a), doubled(b))));
TAHR_BINARY(Max, hn::IfThenElse(hn::Or(hn::Gt(a, b), is_nan(a)), a, b));
TAHR_BINARY(Min, hn::IfThenElse(hn::Or(hn::Lt(a, b), is_nan(a)), a, b));
TAHR_BINARY(And, hn::And(a, b));
TAHR_BINARY(Or, hn::Or(a, b));
TAHR_BINARY(Xor, hn::Xor(a, b));
TAHR_BINARY(ShiftLeft, hn::Shl(a, b));
TAHR_BINARY(ShiftRight, hn::Shr(a, b));
TAHR_BINARY(Equal, truth(hn::Eq(a, b)));
TAHR_BINARY(NotEqual, truth(hn::Not(hn::Eq(a, b))));
TAHR_BINARY(Less, truth(hn::Lt(a, b)));
TAHR_BINARY(LessEqual, truth(hn::Le(a, b)));
TAHR_FUNCTION(Select, (V a, V b, V c), hn::IfThenElse(hn::Eq(a, math::like(a, 0)), c, b));

using WordVector = hn::Vec<Words>;

void random_bits(const MapCall& call) {
  constexpr Words d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const threefry::Words key{*static_cast<const uint32_t*>(call.in[0].data),
                            *static_cast<const uint32_t*>(call.in[1].data)};
  const uint32_t schedule[]{key[0], key[1], key[0] ^ key[1] ^ threefry::kParity};
  const int64_t first = call.first + *static_cast<const uint32_t*>(call.in[2].data);
  const auto counter = [&](int64_t i) { return static_cast<uint32_t>(first + i) / 2; };
  auto* out = static_cast<uint32_t*>(call.out);
  int64_t i = first % 2;
  if (i == 1) out[0] = threefry::hash(key, {counter(0), 0})[1];
  for (; i < call.count; i += 2 * kLanes) {
    WordVector a = hn::Iota(d, counter(i) + key[0]);
    WordVector b = hn::Set(d, key[1]);
    threefry_rounds(a, b, schedule);
    uint32_t last[2 * kLanes];
    const bool fits = i + 2 * kLanes <= call.count;
    hn::StoreInterleaved2(a, b, d, fits ? out + i : last);
    if (!fits) hwy::CopyBytes(last, out + i, (call.count - i) * sizeof(uint32_t));
  }
}

/// For ops that treat signed and unsigned integers alike.
template <int kArity, class Function>
MapKernel arithmetic(DType dtype) {
  return dtype == DType::Float32 ? map<Floats, kArity, Function> : map<Ints, kArity, Function>;
}

template <int kArity, class Function>
MapKernel ordered(DType dtype) {
  return dtype == DType::UInt32 ? map<Words, kArity, Function> : arithmetic<kArity, Function>(dtype);
}

MapKernel conversion(DType from, DType to) {
  switch (to) {
    case DType::Int8: return map<Ints, 1, Wrap<24>>;
    case DType::UInt8: return map<Words, 1, Wrap<24>>;
    case DType::Int16: return map<Ints, 1, Wrap<16>>;
    case DType::UInt16: return map<Words, 1, Wrap<16>>;
    case DType::Float16: return through_float16<float, float>;
    case DType::BFloat16: return map<Floats, 1, RoundToBFloat>;
    default: break;
  }
  if (to == DType::Bool) return arithmetic<1, IsNonzero>(from);
  if (is_float(from) == is_float(to)) return map<Words, 1, Copy>;
  if (is_float(to)) return from == DType::UInt32 ? map<Words, 1, ToFloat> : map<Ints, 1, ToFloat>;
  return to == DType::UInt32 ? map<Floats, 1, ToWord> : map<Floats, 1, ToInt>;
}

MapKernel find_map(Op op, DType from, DType to) {
  switch (op) {
    case Op::Identity: return map<Words, 1, Copy>;
    case Op::Neg: return arithmetic<1, Neg>(from);
    case Op::Abs: return from == DType::UInt32 ? map<Words, 1, Copy> : arithmetic<1, Abs>(from);
    case Op::Sign: return ordered<1, Sign>(from);
    case Op::Exp: return map<Floats, 1, Exp>;
    case Op::Expm1: return map<Floats, 1, Expm1>;
    case Op::Log: return map<Floats, 1, Log>;
    case Op::Log1p: return map<Floats, 1, Log1p>;
    case Op::Sqrt: return map<Floats, 1, Sqrt>;
    case Op::Rsqrt: return map<Floats, 1, Rsqrt>;
    case Op::Tanh: return map<Floats, 1, Tanh>;
    case Op::Sigmoid: return map<Floats, 1, Sigmoid>;
    case Op::Erf: return map<Floats, 1, Erf>;
    case Op::Sin: return map<HalfFloats, 1, Sin>;
    case Op::Cos: return map<HalfFloats, 1, Cos>;
    case Op::Floor: return map<Floats, 1, Floor>;
    case Op::Round: return map<Floats, 1, Round>;
    case Op::IsFinite: return map<Floats, 1, IsFinite>;
    case Op::Not: return map<Words, 1, IsZero>;
    case Op::Convert: return conversion(from, to);
    case Op::Add: return arithmetic<2, Add>(from);
    case Op::Sub: return arithmetic<2, Sub>(from);
    case Op::Mul: return arithmetic<2, Mul>(from);
    case Op::Div: return map<Floats, 2, Div>;
    case Op::Pow: return map<HalfFloats, 2, Pow>;
    case Op::Max: return ordered<2, Max>(from);
    case Op::Min: return ordered<2, Min>(from);
    case Op::And: return map<Words, 2, And>;
    case Op::Or: return map<Words, 2, Or>;
    case Op::Xor: return map<Words, 2, Xor>;
    case Op::ShiftLeft: return map<Words, 2, ShiftLeft>;
    case Op::ShiftRight: return from == DType::UInt32 ? map<Words, 2, ShiftRight> : map<Ints, 2, ShiftRight>;
    case Op::Equal: return arithmetic<2, Equal>(from);
    case Op::NotEqual: return arithmetic<2, NotEqual>(from);
    case Op::Less: return ordered<2, Less>(from);
    case Op::LessEqual: return ordered<2, LessEqual>(from);
    case Op::Select: return map<Words, 3, Select>;
    case Op::RandomBits: return random_bits;
    default: return nullptr;
  }
}

MapKernel find_resize(DType stored, bool widens) {
  switch (stored) {
    case DType::Bool: return widens ? map<Bytes, 1, Widen> : map<Words, 1, Narrow>;
    case DType::Int8: return widens ? map<hn::Rebind<int8_t, Words>, 1, WidenInteger> : map<Words, 1, Narrow>;
    case DType::UInt8: return widens ? map<Bytes, 1, WidenInteger> : map<Words, 1, Narrow>;
    case DType::Int16: return widens ? map<hn::Rebind<int16_t, Words>, 1, WidenInteger> : map<Words, 1, NarrowToHalves>;
    case DType::UInt16: return widens ? map<Halves, 1, WidenInteger> : map<Words, 1, NarrowToHalves>;
    case DType::BFloat16: return widens ? map<Halves, 1, WidenBFloat> : map<Words, 1, NarrowBFloat>;
    default: return widens ? through_float16<_Float16, float> : through_float16<float, _Float16>;
  }
}

}  // namespace
}  // namespace tahr::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tahr::cpu::simd {

MapKernel map_kernel(Op op, DType from, DType to) {
  const MapKernel kernel = TAHR_FOR_THIS_CPU(find_map)(op, from, to);
  if (!kernel) fail<Error>("The CPU backend has no kernel for '{}'.", op_name(op));
  return kernel;
}

bool has_map_kernel(Op op) { return TAHR_FOR_THIS_CPU(find_map)(op, DType::Float32, DType::Float32) != nullptr; }

MapKernel widen_kernel(DType stored) { return TAHR_FOR_THIS_CPU(find_resize)(stored, true); }
MapKernel narrow_kernel(DType stored) { return TAHR_FOR_THIS_CPU(find_resize)(stored, false); }

}  // namespace tahr::cpu::simd
#endif
