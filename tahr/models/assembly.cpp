#include "tahr/models/assembly.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "tahr/core/log.h"
#include "tahr/formats/saving.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/layers/input.h"

namespace tahr {
namespace applications {
namespace {

Tensors inputs_behind(const Tensor& symbolic) {
  Tensors inputs;
  std::unordered_set<const LayerCall*> seen;
  for (Tensors pending{symbolic}; !pending.empty();) {
    const Tensor x = pending.back();
    pending.pop_back();
    if (!x.is_symbolic() || !seen.insert(&LayerCall::of(x)).second) continue;
    const Tensors& before = LayerCall::of(x).inputs;
    if (before.empty()) inputs.push_back(x);
    pending.insert(pending.end(), before.rbegin(), before.rend());
  }
  return inputs;
}

}  // namespace

Assembly::Assembly(Facts facts, const ApplicationOptions& options)
    : facts_(std::move(facts)), options_(options), weights_(options.weights) {
  if (options.pooling && options.pooling != "avg" && options.pooling != "max") {
    fail_unknown("pooling", *options.pooling, {"avg", "max"});
  }
  for (const auto& [option, is_given] : {std::pair{"alpha", options.alpha.has_value()},
                                         {"minimalistic", options.minimalistic.has_value()},
                                         {"dropout_rate", options.dropout_rate.has_value()},
                                         {"include_preprocessing", options.include_preprocessing.has_value()}}) {
    if (is_given && std::ranges::count(facts_.options, option) == 0)
      fail("{} has no option '{}'. Leave it out.", facts_.title, option);
  }
  if (const double alpha = options.alpha.value_or(1); !(alpha > 0 && alpha <= 16))
    fail("{}: Expected alpha to be above 0 and at most 16, and got {}.", facts_.title, alpha);
  const Shape shape = image_shape();
  images_ = options.input_tensor.defined() ? options.input_tensor : Input(shape);
}

Shape Assembly::image_shape() const {
  const int64_t side = options_.include_top ? facts_.side : kAnySize;
  Shape shape = options_.input_shape.value_or(Shape{side, side, 3});
  if (options_.input_tensor.defined()) {
    const Shape& batch = options_.input_tensor.shape();
    if (batch.rank() != 4 || (options_.input_shape && shape != Shape{batch[1], batch[2], batch[3]}))
      fail("{}: Expected input_tensor to be a batch of images of {}, and got {}.", facts_.title, shape, batch);
    shape = {batch[1], batch[2], batch[3]};
  }
  const auto fits = [&](int64_t size) { return size == kAnySize || size >= facts_.smallest_side; };
  if (shape.rank() != 3 || !fits(shape[0]) || !fits(shape[1]) || shape[2] < 1) {
    fail("{}: Expected input_shape to be (height, width, channels), with sides of {} or more, and got {}.",
         facts_.title, facts_.smallest_side, shape);
  }
  return shape;
}

void Assembly::find_weights(const std::string& file, std::string_view site) {
  if (options_.weights != "imagenet") return;
  if (options_.include_top && options_.classes != 1000) {
    fail("{}: The ImageNet weights have 1000 classes, and not {}. Leave out the top, and add a head of your own.",
         facts_.title, options_.classes);
  }
  const std::string keras_home = environment("KERAS_HOME");
  weights_ = sprint("{}/models/{}", keras_home.empty() ? environment("HOME") + "/.keras" : keras_home,
                    std::filesystem::path(file).filename().string());
  if (std::filesystem::exists(*weights_)) return;
  fail<FileError>(
      "{}: The ImageNet weights aren't at '{}', and tahr downloads nothing by itself. Save "
      "https://storage.googleapis.com/{}{} there, give the path of other weights, or ask for none to start from random "
      "ones.",
      facts_.title, *weights_, site, file);
}

void Assembly::find_classic_weights(const std::string& stem) {
  find_weights(sprint("{}_weights_tf_dim_ordering_tf_kernels{}.h5", stem, options_.include_top ? "" : "_notop"));
}

Tensor Assembly::pooled(const Tensor& features) const {
  if (options_.pooling == "avg") return GlobalAveragePooling2D({.name = "avg_pool"})(features);
  return options_.pooling == "max" ? GlobalMaxPooling2D({.name = "max_pool"})(features) : features;
}

Tensor Assembly::head(const Tensor& features, double dropout, const Initializer& initializer) const {
  if (!options_.include_top) return pooled(features);
  Tensor x = GlobalAveragePooling2D({.name = "avg_pool"})(features);
  if (dropout > 0) x = Dropout(dropout, {.name = "top_dropout"})(x);
  return Dense(
      options_.classes,
      {.activation = options_.classifier_activation, .kernel_initializer = initializer, .name = "predictions"})(x);
}

Model Assembly::without_weights(const Tensor& outputs) const {
  return Model(inputs_behind(images_), outputs, {.name = name()});
}

Model Assembly::finish(const Tensor& outputs) const {
  Model model = without_weights(outputs);
  if (weights_) load_weights(model, *weights_);
  return model;
}

int64_t round_channels(double channels) {
  const int64_t nearest = std::max<int64_t>(8, static_cast<int64_t>(channels + 4) / 8 * 8);
  return static_cast<double>(nearest) < 0.9 * channels ? nearest + 8 : nearest;
}

Tensor pad_for_stride(const Tensor& x, int64_t kernel, const std::string& name) {
  const auto margins = [&](int axis) {
    const bool is_odd = x.shape()[axis] != kAnySize && x.shape()[axis] % 2 == 1;
    return Ints{kernel / 2 - (is_odd ? 0 : 1), kernel / 2};
  };
  return ZeroPadding2D({margins(1), margins(2)}, {.name = name})(x);
}

}  // namespace applications

Tensor preprocess_input(const Tensor& images, std::string_view mode) {
  const Tensor x = is_float(images.dtype()) ? images : ops::cast(images, DType::Float32);
  if (mode == "tf") return x / 127.5 - 1;
  if (mode != "caffe" && mode != "torch") fail_unknown("mode", mode, {"caffe", "tf", "torch"});
  if (x.shape().rank() == 0 || x.shape().back() != 3)
    fail("preprocess_input: Expected images with 3 channels on the last axis, and got the shape {}.", x.shape());
  const auto channels = [&](float a, float b, float c) { return Tensor(Array({3}, {a, b, c}).astype(x.dtype())); };
  if (mode == "caffe") return ops::flip(x, -1) - channels(103.939F, 116.779F, 123.68F);
  return (x / 255 - channels(0.485F, 0.456F, 0.406F)) / channels(0.229F, 0.224F, 0.225F);
}

}  // namespace tahr
