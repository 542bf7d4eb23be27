#include "tahr/nn/layers/images/mixing.h"

#include "tahr/core/text.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

/// True inside a box that lies anywhere in each image, and whose sides are these shares of the image's.
Tensor random_box(const Scene& scene, const Tensor& height, const Tensor& width, const Draws& draws) {
  Tensor inside = true;
  for (const auto& [axis, share] : {std::pair(1, height), std::pair(2, width)}) {
    const int64_t size = scene.images.size(axis);
    const Tensor start = draws.within({0, 1}) * (1 - share) * size;
    const Tensor place = ops::iota(Shape(4, 1).with(axis, size), axis);
    inside = inside && place >= start && place < start + share * size;
  }
  return inside;
}

/// Each image's labels become the sum of those of `sources`, by their `shares`.
void mix_labels(Scene& scene, const Tensors& sources, const Tensors& shares) {
  if (!scene.labels.defined()) return;
  if (scene.labels.rank() != 2)
    fail("Class numbers can't be mixed. Expected one-hot labels of (batch, classes), and got {}.",
         scene.labels.shape());
  Tensor mixed = 0.0;
  for (size_t i = 0; i < sources.size(); ++i)
    mixed = mixed + ops::take(scene.labels, sources[i]) * ops::reshape(shares[i], {-1, 1});
  scene.labels = mixed;
}

}  // namespace

void augment(Scene& scene, const RandomErasingOptions& options, const Draws& draws) {
  const Tensor height = ops::sqrt(draws.within(options.scale.from(0)));
  const Tensor box = random_box(scene, height, ops::sqrt(draws.within(options.scale.from(0))), draws);
  const Tensor is_erased = draws.happens(options.factor.from(0));
  const Tensor fill = options.fill_value
                          ? Tensor(options.fill_value->values)
                          : ops::random_normal(scene.images.shape(), 0.0, options.value_range.high, {}, draws.seed);
  scene.images = ops::where(is_erased && box, clipped_to(fill, options.value_range), scene.images);
}

void augment(Scene& scene, const MixUpOptions& options, const Draws& draws) {
  const Tensor own = ops::arange(scene.count());
  const Tensor other = ops::random_shuffle(own, 0, draws.seed);
  const Tensor share = ops::random_beta({scene.count(), 1, 1, 1}, options.alpha, options.alpha, {}, draws.seed);
  for (Tensor* part : {&scene.images, &scene.masks}) {
    if (part->defined()) *part = share * *part + (1 - share) * ops::take(*part, other);
  }
  mix_labels(scene, {own, other}, {share, 1 - share});
}

void augment(Scene& scene, const CutMixOptions& options, const Draws& draws) {
  const Tensor own = ops::arange(scene.count());
  const Tensor other = ops::random_shuffle(own, 0, draws.seed);
  const Span range = options.factor.from(0);
  const Tensor alpha = ops::random_uniform({}, range.low, range.high, {}, draws.seed) + 1e-6;
  const Tensor side = ops::sqrt(ops::random_beta({scene.count(), 1, 1, 1}, alpha, alpha, {}, draws.seed));
  const Tensor box = random_box(scene, side, side, draws);
  scene.move(
      "", [&](const Tensor& x, std::string_view /*interpolation*/) { return ops::where(box, ops::take(x, other), x); });
  const Tensor covered = ops::mean(ops::cast(box, DType::Float32), {1, 2, 3});
  mix_labels(scene, {own, other}, {1 - covered, covered});
}

void augment(Scene& scene, const MosaicOptions& options, const Draws& draws) {
  Tensors sources{ops::arange(scene.count())};
  while (sources.size() < 4)
    sources.push_back(ops::random_randint({scene.count()}, 0, scene.count(), DType::Int32, draws.seed));
  const Tensor top = ops::round(draws.within(options.offset.from(0)) * scene.height());
  const Tensor left = ops::round(draws.within(options.offset.from(0)) * scene.width());
  // The four lie in a grid of twice the size, from which a window is cut.
  const auto window = [&](const Tensor& grid, int axis, const Tensor& first_part) {
    const int64_t size = grid.size(axis) / 2;
    return ops::take_along_axis(
        grid, ops::iota(Shape(4, 1).with(axis, size), axis) + size - ops::cast(first_part, DType::Int32), axis);
  };
  const Tensor upper = top / scene.height();
  const Tensor before = left / scene.width();
  scene.move("", [&](const Tensor& x, std::string_view /*interpolation*/) {
    const auto row = [&](int first) {
      return window(ops::concatenate({ops::take(x, sources[first]), ops::take(x, sources[first + 1])}, 2), 2, left);
    };
    return window(ops::concatenate({row(0), row(2)}, 1), 1, top);
  });
  mix_labels(scene, sources, {upper * before, upper * (1 - before), (1 - upper) * before, (1 - upper) * (1 - before)});
}

void RandomErasingOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  fields("scale", scale).between(0, 1);
  fields("fill_value", fill_value);
  describe_value_range(fields, value_range);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomErasing::RandomErasing(const RandomErasingOptions& options)
    : Layer(make_layer<ImageLayer<RandomErasingOptions>>("RandomErasing", options)) {}

void MixUpOptions::describe(Fields& fields) {
  fields("alpha", alpha).above(0);
  describe_image_format(fields, data_format);
  fields("seed", seed);
}

MixUp::MixUp(const MixUpOptions& options) : Layer(make_layer<ImageLayer<MixUpOptions>>("MixUp", options)) {}

void CutMixOptions::describe(Fields& fields) {
  fields("factor", factor).between(0, 1);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

CutMix::CutMix(const CutMixOptions& options) : Layer(make_layer<ImageLayer<CutMixOptions>>("CutMix", options)) {}

void MosaicOptions::describe(Fields& fields) {
  fields("offset", offset).between(0, 1);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

Mosaic::Mosaic(const MosaicOptions& options) : Layer(make_layer<ImageLayer<MosaicOptions>>("Mosaic", options)) {}

void register_mixing(Registry<Layer>& registry) {
  register_layer<ImageLayer<RandomErasingOptions>>(registry, {"RandomErasing"});
  register_layer<ImageLayer<MixUpOptions>>(registry, {"MixUp"});
  register_layer<ImageLayer<CutMixOptions>>(registry, {"CutMix"});
  register_layer<ImageLayer<MosaicOptions>>(registry, {"Mosaic"});
}

}  // namespace tahr
