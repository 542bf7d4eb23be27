#include "tahr/formats/kept_parts.h"

#include <filesystem>

#include "tahr/core/text.h"
#include "tahr/formats/compile_state.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

/// Where tahr's .h5 files hold an archive's further members, each as bytes with a "name", and its further metadata.
constexpr const char* kMembersGroup = "tahr_members";
constexpr const char* kMetadataText = "tahr_metadata";

/// With so many bytes for each of the model's numbers, the most that is kept.
constexpr uint64_t kMostKeptBytes = uint64_t{256} << 20;
constexpr uint64_t kKeptBytesPerNumber = 32;

std::string top_group(const std::string& path) { return path.substr(0, path.find('/')); }
std::string group_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// Copies, because the file may change while the model lives.
class Copier {
 public:
  explicit Copier(const Model& model) {
    for (const Variable& weight : model.weights()) room_ += kKeptBytesPerNumber * weight.shape().elements();
  }

  StoredArray copy(const StoredArray& array) {
    if (static_cast<uint64_t>(array.shape.elements()) > room_) refuse_size();
    const Array values = array.read().copy();
    take(values.byte_count());
    return StoredArray::of(values);
  }

  std::string copy(const FileBytes& bytes) {
    take(bytes.text().size());
    return std::string(bytes.text());
  }

  uint64_t room() const { return room_; }

 private:
  [[noreturn]] static void refuse_size() {
    fail("It is past the limit of {}, plus {} times the size of the weights.", human_bytes(kMostKeptBytes),
         kKeptBytesPerNumber / sizeof(float));
  }

  void take(uint64_t bytes) {
    if (bytes > room_) refuse_size();
    room_ -= bytes;
  }

  uint64_t room_ = kMostKeptBytes;
};

Hdf5Object further_root_attributes(Hdf5Object root) {
  for (const char* key :
       {"keras_version", "backend", "model_config", "training_config", legacy::kOwnCompile, kMetadataText}) {
    root.texts.erase(key);
  }
  std::erase_if(root.lists, [](const auto& list) { return list.first.starts_with("layer_names"); });
  return root;
}

/// Keras 2 stored its metrics' totals, which each epoch starts anew, and had other paths for the rest.
bool is_left_over(const KerasFile& file, const std::string& path, const Hdf5Object& object) {
  if (is_optimizer_state(path) || top_group(path) == kMembersGroup) return false;
  if (file.layer_list) return !file.layer_list->empty() && top_group(path) != *file.layer_list;
  return object.is_dataset() && !file.origin.before(3);
}

void keep_asset_folder(const std::filesystem::path& folder, Copier& copier, ArchiveRest& rest) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(folder / "assets", error))) return;
  for (fs::recursive_directory_iterator next(folder / "assets", error), end; !error && next != end;
       next.increment(error)) {
    const std::string name = next->path().lexically_relative(folder).generic_string();
    if (fs::is_directory(next->symlink_status(error))) continue;
    if (!fs::is_regular_file(next->symlink_status(error)))
      fail("'{}' is a link or a device, which tahr doesn't read.", name);
    rest.members[name] = next->file_size(error) == 0 ? "" : copier.copy(FileBytes::open(next->path()));
  }
  if (error) fail("Its assets can't be listed: {}.", error.message());
}

ArchiveRest further_members(const KerasFile& file, Copier& copier) {
  ArchiveRest rest;
  if (file.metadata.is_dict()) rest.metadata = file.metadata;
  for (const char* key : {"keras_version", "date_saved", "written_by"}) rest.metadata.erase(key);
  if (file.layer_list) {
    const auto& texts = file.weights.at("").texts;
    if (texts.contains(kMetadataText)) rest.metadata = Config::dict(Config::parse(texts.at(kMetadataText)).as_dict());
    for (const auto& [path, object] : file.weights) {
      if (top_group(path) != kMembersGroup || !object.is_dataset() || !object.texts.contains("name")) continue;
      rest.members[object.texts.at("name")] = FileBytes(path, copier.copy(object.array).read()).text();
    }
  } else if (file.archive) {
    for (const std::string& name : file.archive->names()) {
      // A checkpoint's state is for the moment at which it was written.
      const bool is_known = name == "metadata.json" || name == "config.json" || name == "model.weights.h5" ||
                            name.starts_with("tahr/") || name.ends_with('/');
      if (!is_known) rest.members[name] = copier.copy(file.archive->read(name, copier.room()));
    }
  } else {
    keep_asset_folder(file.path, copier, rest);
  }
  return rest;
}

}  // namespace

Leftovers::Leftovers(KerasFile& file) : file_(file) {
  for (auto& [path, object] : file.weights) {
    if (!object.is_dataset()) continue;
    object.array.read = [path, read = std::move(object.array.read), noted = read_] {
      noted->insert(path);
      return read();
    };
  }
}

void Leftovers::keep(const Model& model, bool with_compile) const {
  KeptParts kept = model.impl().kept_parts ? *model.impl().kept_parts : KeptParts();
  const auto cause = refusal([&] {
    Copier copier(model);
    if (with_compile && !model.compiled()) kept.compile = unused_compile(file_);
    if (with_compile && (!model.compiled() || is_withheld(model.optimizer()))) {
      for (const StoredArray& array : stored_optimizer_state(file_)) kept.optimizer_state.push_back(copier.copy(array));
    }
    for (const auto& [path, object] : file_.weights) {
      if (path.empty()) {
        kept.objects[path] = further_root_attributes(object);
      } else if (!read_->contains(path) && is_left_over(file_, path, object)) {
        kept.objects[path] = {object.texts, object.lists,
                              object.is_dataset() ? copier.copy(object.array) : StoredArray()};
      }
    }
    kept.archive = further_members(file_, copier);
  });
  if (cause) kept.obstacle = sprint("'{}' holds more than the model, and tahr can't copy that. {}", file_.path, *cause);
  model.impl().kept_parts = std::make_shared<const KeptParts>(std::move(kept));
}

void add_kept_objects(Hdf5Contents& contents, const KeptParts& kept, bool lists_layers, bool include_optimizer) {
  // The layers may have changed since, and then a group is another's.
  std::set<std::string> taken;
  for (const auto& [path, object] : contents) {
    if (path.ends_with("vars")) taken.insert(path + "/");
  }
  for (const auto& [path, object] : kept.objects) {
    if (taken.contains(group_of(path)) || (!include_optimizer && path.find("optimizer/") != std::string::npos))
      continue;
    if (!path.empty()) {
      contents.emplace(path, object);
      continue;
    }
    contents[path].texts.insert(object.texts.begin(), object.texts.end());
    contents[path].lists.insert(object.lists.begin(), object.lists.end());
  }
  if (!lists_layers) return;
  if (!kept.archive.metadata.as_dict().empty()) contents[""].texts[kMetadataText] = kept.archive.metadata.dump();
  size_t count = 0;
  for (const auto& [name, bytes] : kept.archive.members) {
    const Array array({std::ssize(bytes)}, std::vector<uint8_t>(bytes.begin(), bytes.end()));
    contents[child_path(kMembersGroup, std::to_string(count++))] = {{{"name", name}}, {}, StoredArray::of(array)};
  }
}

}  // namespace tahr
