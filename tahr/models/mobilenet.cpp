#include <algorithm>
#include <cmath>
#include <span>

#include "tahr/graph/ops.h"
#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

Tensor mobile_norm(const Tensor& x, const std::string& name) {
  return BatchNormalization({.momentum = 0.999, .name = name})(x);
}

Tensor pointwise(const Tensor& x, int64_t filters, const std::string& name, bool use_bias = false) {
  return Conv2D(filters, 1, {.padding = "same", .use_bias = use_bias, .name = name})(x);
}

Tensor depthwise(const Tensor& x, int64_t kernel, int64_t stride, const std::string& name,
                 const std::string& pad_name) {
  const DepthwiseConv2D conv(
      kernel, {.strides = stride, .padding = stride == 1 ? "same" : "valid", .use_bias = false, .name = name});
  return conv(stride == 1 ? x : pad_for_stride(x, kernel, pad_name));
}

Tensor relu6(const Tensor& x, const std::string& name = "") { return ReLU({.max_value = 6, .name = name})(x); }

/// As Python prints a float, which is how the published files are named.
std::string with_point(double alpha) {
  return alpha == std::floor(alpha) ? sprint("{:.1f}", alpha) : sprint("{}", alpha);
}

void require_published(const char* title, const ApplicationOptions& options, const std::vector<double>& alphas) {
  if (options.weights != "imagenet" || std::ranges::count(alphas, options.alpha.value_or(1)) > 0) return;
  std::vector<std::string> listed;
  for (const double alpha : alphas) listed.push_back(with_point(alpha));
  fail("{}: There are ImageNet weights for an alpha of {}, and not of {}.", title, join(listed), *options.alpha);
}

Tensor mobilenet_v2_block(const Tensor& x, int block, int64_t filters, int64_t stride) {
  const std::string prefix = block == 0 ? "expanded_conv_" : sprint("block_{}_", block);
  Tensor h = x;
  if (block > 0) {
    h = pointwise(h, 6 * x.shape().back(), prefix + "expand");
    h = relu6(mobile_norm(h, prefix + "expand_BN"), prefix + "expand_relu");
  }
  h = depthwise(h, 3, stride, prefix + "depthwise", prefix + "pad");
  h = relu6(mobile_norm(h, prefix + "depthwise_BN"), prefix + "depthwise_relu");
  h = mobile_norm(pointwise(h, filters, prefix + "project"), prefix + "project_BN");
  return stride == 1 && x.shape().back() == filters ? Add({.name = prefix + "add"})({x, h}) : h;
}

/// The side for which weights are published that suits the input: its own, or else 224.
int64_t published_side(const ApplicationOptions& options) {
  const Shape shape =
      options.input_tensor.defined() ? options.input_tensor.shape() : options.input_shape.value_or(Shape{});
  if (shape.rank() < 3) return 224;
  const int64_t side = shape[shape.rank() - 3];
  return side == shape[shape.rank() - 2] && side >= 96 && side <= 224 && side % 32 == 0 ? side : 224;
}

