#pragma once

#include <cmath>
#include <vector>

#include "tahr/graph/node.h"

namespace tahr::reference {

/// Holds every value of every integer type.
using Whole = __int128;

/// A tensor's elements: doubles for an op on floats, and otherwise Wholes.
template <class Number>
using Elements = std::vector<Number>;
using Values = Elements<double>;
using Operands = std::vector<Values>;

template <class Number>
Elements<Number> elements_of(const Array& array);

/// Integers wrap to the type.
template <class Number>
Array array_of(const Elements<Number>& elements, const TensorType& type);

template <>
Values elements_of(const Array& array);
template <>
Elements<Whole> elements_of(const Array& array);
template <>
Array array_of(const Values& elements, const TensorType& type);
template <>
Array array_of(const Elements<Whole>& elements, const TensorType& type);

/// Calls `compute` with the operands as the kind of number that suits `dtype`.
template <class Compute>
Array with_elements(const Node& node, const Arrays& inputs, DType dtype, const Compute& compute) {
  const auto as = [&]<class Number>(Number) {
    std::vector<Elements<Number>> operands;
    for (const Array& input : inputs) operands.push_back(elements_of<Number>(input));
    return array_of(compute(operands), node.type());
  };
  return is_float(dtype) ? as(0.0) : as(Whole{0});
}

/// Integers keep their low 64 bits.
inline double add(double a, double b) { return a + b; }
inline double multiply(double a, double b) { return a * b; }
inline Whole add(Whole a, Whole b) { return static_cast<uint64_t>(a) + static_cast<uint64_t>(b); }
inline Whole multiply(Whole a, Whole b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); }

template <class Number>
bool is_nan(Number x) {
  if constexpr (std::is_same_v<Number, double>) return std::isnan(x);
  return false;
}

template <class Number>
Number larger(Number a, Number b) {
  return a > b || is_nan(a) ? a : b;
}

template <class Number>
Number smaller(Number a, Number b) {
  return a < b || is_nan(a) ? a : b;
}

Array elementwise(const Node& node, const Arrays& in);
Array movement(const Node& node, const Arrays& in);
Array reduction(const Node& node, const Arrays& in);
Array dot(const Node& node, const Arrays& in);
Values window(const Node& node, const Operands& in);
Arrays factorization(const Node& node, const Arrays& in);
Arrays fourier_transform(const Node& node, const Arrays& in);

/// ErfInv, Polygamma, Gammainc and GammaincSlope.
double special_function(Op op, double a, double b);

/// For each element of `shape` in row-major order, `base` plus the dot product of its index and `strides`.
std::vector<int64_t> offsets(const Shape& shape, const std::vector<int64_t>& strides, int64_t base = 0);

}  // namespace tahr::reference
