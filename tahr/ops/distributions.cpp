// `keras.random`. Each element is a hash of the key and its index, so the values don't depend on the device.

#include "tahr/ops/helpers.h"

namespace tahr {
namespace {

/// In [0, 1), from the 24 bits that a float32 holds.
Tensor unit_interval(const Shape& shape, const SeedGenerator& source) {
  const Tensor bits = ops::random_bits(source.next(), shape);
  return ops::cast(bitcast(ops::right_shift(bits, 8), DType::Int32), DType::Float32) * 0x1p-24;
}

/// In (0, 1), which has a logarithm.
Tensor open_interval(const Shape& shape, const SeedGenerator& source) {
  return ops::maximum(unit_interval(shape, source), 0x1p-25);
}

DType drawn_type(std::optional<DType> dtype) {
  if (dtype && !is_float(*dtype)) fail("This distribution gives floats, and not {}.", *dtype);
  return dtype.value_or(DType::Float32);
}

/// Noise is shifted and scaled in at least 32 bits.
Tensor placed(const Tensor& noise, const Tensor& scale, const Tensor& shift, std::optional<DType> dtype) {
  return ops::cast(ops::cast(noise, widened(drawn_type(dtype))) * scale + shift, drawn_type(dtype));
}

/// Integers compare alike on every device.
Tensor coin_flips(const Shape& shape, double probability, const SeedGenerator& source) {
  if (!(probability >= 0 && probability <= 1))
    fail("A probability must be from 0 to 1, and this one is {}.", probability);
  const Tensor bits = ops::random_bits(source.next(), shape);
  const double threshold = std::round(probability * 0x1p32);
  return threshold > UINT32_MAX ? ops::ones(shape, DType::Bool) : bits < static_cast<uint32_t>(threshold);
}

/// The logarithm of a gamma variate, by Marsaglia and Tsang's method. A try fails once in twenty at worst, so the last
/// of these is never needed in practice.
Tensor log_gamma_noise(const Shape& shape, const Tensor& alpha, const SeedGenerator& source) {
  constexpr int kTries = 8;
  const Tensor a = ops::broadcast_to(stop_gradient(ops::cast(alpha, DType::Float32)), shape);
  const Tensor d = ops::where(a < 1, a + 1, a) - 1.0 / 3;
  const Tensor z = normal_noise(Shape{kTries} + shape, source);
  const Tensor step = z * ops::rsqrt(9 * d);
  const Tensor log_v = 3 * ops::log1p(step);
  const Tensor is_accepted =
      step > -1 && ops::log(open_interval(z.shape(), source)) < ops::square(z) / 2 + d * (log_v - ops::expm1(log_v));
  const Tensor first = ops::take_along_axis(ops::where(is_accepted, log_v, 0), ops::argmax(is_accepted, 0, true), 0);
  const Tensor logs =
      ops::log(d) + ops::squeeze(first, 0) + ops::where(a < 1, ops::log(open_interval(shape, source)) / a, 0);
  // A variate moves with alpha so that it keeps its place in the distribution.
  const auto backward = [&](const Tensors& dy) {
    const Tensor x = ops::exp(logs);
    const Tensor slope = -gammainc_slope(a, x) / ops::exp(a * logs - x - ops::lgamma(a));
    return Tensors{dy[0] * ops::where(x > 1e-30, slope, (ops::log(a + 0.5) - logs) / a)};
  };
  return make_custom_gradient({logs}, {ops::broadcast_to(ops::cast(alpha, DType::Float32), shape)}, backward)[0];
}

Tensor beta_noise(const Shape& shape, const Tensor& alpha, const Tensor& beta, const SeedGenerator& source) {
  const Tensor first = log_gamma_noise(shape, alpha, source);
  return ops::sigmoid(first - log_gamma_noise(shape, beta, source));
}

}  // namespace

/// Box and Muller's transform.
Tensor normal_noise(const Shape& shape, const SeedGenerator& source) {
  const Tensor radius = ops::sqrt(-2 * ops::log(1 - unit_interval(shape, source)));
  return radius * ops::cos(unit_interval(shape, source) * (2 * std::numbers::pi));
}

namespace ops::definitions {

TAHR_KERAS_MODULE("tahr")

/// Values from a normal distribution.
TAHR_OP("config=mean,stddev")
Tensor random_normal(const Dims& shape, const Tensor& mean = 0.0, const Tensor& stddev = 1.0,
                     std::optional<DType> dtype = {}, const Seed& seed = {}) {
  return placed(normal_noise(shape.shape(), generator_for(seed)), stddev, mean, dtype);
}

/// Within two deviations of the mean.
TAHR_OP("config=mean,stddev")
Tensor random_truncated_normal(const Dims& shape, const Tensor& mean = 0.0, const Tensor& stddev = 1.0,
                               std::optional<DType> dtype = {}, const Seed& seed = {}) {
  const Tensor shares = (2 * unit_interval(shape.shape(), generator_for(seed)) - 1) * std::erf(std::numbers::sqrt2);
  return placed(clip(erfinv(shares) * std::numbers::sqrt2, -2, 2), stddev, mean, dtype);
}

/// From `minval` up to, but without, `maxval`.
TAHR_OP("config=minval,maxval")
Tensor random_uniform(const Dims& shape, const Tensor& minval = 0.0, const Tensor& maxval = 1.0,
                      std::optional<DType> dtype = {}, const Seed& seed = {}) {
  const Tensor width = bare_number(minval) && bare_number(maxval) ? Tensor(*bare_number(maxval) - *bare_number(minval))
                                                                  : maxval - minval;
  const Tensor drawn = placed(unit_interval(shape.shape(), generator_for(seed)), width, minval, dtype);
  // In a narrow type, the last values would round up to the end.
  return is_narrow(drawn.dtype()) ? where(drawn == cast(maxval, drawn.dtype()), cast(minval, drawn.dtype()), drawn)
                                  : drawn;
}

/// Whole numbers from `minval` up to, but without, `maxval`.
TAHR_OP("config=minval,maxval")
Tensor random_randint(const Dims& shape, const Tensor& minval, const Tensor& maxval, DType dtype = DType::Int32,
                      const Seed& seed = {}) {
  const SeedGenerator source = generator_for(seed);
  const std::optional<double> low = bare_number(minval);
  const std::optional<double> high = bare_number(maxval);
  if (low && high && (*low >= *high || *low < limits_of(dtype).lowest || *high - 1 > limits_of(dtype).highest)) {
    fail("randint needs a range of one or more {} values, and got {} up to {}.", dtype, *low, *high);
  }
  if (low && high && *high - *low <= 0x1p24) {
    const auto width = static_cast<int64_t>(*high - *low);
    return cast(minimum(cast(unit_interval(shape.shape(), source) * width, DType::Int32), width - 1) +
                    static_cast<int64_t>(*low),
                dtype);
  }
  const Tensor bits = squeeze(view(random_bits(source.next(), shape.shape() + Shape{2}), DType::UInt64), -1);
  const Tensor first = cast(minval, DType::Int64);
  return cast(
      first + cast(fmod(bits, cast(maximum(cast(maxval, DType::Int64) - first, 1), DType::UInt64)), DType::Int64),
      dtype);
}

/// Bool: true with the given probability.
TAHR_OP()
Tensor random_bernoulli(const Dims& shape, double probability, const Seed& seed = {}) {
  return coin_flips(shape.shape(), probability, generator_for(seed));
}

/// Classes for each row of `logits`, whose shape is (rows, classes).
TAHR_OP()
Tensor random_categorical(const Tensor& logits, int64_t num_samples, DType dtype = DType::Int32,
                          const Seed& seed = {}) {
  if (logits.rank() != 2) fail("Expected logits of (rows, classes), and got the shape {}.", logits.shape());
  const Tensor noise =
      maximum(unit_interval({logits.size(0), num_samples, logits.size(1)}, generator_for(seed)), 1e-20);
  return cast(argmax(expand_dims(logits, 1) - log(-log(noise)), -1), dtype);
}

/// Zeroes a share `rate` of the elements, and scales the rest to keep the mean. In the mask's shape, None is the
/// input's size.
TAHR_OP()
Tensor random_dropout(const Tensor& inputs, double rate, const Tree& noise_shape = {}, const Seed& seed = {}) {
  if (!(rate >= 0 && rate <= 1)) fail("A dropout rate must be from 0 to 1, and this one is {}.", rate);
  const SeedGenerator source = generator_for(seed);
  if (rate == 0) return inputs;
  Shape shape = noise_shape.is_none() ? inputs.shape() : Shape();
  for (const Tree& size : noise_shape.is_none() ? Tree::List() : noise_shape.items())
    shape.push_back(size.is_none() ? kAnySize : size.as_int());
  for (int back = 1; back <= std::min(shape.rank(), inputs.rank()); ++back) {
    if (shape[shape.rank() - back] == kAnySize) shape[shape.rank() - back] = inputs.size(-back);
  }
  return where(broadcast_to(coin_flips(shape, 1 - rate, source), inputs.shape()),
               inputs * (rate < 1 ? 1 / (1 - rate) : 0), 0);
}

/// The slices along an axis in a random order. Each stays whole.
TAHR_OP()
Tensor random_shuffle(const Tensor& x, int axis = 0, const Seed& seed = {}) {
  // Two rounds, so that equal keys hardly ever leave two slices in their order.
  const Tensors keys = unstack(random_bits(generator_for(seed).next(), {2, x.size(axis)}));
  return take(x, take(argsort(keys[0]), argsort(keys[1])), axis);
}

/// Values from a gamma distribution.
TAHR_OP("config=alpha")
Tensor random_gamma(const Dims& shape, const Tensor& alpha, std::optional<DType> dtype = {}, const Seed& seed = {}) {
  return cast(exp(log_gamma_noise(shape.shape(), alpha, generator_for(seed))), drawn_type(dtype));
}

/// Values from a beta distribution.
TAHR_OP("config=alpha,beta")
Tensor random_beta(const Dims& shape, const Tensor& alpha, const Tensor& beta, std::optional<DType> dtype = {},
                   const Seed& seed = {}) {
  return cast(beta_noise(shape.shape(), alpha, beta, generator_for(seed)), drawn_type(dtype));
}

/// How many of `counts` tries succeed.
TAHR_OP("config=counts,probabilities")
Tensor random_binomial(const Dims& shape, const Tensor& counts, const Tensor& probabilities,
                       std::optional<DType> dtype = {}, const Seed& seed = {}) {
  // The middle one of n uniform numbers follows a beta distribution, and settles half of the tries.
  const auto halve = [&](const Tensors& state) -> Tensors {
    const Tensor& left = state[0];
    const Tensor& chance = state[1];
    const SeedGenerator source = SeedGenerator::from_key(state[3]);
    const Tensor middle = right_shift(left, 1) + 1;
    const Tensor at = beta_noise(shape.shape(), middle, maximum(left + 1 - middle, 1), source);
    const Tensor succeeds = left > 0 && (at < chance || chance >= 1);
    return {where(succeeds, left - middle, middle - 1),
            where(chance >= 1, 1, where(succeeds, (chance - at) / (1 - at), divide_no_nan(chance, at))),
            state[2] + where(succeeds, middle, 0), source.next()};
  };
  const Tensors start{full(shape, stop_gradient(counts), DType::Int32), full(shape, stop_gradient(probabilities)),
                      zeros(shape, DType::Int32), generator_for(seed).next()};
  return cast(while_loop([](const Tensors& state) { return any(state[0] > 0); }, halve, start)[2],
              dtype.value_or(DType::Float32));
}

}  // namespace ops::definitions
}  // namespace tahr
