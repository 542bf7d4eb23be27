// Factorizations of the matrices in the last two axes. Most gradients are written as the change of the factors for a
// small change of the matrix, which is linear, and which autodiff then transposes.

#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/building.h"

namespace tahr {
namespace {

using ops::matmul;

Tensor as_matrices(const Tensor& x) {
  if (x.rank() < 2) fail("Expected matrices, with two or more axes, and got the shape {}.", x.shape());
  return as_full_float(x);
}

Tensor as_square(const Tensor& x) {
  if (as_matrices(x).size(-1) != x.size(-2)) fail("Expected square matrices, and got the shape {}.", x.shape());
  return as_full_float(x);
}

Tensor symmetric(const Tensor& x) { return (x + transposed(x)) / 2; }
Tensor lower(const Tensor& x, int64_t k = 0) { return ops::where(below_diagonal(x, k), x, 0); }
Tensor upper(const Tensor& x) { return ops::where(below_diagonal(x, -1), 0, x); }
Tensor identity_like(const Tensor& x) { return ops::eye(x.size(-2), x.size(-1), 0, x.dtype()); }
Tensor diagonal_of(const Tensor& x) { return ops::sum(x * identity_like(x), -1); }
Tensor columns(const Tensor& x, int64_t count) { return ops::slice_axis(x, -1, 0, count); }

/// `x` in the top left corner of a matrix of zeros.
Tensor enlarged(const Tensor& x, int64_t rows, int64_t width) {
  Widths widths(x.rank() - 2);
  widths.insert(widths.end(), {{0, rows - x.size(-2)}, {0, width - x.size(-1)}});
  return ops::pad(x, widths);
}

/// `x` times the inverse of the upper triangle `r`.
Tensor over_upper(const Tensor& x, const Tensor& r) {
  return transposed(ops::solve_triangular(transposed(r), transposed(x), true));
}

/// At (i, j), one over `values[j] - values[i]`, and zero where i is j.
Tensor inverse_gaps(const Tensor& values) {
  const Tensor gaps = ops::expand_dims(values, -2) - ops::expand_dims(values, -1);
  return 1 / (gaps + identity_like(gaps)) - identity_like(gaps);
}

template <Tensors (*kChanges)(const Backprop& step, const Tensor& dx)>
Tensors transposing(const Backprop& step) {
  const Tensors dx = detached({ops::zeros_like(step.x())});
  const Tensors changes = kChanges(step, dx[0]);
  return vjp(changes, part(step.cotangents, 0, changes.size()), dx);
}

Tensors cholesky_changes(const Backprop& step, const Tensor& dx) {
  const Tensor inner = over_upper(ops::solve_triangular(step.y(), dx, true), transposed(step.y()));
  return {matmul(step.y(), lower(inner) / (1 + identity_like(inner)))};
}

Tensors lu_changes(const Backprop& step, const Tensor& dx) {
  const int64_t rows = dx.size(-2);
  const int64_t width = dx.size(-1);
  const int64_t rank = std::min(rows, width);
  const Tensor strictly_lower = enlarged(lower(columns(step.y(), rank), -1), rows, rows);
  const Tensor l = strictly_lower + identity_like(strictly_lower);
  const Tensor top = enlarged(upper(ops::slice_axis(step.y(), -2, 0, rank)), width, width);
  const Tensor u = top + identity_like(top) * (ops::arange(width) >= rank);
  const Tensor permuted = ops::take_along_axis(dx, ops::expand_dims(step.y(2), -1), -2);
  const Tensor inner = over_upper(ops::solve_triangular(l, permuted, true), u);
  return {matmul(l, lower(inner, -1)) + matmul(upper(inner), u)};
}

Tensors qr_changes(const Backprop& step, const Tensor& dx) {
  const Tensor q = step.y(0);
  const int64_t rank = q.size(-1);
  if (rank > dx.size(-1)) fail("The complete QR factors of a tall matrix have no gradient. Use the mode \"reduced\".");
  const Tensor scaled = over_upper(columns(dx, rank), columns(step.y(1), rank));
  const Tensor inner = matmul(transposed(q), scaled);
  const Tensor dq = matmul(q, lower(inner, -1) - transposed(lower(inner, -1)) - inner) + scaled;
  return {dq, upper(matmul(transposed(dq), step.x()) + matmul(transposed(q), dx))};
}

Tensors eigh_changes(const Backprop& step, const Tensor& dx) {
  const Tensor v = step.y(1);
  const Tensor inner = matmul(transposed(v), matmul(dx, v));
  return {diagonal_of(inner), matmul(v, inverse_gaps(step.y(0)) * inner)};
}

Tensors svd_changes(const Backprop& step, const Tensor& dx) {
  const Tensor s = step.y(1);
  const Tensor u = columns(step.y(0), s.size(-1));
  const Tensor v = columns(transposed(step.y(2)), s.size(-1));
  const bool has_extra_vectors = u.shape() != step.y(0).shape() || v.size(-1) != step.y(2).size(-2);
  if (has_extra_vectors && (step.cotangents[0].defined() || step.cotangents[2].defined())) {
    fail("The full singular vectors of a matrix that isn't square have no gradient. Set full_matrices to false.");
  }
  const Tensor inner = matmul(transposed(u), matmul(dx, v));
  const Tensor gaps = inverse_gaps(ops::square(s));
  const Tensor row = ops::expand_dims(s, -2);
  Tensor du = matmul(u, gaps * 2 * symmetric(inner * row));
  Tensor dv = matmul(v, gaps * 2 * symmetric(transposed(row) * inner));
  if (dx.size(-2) > dx.size(-1)) du = du + (matmul(dx, v) - matmul(u, inner)) / row;
  if (dx.size(-2) < dx.size(-1)) dv = dv + (matmul(transposed(dx), u) - matmul(v, transposed(inner))) / row;
  return {du, diagonal_of(inner), transposed(dv)};
}

AxisRules batch_rules(const Node& node) { return shared_axes(node, node.inputs[0].rank() - 2); }

TensorType sized(const Tensor& x, const Shape& last, std::optional<DType> dtype = {}) {
  return {dtype.value_or(x.dtype()), x.shape().sub(0, -2) + last};
}

}  // namespace

/// The lower factor, from the lower triangle. All NaN unless the matrix is positive definite.
TAHR_PRIMITIVE(Cholesky){Family::Library, transposing<cholesky_changes>, batch_rules};

/// (a, b): the x for which the lower triangle of a, times x, is b.
TAHR_PRIMITIVE(TriangularSolve){
    Family::Library,
    [](const Backprop& step) -> Tensors {
      const Tensor db = ops::solve_triangular(transposed(step.x(0)), step.dy(), false);
      return {-lower(matmul(db, transposed(step.y()))), db};
    },
    batch_rules,
};

/// See `lu_decomposition`.
TAHR_PRIMITIVE(Lu){Family::Library, transposing<lu_changes>, batch_rules};

/// Gives (q, r) by Householder's reflections, reduced or complete as their shapes say.
TAHR_PRIMITIVE(Qr){Family::Library, transposing<qr_changes>, batch_rules};

/// Gives the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.
TAHR_PRIMITIVE(Eigh){Family::Library, transposing<eigh_changes>, batch_rules};

/// Gives (u, descending singular values, v transposed), reduced or full as their shapes say.
TAHR_PRIMITIVE(Svd){Family::Library, transposing<svd_changes>, batch_rules};

Tensors lu_decomposition(const Tensor& x) {
  const Tensor a = as_matrices(x);
  return make_node(
      Op::Lu, {a},
      {a.type(), sized(a, {std::min(a.size(-2), a.size(-1))}, DType::Int32), sized(a, {a.size(-2)}, DType::Int32)});
}

namespace ops::definitions {

TAHR_KERAS_MODULE("linalg")

/// A matrix that isn't positive definite is an error if it has a value, and gives NaN inside a step.
TAHR_OP()
Tensor cholesky(const Tensor& x, bool upper = false) {
  const Tensor a = symmetric(as_square(x));
  const Tensor factor = make_op(Op::Cholesky, {a}, a.type());
  if (factor.has_value() && all(isfinite(factor)).item() == 0)
    fail("The matrix isn't positive definite, so it has no Cholesky factor.");
  return upper ? transposed(factor) : factor;
}

/// Solves `a x = b` for a triangular `a`.
TAHR_OP()
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool lower = false) {
  if (b.rank() == 1 || b.rank() == a.rank() - 1) return squeeze(solve_triangular(a, expand_dims(b, -1), lower), -1);
  const Tensors alike = promote({as_square(a), as_matrices(b)});
  if (a.size(-1) != b.size(-2)) fail("Can't solve a system of the shape {} for the shape {}.", a.shape(), b.shape());
  if (!lower) return flip(solve_triangular(flip(a, {-2, -1}), flip(b, -2), true), -2);
  const Shape batch = broadcast_shapes(a.shape().sub(0, -2), b.shape().sub(0, -2));
  const Tensor right = broadcast_to(alike[1], batch + b.shape().from(-2));
  return make_op(Op::TriangularSolve, {broadcast_to(alike[0], batch + a.shape().from(-2)), right}, right.type());
}

/// Both factors in one matrix, and the row that each row was swapped with.
TAHR_OP()
Results lu_factor(const Tensor& x) { return part(lu_decomposition(x), 0, 2); }

/// The mode is "reduced" or "complete".
TAHR_OP()
Results qr(const Tensor& x, std::string_view mode = "reduced") {
  if (mode != "reduced" && mode != "complete") fail_unknown("mode", mode, {"reduced", "complete"});
  const Tensor a = as_matrices(x);
  const int64_t rank = mode == "complete" ? a.size(-2) : std::min(a.size(-2), a.size(-1));
  return make_node(Op::Qr, {a}, {sized(a, {a.size(-2), rank}), sized(a, {rank, a.size(-1)})});
}

/// The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns. Their signs are arbitrary.
TAHR_OP()
Results eigh(const Tensor& x) {
  const Tensor a = symmetric(as_square(x));
  return make_node(Op::Eigh, {a}, {sized(a, {a.size(-1)}), a.type()});
}

/// (u, s, vh), or s alone. The signs of the vectors are arbitrary.
TAHR_OP("class=SVD")
Results svd(const Tensor& x, bool full_matrices = true, bool compute_uv = true) {
  const Tensor a = as_matrices(x);
  const int64_t rows = a.size(-2);
  const int64_t width = a.size(-1);
  const int64_t rank = std::min(rows, width);
  const bool is_full = full_matrices && compute_uv;
  const Tensors factors =
      make_node(Op::Svd, {a},
                {sized(a, {rows, is_full ? rows : rank}), sized(a, {rank}), sized(a, {is_full ? width : rank, width})});
  return compute_uv ? factors : Tensors{factors[1]};
}

}  // namespace ops::definitions
}  // namespace tahr
