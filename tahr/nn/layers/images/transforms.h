#pragma once

#include "tahr/nn/layers/images/colours.h"
#include "tahr/nn/layers/images/histograms.h"
#include "tahr/nn/layers/images/mixing.h"
#include "tahr/nn/layers/images/policies.h"
#include "tahr/nn/layers/images/scene.h"
#include "tahr/nn/layers/images/sizing.h"
#include "tahr/nn/layers/images/warps.h"

// What each image layer does. See `ImageLayer`.
namespace tahr {

void prepare(Scene& scene, const ResizingOptions& options);
void prepare(Scene& scene, const CenterCropOptions& options);
void prepare(Scene& scene, const RandomCropOptions& options);
void prepare(Scene& scene, const AutoContrastOptions& options);
void prepare(Scene& scene, const AdaptiveEqualizationOptions& options);
void augment(Scene& scene, const RandomCropOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomFlipOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomRotationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomZoomOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomTranslationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomShearOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomPerspectiveOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomElasticTransformOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomBrightnessOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomContrastOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomHueOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomSaturationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomColorDegenerationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomGrayscaleOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomInvertOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomPosterizationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomSharpnessOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomGaussianBlurOptions& options, const Draws& draws);
void augment(Scene& scene, const SolarizationOptions& options, const Draws& draws);
void augment(Scene& scene, const EqualizationOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomErasingOptions& options, const Draws& draws);
void augment(Scene& scene, const MixUpOptions& options, const Draws& draws);
void augment(Scene& scene, const CutMixOptions& options, const Draws& draws);
void augment(Scene& scene, const MosaicOptions& options, const Draws& draws);
void augment(Scene& scene, const RandomColorJitterOptions& options, const Draws& draws);
void augment(Scene& scene, const RandAugmentOptions& options, const Draws& draws);
void augment(Scene& scene, const AugMixOptions& options, const Draws& draws);

}  // namespace tahr
