#include "tahr/models/assembly.h"

namespace tahr {
namespace applications {
namespace {

Model vgg(int depth, const std::array<int, 5>& stages, const ApplicationOptions& options) {
  Assembly assembly({sprint("VGG{}", depth), sprint("vgg{}", depth)}, options);
  assembly.find_classic_weights(sprint("vgg{0}/vgg{0}", depth));
  Tensor x = assembly.images();
  for (int stage = 0; stage < 5; ++stage) {
    for (int step = 1; step <= stages[stage]; ++step) {
      x = Conv2D(std::min(64 << stage, 512), 3,
                 {.padding = "same", .activation = "relu", .name = sprint("block{}_conv{}", stage + 1, step)})(x);
    }
    x = MaxPooling2D(2, {.name = sprint("block{}_pool", stage + 1)})(x);
  }
  if (!options.include_top) return assembly.finish(assembly.pooled(x));
  x = Flatten({.name = "flatten"})(x);
  for (const char* name : {"fc1", "fc2"}) x = Dense(4096, {.activation = "relu", .name = name})(x);
  return assembly.finish(
      Dense(options.classes, {.activation = options.classifier_activation, .name = "predictions"})(x));
}

}  // namespace
}  // namespace applications

Model VGG16(const ApplicationOptions& options) { return applications::vgg(16, {2, 2, 3, 3, 3}, options); }
Model VGG19(const ApplicationOptions& options) { return applications::vgg(19, {2, 2, 4, 4, 4}, options); }

}  // namespace tahr
