#pragma once

#include <optional>
#include <string>

#include "tahr/nn/activations.h"
#include "tahr/nn/model.h"

// The image models of `keras.applications`, with Keras's layer names, so that its weight files fit.
namespace tahr {

struct ApplicationOptions {
  /// Whether the model ends in a classifier of `classes`.
  bool include_top = true;
  /// None for random weights, "imagenet" for those that Keras has downloaded into its own folder, or the path of a
  /// Keras file. ResNet50 also takes a folder with Hugging Face's model.safetensors.
  std::optional<std::string> weights = "imagenet";
  /// (height, width, channels). The default is the published size with the top, and any height and width without it.
  std::optional<Shape> input_shape;
  /// Without the top: "avg" or "max" turn the feature maps into one vector for each image.
  std::optional<std::string> pooling;
  int64_t classes = 1000;
  ActivationFunction classifier_activation = "softmax";
  /// With none, Keras's name for the model.
  std::string name;
  /// An `Input`, or what layers have made of one, to build on in the place of `input_shape`.
  Tensor input_tensor;
  /// MobileNets: a factor on the number of channels. The default is 1.
  std::optional<double> alpha;
  /// MobileNetV3: leaves out squeeze-and-excite, hard swish and the 5x5 kernels.
  std::optional<bool> minimalistic;
  /// MobileNetV3: the dropout before the classifier. The default is 0.2.
  std::optional<double> dropout_rate;
  /// MobileNetV3, EfficientNetV2 and ConvNeXt take pixels from 0 to 255, and scale them unless this is false.
  std::optional<bool> include_preprocessing;
};

using ResNet50Options = ApplicationOptions;

Model ConvNeXtTiny(const ApplicationOptions& options = {});
Model ConvNeXtSmall(const ApplicationOptions& options = {});
Model ConvNeXtBase(const ApplicationOptions& options = {});
Model ConvNeXtLarge(const ApplicationOptions& options = {});
Model ConvNeXtXLarge(const ApplicationOptions& options = {});

Model DenseNet121(const ApplicationOptions& options = {});
Model DenseNet169(const ApplicationOptions& options = {});
Model DenseNet201(const ApplicationOptions& options = {});

Model EfficientNetB0(const ApplicationOptions& options = {});
Model EfficientNetB1(const ApplicationOptions& options = {});
Model EfficientNetB2(const ApplicationOptions& options = {});
Model EfficientNetB3(const ApplicationOptions& options = {});
Model EfficientNetB4(const ApplicationOptions& options = {});
Model EfficientNetB5(const ApplicationOptions& options = {});
Model EfficientNetB6(const ApplicationOptions& options = {});
Model EfficientNetB7(const ApplicationOptions& options = {});

Model EfficientNetV2B0(const ApplicationOptions& options = {});
Model EfficientNetV2B1(const ApplicationOptions& options = {});
Model EfficientNetV2B2(const ApplicationOptions& options = {});
Model EfficientNetV2B3(const ApplicationOptions& options = {});
Model EfficientNetV2S(const ApplicationOptions& options = {});
Model EfficientNetV2M(const ApplicationOptions& options = {});
Model EfficientNetV2L(const ApplicationOptions& options = {});

Model MobileNetV2(const ApplicationOptions& options = {});
Model MobileNetV3Small(const ApplicationOptions& options = {});
Model MobileNetV3Large(const ApplicationOptions& options = {});

Model ResNet50(const ApplicationOptions& options = {});
Model ResNet101(const ApplicationOptions& options = {});
Model ResNet152(const ApplicationOptions& options = {});
Model ResNet50V2(const ApplicationOptions& options = {});
Model ResNet101V2(const ApplicationOptions& options = {});
Model ResNet152V2(const ApplicationOptions& options = {});

Model VGG16(const ApplicationOptions& options = {});
Model VGG19(const ApplicationOptions& options = {});
Model Xception(const ApplicationOptions& options = {});

/// Brings RGB pixels from 0 to 255 into the form that the ImageNet weights expect. `mode` is "caffe" for VGG and
/// ResNet, "tf" for MobileNetV2, ResNetV2 and Xception, and "torch" for DenseNet. The other models scale their input
/// themselves.
Tensor preprocess_input(const Tensor& images, std::string_view mode);

}  // namespace tahr
