#include <cmath>
#include <span>

#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

struct EfficientStage {
  int64_t kernel;
  int blocks;
  double filters;
  int64_t expansion;
  int64_t stride;
  /// One full convolution stands for the expansion and the depthwise one, and nothing is excited.
  bool is_fused = false;
};

// clang-format off
constexpr EfficientStage kFirstVersion[] = {
    {3, 1, 16, 1, 1}, {3, 2, 24, 6, 2}, {5, 2, 40, 6, 2}, {3, 3, 80, 6, 2}, {5, 3, 112, 6, 1}, {5, 4, 192, 6, 2},
    {3, 1, 320, 6, 1}};
constexpr EfficientStage kSecondBase[] = {
    {3, 1, 16, 1, 1, true}, {3, 2, 32, 4, 2, true}, {3, 2, 48, 4, 2, true},
    {3, 3, 96, 4, 2}, {3, 5, 112, 6, 1}, {3, 8, 192, 6, 2}};
constexpr EfficientStage kSecondSmall[] = {
    {3, 2, 24, 1, 1, true}, {3, 4, 48, 4, 2, true}, {3, 4, 64, 4, 2, true},
    {3, 6, 128, 4, 2}, {3, 9, 160, 6, 1}, {3, 15, 256, 6, 2}};
constexpr EfficientStage kSecondMedium[] = {
    {3, 3, 24, 1, 1, true}, {3, 5, 48, 4, 2, true}, {3, 5, 80, 4, 2, true},
    {3, 7, 160, 4, 2}, {3, 14, 176, 6, 1}, {3, 18, 304, 6, 2}, {3, 5, 512, 6, 1}};
constexpr EfficientStage kSecondLarge[] = {
    {3, 4, 32, 1, 1, true}, {3, 7, 64, 4, 2, true}, {3, 7, 96, 4, 2, true},
    {3, 10, 192, 4, 2}, {3, 19, 224, 6, 1}, {3, 25, 384, 6, 2}, {3, 7, 640, 6, 1}};
// clang-format on

/// The factors on a baseline's channels and blocks, and the side of the published input.
struct Scaling {
  double width;
  double depth;
  int64_t side;
};

struct EfficientNet {
  bool is_v2;
  Scaling scaling;
  Initializer initializer =
      initializers::VarianceScaling({.scale = 2, .mode = "fan_out", .distribution = "truncated_normal"});

  int64_t channels(double base) const {
    const double scaled = base * scaling.width;
    return is_v2 ? std::max<int64_t>(8, static_cast<int64_t>(scaled + 4) / 8 * 8) : round_channels(scaled);
  }

  int blocks(const EfficientStage& stage) const { return static_cast<int>(std::ceil(scaling.depth * stage.blocks)); }

  Tensor normalize(const Tensor& x, const std::string& prefix) const {
    return BatchNormalization({.axis = 3, .momentum = is_v2 ? 0.9 : 0.99, .name = prefix + "bn"})(x);
  }

  static Tensor swish(const Tensor& x, const std::string& prefix) {
    return activate(x, "swish", prefix + "activation");
  }

  /// The first version pads for a stride by a layer of its own.
  bool pads(int64_t stride) const { return !is_v2 && stride > 1; }

  Tensor convolve(const Tensor& x, const std::string& prefix, int64_t filters, int64_t kernel = 1,
                  int64_t stride = 1) const {
    const Conv2D conv(filters, kernel,
                      {.strides = stride,
                       .padding = pads(stride) ? "valid" : "same",
                       .use_bias = false,
                       .kernel_initializer = initializer,
                       .name = prefix + "conv"});
    return normalize(conv(pads(stride) ? pad_for_stride(x, kernel, prefix + "conv_pad") : x), prefix);
  }

