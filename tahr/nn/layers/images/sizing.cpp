#include "tahr/nn/layers/images/sizing.h"

#include "tahr/nn/layers/image_layout.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

void fit_middle(Scene& scene, int64_t height, int64_t width) {
  prepare(scene, ResizingOptions{.height = height, .width = width, .crop_to_aspect_ratio = true});
}

void cut(Scene& scene, const Tree& top, const Tree& left, int64_t height, int64_t width) {
  scene.move("", [&](const Tensor& x, std::string_view /*interpolation*/) {
    return ops::slice(x, Tree::list({0, top, left, 0}), {x.size(0), height, width, x.size(3)});
  });
}

}  // namespace

void prepare(Scene& scene, const ResizingOptions& options) {
  scene.move(options.interpolation, [&](const Tensor& x, std::string_view interpolation) {
    return ops::image::resize(x, {options.height, options.width}, interpolation, options.antialias,
                              options.crop_to_aspect_ratio, options.pad_to_aspect_ratio, "constant",
                              options.fill_value);
  });
}

void prepare(Scene& scene, const CenterCropOptions& options) {
  const int64_t spare_rows = scene.height() - options.height;
  const int64_t spare_columns = scene.width() - options.width;
  if (spare_rows < 0 || spare_columns < 0) return fit_middle(scene, options.height, options.width);
  cut(scene, spare_rows / 2, spare_columns / 2, options.height, options.width);
}

void prepare(Scene& scene, const RandomCropOptions& options) { fit_middle(scene, options.height, options.width); }

void augment(Scene& scene, const RandomCropOptions& options, const Draws& draws) {
  if (scene.height() < options.height || scene.width() < options.width) return prepare(scene, options);
  const auto start = [&](int64_t spare) { return ops::random_randint({}, 0, spare + 1, DType::Int32, draws.seed); };
  const Tensor top = start(scene.height() - options.height);
  cut(scene, top, start(scene.width() - options.width), options.height, options.width);
}

void ResizingOptions::describe(Fields& fields) {
  fields("height", height).required().between(1, kMostWindowSize);
  fields("width", width).required().between(1, kMostWindowSize);
  describe_choice(fields, "interpolation", interpolation, {"bilinear", "nearest", "bicubic", "lanczos3", "lanczos5"});
  fields("crop_to_aspect_ratio", crop_to_aspect_ratio);
  fields("pad_to_aspect_ratio", pad_to_aspect_ratio);
  fields.fixed("fill_mode", "constant");
  fields("fill_value", fill_value);
  fields("antialias", antialias);
  describe_image_format(fields, data_format);
}

Resizing::Resizing(int64_t height, int64_t width, const ResizingOptions& options)
    : Layer(make_layer<ImageLayer<ResizingOptions>>(
          "Resizing", with(with(options, &ResizingOptions::height, height), &ResizingOptions::width, width))) {}

void CenterCropOptions::describe(Fields& fields) {
  fields("height", height).required().between(1, kMostWindowSize);
  fields("width", width).required().between(1, kMostWindowSize);
  describe_image_format(fields, data_format);
}

CenterCrop::CenterCrop(int64_t height, int64_t width, const CenterCropOptions& options)
    : Layer(make_layer<ImageLayer<CenterCropOptions>>(
          "CenterCrop", with(with(options, &CenterCropOptions::height, height), &CenterCropOptions::width, width))) {}

void RandomCropOptions::describe(Fields& fields) {
  fields("height", height).required().between(1, kMostWindowSize);
  fields("width", width).required().between(1, kMostWindowSize);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomCrop::RandomCrop(int64_t height, int64_t width, const RandomCropOptions& options)
    : Layer(make_layer<ImageLayer<RandomCropOptions>>(
          "RandomCrop", with(with(options, &RandomCropOptions::height, height), &RandomCropOptions::width, width))) {}

void register_sizing(Registry<Layer>& registry) {
  register_layer<ImageLayer<ResizingOptions>>(registry, {"Resizing"});
  register_layer<ImageLayer<CenterCropOptions>>(registry, {"CenterCrop"});
  register_layer<ImageLayer<RandomCropOptions>>(registry, {"RandomCrop"});
}

}  // namespace tahr
