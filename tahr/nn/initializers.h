#pragma once

#include <optional>

#include "tahr/core/array.h"
#include "tahr/nn/named_function.h"

namespace tahr {

struct InitializerKind {
  /// Gives a weight's first value. `seed` is that weight's own, and follows from `set_random_seed`.
  using Function = std::function<Array(const Shape& shape, uint32_t seed)>;
  static constexpr const char* kName = "Initializer";
  static Registry<NamedFunction<InitializerKind>>& registry();
};

/// What a layer's `kernel_initializer` takes: "he_normal", or `initializers::RandomNormal({.stddev = 0.02})`.
using Initializer = NamedFunction<InitializerKind>;

namespace initializers {

using Seed = std::optional<int64_t>;

struct NormalOptions {
  double mean = 0;
  double stddev = 0.05;
  Seed seed;
  void describe(Fields& fields);
};

struct UniformOptions {
  double minval = -0.05;
  double maxval = 0.05;
  Seed seed;
  void describe(Fields& fields);
};

struct VarianceScalingOptions {
  double scale = 1;
  /// "fan_in", "fan_out" or "fan_avg".
  std::string mode = "fan_in";
  /// "truncated_normal", "untruncated_normal" or "uniform".
  std::string distribution = "truncated_normal";
  Seed seed;
  void describe(Fields& fields);
};

struct OrthogonalOptions {
  double gain = 1;
  Seed seed;
  void describe(Fields& fields);
};

/// All zeros.
Initializer Zeros();
/// All ones.
Initializer Ones();
Initializer Constant(double value = 0);
/// These values, such as pretrained embeddings. They broadcast over the weight's leading axes.
Initializer Constant(const Array& values);
/// The identity matrix, times `gain`.
Initializer Identity(double gain = 1);
/// A random orthogonal matrix, times `gain`.
Initializer Orthogonal(OrthogonalOptions options = {});
/// Normal values.
Initializer RandomNormal(NormalOptions options = {});
/// Draws again any value that is more than two deviations from the mean.
Initializer TruncatedNormal(NormalOptions options = {});
/// Uniform values.
Initializer RandomUniform(UniformOptions options = {});
/// Random values with a variance of `scale` over the number of inputs, of outputs or their mean.
Initializer VarianceScaling(VarianceScalingOptions options = {});
/// Truncated normal values with a variance of 2 / (inputs + outputs).
Initializer GlorotNormal(Seed seed = {});
/// Uniform values with a variance of 2 / (inputs + outputs).
Initializer GlorotUniform(Seed seed = {});
/// Truncated normal values with a variance of 2 / inputs.
Initializer HeNormal(Seed seed = {});
/// Uniform values with a variance of 2 / inputs.
Initializer HeUniform(Seed seed = {});
/// Truncated normal values with a variance of 1 / inputs.
Initializer LecunNormal(Seed seed = {});
/// Uniform values with a variance of 1 / inputs.
Initializer LecunUniform(Seed seed = {});

}  // namespace initializers
}  // namespace tahr
