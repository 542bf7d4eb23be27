#pragma once

#include "tahr/nn/layer.h"

// Layers that apply others.
namespace tahr {

struct SpectralNormalizationOptions {
  Layer layer;
  int64_t power_iterations = 1;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Before each training step, divides a layer's kernel by an estimate of its largest singular value. That steadies a
/// GAN's discriminator.
struct SpectralNormalization : Layer {
  explicit SpectralNormalization(const Layer& layer, const SpectralNormalizationOptions& options = {});
};

struct PipelineOptions {
  Layers layers;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Applies preprocessing layers one after another. Unlike a Sequential, it is no model.
struct Pipeline : Layer {
  explicit Pipeline(const Layers& layers, const PipelineOptions& options = {});
};

}  // namespace tahr
