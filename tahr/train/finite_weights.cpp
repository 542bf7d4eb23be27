#include "tahr/train/finite_weights.h"

#include <cmath>

namespace tahr {

std::optional<std::string> first_non_finite(const Variables& weights) {
  for (const Variable& weight : weights) {
    if (!is_float(weight.dtype())) continue;
    const Array values = weight.array().astype(DType::Float32);
    const bool may_mask = !weight.trainable();
    const auto is_bad = [may_mask](float value) { return !std::isfinite(value) && !(may_mask && value < 0); };
    if (std::ranges::any_of(values.values<float>(), is_bad)) return weight.path();
  }
  return {};
}

}  // namespace tahr
