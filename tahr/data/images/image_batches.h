#pragma once

#include <string>

#include "tahr/data/images/image_list.h"
#include "tahr/data/streams.h"

namespace tahr {

struct ImageOptions {
  int64_t batch_size = 32;
  /// Each image is resized to {height, width}, or to a square.
  Ints image_size = 256;
  /// "grayscale", "rgb" or "rgba".
  std::string color_mode = "rgb";
  /// "bilinear", "nearest", "bicubic", "lanczos3" or "lanczos5".
  std::string interpolation = "bilinear";
  /// Keeps the proportions, by resizing only the middle of the image.
  bool crop_to_aspect_ratio = false;
  /// Cuts this much out of the resized image: from its middle, or with `random_crop` from anywhere.
  Ints crop_size;
  bool random_crop = false;
  /// Each mirrors half of the images, which are drawn anew for each pass.
  bool horizontal_flip = false;
  bool vertical_flip = false;
  /// `predict` follows the list's order all the same.
  bool shuffle = true;
  /// The threads that decode a batch. The default is one for each core, up to 16.
  std::optional<int> workers;
  /// For the order, the crops and the flips, in place of the run's.
  std::optional<uint32_t> seed;
};

/// Image files as float32 batches of (rows, height, width, channels), from 0 to 255, with their labels. The order, the
/// crops and the flips follow from the run's seed, whatever the number of workers.
class ImageBatches : public ShufflingSource {
 public:
  explicit ImageBatches(ImageList images, const ImageOptions& options = {});

  Reader open(const Pass& pass) const override { return ImageBatches::open_share(pass, {}); }
  Reader open_share(const Pass& pass, const Share& share) const override;
  std::optional<int64_t> batch_count() const override { return batch_count_; }
  Config traits() const override;

  const ImageList& images() const { return *images_; }

 private:
  Batch load(std::span<const int64_t> rows, const Pass& pass, const Share& share) const;

  std::shared_ptr<const ImageList> images_;
  ImageOptions options_;
  int64_t batch_count_;
};

}  // namespace tahr
