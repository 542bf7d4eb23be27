#include "tahr/tune/own_files.h"

#include <charconv>

#include "tahr/core/atomic_file.h"
#include "tahr/data/file_bytes.h"
#include "tahr/train/checkpoint.h"
#include "tahr/tune/report.h"

namespace tahr {
namespace {

constexpr int kStoreVersion = 1;

bool is_plain_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

bool is_taken(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::optional<int64_t> trial_in_name(const std::filesystem::path& path, std::string_view ending) {
  const std::string name = path.filename();
  int64_t id = -1;
  std::from_chars(name.data(), name.data() + name.size(), id);
  return id >= 0 && name == sprint("{}{}", Trial{.id = id}.name(), ending) ? std::optional(id) : std::nullopt;
}

void write_versioned(const std::string& path, const Config& contents) {
  Config::Dict entries = contents.as_dict();
  entries.insert(entries.begin(), {"format_version", kStoreVersion});
  write_file(path, Config::dict(entries).dump(true) + "\n");
}

Config read_versioned(const std::string& path) {
  Config contents = Config::parse(FileBytes::open(path).text());
  if (contents.at("format_version") != Config(kStoreVersion)) {
    fail("It is in format {}, and this tahr reads format {}.", contents["format_version"], kStoreVersion);
  }
  contents.erase("format_version");
  return contents;
}

bool is_versioned_with(const std::filesystem::path& path, std::string_view key, const Config& value) {
  if (!is_plain_file(path)) return false;
  const FileBytes file = FileBytes::open(path);
  try {
    const Config contents = Config::parse(file.text());
    if (!contents.is_dict() || !contents["format_version"].is_int()) return false;
    return contents.contains(key) && (value.is_null() || contents[key] == value);
  } catch (const InputError&) {
    return file.text().starts_with(R"({"format_version")") && file.text().find(key) != std::string_view::npos;
  }
}

bool is_report(const std::filesystem::path& path) {
  return is_plain_file(path) && FileBytes::open(path).text().starts_with(kReportStart);
}

Config model_mark(int64_t trial) { return Config::dict({{"tuner_trial", trial}}); }

std::optional<Config> checkpoint_notes(const std::filesystem::path& path) {
  try {
    return is_plain_file(path) ? std::optional(Checkpoint(path).notes()) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void refuse_to_replace(const std::string& path) {
  fail<FileError>(
      "The search needs the name '{}', and can't tell that it wrote the file there. It won't replace it, even with "
      "overwrite. Move the file, or name another directory.",
      path);
}

}  // namespace tahr
