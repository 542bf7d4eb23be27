#include "tahr/portable/sizes.h"

#include <algorithm>
#include <cmath>

#include "tahr/core/text.h"

namespace tahr::portable {
namespace {

/// Sums of such numbers can't overflow, and neither can a shape's strides.
constexpr double kLargest = 0x1p52;

}  // namespace

int64_t apply(Term::Kind kind, int64_t a, int64_t b) {
  const double x = std::abs(static_cast<double>(a));
  const double y = std::abs(static_cast<double>(b));
  if ((kind == Term::Mul ? x * y : 0) > kLargest || x + y > kLargest) fail("A size is too large.");
  if ((kind == Term::Div || kind == Term::Mod) && b < 1) fail("A size is divided by {}.", b);
  switch (kind) {
    case Term::Add: return a + b;
    case Term::Sub: return a - b;
    case Term::Mul: return a * b;
    case Term::Div: return (a - apply(Term::Mod, a, b)) / b;
    case Term::Mod: return (a % b + b) % b;
    case Term::Min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

Sizes::Sizes(const Terms& terms, const std::vector<Shape>& arguments) {
  for (const auto& [kind, a, b] : terms)
    values_.push_back(kind == Term::Axis ? arguments[a.value][b.value] : apply(kind, (*this)(a), (*this)(b)));
}

double Sizes::operator()(const Real& real) const {
  if (real.scale == 0) return real.offset;
  const double ratio = static_cast<double>((*this)(real.numerator)) / static_cast<double>((*this)(real.denominator));
  return real.scale * std::pow(ratio, real.power) + real.offset;
}

TensorType Sizes::operator()(const OpenType& type) const {
  TensorType result{type.dtype};
  int64_t extent = 1;
  for (const Size open : type.sizes) {
    const int64_t size = result.shape.emplace_back((*this)(open));
    if (size < 0) fail("A tensor would have an axis of {} elements.", size);
    extent = apply(Term::Mul, extent, std::max<int64_t>(size, 1));
  }
  return result;
}

}  // namespace tahr::portable
