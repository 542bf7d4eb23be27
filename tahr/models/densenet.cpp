#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

constexpr int64_t kGrowth = 32;

Tensor normalize_and_rectify(const Tensor& x, const std::string& prefix) {
  return activate(BatchNormalization({.axis = 3, .epsilon = 1.001e-5, .name = prefix + "bn"})(x), "relu",
                  prefix + "relu");
}

Tensor grow(const Tensor& x, const std::string& name) {
  Tensor h = normalize_and_rectify(x, name + "_0_");
  h = normalize_and_rectify(Conv2D(4 * kGrowth, 1, {.use_bias = false, .name = name + "_1_conv"})(h), name + "_1_");
  h = Conv2D(kGrowth, 3, {.padding = "same", .use_bias = false, .name = name + "_2_conv"})(h);
  return Concatenate({.axis = 3, .name = name + "_concat"})({x, h});
}

Tensor transition(const Tensor& x, const std::string& prefix) {
  const Conv2D halve(x.shape().back() / 2, 1, {.use_bias = false, .name = prefix + "conv"});
  return AveragePooling2D(2, {.name = prefix + "pool"})(halve(normalize_and_rectify(x, prefix)));
}

Model densenet(int depth, const std::array<int, 4>& stages, const ApplicationOptions& options) {
  Assembly assembly({sprint("DenseNet{}", depth), sprint("densenet{}", depth)}, options);
  assembly.find_classic_weights(sprint("densenet/densenet{}", depth));
  Tensor x =
      Conv2D(64, 7, {.strides = 2, .use_bias = false, .name = "conv1_conv"})(ZeroPadding2D(3)(assembly.images()));
  x = MaxPooling2D(3, {.strides = 2, .name = "pool1"})(ZeroPadding2D(1)(normalize_and_rectify(x, "conv1_")));
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 1; block <= stages[stage]; ++block) x = grow(x, sprint("conv{}_block{}", stage + 2, block));
    if (stage < 3) x = transition(x, sprint("pool{}_", stage + 2));
  }
  return assembly.finish(assembly.head(normalize_and_rectify(x, "")));
}

}  // namespace
}  // namespace applications

Model DenseNet121(const ApplicationOptions& options) { return applications::densenet(121, {6, 12, 24, 16}, options); }
Model DenseNet169(const ApplicationOptions& options) { return applications::densenet(169, {6, 12, 32, 32}, options); }
Model DenseNet201(const ApplicationOptions& options) { return applications::densenet(201, {6, 12, 48, 32}, options); }

}  // namespace tahr
