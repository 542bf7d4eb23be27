#pragma once

#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/images/options.h"

// What the image layers share.
namespace tahr {

/// A batch of images with what must change along with them, all as (batch, height, width, channels).
struct Scene {
  Tensor images;
  /// Either may be undefined. Masks have a class for each pixel, and labels a row for each image.
  Tensor masks;
  Tensor labels;

  int64_t count() const { return images.size(0); }
  int64_t height() const { return images.size(1); }
  int64_t width() const { return images.size(2); }

  /// Moves the pixels of the images, and those of the masks by "nearest", so that no class is invented.
  void move(std::string_view interpolation, const std::function<Tensor(const Tensor&, std::string_view)>& change);
};

/// Random numbers for each image, as (batch, 1, 1, 1).
struct Draws {
  Tensor within(const Span& span) const;
  Tensor sign() const;
  /// True with a chance that is itself drawn from `chance`.
  Tensor happens(const Span& chance) const;

  int64_t count = 0;
  std::optional<SeedGenerator> seed;
};

/// From `range` to 0 to 255, and back.
Tensor to_bytes(const Tensor& images, const Span& range);
Tensor from_bytes(const Tensor& images, const Span& range);
Tensor clipped_to(const Tensor& images, const Span& range);

void describe_value_range(Fields& fields, Span& range);
void describe_interpolation(Fields& fields, std::string& interpolation);
void describe_image_format(Fields& fields, std::string& data_format);

/// Takes images, with or without a batch axis, and then labels or masks, which it tells apart by their rank. As in
/// Keras, it acts as in training unless the call says otherwise.
class ImageLayerBase : public LayerImpl {
 public:
  using LayerImpl::LayerImpl;

  Tensors call(const Tensors& inputs, const Call& call) final;

  /// The keys that Keras gives such inputs.
  static std::vector<std::string> keys_of(const Tensors& inputs);

 protected:
  virtual bool has_channels_first() const = 0;
  virtual void apply(Scene& scene, const Draws& draws, bool training) const = 0;

  std::optional<SeedGenerator> seed_;
};

/// The layer for options that have `augment`, which runs in training alone, or `prepare`, which runs otherwise.
template <class Options>
class ImageLayer : public Configured<Options, ImageLayerBase> {
 public:
  ImageLayer(const std::string& class_name, const Options& options)
      : Configured<Options, ImageLayerBase>(class_name, options) {
    this->needs_full_precision = true;
    if constexpr (requires { options.seed; }) this->seed_ = this->add_seed_generator(options.seed);
  }

 private:
  bool has_channels_first() const override { return this->options_.data_format == "channels_first"; }

  void apply(Scene& scene, const Draws& draws, bool training) const override {
    if constexpr (requires { augment(scene, this->options_, draws); }) {
      if (training) return augment(scene, this->options_, draws);
    }
    if constexpr (requires { prepare(scene, this->options_); }) prepare(scene, this->options_);
  }
};

}  // namespace tahr
