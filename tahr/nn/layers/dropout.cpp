#include "tahr/nn/layers/dropout.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/ops/random.h"

namespace tahr {
namespace {

/// A layer that disturbs its input in training, unless its option `kStrength` is zero.
template <class Options, double Options::* kStrength>
class NoiseLayer : public Configured<Options> {
 public:
  NoiseLayer(const std::string& class_name, const Options& options) : Configured<Options>(class_name, options) {
    this->supports_masking = true;
    if (options.*kStrength > 0) generator_ = this->add_seed_generator(options.seed);
  }

  Tensor call(const Tensor& x, const Call& call) final {
    const Shape shape = noise_shape(x.shape());
    return call.training && generator_ ? disturb(x, shape, *generator_) : x;
  }

 private:
  /// Runs in inference too, so that an input which doesn't fit is found when the model is put together.
  virtual Shape noise_shape(const Shape& input) const { return input; }
  virtual Tensor disturb(const Tensor& x, const Shape& shape, const SeedGenerator& seed) const = 0;

  std::optional<SeedGenerator> generator_;
};

class DropoutLayer : public NoiseLayer<DropoutOptions, &DropoutOptions::rate> {
 public:
  using NoiseLayer::NoiseLayer;

 private:
  Shape noise_shape(const Shape& input) const override {
    if (!options_.noise_shape) return input;
    Shape shape = *options_.noise_shape;
    const int skipped = input.rank() - shape.rank();
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (skipped >= 0 && shape[axis] == kAnySize) shape[axis] = input[skipped + axis];
      if (skipped >= 0 && (shape[axis] == 1 || shape[axis] == input[skipped + axis] || is_open(input, skipped + axis)))
        continue;
      fail("Expected a noise_shape with the input's size, 1 or None for each axis, and got {}.", *options_.noise_shape);
    }
    return shape;
  }

  static bool is_open(const Shape& input, int axis) {
    return open_shapes(std::vector<Shape>{input})[0][axis] == kAnySize;
  }

  Tensor disturb(const Tensor& x, const Shape& shape, const SeedGenerator& seed) const override {
    const double rate = options_.rate;
    if (class_name() == "Dropout") return random::dropout(x, rate, {shape, seed});
    if (rate == 1) return ops::zeros_like(x);
    // Where "selu" levels off: minus its alpha times its scale.
    constexpr double kFloor = -1.7580993408473766;
    const double scale = 1 / std::sqrt((1 - rate) * (1 + rate * kFloor * kFloor));
    return scale * (ops::where(random::bernoulli(shape, 1 - rate, seed), x, kFloor) - kFloor * rate);
  }
};

class SpatialDropoutLayer : public NoiseLayer<SpatialDropoutOptions, &SpatialDropoutOptions::rate> {
 public:
  using NoiseLayer::NoiseLayer;

 private:
  Shape noise_shape(const Shape& input) const override {
    const ImageLayout layout(class_name(), options_.data_format);
    layout.expect(input);
    Shape shape = input;
    for (const int axis : layout.spatial_axes()) shape[axis] = 1;
    return shape;
  }

  Tensor disturb(const Tensor& x, const Shape& shape, const SeedGenerator& seed) const override {
    return random::dropout(x, options_.rate, {shape, seed});
  }
};

class GaussianDropoutLayer : public NoiseLayer<GaussianDropoutOptions, &GaussianDropoutOptions::rate> {
 public:
  using NoiseLayer::NoiseLayer;

 private:
  Tensor disturb(const Tensor& x, const Shape& shape, const SeedGenerator& seed) const override {
    return x * random::normal(shape, {1, std::sqrt(options_.rate / (1 - options_.rate)), seed});
  }
};

class GaussianNoiseLayer : public NoiseLayer<GaussianNoiseOptions, &GaussianNoiseOptions::stddev> {
 public:
  using NoiseLayer::NoiseLayer;

