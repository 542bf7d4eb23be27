#include "tahr/data/images/resampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tahr {
namespace {

/// The weight of a position at this distance, within the radius. The cubic is that of Keys (1981), with a = -0.5.
double weight_at(double distance, std::string_view interpolation) {
  if (interpolation == "bilinear") return 1 - distance;
  if (interpolation == "bicubic") {
    return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                        : ((2.5 - 0.5 * distance) * distance - 4) * distance + 2;
  }
  const auto radius = static_cast<double>(interpolation_radius(interpolation));
  const double angle = std::numbers::pi * distance;
  return distance == 0 ? 1 : radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

}  // namespace

const std::vector<std::string>& interpolation_names() {
  static const std::vector<std::string> names{"nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"};
  return names;
}

int64_t interpolation_radius(std::string_view interpolation) {
  if (interpolation.starts_with("lanczos")) return interpolation.back() - '0';
  return interpolation == "bicubic" ? 2 : interpolation == "bilinear" ? 1 : 0;
}

Blend blend_at(int64_t position, int64_t size, int64_t resized, std::string_view interpolation) {
  const double centre =
      (static_cast<double>(position) + 0.5) * static_cast<double>(size) / static_cast<double>(resized);
  const int64_t radius = interpolation_radius(interpolation);
  if (radius == 0) return {static_cast<int64_t>(centre), {1}};
  const double at = centre - 0.5;
  Blend blend{std::max<int64_t>(static_cast<int64_t>(std::floor(at)) + 1 - radius, 0)};
  double total = 0;
  for (int64_t i = blend.first; i < std::min(static_cast<int64_t>(std::ceil(at)) + radius, size); ++i) {
    total += blend.weights.emplace_back(weight_at(std::abs(static_cast<double>(i) - at), interpolation));
  }
  for (double& weight : blend.weights) weight /= total;
  return blend;
}

}  // namespace tahr
