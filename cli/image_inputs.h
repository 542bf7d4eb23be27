#pragma once

#include "cli/commands.h"
#include "tahr/data/images/image_batches.h"
#include "tahr/nn/model.h"

namespace tahr::cli {

/// Whether --x is a folder of images.
bool reads_images(const Options& options);

/// Its images, in Keras's order.
ImageList unlabelled_images(const Options& options);

/// With the labels of --y, or else those of the subfolders in the form that the model's loss takes.
ImageList labelled_images(const Options& options, const Model& model);

/// In the size and colours of the model's input. Only those for training are shuffled and flipped.
ImageBatches image_batches(ImageList images, const Options& options, const Model& model, bool for_training = false);

}  // namespace tahr::cli