Model mobilenet_v2(const ApplicationOptions& options) {
  struct Stage {
    double filters;
    int blocks;
    int64_t stride;
  };
  const double alpha = options.alpha.value_or(1);
  const int64_t side = published_side(options);
  Assembly assembly(
      {.title = "MobileNetV2", .default_name = sprint("mobilenetv2_{:.2f}_{}", alpha, side), .options = {"alpha"}},
      options);
  require_published("MobileNetV2", options, {0.35, 0.5, 0.75, 1, 1.3, 1.4});
  assembly.find_weights(sprint("mobilenet_v2/mobilenet_v2_weights_tf_dim_ordering_tf_kernels_{}_{}{}.h5",
                               with_point(alpha), side, options.include_top ? "" : "_no_top"));
  const Conv2D stem(round_channels(32 * alpha), 3,
                    {.strides = 2, .padding = "same", .use_bias = false, .name = "Conv1"});
  Tensor x = relu6(mobile_norm(stem(assembly.images()), "bn_Conv1"), "Conv1_relu");
  int block = 0;
  for (const Stage& stage :
       {Stage{16, 1, 1}, {24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
    for (int step = 0; step < stage.blocks; ++step)
      x = mobilenet_v2_block(x, block++, round_channels(std::floor(stage.filters * alpha)),
                             step == 0 ? stage.stride : 1);
  }
  x = pointwise(x, round_channels(1280 * std::max(alpha, 1.0)), "Conv_1");
  return assembly.finish(assembly.head(relu6(mobile_norm(x, "Conv_1_bn"), "out_relu")));
}

struct MobileBlock {
  double expansion;
  double filters;
  int64_t kernel;
  int64_t stride;
  bool excites;
  bool is_swish;
};

// clang-format off
constexpr MobileBlock kMobileSmall[] = {
    {1, 16, 3, 2, true, false}, {4.5, 24, 3, 2, false, false}, {88.0 / 24, 24, 3, 1, false, false},
    {4, 40, 5, 2, true, true},  {6, 40, 5, 1, true, true},     {6, 40, 5, 1, true, true},
    {3, 48, 5, 1, true, true},  {3, 48, 5, 1, true, true},
    {6, 96, 5, 2, true, true},  {6, 96, 5, 1, true, true},     {6, 96, 5, 1, true, true}};
constexpr MobileBlock kMobileLarge[] = {
    {1, 16, 3, 1, false, false}, {4, 24, 3, 2, false, false},  {3, 24, 3, 1, false, false},
    {3, 40, 5, 2, true, false},  {3, 40, 5, 1, true, false},   {3, 40, 5, 1, true, false},
    {6, 80, 3, 2, false, true},  {2.5, 80, 3, 1, false, true}, {2.3, 80, 3, 1, false, true}, {2.3, 80, 3, 1, false, true},
    {6, 112, 3, 1, true, true},  {6, 112, 3, 1, true, true},
    {6, 160, 5, 2, true, true},  {6, 160, 5, 1, true, true},   {6, 160, 5, 1, true, true}};
// clang-format on

struct MobileNetV3 {
  double alpha;
  bool minimalistic;

  Tensor rectify(const Tensor& x, bool is_swish = true) const {
    return is_swish && !minimalistic ? activate(x, "hard_swish") : ReLU()(x);
  }

  static Tensor excite(const Tensor& x, const std::string& prefix) {
    const int64_t filters = x.shape().back();
    Tensor gate = GlobalAveragePooling2D({.keepdims = true, .name = prefix + "avg_pool"})(x);
    gate = pointwise(gate, round_channels(static_cast<double>(filters) / 4), prefix + "conv", true);
    gate = pointwise(ReLU({.name = prefix + "relu"})(gate), filters, prefix + "conv_1", true);
    return Multiply({.name = prefix + "mul"})({x, relu6(gate + 3.0) * (1.0 / 6)});
  }

  Tensor block(const Tensor& x, int index, const MobileBlock& plan) const {
    const std::string prefix = index == 0 ? "expanded_conv_" : sprint("expanded_conv_{}_", index);
    const int64_t filters = round_channels(plan.filters * alpha);
    Tensor h = x;
    if (index > 0) {
      h = pointwise(h, round_channels(static_cast<double>(x.shape().back()) * plan.expansion), prefix + "expand");
      h = rectify(mobile_norm(h, prefix + "expand_bn"), plan.is_swish);
    }
    h = depthwise(h, minimalistic ? 3 : plan.kernel, plan.stride, prefix + "depthwise", prefix + "depthwise_pad");
    h = rectify(mobile_norm(h, prefix + "depthwise_bn"), plan.is_swish);
    if (plan.excites && !minimalistic) h = excite(h, prefix + "squeeze_excite_");
    h = mobile_norm(pointwise(h, filters, prefix + "project"), prefix + "project_bn");
    return plan.stride == 1 && x.shape().back() == filters ? Add({.name = prefix + "add"})({x, h}) : h;
  }
};

Model mobilenet_v3(const std::string& size, std::span<const MobileBlock> blocks, double top_width,
                   const ApplicationOptions& options) {
  const MobileNetV3 net{options.alpha.value_or(1), options.minimalistic.value_or(false)};
  const std::string title = "MobileNetV3" + size;
  Assembly assembly({.title = title,
                     .default_name = title,
                     .side = kAnySize,
                     .options = {"alpha", "minimalistic", "dropout_rate", "include_preprocessing"}},
                    options);
  require_published(title.c_str(), options, net.minimalistic ? std::vector{1.0} : std::vector{0.75, 1.0});
  assembly.find_weights(sprint("mobilenet_v3/weights_mobilenet_v3_{}{}_224_{}_float{}.h5", lowercase(size),
                               net.minimalistic ? "_minimalistic" : "", with_point(net.alpha),
                               options.include_top ? "" : "_no_top_v2"));
  Tensor x = assembly.images();
  if (options.include_preprocessing != false) x = Rescaling(1 / 127.5, {.offset = -1})(x);
  x = Conv2D(16, 3, {.strides = 2, .padding = "same", .use_bias = false, .name = "conv"})(x);
  x = net.rectify(mobile_norm(x, "conv_bn"));
  for (int index = 0; index < std::ssize(blocks); ++index) x = net.block(x, index, blocks[index]);
  x = net.rectify(mobile_norm(pointwise(x, 6 * x.shape().back(), "conv_1"), "conv_1_bn"));
  if (!options.include_top) return assembly.finish(assembly.pooled(x));
  x = GlobalAveragePooling2D({.keepdims = true})(x);
  x = net.rectify(pointwise(x, round_channels(top_width * std::max(net.alpha, 1.0)), "conv_2", true));
  if (const double rate = options.dropout_rate.value_or(0.2); rate != 0) x = Dropout(rate)(x);
  x = Flatten()(pointwise(x, options.classes, "logits", true));
  return assembly.finish(Activation(options.classifier_activation, {.name = "predictions"})(x));
}

}  // namespace
}  // namespace applications

Model MobileNetV2(const ApplicationOptions& options) { return applications::mobilenet_v2(options); }
Model MobileNetV3Small(const ApplicationOptions& options) {
  return applications::mobilenet_v3("Small", applications::kMobileSmall, 1024, options);
}
Model MobileNetV3Large(const ApplicationOptions& options) {
  return applications::mobilenet_v3("Large", applications::kMobileLarge, 1280, options);
}

}  // namespace tahr
