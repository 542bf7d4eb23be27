// Products that are forms of einsum.

#include "tahr/graph/op_call.h"
#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

/// Sums over the listed axes of each, which pair up in order.
Tensor contracted(const Tensor& a, const Tensor& b, const AxisList& of_a, const AxisList& of_b) {
  if (of_a.size() != of_b.size() || a.rank() + b.rank() > 26)
    fail("Can't pair axes of {} and {}.", a.shape(), b.shape());
  const std::string letters = "abcdefghijklmnopqrstuvwxyz";
  const std::string left = letters.substr(0, a.rank());
  std::string right = letters.substr(a.rank(), b.rank());
  std::string result = left + right;
  for (size_t i = 0; i < of_a.size(); ++i) {
    if (a.size(of_a[i]) != b.size(of_b[i]))
      fail("Axis {} of {} and axis {} of {} differ in size.", of_a[i], a.shape(), of_b[i], b.shape());
    const char summed = left[a.shape().axis(of_a[i])];
    std::erase(result, std::exchange(right[b.shape().axis(of_b[i])], summed));
    std::erase(result, summed);
  }
  return cast(einsum(sprint("{},{}->{}", left, right, result), {a, b}), promote({a, b})[0].dtype());
}

}  // namespace

/// The dot product, as NumPy has it for any ranks.
TAHR_OP()
Tensor dot(const Tensor& x1, const Tensor& x2) {
  return x1.rank() == 0 || x2.rank() == 0 ? x1 * x2 : contracted(x1, x2, {-1}, {x2.rank() > 1 ? -2 : -1});
}

/// The sums of products over both last axes.
TAHR_OP()
Tensor inner(const Tensor& x1, const Tensor& x2) {
  return x1.rank() == 0 || x2.rank() == 0 ? x1 * x2 : contracted(x1, x2, {-1}, {-1});
}
/// The dot product of the flattened tensors.
TAHR_OP()
Tensor vdot(const Tensor& x1, const Tensor& x2) { return inner(ravel(x1), ravel(x2)); }
/// The product of every pair from two vectors.
TAHR_OP()
Tensor outer(const Tensor& x1, const Tensor& x2) { return expand_dims(ravel(x1), -1) * ravel(x2); }

/// `axes` is how many of the first's last axes meet the second's first, or a list of axes for each.
TAHR_OP()
Tensor tensordot(const Tensor& x1, const Tensor& x2, const Tree& axes = 2) {
  if (axes.is_list()) {
    if (axes.as_list().size() != 2)
      fail("Expected a number of axes, or a list of them for each operand, and got {}.", axes);
    return contracted(x1, x2, Argument<AxisOrder>::from(axes.as_list()[0]),
                      Argument<AxisOrder>::from(axes.as_list()[1]));
  }
  AxisList last;
  AxisList first;
  for (int i = 0, count = Argument<int>::from(axes); i < count; ++i) {
    last.push_back(x1.shape().axis(i - count));
    first.push_back(i);
  }
  return contracted(x1, x2, last, first);
}

/// The Kronecker product.
TAHR_OP()
Tensor kron(const Tensor& x1, const Tensor& x2) {
  Shape outer_sizes;
  Shape inner_sizes;
  Shape shape;
  for (int back = std::max(x1.rank(), x2.rank()); back > 0; --back) {
    outer_sizes = outer_sizes + Shape{back <= x1.rank() ? x1.size(-back) : 1, 1};
    inner_sizes = inner_sizes + Shape{1, back <= x2.rank() ? x2.size(-back) : 1};
    shape.push_back(outer_sizes.from(-2)[0] * inner_sizes.back());
  }
  const Tensors both = promote({x1, x2});
  return reshape(reshape(both[0], outer_sizes) * reshape(both[1], inner_sizes), shape);
}

/// Of vectors of two or three elements. Two of two give one number.
TAHR_OP()
Tensor cross(const Tensor& x1, const Tensor& x2, int axisa = -1, int axisb = -1, int axisc = -1,
             std::optional<int> axis = {}) {
  const auto in_space = [](const Tensor& x, int at) {
    if (x.size(at) != 2 && x.size(at) != 3)
      fail("cross needs vectors of 2 or 3 elements, and got the shape {}.", x.shape());
    return pad_axis(moveaxis(x, at, -1), -1, 0, 3 - x.size(at));
  };
  const Tensor a = in_space(x1, axis.value_or(axisa));
  const Tensor b = in_space(x2, axis.value_or(axisb));
  const Tensor product = roll(a * roll(b, -1, -1) - roll(a, -1, -1) * b, -1, -1);
  const bool is_flat = x1.size(axis.value_or(axisa)) == 2 && x2.size(axis.value_or(axisb)) == 2;
  return is_flat ? last_axis_at(product, 2) : moveaxis(product, -1, axis.value_or(axisc));
}

/// The distance from each row of `x` to each row of `y`.
TAHR_OP("module=math class=CDist")
Tensor cdist(const Tensor& x, const Tensor& y) {
  if (x.rank() < 2 || y.rank() < 2 || x.size(-1) != y.size(-1))
    fail("cdist needs rows of one length, and got the shapes {} and {}.", x.shape(), y.shape());
  const Tensors both = promote_to_floats({x, y});
  return sqrt(sum(square(expand_dims(both[0], -2) - expand_dims(both[1], -3)), -1));
}

}  // namespace tahr::ops::definitions
