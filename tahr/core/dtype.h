#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace tahr {

/// Element types, of host arrays and of tensors on every device.
enum class DType : uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// NumPy's name for the type.
std::string_view to_string(DType dtype);
DType parse_dtype(std::string_view name);
size_t byte_size(DType dtype);

constexpr bool is_float(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }

constexpr bool is_unsigned(DType dtype) {
  return dtype == DType::UInt8 || dtype == DType::UInt16 || dtype == DType::UInt32 || dtype == DType::UInt64;
}

/// Whether it has 64 bits.
constexpr bool is_wide(DType dtype) {
  return dtype == DType::Int64 || dtype == DType::UInt64 || dtype == DType::Float64;
}

/// Whether it is a number of 8 or 16 bits.
constexpr bool is_narrow(DType dtype) {
  return (dtype >= DType::Int8 && dtype <= DType::UInt16) || dtype == DType::Float16 || dtype == DType::BFloat16;
}

/// The 32-bit type that holds every value of a narrow one. Any other type stays as it is.
constexpr DType widened(DType dtype) {
  return !is_narrow(dtype) ? dtype : is_float(dtype) ? DType::Float32 : DType::Int32;
}

/// The type in which a graph receives host data of this type, unless 64 bits are asked for.
constexpr DType graph_dtype(DType dtype) {
  return !is_wide(dtype) ? dtype : is_float(dtype) ? DType::Float32 : DType::Int32;
}

/// The integer type of that many bytes.
DType integer_type(size_t bytes, bool is_signed);

/// The type of an op on both, as in Keras. It has 64 bits only if one of them has.
DType result_type(DType a, DType b);

struct Limits {
  /// The finite values lie between these.
  double lowest;
  double highest;
  /// The distance from 1 to the next value.
  double epsilon;
};

Limits limits_of(DType dtype);

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

template <Arithmetic T>
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  if (sizeof(T) == 1) return is_signed ? DType::Int8 : DType::UInt8;
  if (sizeof(T) == 2) return is_signed ? DType::Int16 : DType::UInt16;
  if (sizeof(T) == 4) return is_signed ? DType::Int32 : DType::UInt32;
  return is_signed ? DType::Int64 : DType::UInt64;
}

}  // namespace tahr
