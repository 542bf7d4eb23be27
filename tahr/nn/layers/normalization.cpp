#include "tahr/nn/layers/normalization.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/layer_axes.h"

namespace tahr {
namespace {

template <class Options>
class Normalizing : public Configured<Options> {
 public:
  Normalizing(const std::string& class_name, const Options& options) : Configured<Options>(class_name, options) {
    this->needs_full_precision = true;
  }
};

/// A normalization that ends in a learned scale `gamma` and offset `beta`, either of which may be turned off.
template <class Options>
class Affine : public Normalizing<Options> {
 public:
  using Normalizing<Options>::Normalizing;

 protected:
  using Configured<Options>::options_;

  void add_affine(const Shape& input, bool scale, bool center) {
    this->supports_masking = true;
    sizes_ = sizes_along(input, axes_of(input, options_.axis));
    if (scale)
      gamma_ = this->add_weight("gamma", sizes_,
                                {options_.gamma_initializer, options_.gamma_regularizer, options_.gamma_constraint});
    if (center)
      beta_ = this->add_weight("beta", sizes_,
                               {options_.beta_initializer, options_.beta_regularizer, options_.beta_constraint});
  }

  /// The normalized axes of `x`, which may have another rank than the first input had if they count from the back.
  std::vector<int> checked_axes(const Tensor& x) const {
    const std::vector<int> axes = axes_of(x.shape(), options_.axis);
    for (size_t i = 0; i < axes.size(); ++i) expect_size(x.shape(), axes[i], sizes_[i]);
    return axes;
  }

  Tensor gamma() const { return gamma_.defined() ? gamma_.value() : ops::ones(sizes_); }
  Tensor beta() const { return beta_.defined() ? beta_.value() : ops::zeros(sizes_); }

  Tensor scale_and_offset(const Tensor& x, const std::vector<int>& axes) const {
    return x * spread_over(gamma(), x, axes) + spread_over(beta(), x, axes);
  }

  Shape sizes_;

 private:
  Variable gamma_;
  Variable beta_;
};

Tensor standardize(const Tensor& x, const std::vector<int>& axes, double epsilon) {
  return (x - ops::mean(x, axes, true)) * ops::rsqrt(ops::var(x, axes, true) + epsilon);
}

/// The moments of each channel of `x`, over the positions where `kept` is true.
ops::Moments masked_moments(const Tensor& x, const Tensor& kept) {
  constexpr double kEpsilon = 1e-7;
  const std::vector<int> axes = other_axes({x.rank() - 1}, x.rank());
  const Tensor count = ops::sum(ops::cast(ops::broadcast_to(kept, x.shape()), x.dtype()), axes) + kEpsilon;
  const Tensor mean = ops::sum(ops::where(kept, x, 0), axes) / count;
  return {mean, ops::sum(ops::square(ops::where(kept, x - mean, 0)), axes) / count};
}

class BatchNormalizationLayer : public Affine<BatchNormalizationOptions> {
 public:
  using Affine::Affine;

  void build(const Shape& input) override {
    expect_min_rank(input, 2);
    add_affine(input, options_.scale, options_.center);
    mean_ = add_weight("moving_mean", sizes_, {.initializer = options_.moving_mean_initializer, .trainable = false});
    variance_ = add_weight("moving_variance", sizes_,
                           {.initializer = options_.moving_variance_initializer, .trainable = false});
  }

  Tensor call(const Tensor& x, const Call& call) override {
    const int axis = checked_axes(x).front();
    const Tensor channels = ops::moveaxis(as_float(x), axis, -1);
    ops::Moments moments{mean_, variance_};
    if (call.training && trainable()) {
      const Tensor kept = spread_mask(x);
      moments =
          kept.defined() ? masked_moments(channels, ops::moveaxis(kept, axis, -1)) : ops::channel_moments(channels);
      follow(mean_, moments.mean);
      follow(variance_, moments.variance);
    }
    return ops::moveaxis(ops::normalize_channels(channels, moments, gamma(), beta(), options_.epsilon), -1, axis);
  }

 private:
  void follow(const Variable& average, const Tensor& value) const {
    average.assign(average.value() * options_.momentum + stop_gradient(value) * (1 - options_.momentum));
  }

  Variable mean_;
  Variable variance_;
};

class LayerNormalizationLayer : public Affine<LayerNormalizationOptions> {
 public:
  using Affine::Affine;

  void build(const Shape& input) override {
    add_affine(input, options_.scale || options_.rms_scaling, options_.center && !options_.rms_scaling);
  }

  Tensor call(const Tensor& input, const Call& /*call*/) override {
    const Tensor x = as_float(input);
    const std::vector<int> axes = checked_axes(x);
    if (options_.rms_scaling) return scale_and_offset(x * ops::rsqrt(ops::var(x, axes, true) + options_.epsilon), axes);
    if (axes == std::vector{x.rank() - 1}) return ops::layer_norm(x, gamma(), beta(), options_.epsilon);
    return scale_and_offset(standardize(x, axes, options_.epsilon), axes);
  }
};

class GroupNormalizationLayer : public Affine<GroupNormalizationOptions> {
 public:
  using Affine::Affine;

