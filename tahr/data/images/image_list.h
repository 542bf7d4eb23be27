#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tahr/core/array.h"
#include "tahr/data/table_options.h"

namespace tahr {

/// Image files and their labels. No image is read until `ImageBatches` needs it.
struct ImageList {
  std::vector<std::string> paths;
  /// A row for each path, or no value.
  Array labels;
  /// What each label stands for.
  std::vector<std::string> class_names;

  /// {training, validation}: the second has `validation_share` of the images, drawn at random.
  std::pair<ImageList, ImageList> split(double validation_share, uint32_t seed = 0) const;
};

struct ImageFolderOptions {
  /// "int", "categorical" (one-hot) or "binary". With none, there are no labels, and images may lie at the top.
  std::optional<std::string> label_mode = "int";
  /// The subfolders to read, in the order of their labels. The default is all, sorted by name.
  std::vector<std::string> class_names;
  /// Also looks in links to folders. A class's own subfolder may always be a link.
  bool follow_links = false;
};

/// The .jpg, .jpeg, .png, .bmp and .gif files in a folder with one subfolder for each class, in Keras's order: by
/// class, then by the path of the folder that holds them, and then by name.
ImageList list_image_folder(const std::string& folder, const ImageFolderOptions& options = {});

struct ImageTableOptions {
  /// What the paths are relative to. The default is the table's own folder.
  std::string folder;
  /// Added to each path, for a table of bare ids: ".png".
  std::string suffix;
  /// The character between a row's labels. With it, labels are multi-hot, and a row may have none.
  std::string label_separator;
  /// For one label in each row: "int", "categorical" or "binary".
  std::string label_mode = "int";
  /// The default is those in the table, sorted: by value if all are whole numbers.
  std::vector<std::string> class_names;
  TableOptions table;
};

/// The images that a CSV or TSV file lists, in its order. With an empty `label_column`, there are no labels.
ImageList list_image_table(const std::string& path, const std::string& path_column, const std::string& label_column,
                           const ImageTableOptions& options = {});

}  // namespace tahr
