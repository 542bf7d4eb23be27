#include "tahr/nn/layers/images/colours.h"

#include "tahr/core/text.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

/// Changes one of hue, saturation and value, which each go from 0 to 1.
void change_hsv(Scene& scene, const Span& range, int part, const std::function<Tensor(const Tensor&)>& change) {
  Tensors hsv = ops::split(ops::image::rgb_to_hsv(to_bytes(scene.images, range) / 255), 3, -1);
  hsv[part] = change(hsv[part]);
  scene.images = from_bytes(ops::clip(ops::image::hsv_to_rgb(ops::concatenate(hsv, -1)), 0, 1) * 255, range);
}

void blend(Scene& scene, const Tensor& other, const Tensor& share, const Span& range) {
  scene.images = clipped_to(scene.images + share * (other - scene.images), range);
}

}  // namespace

void augment(Scene& scene, const RandomBrightnessOptions& options, const Draws& draws) {
  const Span& range = options.value_range;
  scene.images = clipped_to(scene.images + draws.within(options.factor.either_way()) * (range.high - range.low), range);
}

void augment(Scene& scene, const RandomContrastOptions& options, const Draws& draws) {
  const Tensor lost = draws.within({-options.factor.high, options.factor.low});
  blend(scene, ops::mean(scene.images, {1, 2}, true), lost, options.value_range);
}

void augment(Scene& scene, const RandomHueOptions& options, const Draws& draws) {
  const Tensor sign = draws.sign();
  const Tensor turn = sign * draws.within(options.factor.from(0)) / 2;
  change_hsv(scene, options.value_range, 0, [&](const Tensor& hue) { return hue + turn; });
}

void augment(Scene& scene, const RandomSaturationOptions& options, const Draws& draws) {
  const Tensor factor = draws.within(options.factor.from(0));
  change_hsv(scene, options.value_range, 1,
             [&](const Tensor& saturation) { return ops::clip(saturation * factor / (1 - factor + 1e-7), 0, 1); });
}

void augment(Scene& scene, const RandomColorDegenerationOptions& options, const Draws& draws) {
  blend(scene, ops::image::rgb_to_grayscale(scene.images), draws.within(options.factor.from(0)), options.value_range);
}

void augment(Scene& scene, const RandomGrayscaleOptions& options, const Draws& draws) {
  scene.images =
      ops::where(draws.within({0, 1}) < options.factor, ops::image::rgb_to_grayscale(scene.images), scene.images);
}

void augment(Scene& scene, const RandomInvertOptions& options, const Draws& draws) {
  const Tensor negatives = options.value_range.low + options.value_range.high - scene.images;
  scene.images = ops::where(draws.happens(options.factor.from(0)), negatives, scene.images);
}

void augment(Scene& scene, const RandomPosterizationOptions& options, const Draws& draws) {
  const Tensor bits = ops::cast(draws.within(options.factor.from(1)), DType::Int32);
  const Tensor level = ops::cast(ops::left_shift(1, 8 - bits), DType::Float32);
  const Tensor bytes = ops::clip(to_bytes(scene.images, options.value_range), 0, 255);
  scene.images = from_bytes(ops::floor(bytes / level) * level, options.value_range);
}

void augment(Scene& scene, const RandomSharpnessOptions& options, const Draws& draws) {
  const Tensor weights = Tensor(Array({3, 3, 1, 1}, {1, 1, 1, 1, 5, 1, 1, 1, 1})) / 13.0;
  const Tensor smooth =
      ops::depthwise_conv(scene.images, ops::broadcast_to(weights, {3, 3, scene.images.size(3), 1}), 1, "same");
  blend(scene, smooth, 1 - 2 * draws.within(options.factor.from(0)), options.value_range);
}

void augment(Scene& scene, const RandomGaussianBlurOptions& options, const Draws& draws) {
  const Span range = options.sigma.from(0);
  const Tensor sigma = ops::random_uniform({2}, range.low, range.high, {}, draws.seed) + 1e-6;
  const Tensor blurred = ops::image::gaussian_blur(scene.images, options.kernel_size, sigma);
  scene.images =
      clipped_to(ops::where(draws.happens(options.factor.from(0)), blurred, scene.images), options.value_range);
}

void augment(Scene& scene, const SolarizationOptions& options, const Draws& draws) {
  const Tensor raised = ops::clip(
      to_bytes(scene.images, options.value_range) + 255 * draws.within(options.addition_factor.from(0)), 0, 255);
  const Tensor threshold = 255 * draws.within(options.threshold_factor.from(0));
  scene.images = from_bytes(ops::where(raised < threshold, raised, 255 - raised), options.value_range);
}

void RandomBrightnessOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(-1, 1);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomBrightness::RandomBrightness(const Span& factor, const RandomBrightnessOptions& options)
    : Layer(make_layer<ImageLayer<RandomBrightnessOptions>>("RandomBrightness",
                                                            with(options, &RandomBrightnessOptions::factor, factor))) {}

void RandomContrastOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(0, 1);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomContrast::RandomContrast(const Span& factor, const RandomContrastOptions& options)
    : Layer(make_layer<ImageLayer<RandomContrastOptions>>("RandomContrast",
                                                          with(options, &RandomContrastOptions::factor, factor))) {}

void RandomHueOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(0, 1);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomHue::RandomHue(const Span& factor, const RandomHueOptions& options)
    : Layer(make_layer<ImageLayer<RandomHueOptions>>("RandomHue", with(options, &RandomHueOptions::factor, factor))) {}

void RandomSaturationOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(-1, 1);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomSaturation::RandomSaturation(const Span& factor, const RandomSaturationOptions& options)
    : Layer(make_layer<ImageLayer<RandomSaturationOptions>>("RandomSaturation",
                                                            with(options, &RandomSaturationOptions::factor, factor))) {}

void RandomColorDegenerationOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(-1, 1);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomColorDegeneration::RandomColorDegeneration(const Span& factor, const RandomColorDegenerationOptions& options)
    : Layer(make_layer<ImageLayer<RandomColorDegenerationOptions>>(
          "RandomColorDegeneration", with(options, &RandomColorDegenerationOptions::factor, factor))) {}

void RandomGrayscaleOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomGrayscale::RandomGrayscale(const RandomGrayscaleOptions& options)
    : Layer(make_layer<ImageLayer<RandomGrayscaleOptions>>("RandomGrayscale", options)) {}

void RandomInvertOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomInvert::RandomInvert(const RandomInvertOptions& options)
    : Layer(make_layer<ImageLayer<RandomInvertOptions>>("RandomInvert", options)) {}

void RandomPosterizationOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(1, 8);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomPosterization::RandomPosterization(const Span& factor, const RandomPosterizationOptions& options)
    : Layer(make_layer<ImageLayer<RandomPosterizationOptions>>(
          "RandomPosterization", with(options, &RandomPosterizationOptions::factor, factor))) {}

void RandomSharpnessOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(0, 1);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomSharpness::RandomSharpness(const Span& factor, const RandomSharpnessOptions& options)
    : Layer(make_layer<ImageLayer<RandomSharpnessOptions>>("RandomSharpness",
                                                           with(options, &RandomSharpnessOptions::factor, factor))) {}

void RandomGaussianBlurOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  fields.sizes("kernel_size", kernel_size, 2).between(1, 999);
  if (kernel_size.empty() || kernel_size[0] * kernel_size[1] % 2 == 0)
    fail("RandomGaussianBlur needs an odd kernel_size.");
  fields("sigma", sigma).at_least(0);
  describe_value_range(fields, value_range);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomGaussianBlur::RandomGaussianBlur(const RandomGaussianBlurOptions& options)
    : Layer(make_layer<ImageLayer<RandomGaussianBlurOptions>>("RandomGaussianBlur", options)) {}

void SolarizationOptions::describe(Fields& fields) {
  fields("addition_factor", addition_factor).between(0, 1);
  fields("threshold_factor", threshold_factor).between(0, 1);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

Solarization::Solarization(const SolarizationOptions& options)
    : Layer(make_layer<ImageLayer<SolarizationOptions>>("Solarization", options)) {}

void register_colours(Registry<Layer>& registry) {
  register_layer<ImageLayer<RandomBrightnessOptions>>(registry, {"RandomBrightness"});
  register_layer<ImageLayer<RandomContrastOptions>>(registry, {"RandomContrast"});
  register_layer<ImageLayer<RandomHueOptions>>(registry, {"RandomHue"});
  register_layer<ImageLayer<RandomSaturationOptions>>(registry, {"RandomSaturation"});
  register_layer<ImageLayer<RandomColorDegenerationOptions>>(registry, {"RandomColorDegeneration"});
  register_layer<ImageLayer<RandomGrayscaleOptions>>(registry, {"RandomGrayscale"});
  register_layer<ImageLayer<RandomInvertOptions>>(registry, {"RandomInvert"});
  register_layer<ImageLayer<RandomPosterizationOptions>>(registry, {"RandomPosterization"});
  register_layer<ImageLayer<RandomSharpnessOptions>>(registry, {"RandomSharpness"});
  register_layer<ImageLayer<RandomGaussianBlurOptions>>(registry, {"RandomGaussianBlur"});
  register_layer<ImageLayer<SolarizationOptions>>(registry, {"Solarization"});
}

}  // namespace tahr
