#include "tahr/formats/keras_file.h"

#include <filesystem>

#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/formats/weight_shards.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMetadata = "metadata.json";
constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.weights.h5";
constexpr const char* kShardIndex = "model.weights.json";
constexpr const char* kExtraState = "tahr/state.json";
constexpr const char* kExtraArrays = "tahr/arrays.h5";
constexpr int kExtrasVersion = 1;

Config parse_config(const FileBytes& file, std::string_view json) {
  if (json.size() > kMostConfigBytes) {
    file.refuse("its config takes {}, and the limit is {}", human_bytes(static_cast<double>(json.size())),
                human_bytes(kMostConfigBytes));
  }
  try {
    Config config = Config::parse(json);
    config.as_dict();
    return config;
  } catch (const InputError& error) {
    fail<FileError>("Can't read '{}': its config is damaged. {}", file.name(), error.what());
  }
}

Config parse_config(const FileBytes& file) { return parse_config(file, file.text()); }

/// Weights barely compress, so an entry that unpacks to far more than the archive's size isn't weights.
FileBytes read_arrays(const ZipReader& archive, const std::string& name) {
  return archive.read(name, 100 * archive.file().text().size() + (size_t{256} << 20));
}

/// Graphs as JSON shrink to a twentieth.
ZipItem member_item(const std::string& name, std::string_view bytes) {
  return {.name = name, .bytes = bytes, .compress = name.starts_with("tahr/") && name.ends_with(".json")};
}

[[noreturn]] void refuse_other_format(const FileBytes& file) {
  constexpr std::pair<std::string_view, std::string_view> kLookalikes[] = {
      {"version https://git-lfs", "it is a Git LFS pointer. Run `git lfs pull` to get the model itself"},
      {"<", "it is a web page. Download the raw file, not the page that shows it"},
      {"{", "it is JSON, with no weights. Give its text to model_from_config, then call load_weights"},
      {"\x80", "it looks like a Python pickle, which tahr never runs. Save the model with model.save('name.keras')"},
      {"\x1f\x8b", "it is compressed with gzip. Unpack it first"},
      {"\x93NUMPY", "it is a NumPy array, not a model"},
  };
  const std::string_view text =
      file.text().substr(std::min(file.text().find_first_not_of(" \r\n"), file.text().size()));
  for (const auto& [start, cause] : kLookalikes) {
    if (text.starts_with(start)) file.refuse("{}", cause);
  }
  if (lowercase(file.name()).ends_with(".safetensors"))
    file.refuse("it holds weights alone. Build the model, and call load_weights");
  file.refuse("it is neither a .keras archive nor an HDF5 (.h5) file");
}

/// Keras 2 on Windows joined the names of groups with backslashes.
Hdf5Contents with_slashes(const Hdf5Contents& contents) {
  Hdf5Contents result;
  for (const auto& [stored, object] : contents) {
    std::string path = stored;
    std::ranges::replace(path, '\\', '/');
    result[path] = object;
    // The groups that such a name implies.
    for (size_t slash = 0; path != stored && (slash = path.find('/', slash + 1)) != std::string::npos;)
      result.try_emplace(path.substr(0, slash));
  }
  return result;
}

void read_parts(KerasFile& file, const Config& metadata, const FileBytes& config, const Hdf5Contents& weights) {
  file.metadata = metadata;
  file.model = parse_config(config);
  file.compile = file.model[file.model.contains(legacy::kOwnCompile) ? legacy::kOwnCompile : "compile_config"];
  const Config& version = metadata["keras_version"];
  file.origin = version.is_string() ? FileOrigin::of(version.as_string()) : FileOrigin::guess(file.model);
  file.origin.is_tahr = metadata["written_by"] == "tahr";
  file.weights = with_slashes(weights);
}

void read_archive(KerasFile& file, const FileBytes& bytes) {
  const ZipReader& archive = file.archive.emplace(bytes);
  for (const char* name : {kConfig, kWeights}) {
    if (!archive.contains(name)) bytes.refuse("it is a zip archive, but not a .keras file: it has no {}", name);
  }
  const Config metadata =
      archive.contains(kMetadata) ? parse_config(archive.read(kMetadata, kMostConfigBytes)) : Config();
  read_parts(file, metadata, archive.read(kConfig, kMostConfigBytes), read_hdf5(read_arrays(archive, kWeights)));
}

void read_folder(KerasFile& file) {
  const auto has = [&](const char* name) {
    std::error_code error;
    return fs::is_regular_file(fs::path(file.path) / name, error);
  };
  const auto open = [&](const char* name) { return FileBytes::open(fs::path(file.path) / name); };
  if (has("saved_model.pb")) {
    FileBytes(file.path, {})
        .refuse("it is a TensorFlow SavedModel. Open it with tf_keras, and save it with model.save('name.keras')");
  }
  if (!has(kConfig) || (!has(kWeights) && !has(kShardIndex))) {
    FileBytes(file.path, {})
        .refuse("it is a folder with no {} and {}; give the path of a model file", kConfig, kWeights);
  }
  read_parts(file, has(kMetadata) ? parse_config(open(kMetadata)) : Config(), open(kConfig),
             has(kWeights) ? read_hdf5(open(kWeights)) : read_weight_shards(open(kShardIndex)));
}

