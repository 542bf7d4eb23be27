#include "tahr/data/images/image_list.h"

#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "tahr/core/log.h"
#include "tahr/core/memory.h"
#include "tahr/core/text.h"
#include "tahr/data/labels.h"
#include "tahr/data/streams.h"
#include "tahr/data/table.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool has_ending(const fs::path& path, std::initializer_list<std::string_view> endings) {
  const std::string name = lowercase(path.filename().string());
  // macOS leaves ._cat.jpg beside cat.jpg in archives. It is no image.
  return !name.starts_with("._") && std::ranges::any_of(endings, [&](auto ending) { return name.ends_with(ending); });
}

bool is_image(const fs::path& path) { return has_ending(path, {".bmp", ".gif", ".jpeg", ".jpg", ".png"}); }

void warn_left_out(const Words& paths, std::string_view cause) {
  if (paths.empty()) return;
  warn(sprint("Left out {}, such as '{}': {}.", count_of(paths.size(), "image"), std::ranges::min(paths), cause));
}

/// Lists images in Keras's order: folder by folder, sorted by their paths, and within each by name.
class ImageFinder {
 public:
  explicit ImageFinder(bool follows_links) : follows_links_(follows_links) {}

  void add_images_under(const fs::path& folder, Words& paths) {
    walk(folder);
    for (const auto& [parent, name] : std::exchange(found_, {})) paths.push_back((fs::path(parent) / name).string());
  }

  Words of_other_formats;

 private:
  void walk(const fs::path& folder) {
    const fs::path place = fs::canonical(folder);
    if (!ancestors_.insert(place).second) {
      fail<FileError>("The link '{}' leads to a folder that it lies in. Delete it, or don't follow links.",
                      folder.string());
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (entry.is_directory()) {
        if (follows_links_ || !entry.is_symlink()) walk(entry.path());
      } else if (is_image(entry.path())) {
        found_.emplace(folder.string(), entry.path().filename().string());
      } else if (has_ending(entry.path(), {".tif", ".tiff", ".webp", ".heic", ".avif"})) {
        of_other_formats.push_back(entry.path().string());
      }
    }
    ancestors_.erase(place);
  }

  bool follows_links_;
  std::set<fs::path> ancestors_;
  std::set<std::pair<std::string, std::string>> found_;
};

Words class_folders(const fs::path& folder) {
  Words names;
  Words loose;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_directory()) {
      if (!name.starts_with('.') && name != "__MACOSX") names.push_back(name);
    } else if (is_image(entry.path())) {
      loose.push_back(entry.path().string());
    }
  }
  if (names.empty() && !loose.empty()) {
    fail("'{}' has no label, because it lies in no class's subfolder. Move it into one, or ask for no labels.",
         std::ranges::min(loose));
  }
  warn_left_out(loose, "an image outside the classes' subfolders has no label");
  std::ranges::sort(names);
  return names;
}

std::map<std::string, int32_t> numbered(const Words& class_names) {
  std::map<std::string, int32_t> numbers;
  for (const std::string& name : class_names) {
    if (!numbers.emplace(name, numbers.size()).second) fail("class_names lists '{}' twice.", name);
  }
  return numbers;
}

Array zero_labels(int64_t rows, int64_t classes) {
  require_host_memory(4.0 * static_cast<double>(rows) * static_cast<double>(classes), "The table of labels");
  return Array::zeros({rows, classes});
}

Array encoded(const std::vector<int32_t>& labels, const Words& class_names, const std::string& mode) {
  const int64_t rows = std::ssize(labels);
  if (mode == "int") return {{rows}, labels};
  if (mode == "binary") {
    if (class_names.size() != 2) fail("Binary labels need exactly 2 classes, and there are {}.", class_names.size());
    return Array({rows, 1}, labels).astype(DType::Float32);
  }
  if (mode != "categorical") fail_unknown("label_mode", mode, {"int", "categorical", "binary"});
  const Array one_hot = zero_labels(rows, std::ssize(class_names));
  for (int64_t row = 0; row < rows; ++row) one_hot.data<float>()[row * std::ssize(class_names) + labels[row]] = 1;
  return one_hot;
}

/// The parts between separators, without spaces around them or empty ones.
Words pieces(const std::string& cell, const std::string& separators) {
  Words found;
  for (size_t begin = 0; (begin = cell.find_first_not_of(separators + " ", begin)) != std::string::npos;) {
    const std::string piece = cell.substr(begin, cell.find_first_of(separators, begin) - begin);
    found.push_back(piece.substr(0, piece.find_last_not_of(' ') + 1));
    begin += piece.size();
  }
  return found;
}

bool is_whole_number(const std::string& text) { return text.find_first_not_of("0123456789") == std::string::npos; }

Words sorted_classes(const std::vector<Words>& labels) {
  std::set<std::string> distinct;
  for (const Words& row : labels) distinct.insert(row.begin(), row.end());
  Words names(distinct.begin(), distinct.end());
  if (std::ranges::all_of(names, is_whole_number)) std::ranges::stable_sort(names, {}, &std::string::size);
  return names;
}

/// Without a separator, "3 17" would quietly become a class of its own.
void refuse_lists(const std::string& path, const std::map<std::string, int32_t>& classes) {
  for (const auto& [name, number] : classes) {
    const Words parts = pieces(name, " ,;|");
    const auto is_label = [&](const std::string& part) { return classes.contains(part) || is_whole_number(part); };
    if (parts.size() < 2 || !std::ranges::all_of(parts, is_label)) continue;
    fail("The label '{}' in '{}' looks like a list of labels. Give the label_separator, or else the class_names.", name,
         path);
  }
}

