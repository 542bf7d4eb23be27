#pragma once

#include <vector>

namespace tahr {

/// Guesses a function from a few of its values, with a Matern 5/2 kernel whose length is the likeliest of a few.
class GaussianProcess {
 public:
  /// Each coordinate is from 0 to 1.
  using Point = std::vector<double>;

  struct Guess {
    double mean;
    double deviation;
  };

  /// `noise` is the variance of a measurement, as a share of that of the values.
  GaussianProcess(std::vector<Point> points, std::vector<double> values, double noise);

  Guess at(const Point& point) const;

 private:
  /// Gives the log likelihood, but for a constant.
  double fit(double length);
  double kernel(const Point& a, const Point& b) const;
  /// Solves `factor_ * x = right`, for as many rows as `right` has.
  std::vector<double> whiten(std::vector<double> right) const;

  std::vector<Point> points_;
  /// With a mean of 0 and a variance of 1.
  std::vector<double> values_;
  double mean_ = 0;
  double scale_ = 1;
  double noise_;
  double length_ = 1;
  /// The rows of the covariance's Cholesky factor, up to the diagonal.
  std::vector<std::vector<double>> factor_;
  std::vector<double> whitened_values_;
};

}  // namespace tahr