void read_h5(KerasFile& file, const FileBytes& bytes) {
  file.weights = read_hdf5(bytes);
  for (const char* group : {"", "model_weights"}) {
    const auto found = file.weights.find(group);
    if (found == file.weights.end()) continue;
    const auto& lists = found->second.lists;
    if (lists.contains("layer_names") || lists.contains("layer_names0")) file.layer_list = group;
  }
  auto texts = file.weights.at("").texts;
  if (texts.contains("model_config")) file.model = parse_config(bytes, texts["model_config"]);
  for (const char* key : {"training_config", legacy::kOwnCompile}) {
    if (texts.contains(key)) file.compile = parse_config(bytes, texts[key]);
  }
  file.origin =
      texts.contains("keras_version") ? FileOrigin::of(texts["keras_version"]) : FileOrigin::guess(file.model);
  file.origin.is_theano = texts["backend"] == "theano";
  file.origin.is_tahr = texts["backend"] == "tahr";
  if (!file.layer_list) file.weights = with_slashes(file.weights);
}

}  // namespace

KerasFile KerasFile::open(const std::string& path) {
  KerasFile file{path};
  std::error_code error;
  if (fs::is_directory(path, error)) {
    read_folder(file);
    return file;
  }
  const FileBytes bytes = FileBytes::open(path);
  if (is_zip(bytes)) {
    read_archive(file, bytes);
  } else if (is_hdf5(bytes)) {
    read_h5(file, bytes);
  } else if (is_shard_index(bytes)) {
    file.weights = read_weight_shards(bytes);
  } else {
    refuse_other_format(bytes);
  }
  return file;
}

std::optional<FileBytes> KerasFile::member(const std::string& name, std::optional<size_t> most_bytes) const {
  if (archive && !archive->contains(name)) return {};
  if (archive) return most_bytes ? archive->read(name, *most_bytes) : read_arrays(*archive, name);
  std::error_code error;
  const fs::path place = fs::path(path) / name;
  fs::path folder = path;
  for (const fs::path& part : fs::path(name).parent_path()) {
    if (!fs::is_directory(fs::symlink_status(folder /= part, error))) return {};
  }
  if (!fs::is_directory(fs::symlink_status(place.parent_path(), error)) ||
      !fs::is_regular_file(fs::symlink_status(place, error)) || fs::is_empty(place, error)) {
    return {};
  }
  const FileBytes bytes = FileBytes::open(place);
  if (bytes.text().size() > most_bytes.value_or(SIZE_MAX))
    bytes.refuse("it takes more than the limit of {}", human_bytes(static_cast<double>(*most_bytes)));
  return bytes;
}

std::optional<FileExtras> KerasFile::extras() const {
  if (!archive || !archive->contains(kExtraState)) return {};
  const Config stored = parse_config(archive->read(kExtraState, kMostConfigBytes));
  if (stored["format_version"] != Config(kExtrasVersion)) {
    archive->file().refuse("its training state is in format {}, and this tahr reads format {}. Update tahr",
                           stored["format_version"], kExtrasVersion);
  }
  FileExtras extras{stored["state"]};
  for (const auto& [name, object] : read_hdf5(read_arrays(*archive, kExtraArrays))) {
    if (object.is_dataset()) extras.arrays[name] = object.array;
  }
  return extras;
}

void write_keras_archive(const std::string& path, const Config& model, const Hdf5Contents& weights,
                         const FileExtras* extras, const ArchiveRest& rest) {
  job::on_first_rank("writing a model", [&] {
    const std::string metadata =
        Config(rest.metadata).set("keras_version", kKerasVersion).set("written_by", "tahr").dump();
    const std::string config = model.dump();
    std::vector<ZipItem> items{{kMetadata, metadata}, {kConfig, config}};
    const ScratchFile weights_file(path);
    write_hdf5(weights_file.path(), weights, path);
    items.push_back({.name = kWeights, .path = weights_file.path()});
    for (const auto& [name, bytes] : rest.members) items.push_back(member_item(name, bytes));
    if (!extras) return write_zip(path, items);

    const std::string state = Config::dict({{"format_version", kExtrasVersion}, {"state", extras->state}}).dump();
    Hdf5Contents arrays;
    for (const auto& [name, array] : extras->arrays) arrays[name].array = array;
    const ScratchFile arrays_file(path);
    write_hdf5(arrays_file.path(), arrays, path);
    items.push_back({kExtraState, state});
    items.push_back({.name = kExtraArrays, .path = arrays_file.path()});
    write_zip(path, items);
  });
}

void write_extended_archive(const std::string& path, const std::string& source,
                            const std::map<std::string, std::string>& members) {
  job::on_first_rank("writing a model", [&] {
    const ZipReader archive(source);
    std::vector<FileBytes> kept;
    std::vector<ZipItem> items;
    for (const std::string& name : archive.names()) {
      if (!members.contains(name)) items.push_back({name, kept.emplace_back(read_arrays(archive, name)).text()});
    }
    for (const auto& [name, bytes] : members) items.push_back(member_item(name, bytes));
    write_zip(path, items);
  });
}

void write_hdf5_file(const std::string& path, const Hdf5Contents& contents) {
  write_atomically(path, [&](const std::string& temporary) { write_hdf5(temporary, contents, path); });
}

std::string child_path(const std::string& parent, std::string_view name) {
  return parent.empty() ? std::string(name) : sprint("{}/{}", parent, name);
}

}  // namespace tahr
