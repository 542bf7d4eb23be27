// The special functions that aren't made of other ops.

#include <numbers>

#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

Tensor polygamma(const Tensor& order, const Tensor& x) { return of_floats(Op::Polygamma, {order, x}); }

AxisRules every_axis(const Node& node) { return shared_axes(node, node.type().shape.rank()); }

}  // namespace

TAHR_PRIMITIVE(Erfc){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors {
      return {step.dy() * (ops::exp(-ops::square(step.x())) * (-2 * std::numbers::inv_sqrtpi))};
    },
};

TAHR_PRIMITIVE(ErfInv){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors {
      return {step.dy() * (ops::exp(ops::square(step.y())) / (2 * std::numbers::inv_sqrtpi))};
    },
};

TAHR_PRIMITIVE(Lgamma){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {step.dy() * polygamma(0, step.x())}; },
};

/// (n, x): derivative n + 1 of Lgamma.
TAHR_PRIMITIVE(Polygamma){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors { return {Tensor(), step.dy() * polygamma(step.x(0) + 1, step.x(1))}; },
};

/// (y, x)
TAHR_PRIMITIVE(Atan2){
    Family::Elementwise,
    [](const Backprop& step) -> Tensors {
      const Tensor scaled = step.dy() / (ops::square(step.x(0)) + ops::square(step.x(1)));
      return {scaled * step.x(1), -scaled * step.x(0)};
    },
};

/// (a, x), element by element: the regularized lower incomplete gamma function.
TAHR_PRIMITIVE(Gammainc){
    Family::Library,
    [](const Backprop& step) -> Tensors {
      const Tensor& a = step.x(0);
      const Tensor& x = step.x(1);
      const Tensor density = ops::exp(ops::where(a == 1, 0, (a - 1) * ops::log(x)) - x - ops::lgamma(a));
      return {step.dy() * gammainc_slope(a, x), step.dy() * density};
    },
    every_axis,
};

/// (a, x): the derivative of Gammainc in a.
TAHR_PRIMITIVE(GammaincSlope){
    Family::Library,
    [](const Backprop&) -> Tensors {
      fail("gammainc has no second gradient in its first argument. Apply stop_gradient to that argument.");
    },
    every_axis,
};

Tensor gammainc_slope(const Tensor& a, const Tensor& x) { return of_floats(Op::GammaincSlope, {a, x}); }

namespace ops::definitions {

/// The angle of a point, from its y and its x.
TAHR_OP()
Tensor arctan2(const Tensor& x1, const Tensor& x2) { return of_floats(Op::Atan2, {x1, x2}); }

TAHR_KERAS_MODULE("math")

/// `1 - erf(x)`, which stays exact for large `x`.
TAHR_OP()
Tensor erfc(const Tensor& x) { return of_floats(Op::Erfc, {x}); }
/// The inverse of the error function.
TAHR_OP()
Tensor erfinv(const Tensor& x) { return of_floats(Op::ErfInv, {x}); }
/// The logarithm of the gamma function's absolute value.
TAHR_OP()
Tensor lgamma(const Tensor& x) { return of_floats(Op::Lgamma, {x}); }
/// The regularized lower incomplete gamma function.
TAHR_OP()
Tensor gammainc(const Tensor& x1, const Tensor& x2) { return of_floats(Op::Gammainc, {x1, x2}); }

}  // namespace ops::definitions
}  // namespace tahr
