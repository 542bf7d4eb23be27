// Conversions between the element types of host arrays.

#include <bit>
#include <cmath>
#include <limits>

#include "tahr/core/array.h"

namespace tahr {
namespace {

struct Half {
  uint16_t bits;
  explicit Half(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}
  float widen() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
};

struct BFloat {
  uint16_t bits;
  explicit BFloat(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t to_nearest_even = 0x7fff + ((word >> 16) & 1);
    bits = std::isnan(value) ? uint16_t{0x7fc0} : static_cast<uint16_t>((word + to_nearest_even) >> 16);
  }
  float widen() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// Files may hold any byte as true, and reading that as a C++ bool is undefined.
struct Boolean {
  uint8_t bits;
  uint8_t widen() const { return bits != 0; }
};

template <class To, class From>
To convert(From value) {
  if constexpr (!Arithmetic<From>) {
    return convert<To>(value.widen());
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean{value != 0};
  } else if constexpr (!Arithmetic<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Range = std::numeric_limits<To>;
    if (value >= static_cast<From>(Range::max())) return Range::max();
    if (value <= static_cast<From>(Range::min())) return Range::min();
    return std::isnan(value) ? To{0} : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Visit>
void with_elements(const Array& array, Visit visit) {
  void* data = array.bytes();
  switch (array.dtype()) {
    case DType::Bool: return visit(static_cast<Boolean*>(data));
    case DType::Int8: return visit(static_cast<int8_t*>(data));
    case DType::UInt8: return visit(static_cast<uint8_t*>(data));
    case DType::Int16: return visit(static_cast<int16_t*>(data));
    case DType::UInt16: return visit(static_cast<uint16_t*>(data));
    case DType::Int32: return visit(static_cast<int32_t*>(data));
    case DType::UInt32: return visit(static_cast<uint32_t*>(data));
    case DType::Int64: return visit(static_cast<int64_t*>(data));
    case DType::UInt64: return visit(static_cast<uint64_t*>(data));
    case DType::Float16: return visit(static_cast<Half*>(data));
    case DType::BFloat16: return visit(static_cast<BFloat*>(data));
    case DType::Float32: return visit(static_cast<float*>(data));
    case DType::Float64: return visit(static_cast<double*>(data));
  }
}

}  // namespace

Array Array::full(const Shape& shape, double value, DType dtype) {
  Array result = empty(shape, dtype);
  with_elements(result, [&]<class To>(To* to) { std::fill_n(to, result.size(), convert<To>(value)); });
  return result;
}

Array Array::astype(DType dtype) const {
  if (dtype == dtype_) return *this;
  Array result = empty(shape_, dtype);
  const int64_t count = size_;
  with_elements(*this, [&](const auto* from) {
    with_elements(result, [&]<class To>(To* to) {
      for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
    });
  });
  return result;
}

}  // namespace tahr
