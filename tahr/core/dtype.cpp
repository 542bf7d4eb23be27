#include "tahr/core/dtype.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "tahr/core/text.h"

namespace tahr {
namespace {

constexpr std::array kNames{"bool",  "int8",   "uint8",   "int16",    "uint16",  "int32",  "uint32",
                            "int64", "uint64", "float16", "bfloat16", "float32", "float64"};
constexpr std::array<size_t, kNames.size()> kSizes{1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};

}  // namespace

std::string_view to_string(DType dtype) { return kNames[static_cast<size_t>(dtype)]; }

size_t byte_size(DType dtype) { return kSizes[static_cast<size_t>(dtype)]; }

DType integer_type(size_t bytes, bool is_signed) {
  const DType first = bytes == 1 ? DType::Int8 : bytes == 2 ? DType::Int16 : bytes == 4 ? DType::Int32 : DType::Int64;
  return static_cast<DType>(static_cast<int>(first) + (is_signed ? 0 : 1));
}

DType result_type(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == DType::Float16 && b == DType::BFloat16) return DType::Float32;
  if (a == DType::Bool || is_float(b) || is_unsigned(a) == is_unsigned(b)) return b;
  if (b == DType::UInt64) return DType::Float64;
  if (!is_unsigned(b)) return b;
  return integer_type(std::min<size_t>(2 * byte_size(b), 4), true);
}

Limits limits_of(DType dtype) {
  const double count = std::exp2(8.0 * static_cast<double>(byte_size(dtype)));
  switch (dtype) {
    case DType::Bool: return {0, 1, 1};
    case DType::Float16: return {-65504, 65504, 0x1p-10};
    case DType::BFloat16: return {-0x1.fep127, 0x1.fep127, 0x1p-7};
    case DType::Float32: return {-FLT_MAX, FLT_MAX, FLT_EPSILON};
    case DType::Float64: return {-DBL_MAX, DBL_MAX, DBL_EPSILON};
    default: return is_unsigned(dtype) ? Limits{0, count - 1, 1} : Limits{-count / 2, count / 2 - 1, 1};
  }
}

DType parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<DType>(i);
  }
  fail_unknown("dtype", name, {kNames.begin(), kNames.end()});
}

}  // namespace tahr
