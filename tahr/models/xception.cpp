#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

Tensor separable(const Tensor& x, int64_t filters, const std::string& name) {
  const SeparableConv2D conv(filters, 3, {.padding = "same", .use_bias = false, .name = name});
  return BatchNormalization({.name = name + "_bn"})(conv(x));
}

/// Separable convolutions, each after a ReLU, beside a shortcut. A block of two halves the image.
Tensor xception_block(const Tensor& x, int block, const std::vector<int64_t>& filters) {
  const bool halves = filters.size() == 2;
  Tensor shortcut = x;
  if (halves) {
    const Conv2D project(filters.back(), 1, {.strides = 2, .padding = "same", .use_bias = false});
    shortcut = BatchNormalization()(project(x));
  }
  Tensor h = x;
  for (size_t step = 0; step < filters.size(); ++step) {
    const std::string name = sprint("block{}_sepconv{}", block, step + 1);
    // The stem ends in a ReLU of its own.
    if (block > 2 || step > 0) h = activate(h, "relu", name + "_act");
    h = separable(h, filters[step], name);
  }
  if (halves) h = MaxPooling2D(3, {.strides = 2, .padding = "same", .name = sprint("block{}_pool", block)})(h);
  return Add()({h, shortcut});
}

Model xception(const ApplicationOptions& options) {
  Assembly assembly({"Xception", "xception", 299, 71}, options);
  assembly.find_classic_weights("xception/xception");
  Tensor x = assembly.images();
  for (const int64_t step : {1, 2}) {
    const std::string name = sprint("block1_conv{}", step);
    x = Conv2D(32 * step, 3, {.strides = step == 1 ? 2 : 1, .use_bias = false, .name = name})(x);
    x = activate(BatchNormalization({.name = name + "_bn"})(x), "relu", name + "_act");
  }
  int block = 2;
  for (const int64_t filters : {128, 256, 728}) x = xception_block(x, block++, {filters, filters});
  while (block < 13) x = xception_block(x, block++, {728, 728, 728});
  x = xception_block(x, block, {728, 1024});
  x = activate(separable(x, 1536, "block14_sepconv1"), "relu", "block14_sepconv1_act");
  x = activate(separable(x, 2048, "block14_sepconv2"), "relu", "block14_sepconv2_act");
  return assembly.finish(assembly.head(x));
}

}  // namespace
}  // namespace applications

Model Xception(const ApplicationOptions& options) { return applications::xception(options); }

}  // namespace tahr
