// The ops that Eigen computes, all in double.

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/FFT>
#include <unsupported/Eigen/SpecialFunctions>

#include "tahr/backends/reference/kernels.h"

namespace tahr::reference {
namespace {

using Matrix = Eigen::MatrixXd;
using Matrices = std::vector<Matrix>;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Eigen's factors are of square matrices. Zeros that fill one up never become a pivot.
Matrices lu(const Matrix& a) {
  const Eigen::Index size = std::max(a.rows(), a.cols());
  Matrix square = Matrix::Zero(size, size);
  square.topLeftCorner(a.rows(), a.cols()) = a;
  const Eigen::PartialPivLU<Matrix> factors(square);
  Matrix order(size, 1);
  for (Eigen::Index row = 0; row < size; ++row) order(factors.permutationP().indices()[row]) = static_cast<double>(row);
  Matrix swaps(std::min(a.rows(), a.cols()), 1);
  std::vector<double> rows(size);
  std::iota(rows.begin(), rows.end(), 0);
  for (Eigen::Index i = 0; i < swaps.size(); ++i) {
    const auto partner = std::find(rows.begin() + i, rows.end(), order(i));
    swaps(i) = static_cast<double>(partner - rows.begin());
    std::swap(rows[i], *partner);
  }
  return {factors.matrixLU().topLeftCorner(a.rows(), a.cols()), swaps, order.topRows(a.rows())};
}

/// None if the matrix has no such factors.
Matrices factors_of(const Node& node, const Matrix& a, const Matrix& b) {
  switch (node.op) {
    case Op::TriangularSolve: return {a.triangularView<Eigen::Lower>().solve(b)};
    case Op::Lu: return lu(a);
    case Op::Cholesky: {
      const Eigen::LLT<Matrix> factor(a);
      return factor.info() == Eigen::Success ? Matrices{factor.matrixL()} : Matrices();
    }
    case Op::Qr: {
      const Eigen::HouseholderQR<Matrix> factors(a);
      const int64_t rank = node.type().shape.back();
      return {factors.householderQ() * Matrix::Identity(a.rows(), rank),
              factors.matrixQR().topRows(rank).triangularView<Eigen::Upper>()};
    }
    case Op::Eigh: {
      const Eigen::SelfAdjointEigenSolver<Matrix> solved(a);
      return solved.info() == Eigen::Success ? Matrices{solved.eigenvalues(), solved.eigenvectors()} : Matrices();
    }
    default: {
      const bool is_full = node.types[0].shape.back() == a.rows() && node.types[2].shape.from(-2)[0] == a.cols();
      const Eigen::BDCSVD<Matrix> factors(
          a, is_full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV);
      return factors.info() == Eigen::Success
                 ? Matrices{factors.matrixU(), factors.singularValues(), factors.matrixV().transpose()}
                 : Matrices();
    }
  }
}

}  // namespace

Arrays factorization(const Node& node, const Arrays& in) {
  const int64_t count = in[0].shape().sub(0, -2).elements();
  const Arrays operands{in.front().astype(DType::Float64), in.back().astype(DType::Float64)};
  Arrays results;
  for (const TensorType& type : node.types) results.push_back(Array::full(type.shape, NAN, DType::Float64));
  for (int64_t i = 0; i < count && in[0].size() > 0; ++i) {
    const auto matrix = [&](const Array& operand) -> Matrix {
      const Shape sizes = operand.shape().from(-2);
      return Eigen::Map<const RowMajor>(operand.data<double>() + i * sizes.elements(), sizes[0], sizes[1]);
    };
    const Matrices factors = factors_of(node, matrix(operands[0]), matrix(operands[1]));
    for (size_t j = 0; j < factors.size(); ++j) {
      const Matrix& factor = factors[j];
      Eigen::Map<RowMajor>(results[j].data<double>() + i * factor.size(), factor.rows(), factor.cols()) = factor;
    }
  }
  for (size_t j = 0; j < results.size(); ++j) results[j] = results[j].astype(node.types[j].dtype);
  return results;
}

Arrays fourier_transform(const Node& node, const Arrays& in) {
  const int64_t length = node.type().shape.back();
  if (length == 1) return in;
  Values real = elements_of<double>(in[0]);
  Values imaginary = elements_of<double>(in[1]);
  Eigen::FFT<double> fft;
  std::vector<std::complex<double>> signal(length);
  std::vector<std::complex<double>> spectrum(length);
  for (size_t row = 0; row < real.size(); row += length) {
    for (int64_t i = 0; i < length; ++i) signal[i] = {real[row + i], imaginary[row + i]};
    fft.fwd(spectrum.data(), signal.data(), length);
    for (int64_t i = 0; i < length; ++i)
      std::tie(real[row + i], imaginary[row + i]) = std::pair(spectrum[i].real(), spectrum[i].imag());
  }
  return {array_of(real, node.type()), array_of(imaginary, node.type())};
}

double special_function(Op op, double a, double b) {
  namespace eigen = Eigen::numext;
  if (op == Op::Polygamma) return eigen::polygamma(a, b);
  if (op == Op::Gammainc) return std::isinf(b) && b > 0 && a > 0 ? 1 : eigen::igamma(a, b);
  if (op == Op::GammaincSlope) return eigen::igamma_der_a(a, b);
  const double rough = std::copysign(eigen::ndtri((1 - std::abs(a)) / 2) / std::numbers::sqrt2, a);
  // Near zero, 1 - |a| has lost digits, which one of Newton's steps brings back.
  return std::abs(a) < 0.5 ? rough - (std::erf(rough) - a) * std::exp(rough * rough) / (2 * std::numbers::inv_sqrtpi)
                           : rough;
}

}  // namespace tahr::reference
