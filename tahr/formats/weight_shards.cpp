#include "tahr/formats/weight_shards.h"

#include <filesystem>
#include <set>

#include "tahr/formats/keras_file.h"

namespace tahr {
namespace {

/// The groups that each shard is said to have.
std::map<std::string, std::set<std::string>> groups_by_shard(const FileBytes& index) {
  std::map<std::string, std::set<std::string>> groups;
  try {
    const Config listing = Config::parse(index.text());
    for (const auto& [group, place] : listing.at("weight_map").as_dict()) {
      for (const Config& shard : place.is_list() ? place.as_list() : Config::List{place})
        groups[shard.as_string()].insert(group.substr(group.starts_with('/') ? 1 : 0));
    }
  } catch (const InputError& error) {
    fail<FileError>("Can't read '{}': its list of shards is damaged. {}", index.name(), error.what());
  }
  if (groups.empty()) index.refuse("it lists no shards");
  return groups;
}

FileBytes open_shard(const FileBytes& index, const std::string& name) {
  if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    index.refuse("it names the file '{}', outside its folder", name);
  const std::filesystem::path path = std::filesystem::path(index.name()).replace_filename(name);
  if (std::error_code error; !std::filesystem::is_regular_file(path, error))
    index.refuse("its shard '{}' is missing. Keep all the shards in the same folder", name);
  return FileBytes::open(path);
}

}  // namespace

bool is_shard_index(const FileBytes& file) {
  const std::string_view text = file.text();
  const size_t start = text.find_first_not_of(" \t\r\n");
  return text.size() <= kMostConfigBytes && start != std::string_view::npos && text[start] == '{' &&
         text.find("\"weight_map\"") != std::string_view::npos;
}

Hdf5Contents read_weight_shards(const FileBytes& index) {
  Hdf5Contents all;
  for (const auto& [name, groups] : groups_by_shard(index)) {
    const auto refuse_mix = [&](const std::string& path) {
      index.refuse("it disagrees with '{}' about '/{}', so they come from different saves", name, path);
    };
    std::set<std::string> missing = groups;
    for (const auto& [path, object] : read_hdf5(open_shard(index, name))) {
      const auto [entry, is_new] = all.emplace(path, object);
      entry->second.texts.insert(object.texts.begin(), object.texts.end());
      if (!object.is_dataset()) continue;
      const std::string group = path.substr(0, path.rfind('/'));
      if (!is_new || !groups.contains(group)) refuse_mix(path);
      missing.erase(group);
    }
    if (!missing.empty()) refuse_mix(*missing.begin());
  }
  return all;
}

}  // namespace tahr