 private:
  Tensor disturb(const Tensor& x, const Shape& shape, const SeedGenerator& seed) const override {
    return x + random::normal(shape, {0, options_.stddev, seed});
  }
};

class ActivityRegularizationLayer : public Configured<ActivityRegularizationOptions> {
 public:
  ActivityRegularizationLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    activity_regularizer = regularizers::L1L2(options.l1, options.l2);
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override { return x; }
};

}  // namespace

void DropoutOptions::describe(Fields& fields) {
  fields("rate", rate).required().between(0, 1);
  fields("noise_shape", noise_shape).at_least(1);
  fields("seed", seed);
}

void SpatialDropoutOptions::describe(Fields& fields) {
  fields("rate", rate).required().between(0, 1);
  if (spatial_rank(fields.owner()) > 1) {
    describe_data_format(fields, data_format);
  } else if (data_format != "channels_last") {
    fail("{} has no option 'data_format'. Put a Permute before it.", fields.owner());
  }
  fields("seed", seed);
  // It follows from the input.
  fields.ignored("noise_shape");
}

void GaussianDropoutOptions::describe(Fields& fields) {
  fields("rate", rate).required().between(0, 1);
  if (rate == 1) fail("{}'s option 'rate': Expected less than 1, at which the noise has no bound.", fields.owner());
  fields("seed", seed);
}

void GaussianNoiseOptions::describe(Fields& fields) {
  fields("stddev", stddev).required().at_least(0);
  fields("seed", seed);
}

void ActivityRegularizationOptions::describe(Fields& fields) {
  fields("l1", l1).at_least(0);
  fields("l2", l2).at_least(0);
}

Dropout::Dropout(double rate, const DropoutOptions& options)
    : Layer(make_layer<DropoutLayer>("Dropout", with(options, &DropoutOptions::rate, rate))) {}

AlphaDropout::AlphaDropout(double rate, const DropoutOptions& options)
    : Layer(make_layer<DropoutLayer>("AlphaDropout", with(options, &DropoutOptions::rate, rate))) {}

SpatialDropout1D::SpatialDropout1D(double rate, const SpatialDropoutOptions& options)
    : Layer(make_layer<SpatialDropoutLayer>("SpatialDropout1D", with(options, &SpatialDropoutOptions::rate, rate))) {}

SpatialDropout2D::SpatialDropout2D(double rate, const SpatialDropoutOptions& options)
    : Layer(make_layer<SpatialDropoutLayer>("SpatialDropout2D", with(options, &SpatialDropoutOptions::rate, rate))) {}

SpatialDropout3D::SpatialDropout3D(double rate, const SpatialDropoutOptions& options)
    : Layer(make_layer<SpatialDropoutLayer>("SpatialDropout3D", with(options, &SpatialDropoutOptions::rate, rate))) {}

GaussianDropout::GaussianDropout(double rate, const GaussianDropoutOptions& options)
    : Layer(make_layer<GaussianDropoutLayer>("GaussianDropout", with(options, &GaussianDropoutOptions::rate, rate))) {}

GaussianNoise::GaussianNoise(double stddev, const GaussianNoiseOptions& options)
    : Layer(make_layer<GaussianNoiseLayer>("GaussianNoise", with(options, &GaussianNoiseOptions::stddev, stddev))) {}

ActivityRegularization::ActivityRegularization(const ActivityRegularizationOptions& options)
    : Layer(make_layer<ActivityRegularizationLayer>("ActivityRegularization", options)) {}

void register_dropout(Registry<Layer>& registry) {
  register_layer<DropoutLayer>(registry, {"Dropout", "AlphaDropout"});
  register_layer<SpatialDropoutLayer>(registry, {"SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D"});
  register_layer<GaussianDropoutLayer>(registry, {"GaussianDropout"});
  register_layer<GaussianNoiseLayer>(registry, {"GaussianNoise"});
  register_layer<ActivityRegularizationLayer>(registry, {"ActivityRegularization"});
}

}  // namespace tahr
