// Fine-tunes a MobileNetV2 on a folder of images, with augmentation that runs on the device inside the step.
//
//   finetune_mobilenet FOLDER [WEIGHTS [EPOCHS [SIDE]]]
//
// FOLDER has a subfolder of images for each class. WEIGHTS is "imagenet", the default, for the file that Keras keeps in
// ~/.keras/models, or the path of weights without a top, or "none". The result is mobilenet.keras.

#include <tahr/tahr.h>

#include <iostream>

using namespace tahr;

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("Usage: finetune_mobilenet FOLDER [WEIGHTS [EPOCHS [SIDE]]]");
  const std::string weights = argc > 2 ? argv[2] : "imagenet";
  const int64_t epochs = argc > 3 ? std::stoll(argv[3]) : 5;
  const int64_t side = argc > 4 ? std::stoll(argv[4]) : 160;
  set_random_seed(0);

  const auto [training_list, validation_list] = list_image_folder(argv[1]).split(0.2);
  const ImageBatches training(training_list, {.image_size = side});
  const ImageBatches validation(validation_list, {.image_size = side, .shuffle = false});

  const Model base = MobileNetV2({.include_top = false,
                                  .weights = weights == "none" ? std::nullopt : std::optional(weights),
                                  .input_shape = Shape{side, side, 3},
                                  .pooling = "avg"});
  const Sequential augmentation({RandomFlip("horizontal"), RandomRotation(0.05), RandomZoom(0.1)});
  const Tensor images = Input({side, side, 3});
  const Tensor features = base(preprocess_input(augmentation(images), "tf"));
  const Dense head(std::ssize(training_list.class_names), {.activation = "softmax"});
  const Model model(images, head(Dropout(0.2)(features)));

  const auto train = [&](double rate) {
    model.compile({.optimizer = Adam(rate), .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
    model.fit(training, {.epochs = epochs, .validation_data = validation});
  };
  // First the new head alone, since its large early gradients would wreck the pretrained weights.
  base.set_trainable(false);
  train(1e-3);
  // Then everything, gently. Batch normalization keeps the statistics that it has.
  base.set_trainable(true);
  for (const Layer& layer : base.layers()) layer.set_trainable(layer.class_name() != "BatchNormalization");
  train(1e-5);
  save_model(model, "mobilenet.keras");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