  Tensor excite(const Tensor& x, const std::string& prefix, int64_t squeezed) const {
    const int64_t filters = x.shape().back();
    const auto mix = [&](int64_t width, const char* activation, const char* name) {
      return Conv2D(
          width, 1,
          {.padding = "same", .activation = activation, .kernel_initializer = initializer, .name = prefix + name});
    };
    Tensor gate = GlobalAveragePooling2D({.name = prefix + "se_squeeze"})(x);
    gate = Reshape({1, 1, filters}, {.name = prefix + "se_reshape"})(gate);
    gate = mix(filters, "sigmoid", "se_expand")(mix(squeezed, "swish", "se_reduce")(gate));
    return Multiply({.name = prefix + "se_excite"})({x, gate});
  }

  Tensor branch(const Tensor& x, const std::string& prefix, const EfficientStage& stage, int64_t stride) const {
    const std::string expand = prefix + "expand_";
    const std::string project = prefix + "project_";
    const int64_t wide = x.shape().back() * stage.expansion;
    const int64_t filters = channels(stage.filters);
    if (stage.is_fused && stage.expansion == 1)
      return swish(convolve(x, project, filters, stage.kernel, stride), project);
    if (stage.is_fused)
      return convolve(swish(convolve(x, expand, wide, stage.kernel, stride), expand), project, filters);
    Tensor h = stage.expansion == 1 ? x : swish(convolve(x, expand, wide), expand);
    if (pads(stride)) h = pad_for_stride(h, stage.kernel, prefix + "dwconv_pad");
    h = DepthwiseConv2D(stage.kernel, {.strides = stride,
                                       .padding = pads(stride) ? "valid" : "same",
                                       .use_bias = false,
                                       .depthwise_initializer = initializer,
                                       .name = prefix + (is_v2 ? "dwconv2" : "dwconv")})(h);
    h = excite(swish(normalize(h, prefix), prefix), prefix, std::max<int64_t>(1, x.shape().back() / 4));
    return convolve(h, project, filters);
  }

  Tensor features(const Tensor& images, double stem, std::span<const EfficientStage> stages) const {
    // The second version counts the baseline's blocks, and the first its own.
    int total = 0;
    for (const EfficientStage& stage : stages) total += is_v2 ? stage.blocks : blocks(stage);
    Tensor x = swish(convolve(images, "stem_", channels(stem), 3, 2), "stem_");
    int done = 0;
    for (size_t index = 0; index < stages.size(); ++index) {
      for (int step = 0; step < blocks(stages[index]); ++step, ++done) {
        const std::string prefix = sprint("block{}{}_", index + 1, static_cast<char>('a' + step));
        const int64_t stride = step == 0 ? stages[index].stride : 1;
        Tensor h = branch(x, prefix, stages[index], stride);
        if (stride == 1 && h.shape().back() == x.shape().back()) {
          if (done > 0)
            h = Dropout(0.2 * done / total, {.noise_shape = Shape{kAnySize, 1, 1, 1}, .name = prefix + "drop"})(h);
          h = Add({.name = prefix + "add"})({h, x});
        }
        x = h;
      }
    }
    return swish(convolve(x, "top_", channels(1280)), "top_");
  }
};

Initializer classifier_initializer() {
  return initializers::VarianceScaling({.scale = 1.0 / 3, .mode = "fan_out", .distribution = "uniform"});
}

Model efficientnet(int size, const Scaling& scaling, double dropout, const ApplicationOptions& options) {
  Assembly assembly({sprint("EfficientNetB{}", size), sprint("efficientnetb{}", size), scaling.side}, options);
  assembly.find_weights(sprint("efficientnetb{}{}.h5", size, options.include_top ? "" : "_notop"),
                        "keras-applications/");
  Tensor x = Normalization({.axis = Ints{3}})(Rescaling(1.0 / 255)(assembly.images()));
  // The published weights hold deviations where the layer above expects variances.
  if (options.weights == "imagenet")
    x = Rescaling({1 / std::sqrt(0.229), 1 / std::sqrt(0.224), 1 / std::sqrt(0.225)})(x);
  x = EfficientNet{false, scaling}.features(x, 32, kFirstVersion);
  return assembly.finish(assembly.head(x, dropout, classifier_initializer()));
}

