#include "tahr/graph/ops.h"
#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

Layer channel_norm(const std::string& name) { return LayerNormalization({.epsilon = 1e-6, .name = name}); }

Tensor convnext_block(const Tensor& x, const std::string& name) {
  const int64_t width = x.shape().back();
  Tensor h = Conv2D(width, 7, {.padding = "same", .groups = width, .name = name + "_depthwise_conv"})(x);
  h = Dense(4 * width, {.name = name + "_pointwise_conv_1"})(channel_norm(name + "_layernorm")(h));
  h = Dense(width, {.name = name + "_pointwise_conv_2"})(activate(h, "gelu", name + "_gelu"));
  h = LayerScale(1e-6, width, {.name = name + "_layer_scale"})(h);
  return x + activate(h, "linear", name + "_identity");
}

Sequential downsampler(int stage, int64_t width, const std::string& name) {
  if (stage == 0) {
    return Sequential(
        {Conv2D(width, 4, {.strides = 4, .name = name + "_stem_conv"}), channel_norm(name + "_stem_layernorm")},
        {.name = name + "_stem"});
  }
  const auto part = [&](const char* kind) { return sprint("{}_downsampling_{}_{}", name, kind, stage - 1); };
  return Sequential({channel_norm(part("layernorm")), Conv2D(width, 2, {.strides = 2, .name = part("conv")})},
                    {.name = part("block")});
}

Model convnext(const std::string& size, int64_t width, int third_stage, const ApplicationOptions& options) {
  const std::string published = "convnext_" + lowercase(size);
  Assembly assembly({.title = "ConvNeXt" + size, .default_name = published, .options = {"include_preprocessing"}},
                    options);
  assembly.find_weights(sprint("convnext/{}{}.h5", published, options.include_top ? "" : "_notop"));
  const std::string name = assembly.name();
  Tensor x = assembly.images();
  if (options.include_preprocessing != false && x.shape().back() == 3) {
    const auto variance = [](double deviation) { return deviation * 255 * deviation * 255; };
    x = Normalization({.mean = Numbers{0.485 * 255, 0.456 * 255, 0.406 * 255},
                       .variance = Numbers{variance(0.229), variance(0.224), variance(0.225)},
                       .name = name + "_prestem_normalization"})(x);
  }
  for (int stage = 0; stage < 4; ++stage) {
    x = downsampler(stage, width << stage, name)(x);
    for (int block = 0; block < (stage == 2 ? third_stage : 3); ++block)
      x = convnext_block(x, sprint("{}_stage_{}_block_{}", name, stage, block));
  }
  if (!options.include_top) return assembly.finish(channel_norm("")(assembly.pooled(x)));
  x = channel_norm(name + "_head_layernorm")(GlobalAveragePooling2D({.name = name + "_head_gap"})(x));
  return assembly.finish(
      Dense(options.classes, {.activation = options.classifier_activation, .name = name + "_head_dense"})(x));
}

}  // namespace
}  // namespace applications

Model ConvNeXtTiny(const ApplicationOptions& options) { return applications::convnext("Tiny", 96, 9, options); }
Model ConvNeXtSmall(const ApplicationOptions& options) { return applications::convnext("Small", 96, 27, options); }
Model ConvNeXtBase(const ApplicationOptions& options) { return applications::convnext("Base", 128, 27, options); }
Model ConvNeXtLarge(const ApplicationOptions& options) { return applications::convnext("Large", 192, 27, options); }
Model ConvNeXtXLarge(const ApplicationOptions& options) { return applications::convnext("XLarge", 256, 27, options); }

}  // namespace tahr