  void build(const Shape& input) override {
    expect_min_rank(input, 2);
    add_affine(input, options_.scale, options_.center);
    if (options_.groups == -1 || sizes_[0] % options_.groups == 0) return;
    fail("Expected a number of channels that divides into {} groups, and got {}. Change 'groups'.", options_.groups,
         sizes_[0]);
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const int axis = checked_axes(x).front();
    const int64_t groups = options_.groups == -1 ? sizes_[0] : options_.groups;
    const Shape grouped = x.shape().sub(0, axis) + Shape{groups, sizes_[0] / groups} + x.shape().from(axis + 1);
    const Tensor normal =
        standardize(ops::reshape(as_float(x), grouped), other_axes({0, axis}, grouped.rank()), options_.epsilon);
    return scale_and_offset(ops::reshape(normal, x.shape()), {axis});
  }
};

class UnitNormalizationLayer : public Normalizing<UnitNormalizationOptions> {
 public:
  using Normalizing::Normalizing;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    return unit_length(x, axes_of(x.shape(), options_.axis), 1e-12).with_mask(x.mask());
  }
};

class RMSNormalizationLayer : public Normalizing<RMSNormalizationOptions> {
 public:
  using Normalizing::Normalizing;

  void build(const Shape& input) override {
    scale_ = add_weight("scale", sizes_along(input, axes_of(input, options_.axis)), {"ones"});
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    const std::vector<int> axes = axes_of(x.shape(), options_.axis);
    return x * ops::rsqrt(ops::mean(ops::square(as_float(x)), axes, true) + options_.epsilon) *
           spread_over(scale_, x, axes);
  }

 private:
  Variable scale_;
};

template <class Options>
void describe_affine(Fields& fields, Options& options) {
  fields("epsilon", options.epsilon).at_least(0);
  fields("center", options.center);
  fields("scale", options.scale);
  fields("beta_initializer", options.beta_initializer);
  fields("gamma_initializer", options.gamma_initializer);
  if constexpr (requires { options.momentum; }) {
    fields("moving_mean_initializer", options.moving_mean_initializer);
    fields("moving_variance_initializer", options.moving_variance_initializer);
  }
  fields("beta_regularizer", options.beta_regularizer);
  fields("gamma_regularizer", options.gamma_regularizer);
  fields("beta_constraint", options.beta_constraint);
  fields("gamma_constraint", options.gamma_constraint);
}

class LayerScaleLayer : public Configured<LayerScaleOptions> {
 public:
  using Configured::Configured;

  void build(const Shape& /*input*/) override {
    gamma_ =
        add_weight("gamma", {options_.projection_dim}, {.initializer = initializers::Constant(options_.init_values)});
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override { return x * gamma_; }

 private:
  Variable gamma_;
};

}  // namespace

void LayerScaleOptions::describe(Fields& fields) {
  fields("init_values", init_values).required();
  fields("projection_dim", projection_dim).required().at_least(1);
}

void BatchNormalizationOptions::describe(Fields& fields) {
  fields("axis", axis);
  fields("momentum", momentum).between(0, 1);
  describe_affine(fields, *this);
  fields.absent({"renorm"});
  // The first two act only with `renorm`, and the statistics are always those of the whole batch.
  for (const char* option : {"renorm_clipping", "renorm_momentum", "synchronized"}) fields.ignored(option);
}

void LayerNormalizationOptions::describe(Fields& fields) {
  fields("axis", axis);
  describe_affine(fields, *this);
  fields("rms_scaling", rms_scaling);
}

void GroupNormalizationOptions::describe(Fields& fields) {
  const Fields::Rules rules = fields("groups", groups);
  if (groups != -1) rules.at_least(1);
  fields("axis", axis);
  describe_affine(fields, *this);
}

void UnitNormalizationOptions::describe(Fields& fields) { fields("axis", axis); }

void RMSNormalizationOptions::describe(Fields& fields) {
  fields("axis", axis);
  fields("epsilon", epsilon).at_least(0);
}

BatchNormalization::BatchNormalization(const BatchNormalizationOptions& options)
    : Layer(make_layer<BatchNormalizationLayer>("BatchNormalization", options)) {}

LayerNormalization::LayerNormalization(const LayerNormalizationOptions& options)
    : Layer(make_layer<LayerNormalizationLayer>("LayerNormalization", options)) {}

GroupNormalization::GroupNormalization(const GroupNormalizationOptions& options)
    : Layer(make_layer<GroupNormalizationLayer>("GroupNormalization", options)) {}

UnitNormalization::UnitNormalization(const UnitNormalizationOptions& options)
    : Layer(make_layer<UnitNormalizationLayer>("UnitNormalization", options)) {}

RMSNormalization::RMSNormalization(const RMSNormalizationOptions& options)
    : Layer(make_layer<RMSNormalizationLayer>("RMSNormalization", options)) {}

LayerScale::LayerScale(double init_values, int64_t projection_dim, const LayerScaleOptions& options)
    : Layer(make_layer<LayerScaleLayer>(
          "LayerScale", LayerScaleOptions{init_values, projection_dim, options.name, options.trainable})) {}

void register_normalization(Registry<Layer>& registry) {
  register_layer<LayerScaleLayer>(registry, {"LayerScale"});
  register_layer<BatchNormalizationLayer>(registry, {"BatchNormalization"});
  register_layer<LayerNormalizationLayer>(registry, {"LayerNormalization"});
  register_layer<GroupNormalizationLayer>(registry, {"GroupNormalization"});
  register_layer<UnitNormalizationLayer>(registry, {"UnitNormalization"});
  register_layer<RMSNormalizationLayer>(registry, {"RMSNormalization"});
}

}  // namespace tahr
