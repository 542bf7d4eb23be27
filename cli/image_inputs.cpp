#include "cli/image_inputs.h"

#include <filesystem>

#include "cli/by_name.h"
#include "cli/inputs.h"
#include "tahr/core/text.h"
#include "tahr/formats/attachments.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/score_kind.h"

namespace tahr::cli {
namespace {

Shape image_input(const Options& options, const Model& model) {
  const bool has_one_input = model.impl().graph() != nullptr && model.inputs().size() == 1;
  const Shape shape = has_one_input ? model.input().shape() : Shape();
  if (shape.rank() != 4 || (shape[3] != 1 && shape[3] != 3 && shape[3] != 4)) {
    fail("'{}' is a folder, which suits only a model with one input of (batch, height, width, 1, 3 or 4). {}",
         options.x[0], has_one_input ? sprint("This one takes {}.", shape) : "Give it a data file for each input.");
  }
  return shape;
}

Ints image_size(const Options& options, const Shape& input) {
  const Shape sides = input.sub(1, 3);
  if (options.image_size.empty()) {
    if (std::ranges::count(sides, kAnySize) > 0)
      fail("The model takes images of any size. Choose one with --image-size.");
    return {sides[0], sides[1]};
  }
  const Shape chosen{options.image_size.front(), options.image_size.back()};
  if (!sides.admits(chosen)) fail("--image-size is {}, and the model takes {}.", chosen, sides);
  return {chosen[0], chosen[1]};
}

std::string label_mode(const Model& model) {
  if (model.output().shape().back() == 1) return "binary";
  const std::string name = lowercase(compiled_loss(model, 0).to_config().dump());
  return name.find("sparse") != std::string::npos || name.find("generalized") != std::string::npos ? "int"
                                                                                                   : "categorical";
}

}  // namespace

bool reads_images(const Options& options) {
  std::error_code ignored;
  const auto leads_to_folder = [&](const std::string& item) {
    return std::filesystem::is_directory(item, ignored) ||
           (!options.is_in_model_order && std::filesystem::is_directory(split_name(item).second, ignored));
  };
  const bool is_folder = options.x.size() == 1 && leads_to_folder(options.x[0]);
  if (!is_folder && (options.flip || !options.image_size.empty())) {
    fail("--image-size and --flip need --x to be one folder of images.");
  }
  return is_folder;
}

ImageList unlabelled_images(const Options& options) {
  return list_image_folder(options.x[0], {.label_mode = std::nullopt});
}

ImageList labelled_images(const Options& options, const Model& model) {
  image_input(options, model);
  if (!options.sample_weight.empty()) fail("--sample-weight doesn't work with a folder of images.");
  if (model.outputs().size() != 1 || options.y.size() > 1) {
    fail("A folder of images gives one label for each image. Expected a model with one output, and at most one --y.");
  }
  if (!options.y.empty()) {
    ImageList images = unlabelled_images(options);
    images.labels = read_targets(options.y[0], options, model);
    return images;
  }
  ImageList images = list_image_folder(options.x[0], {.label_mode = label_mode(model)});
  const Shape output = model.output().shape();
  // A class that is missing would shift the labels of those after it.
  if (output.rank() != 2 || std::max<int64_t>(output[1], 2) != std::ssize(images.class_names)) {
    fail("'{}' has {}, and the model's output is {}. Expected one for each class, or the labels in --y.", options.x[0],
         count_of(images.class_names.size(), "subfolder"), output);
  }
  const std::optional<LabelEncoder> stored = attached_label_encoder(model);
  if (!stored || stored->classes() == images.class_names) return images;
  // The model's own numbering counts, in which "2" comes before "10".
  if (!std::ranges::is_permutation(stored->classes(), images.class_names)) {
    fail("'{}' has the subfolders {}, and the model's classes are {}. Name the subfolders after them.", options.x[0],
         join(images.class_names), join(stored->classes()));
  }
  return list_image_folder(options.x[0], {.label_mode = label_mode(model), .class_names = stored->classes()});
}

ImageBatches image_batches(ImageList images, const Options& options, const Model& model, bool for_training) {
  const Shape input = image_input(options, model);
  const char* const color_modes[] = {"grayscale", "", "rgb", "rgba"};
  return ImageBatches(std::move(images), {.batch_size = batch_size_for(options, model),
                                          .image_size = image_size(options, input),
                                          .color_mode = color_modes[input[3] - 1],
                                          .horizontal_flip = for_training && options.flip,
                                          .shuffle = for_training && !options.no_shuffle});
}

}  // namespace tahr::cli
