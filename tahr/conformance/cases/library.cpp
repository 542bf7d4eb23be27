// Special functions, transforms and factorizations. A factor whose sign is free is compared through a product.

#include "tahr/conformance/cases/list.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/ops/building.h"

namespace tahr::conformance {
namespace {

using namespace ops;

constexpr Checks kFactored{.tolerance = 2e-4};

/// Well conditioned, with eigenvalues that lie apart.
Tensor positive_definite(const Tensor& x) {
  return matmul(x, transposed(x)) * 0.1 + eye(x.size(-2)) * (arange(x.size(-2)) + 1);
}

Tensor with_columns_scaled(const Tensor& matrix, const Tensor& factors) { return matrix * expand_dims(factors, -2); }

Tensors singular_parts(In x) {
  const Results parts = svd(x[0] + eye(x[0].size(-2), x[0].size(-1)) * (arange(x[0].size(-1)) * 2 + 2), false);
  return {parts[1], matmul(with_columns_scaled(parts[0], sqrt(parts[1])), parts[2])};
}

}  // namespace

void add_library_cases(CaseList& list) {
  list.add("erfc", {normal({5, 13}, 0, 2)}, [](In x) { return erfc(x[0]); });
  list.add("erfinv", {uniform({5, 13}, -0.95, 0.95)}, [](In x) { return erfinv(x[0]); });
  list.add("erfinv_at_its_ends", {listed({5}, {-1, 1, 0, 1.5, kNan})}, [](In x) { return erfinv(x[0]); }, kValues);
  list.add("lgamma", {uniform({5, 13}, 0.3, 9)}, [](In x) { return lgamma(x[0]); });
  list.add("lgamma_slopes", {uniform({5, 13}, 0.3, 9)}, [](In x) { return grad(lgamma(x[0]), x[0]); });
  list.add("arctan2", {normal({5, 13}), normal({13})}, [](In x) { return arctan2(x[0], x[1]); });
  list.add("float_remainders", {normal({5, 13}, 0, 5), uniform({13}, 0.5, 2)},
           [](In x) { return Tensors{fmod(x[0], x[1]), mod(x[0], -x[1])}; });
  list.add(
      "gammainc", {uniform({5, 13}, 0.3, 9), uniform({5, 13}, 0.1, 12)}, [](In x) { return gammainc(x[0], x[1]); },
      kCompared);

  for (const int64_t length : {1, 8, 15, 67}) {
    list.add("fft_" + std::to_string(length), {normal({3, length}), normal({3, length})}, [](In x) { return fft(x); });
  }
  list.add("fft_of_reals", {normal({2, 3, 12})}, [](In x) { return Tensors{irfft(rfft(x[0])), rfft(x[0], 9)[1]}; });

  const Sample square = normal({2, 5, 5}, 0, 0.5);
  list.add("cholesky", {square}, [](In x) { return cholesky(positive_definite(x[0])); }, kFactored);
  list.add(
      "solve_triangular", {square, normal({2, 5, 3})},
      [](In x) {
        const Tensor matrix = x[0] + 3 * eye(5);
        return Tensors{solve_triangular(matrix, x[1], true), solve_triangular(matrix, x[1])};
      },
      kFactored);
  list.add("lu", {square}, [](In x) { return lu_decomposition(x[0] + 3 * flip(eye(5), 0)); }, kFactored);
  list.add("qr", {normal({2, 6, 4}, 0, 0.5)}, [](In x) { return qr(x[0] + 2 * eye(6, 4)); }, kFactored);
  list.add(
      "eigh", {square},
      [](In x) {
        const Results parts = eigh(positive_definite(x[0]));
        return Tensors{parts[0], matmul(with_columns_scaled(parts[1], sqrt(parts[0])), transposed(parts[1]))};
      },
      kFactored);
  list.add("svd_tall", {normal({2, 5, 3}, 0, 0.3)}, singular_parts, kFactored);
  list.add("svd_wide", {normal({3, 4}, 0, 0.3)}, singular_parts, kFactored);
}

}  // namespace tahr::conformance
