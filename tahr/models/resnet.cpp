#include "tahr/models/assembly.h"
#include "tahr/models/resnet_safetensors.h"

namespace tahr {
namespace applications {
namespace {

using ResNetStages = std::array<int, 4>;

Tensor resnet_pool(const Tensor& x) {
  return MaxPooling2D(3, {.strides = 2, .name = "pool1_pool"})(ZeroPadding2D(1, {.name = "pool1_pad"})(x));
}

/// Keras's form puts a block's stride in its first convolution. Hugging Face's puts it in the 3x3 one, and has no
/// biases.
struct Trunk {
  bool hugging_face;

  Tensor convolve(const Tensor& x, const std::string& name, int64_t filters, int64_t size, int64_t stride,
                  const char* padding = "valid") const {
    const Conv2D conv(filters, size,
                      {.strides = stride, .padding = padding, .use_bias = !hugging_face, .name = name + "_conv"});
    return BatchNormalization({.axis = 3,
                               .momentum = hugging_face ? 0.9 : 0.99,
                               .epsilon = hugging_face ? 1e-5 : 1.001e-5,
                               .name = name + "_bn"})(conv(x));
  }

  Tensor bottleneck(const Tensor& x, const std::string& name, int64_t filters, int64_t stride) const {
    const Tensor shortcut = x.shape().back() == 4 * filters ? x : convolve(x, name + "_0", 4 * filters, 1, stride);
    Tensor h = activate(convolve(x, name + "_1", filters, 1, hugging_face ? 1 : stride), "relu", name + "_1_relu");
    if (hugging_face && stride > 1) {
      // With a stride, "same" would pad only the far sides.
      h = convolve(ZeroPadding2D(1, {.name = name + "_2_pad"})(h), name + "_2", filters, 3, stride);
    } else {
      h = convolve(h, name + "_2", filters, 3, 1, "same");
    }
    h = convolve(activate(h, "relu", name + "_2_relu"), name + "_3", 4 * filters, 1, 1);
    return activate(Add({.name = name + "_add"})({shortcut, h}), "relu", name + "_out");
  }

  Tensor operator()(const Tensor& images, const ResNetStages& stages) const {
    Tensor x = convolve(ZeroPadding2D(3, {.name = "conv1_pad"})(images), "conv1", 64, 7, 2);
    x = resnet_pool(activate(x, "relu", "conv1_relu"));
    for (int stage = 0; stage < 4; ++stage) {
      for (int block = 0; block < stages[stage]; ++block) {
        x = bottleneck(x, sprint("conv{}_block{}", stage + 2, block + 1), 64 << stage, stage > 0 && block == 0 ? 2 : 1);
      }
    }
    return x;
  }
};

Model resnet(int depth, const ResNetStages& stages, const ApplicationOptions& options) {
  Assembly assembly({sprint("ResNet{}", depth), sprint("resnet{}", depth)}, options);
  assembly.find_classic_weights(sprint("resnet/resnet{}", depth));
  const std::optional<std::string>& weights = assembly.weights();
  const bool hugging_face = depth == 50 && weights && is_hugging_face_path(*weights);
  const Tensor outputs = assembly.head(Trunk{hugging_face}(assembly.images(), stages));
  if (!hugging_face) return assembly.finish(outputs);
  Model model = assembly.without_weights(outputs);
  load_resnet_safetensors(model, *weights);
  return model;
}

Tensor preactivate(const Tensor& x, const std::string& name) {
  return activate(BatchNormalization({.axis = 3, .epsilon = 1.001e-5, .name = name + "_bn"})(x), "relu",
                  name + "_relu");
}

Tensor preactivated_block(const Tensor& x, const std::string& name, int64_t filters, int64_t stride) {
  Tensor h = preactivate(x, name + "_preact");
  Tensor shortcut = stride > 1 ? MaxPooling2D(1, {.strides = stride})(x) : x;
  if (x.shape().back() != 4 * filters) shortcut = Conv2D(4 * filters, 1, {.name = name + "_0_conv"})(h);
  h = preactivate(Conv2D(filters, 1, {.use_bias = false, .name = name + "_1_conv"})(h), name + "_1");
  h = ZeroPadding2D(1, {.name = name + "_2_pad"})(h);
  h = preactivate(Conv2D(filters, 3, {.strides = stride, .use_bias = false, .name = name + "_2_conv"})(h), name + "_2");
  return Add({.name = name + "_out"})({shortcut, Conv2D(4 * filters, 1, {.name = name + "_3_conv"})(h)});
}

Model resnet_v2(int depth, const ResNetStages& stages, const ApplicationOptions& options) {
  Assembly assembly({sprint("ResNet{}V2", depth), sprint("resnet{}v2", depth)}, options);
  assembly.find_classic_weights(sprint("resnet/resnet{}v2", depth));
  Tensor x = ZeroPadding2D(3, {.name = "conv1_pad"})(assembly.images());
  x = resnet_pool(Conv2D(64, 7, {.strides = 2, .name = "conv1_conv"})(x));
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 1; block <= stages[stage]; ++block) {
      const int64_t stride = stage < 3 && block == stages[stage] ? 2 : 1;
      x = preactivated_block(x, sprint("conv{}_block{}", stage + 2, block), 64 << stage, stride);
    }
  }
  return assembly.finish(assembly.head(preactivate(x, "post")));
}

}  // namespace
}  // namespace applications

Model ResNet50(const ApplicationOptions& options) { return applications::resnet(50, {3, 4, 6, 3}, options); }
Model ResNet101(const ApplicationOptions& options) { return applications::resnet(101, {3, 4, 23, 3}, options); }
Model ResNet152(const ApplicationOptions& options) { return applications::resnet(152, {3, 8, 36, 3}, options); }
Model ResNet50V2(const ApplicationOptions& options) { return applications::resnet_v2(50, {3, 4, 6, 3}, options); }
Model ResNet101V2(const ApplicationOptions& options) { return applications::resnet_v2(101, {3, 4, 23, 3}, options); }
Model ResNet152V2(const ApplicationOptions& options) { return applications::resnet_v2(152, {3, 8, 36, 3}, options); }

}  // namespace tahr
