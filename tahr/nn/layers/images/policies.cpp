#include "tahr/nn/layers/images/policies.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/nn/layers/images/transforms.h"
#include "tahr/ops/all.h"

namespace tahr {
namespace {

using Change = std::function<void(Scene&)>;

/// The first seven are AugMix's without `all_ops`.
std::vector<Change> changes_of(const Span& factor, const Span& range, const std::string& interpolation,
                               const Draws& draws) {
  const auto by = [draws](auto options) { return [=](Scene& scene) { augment(scene, options, draws); }; };
  return {by(RandomShearOptions{factor, factor, interpolation}),
          by(RandomTranslationOptions{.height_factor = factor, .width_factor = factor, .interpolation = interpolation}),
          by(RandomRotationOptions{.factor = factor, .interpolation = interpolation}),
          by(RandomPosterizationOptions{std::max(1.0, std::floor(8 * factor.high)), range}),
          by(SolarizationOptions{factor, factor, range}),
          [range](Scene& scene) { prepare(scene, AutoContrastOptions{range}); },
          by(EqualizationOptions{range}),
          by(RandomBrightnessOptions{factor, range}),
          by(RandomColorDegenerationOptions{factor, range}),
          by(RandomContrastOptions{factor, range}),
          by(RandomSharpnessOptions{factor, range})};
}

/// Only the chosen change runs.
void apply_any(Scene& scene, const std::vector<Change>& changes, const Draws& draws) {
  std::vector<ops::Branch> branches;
  for (const Change& change : changes) {
    branches.emplace_back([&] {
      Scene changed = scene;
      change(changed);
      return changed.masks.defined() ? Tensors{changed.images, changed.masks} : Tensors{changed.images};
    });
  }
  const Tensors results =
      ops::switch_case(ops::random_randint({}, 0, std::ssize(changes), DType::Int32, draws.seed), branches);
  scene.images = results.front();
  if (scene.masks.defined()) scene.masks = results.back();
}

}  // namespace

void augment(Scene& scene, const RandomColorJitterOptions& options, const Draws& draws) {
  const Span& range = options.value_range;
  if (options.brightness_factor) augment(scene, RandomBrightnessOptions{*options.brightness_factor, range}, draws);
  if (options.contrast_factor) augment(scene, RandomContrastOptions{*options.contrast_factor, range}, draws);
  if (options.saturation_factor) augment(scene, RandomSaturationOptions{*options.saturation_factor, range}, draws);
  if (options.hue_factor) augment(scene, RandomHueOptions{*options.hue_factor, range}, draws);
}

void augment(Scene& scene, const RandAugmentOptions& options, const Draws& draws) {
  const std::vector<Change> changes =
      changes_of(options.factor.from(0), options.value_range, options.interpolation, draws);
  for (int64_t i = 0; i < options.num_ops; ++i) apply_any(scene, changes, draws);
}

void augment(Scene& scene, const AugMixOptions& options, const Draws& draws) {
  if (scene.masks.defined()) fail("It blends images that have moved in different ways, so no mask could follow them.");
  std::vector<Change> changes = changes_of(options.factor.from(0), options.value_range, options.interpolation, draws);
  if (!options.all_ops) changes.resize(7);
  changes.emplace_back([](Scene& /*scene*/) {});
  const Tensor weights = ops::random_gamma({options.num_chains}, options.alpha, {}, draws.seed) + 1e-30;
  const Tensor kept = ops::random_beta({}, options.alpha, options.alpha, {}, draws.seed);
  Tensor mixed = 0.0;
  for (int64_t chain = 0; chain < options.num_chains; ++chain) {
    Scene changed = scene;
    for (int64_t i = 0; i < options.chain_depth; ++i) apply_any(changed, changes, draws);
    mixed = mixed + changed.images * (ops::get_item(weights, {chain}) / ops::sum(weights));
  }
  scene.images = clipped_to(kept * scene.images + (1 - kept) * mixed, options.value_range);
}

void RandomColorJitterOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  fields("brightness_factor", brightness_factor).between(-1, 1);
  fields("contrast_factor", contrast_factor).between(0, 1);
  fields("saturation_factor", saturation_factor).between(-1, 1);
  fields("hue_factor", hue_factor).between(0, 1);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandomColorJitter::RandomColorJitter(const RandomColorJitterOptions& options)
    : Layer(make_layer<ImageLayer<RandomColorJitterOptions>>("RandomColorJitter", options)) {}

void RandAugmentOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  fields("num_ops", num_ops).between(0, 32);
  fields("factor", factor).between(0, 1);
  describe_interpolation(fields, interpolation);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

RandAugment::RandAugment(const RandAugmentOptions& options)
    : Layer(make_layer<ImageLayer<RandAugmentOptions>>("RandAugment", options)) {}

void AugMixOptions::describe(Fields& fields) {
  describe_value_range(fields, value_range);
  fields("num_chains", num_chains).between(1, 16);
  fields("chain_depth", chain_depth).between(1, 16);
  fields("factor", factor).between(0, 1);
  fields("alpha", alpha).above(0);
  fields("all_ops", all_ops);
  describe_interpolation(fields, interpolation);
  fields("seed", seed);
  describe_image_format(fields, data_format);
}

AugMix::AugMix(const AugMixOptions& options) : Layer(make_layer<ImageLayer<AugMixOptions>>("AugMix", options)) {}

void register_policies(Registry<Layer>& registry) {
  register_layer<ImageLayer<RandomColorJitterOptions>>(registry, {"RandomColorJitter"});
  register_layer<ImageLayer<RandAugmentOptions>>(registry, {"RandAugment"});
  register_layer<ImageLayer<AugMixOptions>>(registry, {"AugMix"});
}

}  // namespace tahr
