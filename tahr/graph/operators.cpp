#include "tahr/graph/ops/elementwise.h"

namespace tahr {

Tensor operator-(const Tensor& x) { return ops::negative(x); }
Tensor operator!(const Tensor& x) { return ops::logical_not(x); }
Tensor operator+(const Tensor& a, const Tensor& b) { return ops::add(a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return ops::subtract(a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return ops::multiply(a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return ops::true_divide(a, b); }
Tensor operator==(const Tensor& a, const Tensor& b) { return ops::equal(a, b); }
Tensor operator!=(const Tensor& a, const Tensor& b) { return ops::not_equal(a, b); }
Tensor operator<(const Tensor& a, const Tensor& b) { return ops::less(a, b); }
Tensor operator<=(const Tensor& a, const Tensor& b) { return ops::less_equal(a, b); }
Tensor operator>(const Tensor& a, const Tensor& b) { return ops::greater(a, b); }
Tensor operator>=(const Tensor& a, const Tensor& b) { return ops::greater_equal(a, b); }
Tensor operator&&(const Tensor& a, const Tensor& b) { return ops::logical_and(a, b); }
Tensor operator||(const Tensor& a, const Tensor& b) { return ops::logical_or(a, b); }

}  // namespace tahr
