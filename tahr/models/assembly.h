#pragma once

#include "tahr/core/text.h"
#include "tahr/models/applications.h"
#include "tahr/nn/layers/activation_layers.h"
#include "tahr/nn/layers/convolutions.h"
#include "tahr/nn/layers/dense.h"
#include "tahr/nn/layers/dropout.h"
#include "tahr/nn/layers/merging.h"
#include "tahr/nn/layers/normalization.h"
#include "tahr/nn/layers/pooling.h"
#include "tahr/nn/layers/preprocessing.h"
#include "tahr/nn/layers/reshaping.h"
#include "tahr/nn/layers/resizing.h"

// What the applications share: their input, their head and their weights.
namespace tahr::applications {

struct Facts {
  /// The function's name, for messages.
  std::string title;
  std::string default_name;
  int64_t side = 224;
  int64_t smallest_side = 32;
  /// Which of the options that only some applications have this one obeys.
  std::vector<std::string> options;
};

/// One model in the making. It checks the options before any layer is made.
class Assembly {
 public:
  Assembly(Facts facts, const ApplicationOptions& options);

  const Tensor& images() const { return images_; }
  std::string name() const { return options_.name.empty() ? facts_.default_name : options_.name; }

  /// `file` is where Keras publishes the ImageNet weights, under keras-applications/.
  void find_weights(const std::string& file, std::string_view site = "tensorflow/keras-applications/");
  /// The file of the older applications: "vgg16/vgg16" stands for vgg16/vgg16_weights_tf_dim_ordering_tf_kernels.h5.
  void find_classic_weights(const std::string& stem);
  const std::optional<std::string>& weights() const { return weights_; }

  /// The features as `pooling` asks.
  Tensor pooled(const Tensor& features) const;
  /// With the top: the average, dropout and a Dense layer. Otherwise `pooled`.
  Tensor head(const Tensor& features, double dropout = 0, const Initializer& initializer = "glorot_uniform") const;

  Model without_weights(const Tensor& outputs) const;
  Model finish(const Tensor& outputs) const;

 private:
  Shape image_shape() const;

  Facts facts_;
  ApplicationOptions options_;
  Tensor images_;
  std::optional<std::string> weights_;
};

inline Tensor activate(const Tensor& x, const char* function, const std::string& name = "") {
  return Activation(function, {.name = name})(x);
}

/// The nearest multiple of 8 that isn't a tenth less than `channels`.
int64_t round_channels(double channels);

/// What a convolution of stride 2 with "same" padding would add.
Tensor pad_for_stride(const Tensor& x, int64_t kernel, const std::string& name);

}  // namespace tahr::applications
