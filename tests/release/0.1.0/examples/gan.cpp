// Trains a DCGAN on Fashion-MNIST, and writes a grid of samples after each epoch, which `tensorboard --logdir
// OUT_FOLDER` shows beside the losses. If it is stopped, the same command resumes. With the classifier that
// fashion_mnist saves, it counts the classes among its samples.
//
//   gan DATA_FOLDER OUT_FOLDER [CLASSIFIER.keras]

#include <tahr/tahr.h>

#include <array>
#include <cstdio>

#include "gan_networks.h"

using namespace tahr;

namespace {

constexpr int64_t kEpochs = 1;
constexpr int64_t kBatchSize = 64;
constexpr int64_t kCountedSamples = 8;
constexpr std::array kClasses{"T-shirt", "Trouser", "Pullover", "Dress", "Coat",
                              "Sandal",  "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};

void count_classes(const Gan& gan, const Model& classifier) {
  const Tensor pixels = (Tensor(gan.sample(kCountedSamples)) + 1) * 127.5;
  const Array chances = classifier.predict(pixels.array(), {.batch_size = 500, .verbose = 0});
  const std::vector<float> shares =
      ops::mean(ops::one_hot(ops::argmax(chances), kClasses.size()), 0).array().to_vector();
  for (size_t i = 0; i < kClasses.size(); ++i) std::printf("%-11s %4.1f%%\n", kClasses[i], 100 * shares[i]);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw InputError("Usage: gan DATA_FOLDER OUT_FOLDER [CLASSIFIER.keras]");
  const std::string out = argv[2];
  const Model classifier = argc > 3 ? load_model(argv[3]) : Model();
  const Array images = read_array(std::string(argv[1]) + "/train-images-idx3-ubyte.gz").astype(DType::Float32);
  for (float& pixel : images.values<float>()) pixel = pixel / 127.5F - 1;

  set_random_seed(1);
  const Gan gan(dcgan::make_generator(), dcgan::make_discriminator(),
                {.generator_optimizer = Adam({.learning_rate = 5e-4, .beta_1 = 0.5}),
                 .discriminator_optimizer = Adam({.learning_rate = 5e-4, .beta_1 = 0.5})});
  gan.fit(images, {.epochs = kEpochs,
                   .batch_size = kBatchSize,
                   .callbacks = {SampleGrid(out + "/epoch_{epoch}.png", {.rows = 6, .columns = 16, .log_dir = out}),
                                 TensorBoard(out, {.update_freq = 50}), BackupAndRestore(out, {.save_seconds = 60})}});
  gan.save(out + "/gan.keras");
  if (classifier.defined()) count_classes(gan, classifier);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
