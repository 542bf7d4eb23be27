#include "tahr/tune/gaussian_process.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tahr {
namespace {

double dot_of(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

GaussianProcess::GaussianProcess(std::vector<Point> points, std::vector<double> values, double noise)
    : points_(std::move(points)), values_(std::move(values)), noise_(std::max(noise, 1e-10)) {
  const auto count = static_cast<double>(values_.size());
  mean_ = std::reduce(values_.begin(), values_.end()) / count;
  for (double& value : values_) value -= mean_;
  if (const double variance = dot_of(values_, values_) / count; variance > 0) scale_ = std::sqrt(variance);
  for (double& value : values_) value /= scale_;
  std::pair<double, double> likeliest{-INFINITY, 1};
  for (const double length : {0.1, 0.2, 0.4, 0.8, 1.6, 3.2}) likeliest = std::max(likeliest, {fit(length), length});
  fit(likeliest.second);
}

double GaussianProcess::kernel(const Point& a, const Point& b) const {
  double squared = 0;
  for (size_t i = 0; i < a.size(); ++i) squared += (a[i] - b[i]) * (a[i] - b[i]);
  const double r = std::sqrt(5 * squared) / length_;
  return (1 + r + r * r / 3) * std::exp(-r);
}

std::vector<double> GaussianProcess::whiten(std::vector<double> right) const {
  for (size_t i = 0; i < right.size(); ++i) {
    for (size_t j = 0; j < i; ++j) right[i] -= factor_[i][j] * right[j];
    right[i] /= factor_[i][i];
  }
  return right;
}

double GaussianProcess::fit(double length) {
  length_ = length;
  factor_.clear();
  double log_determinant = 0;
  for (const Point& point : points_) {
    std::vector<double> row(factor_.size());
    for (size_t j = 0; j < row.size(); ++j) row[j] = kernel(point, points_[j]);
    row = whiten(row);
    row.push_back(std::sqrt(std::max(1 + noise_ - dot_of(row, row), noise_)));
    log_determinant += std::log(row.back());
    factor_.push_back(std::move(row));
  }
  whitened_values_ = whiten(values_);
  return -dot_of(whitened_values_, whitened_values_) / 2 - log_determinant;
}

GaussianProcess::Guess GaussianProcess::at(const Point& point) const {
  std::vector<double> near(points_.size());
  for (size_t i = 0; i < near.size(); ++i) near[i] = kernel(point, points_[i]);
  near = whiten(near);
  return {mean_ + scale_ * dot_of(near, whitened_values_), scale_ * std::sqrt(std::max(1 - dot_of(near, near), 0.0))};
}

}  // namespace tahr