void label_from_cells(ImageList& list, const std::string& path, const Table::Texts& table,
                      const ImageTableOptions& options) {
  const Words& cells = table.columns.back();
  if (options.label_separator.size() > 1) {
    fail("Expected label_separator to be one character, and got '{}'.", options.label_separator);
  }
  const bool several = !options.label_separator.empty();
  std::vector<Words> labels;
  for (const std::string& cell : cells) labels.push_back(pieces(cell, options.label_separator));
  list.class_names = options.class_names.empty() ? sorted_classes(labels) : options.class_names;
  if (list.class_names.empty()) fail<FileError>("The label column of '{}' is empty.", path);
  const std::map<std::string, int32_t> classes = numbered(list.class_names);
  if (options.class_names.empty()) {
    if (!several) refuse_lists(path, classes);
    Words each;
    std::vector<int64_t> lines;
    for (size_t row = 0; row < labels.size(); ++row) {
      each.insert(each.end(), labels[row].begin(), labels[row].end());
      lines.resize(each.size(), table.lines[row]);
    }
    require_one_spelling(each, lines, path, "give the class_names");
  }
  if (several) list.labels = zero_labels(std::ssize(cells), std::ssize(classes));
  std::vector<int32_t> single;
  for (size_t row = 0; row < labels.size(); ++row) {
    if (!several && labels[row].empty()) fail<FileError>("Line {} of '{}' has no label.", table.lines[row], path);
    for (const std::string& label : labels[row]) {
      if (!classes.contains(label)) {
        fail<FileError>("Line {} of '{}' has the label '{}', which isn't among the class_names.", table.lines[row],
                        path, label);
      }
      if (several) {
        list.labels.data<float>()[row * classes.size() + classes.at(label)] = 1;
      } else {
        single.push_back(classes.at(label));
      }
    }
  }
  if (!several) list.labels = encoded(single, list.class_names, options.label_mode);
}

ImageList subset(const ImageList& list, std::span<int64_t> rows) {
  std::ranges::sort(rows);
  ImageList part{.labels = list.labels ? list.labels.take_rows(rows) : Array(), .class_names = list.class_names};
  for (const int64_t row : rows) part.paths.push_back(list.paths[row]);
  return part;
}

}  // namespace

std::pair<ImageList, ImageList> ImageList::split(double validation_share, uint32_t seed) const {
  const double held_out = validation_share * static_cast<double>(paths.size());
  if (!(held_out >= 1 && validation_share < 1)) {
    fail("Can't set aside a share of {} of {}. Expected a share between 0 and 1 that leaves some on each side.",
         validation_share, count_of(paths.size(), "image"));
  }
  std::vector<int64_t> rows = shuffled_order(std::ssize(paths), {.seed = seed});
  const auto count = static_cast<size_t>(held_out);
  return {subset(*this, std::span(rows).subspan(count)), subset(*this, std::span(rows).first(count))};
}

ImageList list_image_folder(const std::string& folder, const ImageFolderOptions& options) try {
  if (!fs::is_directory(folder)) fail<FileError>("'{}' isn't a folder.", folder);
  ImageList list{.class_names = options.class_names};
  if (options.label_mode && list.class_names.empty()) list.class_names = class_folders(folder);
  ImageFinder finder(options.follow_links);
  if (!options.label_mode && list.class_names.empty()) finder.add_images_under(folder, list.paths);
  const std::map<std::string, int32_t> classes = numbered(list.class_names);
  std::vector<int32_t> labels;
  for (const std::string& name : list.class_names) {
    const fs::path subfolder = fs::path(folder) / name;
    if (!fs::is_directory(subfolder)) fail<FileError>("'{}' has no subfolder for the class '{}'.", folder, name);
    finder.add_images_under(subfolder, list.paths);
    labels.resize(list.paths.size(), classes.at(name));
  }
  warn_left_out(finder.of_other_formats, "tahr reads JPEG, PNG, BMP and GIF");
  if (list.paths.empty()) fail<FileError>("'{}' holds no .jpg, .jpeg, .png, .bmp or .gif files.", folder);
  if (options.label_mode) list.labels = encoded(labels, list.class_names, *options.label_mode);
  return list;
} catch (const fs::filesystem_error& error) {
  fail<FileError>("Can't list the images in '{}': {}.", folder, error.what());
}

ImageList list_image_table(const std::string& path, const std::string& path_column, const std::string& label_column,
                           const ImageTableOptions& options) {
  const Table::Texts cells =
      Table(path, options.table).texts(label_column.empty() ? Words{path_column} : Words{path_column, label_column});
  const fs::path folder = options.folder.empty() ? fs::path(path).parent_path() : fs::path(options.folder);
  ImageList list;
  for (const std::string& cell : cells.columns.front()) {
    list.paths.push_back((folder / (cell + options.suffix)).string());
    std::error_code ignored;
    if (fs::is_regular_file(list.paths.back(), ignored)) continue;
    fail<FileError>("Line {} of '{}' names the image '{}', and there is no such file. Check the folder and the suffix.",
                    cells.lines[list.paths.size() - 1], path, list.paths.back());
  }
  if (!label_column.empty()) label_from_cells(list, path, cells, options);
  return list;
}

}  // namespace tahr
