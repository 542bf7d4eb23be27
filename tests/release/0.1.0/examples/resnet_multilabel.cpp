// Multi-label classification: a ResNet50 nested under a new head, and fed by an endless generator.
//
//   resnet_multilabel [EPOCHS [STEPS_PER_EPOCH [BATCH_SIZE [WEIGHTS]]]]
//
// The generator draws its own images, so there is nothing to download. For files, use ImageBatches in its place.
// TAHR_DEVICE chooses the device: tpu, gpu, cpu, or xla-cpu:8 to rehearse eight cores.

#include <tahr/tahr.h>

#include <iostream>
#include <random>

using namespace tahr;

namespace {

constexpr int64_t kSide = 32;
constexpr int64_t kLabels = 28;
constexpr int64_t kPatchSide = 8;

/// Each label shows as a striped patch, with a colour and a stripe width of its own.
void draw_patch(double* image, int64_t label, std::mt19937& random) {
  std::uniform_int_distribution<int64_t> corner(0, kSide - kPatchSide);
  const int64_t top = corner(random);
  const int64_t left = corner(random);
  const int64_t colour = label % 7 + 1;
  const int64_t stripe = int64_t{2} << (label / 7);
  for (int64_t row = 0; row < kPatchSide; ++row) {
    double* pixel = image + ((top + row) * kSide + left) * 3;
    for (int64_t i = 0; i < kPatchSide * 3; ++i) pixel[i] = (colour >> (i % 3) & 1) && row / stripe % 2 == 0 ? 1 : 0;
  }
}

GeneratedBatches patches(int64_t batch_size, uint32_t seed) {
  return GeneratedBatches([batch_size, random = std::mt19937(seed)]() mutable {
    const Array images = Array::zeros({batch_size, kSide, kSide, 3}, DType::Float64);
    const Array labels = Array::zeros({batch_size, kLabels}, DType::Float64);
    for (int64_t row = 0; row < batch_size; ++row) {
      for (int64_t label = 0; label < kLabels; ++label) {
        if (!std::bernoulli_distribution(0.1)(random)) continue;
        labels.data<double>()[row * kLabels + label] = 1;
        draw_patch(images.rows(row, row + 1).data<double>(), label, random);
      }
    }
    return Batch{images, labels};
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const auto number = [&](int index, int64_t otherwise) { return index < argc ? std::stoll(argv[index]) : otherwise; };
  const int64_t batch_size = number(3, 64);
  set_random_seed(0);

  const Model resnet = ResNet50({.include_top = false,
                                 .weights = argc > 4 ? std::optional<std::string>(argv[4]) : std::nullopt,
                                 .input_shape = Shape{kSide, kSide, 3},
                                 .pooling = "max"});
  const Tensor images = Input({kSide, kSide, 3});
  const Model model(images, Dense(kLabels, {.activation = "sigmoid"})(resnet(images)));
  model.compile(
      {.optimizer = Adam({.learning_rate = 1e-4}), .loss = "binary_crossentropy", .metrics = {"binary_accuracy"}});

  model.fit(patches(batch_size, 1), {.epochs = number(1, 3),
                                     .validation_data = patches(batch_size, 2),
                                     .steps_per_epoch = number(2, 10),
                                     .validation_steps = 1});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
