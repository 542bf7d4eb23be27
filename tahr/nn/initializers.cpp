#include "tahr/nn/initializers.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/nn/array_config.h"

namespace tahr {
namespace initializers {
namespace {

/// Keeps initial weights apart from other uses of the same seed.
constexpr uint32_t kWeightStream = 0x1417ba5e;

/// The deviation of a standard normal that is cut off at two.
constexpr double kTruncatedDeviation = 0.87962566103423978;

struct SeedOptions {
  Seed seed;
  void describe(Fields& fields) {
    fields("seed", seed);
    fields.absent({"input_axes", "output_axes"});
  }
};

struct GainOptions {
  double gain = 1;
  void describe(Fields& fields) { fields("gain", gain); }
};

struct ConstantOptions {
  Config value = 0.0;
  void describe(Fields& fields) { fields("value", value); }
};

enum class Distribution : uint8_t { Normal, Truncated, Uniform };

template <class Options>
Initializer named(std::string_view class_name, Options options, Initializer::Function function) {
  return {keras_object("initializers", class_name, Fields::write(class_name, options).config), std::move(function)};
}

threefry::Words weight_key(Seed own, uint32_t of_weight) {
  return {own ? static_cast<uint32_t>(*own) : of_weight, kWeightStream};
}

/// The quantile of a standard normal that is cut off at two, for a random word. It is a rational fit, good to 1e-6,
/// and uses only operations that round alike on every CPU.
[[gnu::always_inline]] inline float truncated_quantile(uint32_t word) {
  const float u = (static_cast<float>(static_cast<int32_t>(word) >> 8) + 0.5F) * 0x1p-23F;
  const float t = (1 - u) * (1 + u);
  return u * (2 + t * (24.2885013F + t * (74.7018776F + t * (54.4630496F + t * 4.40526884F)))) /
         (1 + t * (13.8540785F + t * (52.5584795F + t * (55.4616655F + t * 10.754706F))));
}

constexpr uint32_t kHashesAtOnce = 128;
using Draws = std::array<float, size_t{2} * kHashesAtOnce>;

// The loader chooses a clone before ThreadSanitizer has started, which would crash.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx512f", "avx2", "default")]]
#endif
void draw_truncated(threefry::Words key, uint32_t batch, float center, float spread, Draws& draws) {
  for (uint32_t i = 0; i < kHashesAtOnce; ++i) {
    const auto [low, high] = threefry::hash(key, {i, batch});
    draws[i] = center + spread * truncated_quantile(low);
    draws[kHashesAtOnce + i] = center + spread * truncated_quantile(high);
  }
}

/// `center + spread * z`, where z is standard normal, or uniform from -1 to 1.
Array draw(const Shape& shape, Distribution distribution, double center, double spread, threefry::Words key) {
  const Array result = Array::empty(shape);
  std::span<float> values = result.values<float>();
  HostRandom random(key);
  if (distribution == Distribution::Uniform) {
    random.fill_uniform(values, center, spread);
  } else if (distribution == Distribution::Normal) {
    for (float& value : values) value = static_cast<float>(center + spread * random.normal());
  } else {
    Draws draws;
    for (uint32_t batch = 0; !values.empty(); ++batch) {
      draw_truncated(key, batch, static_cast<float>(center), static_cast<float>(spread), draws);
      const size_t count = std::min(values.size(), draws.size());
      std::memcpy(values.data(), draws.data(), count * sizeof(float));
      values = values.subspan(count);
    }
  }
  return result;
}

Initializer normal(std::string_view class_name, Distribution distribution, const NormalOptions& options) {
  return named(class_name, options, [=](const Shape& shape, uint32_t seed) {
    return draw(shape, distribution, options.mean, options.stddev, weight_key(options.seed, seed));
  });
}

double fan(const Shape& shape, const std::string& mode) {
  const int64_t inputs = shape.rank() == 1 ? shape[0] : shape.rank() == 0 ? 1 : shape.sub(0, -1).elements();
  const int64_t outputs = shape.rank() < 2 ? inputs : shape.sub(0, -2).elements() * shape.back();
  const double size = mode == "fan_avg" ? static_cast<double>(inputs + outputs) / 2
                                        : static_cast<double>(mode == "fan_in" ? inputs : outputs);
  return std::max(1.0, size);
}

Initializer::Function variance_scaling(const VarianceScalingOptions& options) {
  return [options](const Shape& shape, uint32_t seed) {
    const double deviation = std::sqrt(options.scale / fan(shape, options.mode));
    const threefry::Words key = weight_key(options.seed, seed);
    if (options.distribution == "uniform") return draw(shape, Distribution::Uniform, 0, deviation * std::sqrt(3), key);
    if (options.distribution == "untruncated_normal") return draw(shape, Distribution::Normal, 0, deviation, key);
    return draw(shape, Distribution::Truncated, 0, deviation / kTruncatedDeviation, key);
  };
}

Initializer scaled(std::string_view class_name, double scale, const char* mode, Seed seed) {
  const char* distribution = class_name.ends_with("Uniform") ? "uniform" : "truncated_normal";
  return named(class_name, SeedOptions{seed}, variance_scaling({scale, mode, distribution, seed}));
}

/// Gram-Schmidt on normal vectors, which gives a uniformly drawn orthogonal matrix.
Array orthogonal(const Shape& shape, double gain, HostRandom random) {
  if (shape.rank() < 2) fail("Orthogonal initializes weights of two or more axes, and this one is {}.", shape);
  const int64_t rows = shape.sub(0, -1).elements();
  const int64_t columns = shape.back();
  const auto [count, length] = std::minmax(rows, columns);
  std::vector<double> vectors(count * length);
  const Array result = Array::empty(shape);
  float* out = result.data<float>();
  const auto dot = [n = length](const double* a, const double* b) { return std::transform_reduce(a, a + n, b, 0.0); };
  for (int64_t i = 0; i < count; ++i) {
    double* vector = &vectors[i * length];
    std::generate_n(vector, length, [&] { return random.normal(); });
    for (const double* earlier = vectors.data(); earlier != vector; earlier += length) {
      const double shared = dot(vector, earlier);
      for (int64_t k = 0; k < length; ++k) vector[k] -= shared * earlier[k];
    }
    const double norm = std::sqrt(dot(vector, vector));
    for (int64_t k = 0; k < length; ++k) {
      vector[k] /= norm;
      out[rows < columns ? i * columns + k : k * columns + i] = static_cast<float>(gain * vector[k]);
    }
  }
  return result;
}

Registry<Initializer> built_in() {
  Registry<Initializer> registry("initializer");
  registry.add<NoOptions>("Zeros", [](NoOptions) { return Zeros(); });
  registry.add<NoOptions>("Ones", [](NoOptions) { return Ones(); });
  registry.add<ConstantOptions>(
      "Constant", [](const ConstantOptions& options) { return Constant(from_nested_lists(options.value)); });
  registry.add<GainOptions>("Identity", [](GainOptions options) { return Identity(options.gain); });
  registry.add<OrthogonalOptions>("Orthogonal", Orthogonal);
  registry.add<NormalOptions>("RandomNormal", RandomNormal);
  registry.add<NormalOptions>("TruncatedNormal", TruncatedNormal);
  registry.add<UniformOptions>("RandomUniform", RandomUniform);
  registry.add<VarianceScalingOptions>("VarianceScaling", VarianceScaling);
  const std::pair<const char*, Initializer (*)(Seed)> seeded[] = {
      {"GlorotNormal", GlorotNormal}, {"GlorotUniform", GlorotUniform}, {"HeNormal", HeNormal},
      {"HeUniform", HeUniform},       {"LecunNormal", LecunNormal},     {"LecunUniform", LecunUniform}};
  for (const auto& [name, make] : seeded) {
    registry.add<SeedOptions>(name, [make](SeedOptions options) { return make(options.seed); });
  }
  for (const auto& [other, name] : {std::pair{"zero", "Zeros"},
                                    {"one", "Ones"},
                                    {"normal", "RandomNormal"},
                                    {"uniform", "RandomUniform"},
                                    {"IdentityInitializer", "Identity"},
                                    {"OrthogonalInitializer", "Orthogonal"}}) {
    registry.alias(other, name);
  }
  return registry;
}

}  // namespace

void NormalOptions::describe(Fields& fields) {
  fields("mean", mean);
  fields("stddev", stddev).at_least(0);
  fields("seed", seed);
}

void UniformOptions::describe(Fields& fields) {
  fields("minval", minval);
  fields("maxval", maxval).at_least(minval);
  fields("seed", seed);
}

void VarianceScalingOptions::describe(Fields& fields) {
  fields("scale", scale).above(0);
  fields("mode", mode).one_of({"fan_in", "fan_out", "fan_avg"});
  fields("distribution", distribution).one_of({"truncated_normal", "untruncated_normal", "normal", "uniform"});
  fields("seed", seed);
  fields.absent({"input_axes", "output_axes"});
}

void OrthogonalOptions::describe(Fields& fields) {
  fields("gain", gain);
  fields("seed", seed);
}

Initializer Zeros() {
  return named("Zeros", NoOptions(), [](const Shape& shape, uint32_t) { return Array::zeros(shape); });
}

Initializer Ones() {
  return named("Ones", NoOptions(), [](const Shape& shape, uint32_t) { return Array::full(shape, 1); });
}

Initializer Constant(double value) { return Constant(Array::full({}, value, DType::Float64)); }

Initializer Constant(const Array& values) {
  const auto fill = [pattern = values.to_vector(), given = values.shape()](const Shape& shape, uint32_t) {
    if (pattern.size() != 1 && (given.rank() > shape.rank() || shape.from(shape.rank() - given.rank()) != given)) {
      fail("The Constant initializer has values of shape {}, and the weight's shape is {}.", given, shape);
    }
    const Array result = Array::empty(shape);
    size_t next = 0;
    for (float& value : result.values<float>()) value = pattern[next++ % pattern.size()];
    return result;
  };
  const Config lists = nested_lists(values);
  const Config stored = Config::dict({{"value", lists}, {"dtype", "float32"}});
  const Config value = lists.is_list() ? Config::dict({{"class_name", "__numpy__"}, {"config", stored}}) : lists;
  return named("Constant", ConstantOptions{value}, fill);
}

Initializer Identity(double gain) {
  return named("Identity", GainOptions{gain}, [gain](const Shape& shape, uint32_t) {
    if (shape.rank() != 2) fail("Identity initializes matrices, and this weight's shape is {}.", shape);
    const Array result = Array::zeros(shape);
    for (int64_t i = 0; i < std::min(shape[0], shape[1]); ++i) {
      result.data<float>()[i * shape[1] + i] = static_cast<float>(gain);
    }
    return result;
  });
}

Initializer Orthogonal(OrthogonalOptions options) {
  return named("Orthogonal", options, [options](const Shape& shape, uint32_t seed) {
    return orthogonal(shape, options.gain, HostRandom(weight_key(options.seed, seed)));
  });
}

Initializer RandomNormal(NormalOptions options) { return normal("RandomNormal", Distribution::Normal, options); }

Initializer TruncatedNormal(NormalOptions options) {
  return normal("TruncatedNormal", Distribution::Truncated, options);
}

Initializer RandomUniform(UniformOptions options) {
  return named("RandomUniform", options, [options](const Shape& shape, uint32_t seed) {
    const double half = (options.maxval - options.minval) / 2;
    return draw(shape, Distribution::Uniform, options.minval + half, half, weight_key(options.seed, seed));
  });
}

Initializer VarianceScaling(VarianceScalingOptions options) {
  return named("VarianceScaling", options, variance_scaling(options));
}

Initializer GlorotNormal(Seed seed) { return scaled("GlorotNormal", 1, "fan_avg", seed); }
Initializer GlorotUniform(Seed seed) { return scaled("GlorotUniform", 1, "fan_avg", seed); }
Initializer HeNormal(Seed seed) { return scaled("HeNormal", 2, "fan_in", seed); }
Initializer HeUniform(Seed seed) { return scaled("HeUniform", 2, "fan_in", seed); }
Initializer LecunNormal(Seed seed) { return scaled("LecunNormal", 1, "fan_in", seed); }
Initializer LecunUniform(Seed seed) { return scaled("LecunUniform", 1, "fan_in", seed); }

}  // namespace initializers

Registry<Initializer>& InitializerKind::registry() {
  static Registry<Initializer> instance = initializers::built_in();
  return instance;
}

}  // namespace tahr
