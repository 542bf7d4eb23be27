#pragma once

#include "tahr/graph/tensor.h"

namespace tahr {

/// Complex numbers as two real tensors of one shape, so they have gradients and run on every device.
struct Complex {
  Tensor real;
  Tensor imag;
};

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);

namespace complex {

Complex polar(const Tensor& magnitude, const Tensor& angle);
Complex matmul(const Complex& a, const Complex& b);
Complex exp(const Complex& z);
Complex log(const Complex& z);
Complex power(const Complex& base, const Complex& exponent);

}  // namespace complex
}  // namespace tahr
