#include "tahr/nn/layers/images/warps.h"

#include <numbers>

#include "tahr/nn/layers/image_layout.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"
#include "tahr/ops/helpers.h"

namespace tahr {
namespace {

void describe_fill_mode(Fields& fields, std::string& fill_mode) {
  describe_choice(fields, "fill_mode", fill_mode, {"reflect", "wrap", "constant", "nearest", "mirror"});
}

/// Pixel (x, y) comes from (xx x + xy y + x0, yx x + yy y + y0).
struct AffineMap {
  Tensor xx = 1.0;
  Tensor xy = 0.0;
  Tensor x0 = 0.0;
  Tensor yx = 0.0;
  Tensor yy = 1.0;
  Tensor y0 = 0.0;

  AffineMap about_middle_of(const Scene& scene) const {
    const double x = static_cast<double>(scene.width() - 1) / 2;
    const double y = static_cast<double>(scene.height() - 1) / 2;
    return {xx, xy, x - xx * x - xy * y, yx, yy, y - yx * x - yy * y};
  }
};

template <class Options>
void transform(Scene& scene, const AffineMap& map, const Options& options) {
  Tensors numbers{map.xx, map.xy, map.x0, map.yx, map.yy, map.y0, 0.0, 0.0};
  for (Tensor& number : numbers) number = ops::ravel(ops::broadcast_to(number, {scene.count(), 1, 1, 1}));
  scene.move(options.interpolation, [&](const Tensor& x, std::string_view interpolation) {
    return ops::image::affine_transform(x, ops::stack(numbers, 1), interpolation, options.fill_mode,
                                        options.fill_value);
  });
}

}  // namespace

void augment(Scene& scene, const RandomFlipOptions& options, const Draws& draws) {
  for (const auto& [axis, direction] : {std::pair(2, "horizontal"), std::pair(1, "vertical")}) {
    if (options.mode.find(direction) == std::string::npos) continue;
    const Tensor flips = draws.sign() < 0;
    scene.move("", [&](const Tensor& x, std::string_view /*interpolation*/) {
      return ops::where(flips, ops::flip(x, axis), x);
    });
  }
}

void augment(Scene& scene, const RandomRotationOptions& options, const Draws& draws) {
  const Tensor angle = draws.within(options.factor.either_way()) * (2 * std::numbers::pi);
  const AffineMap turn{.xx = ops::cos(angle), .xy = -ops::sin(angle), .yx = ops::sin(angle), .yy = ops::cos(angle)};
  transform(scene, turn.about_middle_of(scene), options);
}

void augment(Scene& scene, const RandomZoomOptions& options, const Draws& draws) {
  const Tensor down = 1 + draws.within(options.height_factor.either_way());
  const Tensor across = options.width_factor ? 1 + draws.within(options.width_factor->either_way()) : down;
  transform(scene, AffineMap{.xx = across, .yy = down}.about_middle_of(scene), options);
}

void augment(Scene& scene, const RandomTranslationOptions& options, const Draws& draws) {
  transform(scene,
            {.x0 = draws.within(options.width_factor.either_way()) * -scene.width(),
             .y0 = draws.within(options.height_factor.either_way()) * -scene.height()},
            options);
}

void augment(Scene& scene, const RandomShearOptions& options, const Draws& draws) {
  const Tensor sign = draws.sign();
  transform(scene,
            {.xy = draws.within(options.x_factor.either_way()) * sign,
             .yx = draws.within(options.y_factor.either_way()) * sign},
            options);
}

void augment(Scene& scene, const RandomPerspectiveOptions& options, const Draws& draws) {
  const auto right = static_cast<double>(scene.width() - 1);
  const auto bottom = static_cast<double>(scene.height() - 1);
  const Tensor corners =
      ops::broadcast_to(Array({4, 2}, {0.0, 0.0, right, 0.0, 0.0, bottom, right, bottom}), {scene.count(), 4, 2});
  const Tensor is_moved = draws.happens(options.factor.from(0));
  const Tensor moved = corners * (1 + options.scale * ops::random_uniform(corners.shape(), -0.5, 0.5, {}, draws.seed));
  scene.move(options.interpolation, [&](const Tensor& x, std::string_view interpolation) {
    return ops::where(is_moved, ops::image::perspective_transform(x, corners, moved, interpolation, options.fill_value),
                      x);
  });
}

void augment(Scene& scene, const RandomElasticTransformOptions& options, const Draws& draws) {
  const Span scale = options.scale.from(0);
  const Tensor is_moved = draws.happens(options.factor.from(0));
  const Tensor strength = ops::random_uniform({}, scale.low, scale.high, {}, draws.seed);
  const double smoothness = 0.05 * static_cast<double>(std::min(scene.height(), scene.width()));
  const Tensor sigma = ops::maximum(strength * smoothness, 1e-6);
  const Shape grid = scene.images.shape().sub(0, 3);
  const Tensor noise = ops::random_normal(grid + Shape{2}, 0.0, sigma, {}, draws.seed);
  const Tensor moves = strength * (0.1 * static_cast<double>(std::max(scene.height(), scene.width()))) *
                       ops::image::gaussian_blur(noise, static_cast<int64_t>(6 * smoothness * scale.high) | 1, sigma);
  scene.move(options.interpolation, [&](const Tensor& x, std::string_view interpolation) {
    const Tensor rows = ops::iota(grid, 1) + last_axis_at(moves, 0);
    const Tensor columns = ops::iota(grid, 2) + last_axis_at(moves, 1);
    return ops::where(is_moved, warped(x, rows, columns, interpolation, options.fill_mode, options.fill_value), x);
  });
  scene.images = clipped_to(scene.images, options.value_range);
}

void RandomFlipOptions::describe(Fields& fields) {
  fields("mode", mode).one_of({"horizontal", "vertical", "horizontal_and_vertical"});
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomFlip::RandomFlip(const RandomFlipOptions& options)
    : Layer(make_layer<ImageLayer<RandomFlipOptions>>("RandomFlip", options)) {}

void RandomRotationOptions::describe(Fields& fields) {
  fields("factor", factor).required().between(-1, 1);
  describe_fill_mode(fields, fill_mode);
  describe_interpolation(fields, interpolation);
  fields("seed", seed);
  fields("fill_value", fill_value);
  describe_image_format(fields, data_format);
}

RandomRotation::RandomRotation(const Span& factor, const RandomRotationOptions& options)
    : Layer(make_layer<ImageLayer<RandomRotationOptions>>("RandomRotation",
                                                          with(options, &RandomRotationOptions::factor, factor))) {}

void RandomZoomOptions::describe(Fields& fields) {
  fields("height_factor", height_factor).required().above(-1).between(-1, 1);
  fields("width_factor", width_factor).above(-1).between(-1, 1);
  describe_fill_mode(fields, fill_mode);
  describe_interpolation(fields, interpolation);
  fields("seed", seed);
  fields("fill_value", fill_value);
  describe_image_format(fields, data_format);
}

RandomZoom::RandomZoom(const Span& height_factor, const RandomZoomOptions& options)
    : Layer(make_layer<ImageLayer<RandomZoomOptions>>(
          "RandomZoom", with(options, &RandomZoomOptions::height_factor, height_factor))) {}

void RandomTranslationOptions::describe(Fields& fields) {
  fields("height_factor", height_factor).required().between(-1, 1);
  fields("width_factor", width_factor).required().between(-1, 1);
  describe_fill_mode(fields, fill_mode);
  describe_interpolation(fields, interpolation);
  fields("seed", seed);
  fields("fill_value", fill_value);
  describe_image_format(fields, data_format);
}

RandomTranslation::RandomTranslation(const Span& height_factor, const Span& width_factor,
                                     const RandomTranslationOptions& options)
    : Layer(make_layer<ImageLayer<RandomTranslationOptions>>(
          "RandomTranslation", with(with(options, &RandomTranslationOptions::height_factor, height_factor),
                                    &RandomTranslationOptions::width_factor, width_factor))) {}

void RandomShearOptions::describe(Fields& fields) {
  fields("x_factor", x_factor).between(0, 1);
  fields("y_factor", y_factor).between(0, 1);
  describe_interpolation(fields, interpolation);
  describe_fill_mode(fields, fill_mode);
  fields("fill_value", fill_value);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

RandomShear::RandomShear(const RandomShearOptions& options)
    : Layer(make_layer<ImageLayer<RandomShearOptions>>("RandomShear", options)) {}

void RandomPerspectiveOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  fields("scale", scale).between(0, 1);
  describe_interpolation(fields, interpolation);
  fields("fill_value", fill_value);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomPerspective::RandomPerspective(const RandomPerspectiveOptions& options)
    : Layer(make_layer<ImageLayer<RandomPerspectiveOptions>>("RandomPerspective", options)) {}

void RandomElasticTransformOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  fields("scale", scale).between(0, 1);
  describe_interpolation(fields, interpolation);
  describe_fill_mode(fields, fill_mode);
  fields("fill_value", fill_value);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomElasticTransform::RandomElasticTransform(const RandomElasticTransformOptions& options)
    : Layer(make_layer<ImageLayer<RandomElasticTransformOptions>>("RandomElasticTransform", options)) {}

void register_warps(Registry<Layer>& registry) {
  register_layer<ImageLayer<RandomFlipOptions>>(registry, {"RandomFlip"});
  register_layer<ImageLayer<RandomRotationOptions>>(registry, {"RandomRotation"});
  register_layer<ImageLayer<RandomZoomOptions>>(registry, {"RandomZoom"});
  register_layer<ImageLayer<RandomTranslationOptions>>(registry, {"RandomTranslation"});
  register_layer<ImageLayer<RandomShearOptions>>(registry, {"RandomShear"});
  register_layer<ImageLayer<RandomPerspectiveOptions>>(registry, {"RandomPerspective"});
  register_layer<ImageLayer<RandomElasticTransformOptions>>(registry, {"RandomElasticTransform"});
}

}  // namespace tahr
