// Trains a CNN whose trunk is a nested model on Fashion-MNIST, on the best device present. `make demo` runs it.
//
//   fashion_mnist DATA_FOLDER [MODEL.keras]

#include <tahr/tahr.h>

#include <cstdio>

using namespace tahr;

namespace {

constexpr int64_t kEpochs = 1;
constexpr int64_t kBatchSize = 128;

Model make_classifier() {
  Sequential trunk({Rescaling(1.0 / 255)}, {.name = "trunk"});
  for (const int64_t filters : {32, 64}) {
    trunk.add(Conv2D(filters, 3, {.padding = "same", .use_bias = false}));
    trunk.add(MaxPooling2D());
    trunk.add(BatchNormalization({.momentum = 0.9}));
    trunk.add(ReLU());
  }
  trunk.add(Flatten());

  const Tensor image = Input({28, 28, 1});
  const Tensor hidden = Dense(256, {.activation = "relu"})(Dropout(0.25)(trunk(image)));
  return {image, Dense(10, {.activation = "softmax"})(Dropout(0.25)(hidden)), {.name = "classifier"}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw InputError("Usage: fashion_mnist DATA_FOLDER [MODEL.keras]");
  if (argc > 2) require_model_path(argv[2]);
  const std::string folder = argv[1];
  const Array x = read_array(folder + "/train-images-idx3-ubyte.gz");
  const Array y = read_array(folder + "/train-labels-idx1-ubyte.gz");

  set_random_seed(1);
  const Model model = make_classifier();
  const double steps = static_cast<double>(kEpochs * x.shape()[0]) / kBatchSize;
  model.compile({.optimizer = Adam(schedules::CosineDecay({.initial_learning_rate = 2e-3, .decay_steps = steps})),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = {"accuracy"}});
  model.summary();
  model.fit(x, y, {.epochs = kEpochs, .batch_size = kBatchSize, .validation_split = 0.05});

  const Scores test = model.evaluate(read_array(folder + "/t10k-images-idx3-ubyte.gz"),
                                     read_array(folder + "/t10k-labels-idx1-ubyte.gz"), {.batch_size = 500});
  std::printf("Test accuracy: %.2f%%\n", 100 * test["accuracy"]);
  if (argc > 2) model.save(argv[2]);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
