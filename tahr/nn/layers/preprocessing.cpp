#include "tahr/nn/layers/preprocessing.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/array_config.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/layer_axes.h"

namespace tahr {
namespace {

class RescalingLayer : public Configured<RescalingOptions> {
 public:
  using Configured::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    return (x * Tensor(options_.scale.values.astype(DType::Float32)) + options_.offset.values).with_mask(x.mask());
  }
};

/// Calls `visit(slot, value)` for each element of `data`, where `slot` is its row-major position along `axes`.
template <class Visit>
void for_each_along(const Array& data, const std::vector<int>& axes, Visit visit) {
  constexpr int64_t kChunk = 1 << 16;
  const Array flat = data.reshape({-1});
  const std::vector<int64_t> strides = data.shape().strides();
  for (int64_t index = 0; index < flat.size();) {
    for (const double value : flat.rows(index, std::min(index + kChunk, flat.size())).to_vector<double>()) {
      int64_t slot = 0;
      for (const int axis : axes) slot = slot * data.shape()[axis] + index / strides[axis] % data.shape()[axis];
      visit(slot, value);
      ++index;
    }
  }
}

class NormalizationLayer : public Configured<NormalizationOptions>, public Adaptable {
 public:
  NormalizationLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    supports_masking = needs_full_precision = true;
    if (options.mean.has_value() == options.variance.has_value()) return;
    fail("Normalization needs both 'mean' and 'variance', or neither and a call of adapt.");
  }

  void build(const Shape& input) override {
    sizes_ = sizes_along(input, kept_axes(input));
    if (options_.mean) return;
    mean_ = add_weight("mean", sizes_, {.initializer = "zeros", .trainable = false});
    variance_ = add_weight("variance", sizes_, {.initializer = "ones", .trainable = false});
    // Unused, but Keras's files hold it.
    add_weight("count", {}, {.initializer = "zeros", .trainable = false, .dtype = DType::Int32});
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const std::vector<int> axes = kept_axes(x.shape());
    const Tensor mean = spread_over(statistic(options_.mean, mean_), x, axes);
    const Tensor deviation =
        ops::maximum(ops::sqrt(spread_over(statistic(options_.variance, variance_), x, axes)), 1e-7);
    return options_.invert ? mean + x * deviation : (x - mean) / deviation;
  }

  void adapt(const Array& data) override {
    if (options_.mean)
      fail("'{}' was given its mean and variance, so there is nothing to adapt. Leave them out.", name());
    if (data.size() == 0 || data.rank() == 0)
      fail("'{}' can't adapt to data of shape {}. Give it some rows.", name(), data.shape());
    handle().build(data.shape().with(0, kAnySize));
    const std::vector<int> axes = kept_axes(data.shape());
    if (sizes_along(data.shape(), axes) != sizes_) {
      fail("'{}' was built for inputs of shape {}, and can't adapt to data of shape {}.", name(),
           built_shapes()->front(), data.shape());
    }
    const double count = static_cast<double>(data.size()) / static_cast<double>(sizes_.elements());
    std::vector<double> mean(sizes_.elements());
    std::vector<double> variance(mean.size());
    for_each_along(data, axes, [&](int64_t slot, double value) { mean[slot] += value; });
    for (double& total : mean) {
      if (!std::isfinite(total))
        fail("'{}' can't adapt to data with NaN or infinite values. Replace or remove them.", name());
      total /= count;
    }
    for_each_along(data, axes, [&](int64_t slot, double value) {
      variance[slot] += (value - mean[slot]) * (value - mean[slot]) / count;
    });
    mean_.assign(Array(sizes_, mean));
    variance_.assign(Array(sizes_, variance));
  }

 private:
  std::vector<int> kept_axes(const Shape& shape) const { return axes_of(shape, options_.axis.value_or(Ints())); }

  Tensor statistic(const std::optional<Numbers>& given, const Variable& weight) const {
    if (!given) return weight;
    const Shape& shape = given->values.shape();
    const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
    if (given->values.size() == 1) return ops::full(sizes_, given->values.item());
    if (given->values.size() == sizes_.elements() && shape.rank() > sizes_.rank())
      return given->values.astype(DType::Float32).reshape(sizes_);
    if (shape.rank() > sizes_.rank() || !std::equal(shape.rbegin(), shape.rend(), sizes_.rbegin(), fits)) {
      fail("Expected a mean and a variance of shape {}, to match the input along 'axis', and got {}.", sizes_, shape);
    }
    return ops::broadcast_to(given->values.astype(DType::Float32), sizes_);
  }

  Shape sizes_;
  Variable mean_;
  Variable variance_;
};

}  // namespace

Config Numbers::to_config() const { return nested_lists(values); }

Numbers Numbers::from_config(const Config& config) { return from_nested_lists(config); }

void RescalingOptions::describe(Fields& fields) {
  fields("scale", scale).required();
  fields("offset", offset);
}

void NormalizationOptions::describe(Fields& fields) {
  fields("axis", axis);
  fields("mean", mean);
  fields("variance", variance).at_least(0);
  fields("invert", invert);
}

Rescaling::Rescaling(const Numbers& scale, const RescalingOptions& options)
    : Layer(make_layer<RescalingLayer>("Rescaling", with(options, &RescalingOptions::scale, scale))) {}

Normalization::Normalization(const NormalizationOptions& options)
    : Layer(make_layer<NormalizationLayer>("Normalization", options)) {}

void adapt(const Layer& layer, const Array& data) {
  auto* adaptable = dynamic_cast<Adaptable*>(&layer.impl());
  if (!adaptable) fail("'{}' is a {}, which doesn't adapt to data.", layer.name(), layer.class_name());
  adaptable->adapt(data);
}

void register_preprocessing(Registry<Layer>& registry) {
  register_layer<RescalingLayer>(registry, {"Rescaling"});
  register_layer<NormalizationLayer>(registry, {"Normalization"});
}

}  // namespace tahr
