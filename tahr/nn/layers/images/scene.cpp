#include "tahr/nn/layers/images/scene.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops/building.h"
#include "tahr/nn/layers/image_layout.h"
#include "tahr/ops/all.h"

namespace tahr {

Span Span::either_way() const { return is_single ? Span(-std::abs(high), std::abs(high)) : from(0); }

Span Span::from(double least) const {
  return is_single ? Span(least, high) : Span(std::min(low, high), std::max(low, high));
}

Config Span::to_config() const {
  // Keras wants whole numbers for some, such as a count of bits.
  const auto number = [](double value) {
    return value == std::floor(value) && std::abs(value) < 1e9 ? Config(static_cast<int64_t>(value)) : Config(value);
  };
  return is_single ? number(high) : Config::list({number(low), number(high)});
}

Span Span::from_config(const Config& config) {
  if (!config.is_list()) return config.as_double();
  if (config.as_list().size() != 2) fail("Expected one number or two, and got {}.", config);
  return {config.at(0).as_double(), config.at(1).as_double()};
}

void Scene::move(std::string_view interpolation, const std::function<Tensor(const Tensor&, std::string_view)>& change) {
  images = change(images, interpolation);
  if (masks.defined()) masks = ops::cast(change(masks, "nearest"), masks.dtype());
}

Tensor Draws::within(const Span& span) const {
  return ops::random_uniform({count, 1, 1, 1}, span.low, span.high, {}, seed);
}

Tensor Draws::sign() const { return ops::where(within({0, 1}) < 0.5, -1.0, 1.0); }

Tensor Draws::happens(const Span& chance) const {
  const Tensor threshold = within(chance);
  return within({0, 1}) < threshold;
}

Tensor to_bytes(const Tensor& images, const Span& range) {
  return (images - range.low) * (255 / (range.high - range.low));
}

Tensor from_bytes(const Tensor& images, const Span& range) {
  return images * ((range.high - range.low) / 255) + range.low;
}

Tensor clipped_to(const Tensor& images, const Span& range) { return ops::clip(images, range.low, range.high); }

void describe_value_range(Fields& fields, Span& range) {
  fields("value_range", range);
  if (range.low == range.high)
    fail("{}'s option 'value_range': Expected the lowest and the highest value, such as (0, 255).", fields.owner());
  range = range.from(0);
}

void describe_interpolation(Fields& fields, std::string& interpolation) {
  describe_choice(fields, "interpolation", interpolation, {"bilinear", "nearest"});
}

void describe_image_format(Fields& fields, std::string& data_format) {
  describe_data_format(fields, data_format);
  fields.absent({"bounding_box_format"});
}

std::vector<std::string> ImageLayerBase::keys_of(const Tensors& inputs) {
  std::vector<std::string> keys{"images"};
  for (size_t i = 1; i < inputs.size(); ++i)
    keys.emplace_back(inputs[i].rank() + 1 < inputs[0].rank() ? "labels" : "segmentation_masks");
  return keys;
}

Tensors ImageLayerBase::call(const Tensors& inputs, const Call& call) {
  expect_input_count(inputs.size(), 1, 3);
  const int rank = inputs[0].rank();
  const bool is_first = has_channels_first();
  if (rank != 3)
    expect_rank(inputs[0].shape(), 4,
                is_first ? "(batch, channels, height, width)" : "(batch, height, width, channels)");
  const std::vector<std::string> keys = keys_of(inputs);
  Scene scene;
  const auto part = [&](size_t i) -> Tensor& {
    return i == 0 ? scene.images : keys[i] == "labels" ? scene.labels : scene.masks;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (part(i).defined()) fail("Expected images, and at most one tensor of labels and one of masks.");
    Tensor x = rank == 3 ? ops::expand_dims(inputs[i], 0) : inputs[i];
    if (keys[i] != "labels") x = x.rank() == 3 ? ops::expand_dims(x, -1) : is_first ? ops::moveaxis(x, 1, -1) : x;
    const int shared = keys[i] == "labels" ? 1 : 3;
    if (i > 0 && (x.rank() > 4 || x.shape().sub(0, shared) != scene.images.shape().sub(0, shared)))
      fail("The {} of the shape {} don't fit the images.", keys[i], inputs[i].shape());
    part(i) = i == 0 ? as_float(x) : x;
  }
  apply(scene, {scene.count(), seed_}, call.training || !call.training_is_set);
  Tensors outputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor x = part(i);
    if (keys[i] != "labels") x = inputs[i].rank() < rank ? ops::squeeze(x, -1) : is_first ? ops::moveaxis(x, -1, 1) : x;
    outputs.push_back(rank == 3 ? ops::squeeze(x, 0) : x);
  }
  return outputs;
}

}  // namespace tahr
