#include "tahr/ops/complex.h"

#include "tahr/ops/helpers.h"

namespace tahr {

Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imag + b.imag}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imag - b.imag}; }

Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/// Through the divisor's direction, so that no square overflows.
Complex operator/(const Complex& a, const Complex& b) {
  const Tensor length = ops::hypot(b.real, b.imag);
  const Complex turned = a * Complex{b.real / length, -b.imag / length};
  return {turned.real / length, turned.imag / length};
}

namespace complex {

Complex polar(const Tensor& magnitude, const Tensor& angle) {
  return {magnitude * ops::cos(angle), magnitude * ops::sin(angle)};
}

Complex matmul(const Complex& a, const Complex& b) {
  return {ops::matmul(a.real, b.real) - ops::matmul(a.imag, b.imag),
          ops::matmul(a.real, b.imag) + ops::matmul(a.imag, b.real)};
}

Complex exp(const Complex& z) { return polar(ops::exp(z.real), z.imag); }

Complex log(const Complex& z) { return {ops::log(ops::hypot(z.real, z.imag)), ops::arctan2(z.imag, z.real)}; }

Complex power(const Complex& base, const Complex& exponent) {
  // Zero has no logarithm.
  const Tensor is_zero = base.real == 0 && base.imag == 0;
  const Complex result = exp(exponent * log({ops::where(is_zero, 1, base.real), base.imag}));
  return {ops::where(is_zero, ops::power(base.real, exponent.real), result.real), ops::where(is_zero, 0, result.imag)};
}

}  // namespace complex
}  // namespace tahr
