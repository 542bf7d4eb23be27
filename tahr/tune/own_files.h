#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "tahr/core/config.h"

/// A search's folder may hold the user's files too, under any name. These tell the search's own by their contents.
namespace tahr {

/// True for a link that leads nowhere, too.
bool is_taken(const std::filesystem::path& path);

/// The number in a file's name, if that is a trial's name with this ending.
std::optional<int64_t> trial_in_name(const std::filesystem::path& path, std::string_view ending);

/// JSON that starts with the format's version.
void write_versioned(const std::string& path, const Config& contents);
Config read_versioned(const std::string& path);

/// Whether `write_versioned` wrote the file, with this key and, if one is given, this value. A file that was cut short
/// counts too.
bool is_versioned_with(const std::filesystem::path& path, std::string_view key, const Config& value = {});

bool is_report(const std::filesystem::path& path);

/// What the checkpoints of a trial carry as their notes.
Config model_mark(int64_t trial);

/// The notes of a checkpoint; none for any other file.
std::optional<Config> checkpoint_notes(const std::filesystem::path& path);

[[noreturn]] void refuse_to_replace(const std::string& path);

}  // namespace tahr
