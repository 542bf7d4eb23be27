#include "tahr/models/applications.h"

#include <map>

#include "python/binding/binding.h"

namespace tahr::python {
namespace {

Model application(const std::string& name, const std::optional<std::string>& weights, const Config& activation,
                  const nb::object& keywords) {
#define TAHR_NAMED(function) \
  {                          \
    #function, function      \
  }
  static const std::map<std::string, Model (*)(const ApplicationOptions&)> kApplications{TAHR_NAMED(ConvNeXtTiny),
                                                                                         TAHR_NAMED(ConvNeXtSmall),
                                                                                         TAHR_NAMED(ConvNeXtBase),
                                                                                         TAHR_NAMED(ConvNeXtLarge),
                                                                                         TAHR_NAMED(ConvNeXtXLarge),
                                                                                         TAHR_NAMED(DenseNet121),
                                                                                         TAHR_NAMED(DenseNet169),
                                                                                         TAHR_NAMED(DenseNet201),
                                                                                         TAHR_NAMED(EfficientNetB0),
                                                                                         TAHR_NAMED(EfficientNetB1),
                                                                                         TAHR_NAMED(EfficientNetB2),
                                                                                         TAHR_NAMED(EfficientNetB3),
                                                                                         TAHR_NAMED(EfficientNetB4),
                                                                                         TAHR_NAMED(EfficientNetB5),
                                                                                         TAHR_NAMED(EfficientNetB6),
                                                                                         TAHR_NAMED(EfficientNetB7),
                                                                                         TAHR_NAMED(EfficientNetV2B0),
                                                                                         TAHR_NAMED(EfficientNetV2B1),
                                                                                         TAHR_NAMED(EfficientNetV2B2),
                                                                                         TAHR_NAMED(EfficientNetV2B3),
                                                                                         TAHR_NAMED(EfficientNetV2S),
                                                                                         TAHR_NAMED(EfficientNetV2M),
                                                                                         TAHR_NAMED(EfficientNetV2L),
                                                                                         TAHR_NAMED(MobileNetV2),
                                                                                         TAHR_NAMED(MobileNetV3Small),
                                                                                         TAHR_NAMED(MobileNetV3Large),
                                                                                         TAHR_NAMED(ResNet50),
                                                                                         TAHR_NAMED(ResNet101),
                                                                                         TAHR_NAMED(ResNet152),
                                                                                         TAHR_NAMED(ResNet50V2),
                                                                                         TAHR_NAMED(ResNet101V2),
                                                                                         TAHR_NAMED(ResNet152V2),
                                                                                         TAHR_NAMED(VGG16),
                                                                                         TAHR_NAMED(VGG19),
                                                                                         TAHR_NAMED(Xception)};
#undef TAHR_NAMED
  const Keywords given(keywords);
  ApplicationOptions options{.weights = weights, .classifier_activation = ActivationFunction::from_config(activation)};
  given.read("include_top", options.include_top);
  given.read("input_shape", options.input_shape);
  given.read("pooling", options.pooling);
  given.read("classes", options.classes);
  given.read("name", options.name);
  given.read("input_tensor", options.input_tensor);
  given.read("alpha", options.alpha);
  given.read("minimalistic", options.minimalistic);
  given.read("dropout_rate", options.dropout_rate);
  given.read("include_preprocessing", options.include_preprocessing);
  return kApplications.at(name)(options);
}

const Binding applications_binding([](nb::module_& core) {
  Functions functions(core, "applications");
  functions.def("make", application);
  functions.def("preprocess_input",
                [](const Tensor& images, const std::string& mode) { return preprocess_input(images, mode); });
});

}  // namespace
}  // namespace tahr::python