Model efficientnet_v2(const std::string& size, const Scaling& scaling, const ApplicationOptions& options) {
  using Stages = std::span<const EfficientStage>;
  const bool is_base = size.starts_with('B');
  const Stages stages = is_base       ? Stages(kSecondBase)
                        : size == "S" ? Stages(kSecondSmall)
                        : size == "M" ? Stages(kSecondMedium)
                                      : kSecondLarge;
  const std::string published = "efficientnetv2-" + lowercase(size);
  Assembly assembly({.title = "EfficientNetV2" + size,
                     .default_name = published,
                     .side = scaling.side,
                     .options = {"include_preprocessing"}},
                    options);
  assembly.find_weights(sprint("efficientnet_v2/{}{}.h5", published, options.include_top ? "" : "_notop"));
  Tensor x = assembly.images();
  if (options.include_preprocessing != false && is_base && x.shape().back() == 3) {
    x = Normalization({.axis = Ints{3},
                       .mean = Numbers{0.485, 0.456, 0.406},
                       .variance = Numbers{0.229 * 0.229, 0.224 * 0.224, 0.225 * 0.225}})(Rescaling(1.0 / 255)(x));
  } else if (options.include_preprocessing != false) {
    x = Rescaling(1.0 / 128, {.offset = -1})(x);
  }
  x = EfficientNet{true, scaling}.features(x, is_base ? 32 : stages.front().filters, stages);
  return assembly.finish(assembly.head(x, 0.2, classifier_initializer()));
}

}  // namespace
}  // namespace applications

Model EfficientNetB0(const ApplicationOptions& options) {
  return applications::efficientnet(0, {1, 1, 224}, 0.2, options);
}
Model EfficientNetB1(const ApplicationOptions& options) {
  return applications::efficientnet(1, {1, 1.1, 240}, 0.2, options);
}
Model EfficientNetB2(const ApplicationOptions& options) {
  return applications::efficientnet(2, {1.1, 1.2, 260}, 0.3, options);
}
Model EfficientNetB3(const ApplicationOptions& options) {
  return applications::efficientnet(3, {1.2, 1.4, 300}, 0.3, options);
}
Model EfficientNetB4(const ApplicationOptions& options) {
  return applications::efficientnet(4, {1.4, 1.8, 380}, 0.4, options);
}
Model EfficientNetB5(const ApplicationOptions& options) {
  return applications::efficientnet(5, {1.6, 2.2, 456}, 0.4, options);
}
Model EfficientNetB6(const ApplicationOptions& options) {
  return applications::efficientnet(6, {1.8, 2.6, 528}, 0.5, options);
}
Model EfficientNetB7(const ApplicationOptions& options) {
  return applications::efficientnet(7, {2, 3.1, 600}, 0.5, options);
}
Model EfficientNetV2B0(const ApplicationOptions& options) {
  return applications::efficientnet_v2("B0", {1, 1, 224}, options);
}
Model EfficientNetV2B1(const ApplicationOptions& options) {
  return applications::efficientnet_v2("B1", {1, 1.1, 240}, options);
}
Model EfficientNetV2B2(const ApplicationOptions& options) {
  return applications::efficientnet_v2("B2", {1.1, 1.2, 260}, options);
}
Model EfficientNetV2B3(const ApplicationOptions& options) {
  return applications::efficientnet_v2("B3", {1.2, 1.4, 300}, options);
}
Model EfficientNetV2S(const ApplicationOptions& options) {
  return applications::efficientnet_v2("S", {1, 1, 384}, options);
}
Model EfficientNetV2M(const ApplicationOptions& options) {
  return applications::efficientnet_v2("M", {1, 1, 480}, options);
}
Model EfficientNetV2L(const ApplicationOptions& options) {
  return applications::efficientnet_v2("L", {1, 1, 480}, options);
}

}  // namespace tahr
