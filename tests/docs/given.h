#pragma once

// The names that the manual's C++ blocks take for granted. docs/text.md gets TextPage, and a page with no struct of its
// own gets AnyPage.

#include <tahr/tahr.h>

#include <iostream>

using namespace tahr;

inline Model classifier(const Tensor& input, const Tensor& features, int64_t classes) {
  const Model model(input, Dense(classes, {.activation = "softmax"})(features));
  model.compile({.loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  return model;
}

inline Model text_classifier() {
  const Tensor ids = Input({kAnySize}, {.dtype = "int32"});
  return classifier(ids, GlobalAveragePooling1D()(Embedding(100, 4)(ids)), 2);
}

struct AnyPage {
  Model model = load_model("model.keras");
  Array x = read_array("x.npy");
  Array y = read_array("y.npy");
};

struct AcceleratorsPage : AnyPage {
  static Array denoise(const Array& images) { return images; }
};

struct ApplicationsPage {
  std::vector<std::string> texts{"where is my card", "a good day"};
  Array labels{{2}, {0, 2}};
};

struct GenerativePage : AnyPage {
  Sequential generator{Input({4}), Dense(16), Reshape({4, 4, 1})};
  Sequential discriminator{Input({4, 4, 1}), Flatten(), Dense(1, {.activation = "sigmoid"})};
  Array images = Array::zeros({8, 4, 4, 1});
  Array real = images;
  Array noise = Array::zeros({8, 4});
  Array ones = Array::full({8, 1}, 1);
  Array zeros = Array::zeros({8, 1});

  Tensor input = Input({8});
  Tensor z_mean = Dense(2)(input);
  Tensor z_log_var = Dense(2)(input);
  Layer decoder = Dense(8);
};

struct StreamsPage {
  Model model = text_classifier();
  Arrays sentences{Array({2}, {1, 2}), Array({3}, {3, 4, 5})};
  Array labels{{2}, {0, 1}};
  Array next_ids() const { return {{2, 2}, {1, 2, 3, 4}}; }
  Array next_labels() const { return labels; }
  Model cnn = load_model("cnn.keras");
};

struct TextPage {
  Model model = text_classifier();
};

struct TrainingPage : AnyPage {
  Array x_test = x;
  Array y_test = y;
  Layer trunk = model.get_layer("trunk");
  Optimizer optimizer = Adam();
  Layer autoencoder = Dense(8);
};
