// Linear algebra on top of the factorizations. Matrices are the last two axes.

#include "tahr/ops/helpers.h"

namespace tahr::ops::definitions {
namespace {

void require_square(const Tensor& x) {
  if (x.rank() < 2 || x.size(-1) != x.size(-2)) fail("Expected square matrices, and got the shape {}.", x.shape());
}

Tensor unit_matrices(const Tensor& x) { return broadcast_to(eye(x.size(-1), {}, 0, x.dtype()), x.shape()); }

/// The diagonal of the upper factor, and the sign that the row swaps give.
std::pair<Tensor, Tensor> pivots_and_sign(const Tensor& x) {
  require_square(x);
  const Tensors factors = lu_decomposition(x);
  const Tensor swaps = sum(factors[1] != arange(x.size(-1)), -1);
  return {diagonal(factors[0], 0, -2, -1), cast(1 - 2 * bitwise_and(swaps, 1), factors[0].dtype())};
}

Tensor singular_values(const Tensor& x) { return svd(x, false, false)[0]; }

/// The pseudo-inverse without the singular values up to `rcond` times the largest.
Tensor pseudo_inverse(const Tensor& x, const Tensor& rcond) {
  const Tensors factors = svd(stop_gradient(x), false);
  const Tensor is_kept = factors[1] > expand_dims(rcond, -1) * max(factors[1], -1, true);
  const Tensor p =
      matmul(transposed(factors[2]) * expand_dims(where(is_kept, 1 / factors[1], 0), -2), transposed(factors[0]));
  // The factors' own gradient is infinite where singular values repeat, and the pseudo-inverse's is not.
  const auto backward = [&](const Tensors& g) {
    const Tensor a = cast(x, p.dtype());
    const Tensor pt = transposed(p);
    const Tensor left = matmul(transposed(g[0]), matmul(p, pt));
    const Tensor right = matmul(matmul(pt, p), transposed(g[0]));
    return Tensors{left - matmul(matmul(a, p), left) + right - matmul(right, matmul(p, a)) -
                   matmul(pt, matmul(g[0], pt))};
  };
  return make_custom_gradient({p}, {x}, backward)[0];
}

double rounding_of(const Tensor& x) {
  return limits_of(widened(float_type(x))).epsilon * static_cast<double>(std::max(x.size(-1), x.size(-2)));
}

Tensor vector_norm(const Tensor& x, double p, int axis) {
  if (std::isinf(p)) return p > 0 ? max(abs(x), axis, true) : min(abs(x), axis, true);
  if (p == 0 || p == 1) return sum(p == 0 ? cast(x != 0, x.dtype()) : abs(x), axis, true);
  return power(sum(power(abs(x), p), axis, true), 1 / p);
}

Tensor matrix_norm(const Tensor& x, const Tree& ord, int rows, int columns) {
  if (ord.is_string()) require_one_of("norm", ord.as_string(), {"fro", "nuc"});
  const double p = ord.is_string() ? 2 : ord.as_double();
  const auto extreme = [&](const Tensor& values, int axis) {
    return p > 0 ? max(values, axis, true) : min(values, axis, true);
  };
  if (std::abs(p) == 1) return extreme(sum(abs(x), rows, true), columns);
  if (std::isinf(p)) return extreme(sum(abs(x), columns, true), rows);
  if (std::abs(p) != 2) fail("A matrix has no norm of the order {}.", ord);
  const Tensor values = singular_values(moveaxis(x, {rows, columns}, {-2, -1}));
  return reshape(ord.is_string() ? sum(values, -1) : extreme(values, -1), x.shape().with(rows, 1).with(columns, 1));
}

}  // namespace

/// The determinant's sign, and the logarithm of its absolute value.
TAHR_OP()
Results slogdet(const Tensor& x) {
  const auto [pivots, swaps] = pivots_and_sign(x);
  return {stop_gradient(swaps * prod(sign(pivots), -1)), sum(log(abs(pivots)), -1)};
}

/// The logarithm of the determinant.
TAHR_OP("module=math")
Tensor logdet(const Tensor& x) { return slogdet(x)[1]; }

TAHR_KERAS_MODULE("linalg")

/// The determinant.
TAHR_OP()
Tensor det(const Tensor& x) {
  const auto [pivots, swaps] = pivots_and_sign(x);
  return swaps * prod(pivots, -1);
}

/// `b` holds vectors if it has one axis fewer than `a`, and otherwise matrices.
TAHR_OP()
Tensor solve(const Tensor& a, const Tensor& b) {
  require_square(a);
  if (b.rank() == 1 || b.rank() == a.rank() - 1)
    return squeeze(solve(a, broadcast_to(expand_dims(b, -1), a.shape().with(-1, 1))), -1);
  if (a.size(-1) != b.size(-2)) fail("Can't solve a system of the shape {} for the shape {}.", a.shape(), b.shape());
  const Shape batch = broadcast_shapes(a.shape().sub(0, -2), b.shape().sub(0, -2));
  const Tensors factors = lu_decomposition(broadcast_to(a, batch + a.shape().from(-2)));
  const Tensor permuted = take_along_axis(broadcast_to(b, batch + b.shape().from(-2)), expand_dims(factors[2], -1), -2);
  return solve_triangular(factors[0],
                          solve_triangular(tril(factors[0], -1) + unit_matrices(factors[0]), permuted, true), false);
}

/// The inverse of a matrix.
TAHR_OP()
Tensor inv(const Tensor& x) { return solve(x, unit_matrices(x)); }

/// The inverse of the matrix whose Cholesky factor `x` is.
TAHR_OP()
Tensor cholesky_inverse(const Tensor& x, bool upper = false) {
  const Tensor inverse = solve_triangular(upper ? transposed(x) : x, unit_matrices(x), true);
  return matmul(transposed(inverse), inverse);
}

/// A matrix to a whole power.
TAHR_OP()
Tensor matrix_power(const Tensor& x, int64_t n) {
  require_square(x);
  if (n < 0) return matrix_power(inv(x), -std::max(n, -INT64_MAX));
  if (n < 2) return n == 0 ? unit_matrices(x) : x;
  const Tensor half = matrix_power(x, n / 2);
  return n % 2 == 0 ? matmul(half, half) : matmul(matmul(half, half), x);
}

/// The number of singular values above a tolerance.
TAHR_OP("config=tol")
Tensor matrix_rank(const Tensor& x, const Tensor& tol = {}) {
  const Tensor values = singular_values(x);
  return sum(values > (tol.defined() ? expand_dims(tol, -1) : max(values, -1, true) * rounding_of(x)), -1);
}

/// The pseudo-inverse of a matrix.
TAHR_OP("config=rcond")
Tensor pinv(const Tensor& x, const Tensor& rcond = {}) {
  return pseudo_inverse(x, rcond.defined() ? rcond : 10 * rounding_of(x));
}

/// The shortest `x` for which `a @ x` is nearest to `b`.
TAHR_OP()
Tensor lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {}) {
  return matmul(pseudo_inverse(a, rcond.value_or(-1) >= 0 ? *rcond : rounding_of(a)), b);
}

/// Of vectors along one axis, or of matrices along two. `ord` is a number, "fro" or "nuc".
TAHR_OP()
Tensor norm(const Tensor& x, const Tree& ord = {}, const AxisOrder& axis = {}, bool keepdims = false) {
  const Tensor floats = as_float(x);
  const AxisList axes = axis.empty() ? other_axes({}, x.rank()) : AxisList(axis);
  const bool is_euclidean = ord.is_none() || (axes.size() == 1 ? ord.is_number() && ord.as_double() == 2
                                                               : ord.is_string() && ord.as_string() == "fro");
  if (is_euclidean) return sqrt(sum(square(floats), axes, keepdims));
  if (axes.size() != 1 && axes.size() != 2) fail("A norm of the order {} needs one axis or two.", ord);
  const Tensor found =
      axes.size() == 1 ? vector_norm(floats, ord.as_double(), axes[0]) : matrix_norm(floats, ord, axes[0], axes[1]);
  return keepdims ? found : squeeze(found, axes);
}

}  // namespace tahr::ops::definitions
