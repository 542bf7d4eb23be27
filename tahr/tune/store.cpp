#include "tahr/tune/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ranges>

#include "tahr/core/atomic_file.h"
#include "tahr/core/job.h"
#include "tahr/core/text.h"
#include "tahr/tune/own_files.h"

namespace tahr {
namespace {

namespace fs = std::filesystem;

constexpr int kRevision = 2;
constexpr const char* kSettings = "search.json";
constexpr const char* kReport = "report.html";
constexpr const char* kTrials = "trials";
constexpr const char* kModels = "models";
constexpr std::string_view kBestEnding = ".best.keras";
constexpr std::string_view kCheckpointEnding = ".checkpoint.keras";
constexpr const char* kTidying = "tidying the tuner's directory";

bool is_settings(const fs::path& path) { return is_versioned_with(path, "algorithm"); }

std::optional<int64_t> trial_of_model(const fs::path& path) {
  const std::optional<int64_t> best = trial_in_name(path, kBestEnding);
  return best ? best : trial_in_name(path, kCheckpointEnding);
}

[[noreturn]] void refuse_to_resume(const std::string& path, std::string_view cause) {
  fail<FileError>("Can't resume from '{}'. {} Name another directory, or start over with overwrite.", path, cause);
}

void take_stored(const std::string& path, const std::function<void(const Config&)>& take) {
  try {
    take(read_versioned(path));
  } catch (const InputError& error) {
    refuse_to_resume(path, error.what());
  }
}

void delete_file(const fs::path& path) {
  if (is_write_protected(path)) fail<FileError>("Can't delete '{}': it is write-protected.", path.string());
  std::error_code error;
  fs::remove(path, error);
  if (error) fail<FileError>("Can't delete '{}': {}.", path.string(), error.message());
}

}  // namespace

TrialStore::TrialStore(std::string directory) : directory_(std::move(directory)) {
  if (directory_.empty()) fail("A tuner needs a directory for its trials.");
  if (directory_.find("://") != std::string::npos) {
    fail<FileError>("The tuner's directory '{}' is a URL. Give a local or mounted folder, on a TPU too.", directory_);
  }
}

std::shared_ptr<void> TrialStore::claim(int64_t planned_trials) {
  planned_trials_ = planned_trials;
  require_free_names();
  for (const char* folder : {kTrials, kModels}) {
    std::error_code error;
    fs::create_directories(path_of(folder), error);
    if (error) fail<FileError>("Can't make the search's folder in '{}': {}.", directory_, error.message());
  }
  const int file = open(path_of("search.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) fail<FileError>("Can't write in '{}': {}.", directory_, std::strerror(errno));
  const std::shared_ptr<void> held(nullptr, [file](void*) { close(file); });
  // On a file system without locks, `require_room_for` stops the second search.
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail<FileError>("Another search is running in '{}' and holds its lock. Wait for it, or name another directory.",
                    directory_);
  }
  return held;
}

void TrialStore::require_free_names() const {
  if (is_taken(path_of(kSettings)) && !is_settings(path_of(kSettings))) refuse_to_replace(path_of(kSettings));
  if (is_taken(report_path()) && !is_report(report_path())) refuse_to_replace(report_path());
  for (const fs::path& path : files_in(kTrials)) {
    const std::optional<int64_t> id = trial_in_name(path, ".json");
    if (id && *id < planned_trials_ && !is_versioned_with(path, "id", *id)) refuse_to_replace(path);
  }
  for (const fs::path& path : files_in(kModels)) {
    const std::optional<int64_t> id = trial_of_model(path);
    // A search that is running may have deleted it since the listing.
    if (id && *id < planned_trials_ && !is_own_model(path, *id) && is_taken(path)) refuse_to_replace(path);
  }
}

void TrialStore::read() {
  settings_ = Config();
  trials_.clear();
  const std::set<int64_t> ids = stored_ids();
  if (!is_taken(path_of(kSettings))) {
    if (!ids.empty()) refuse_to_resume(directory_, sprint("It holds trials, and its {} is missing.", kSettings));
    return;
  }
  if (!is_settings(path_of(kSettings))) refuse_to_replace(path_of(kSettings));
  take_stored(path_of(kSettings), [&](const Config& settings) {
    settings.at("objective").as_string();
    settings.at("direction").as_string();
    settings.at("seed").as_int();
    settings_ = settings;
  });
  for (int64_t id = 0; is_taken(trial_path(id)) || ids.upper_bound(id) != ids.end(); ++id) {
    if (!is_taken(trial_path(id))) refuse_to_resume(trial_path(id), "It is missing, and later trials build on it.");
    take_stored(trial_path(id), [&](const Config& config) {
      if (config.at("id").as_int() != id) fail("It holds trial {}.", config["id"]);
      trials_.push_back(Trial::from_config(config));
    });
  }
}

void TrialStore::clear() {
  // In this order, what a kill leaves can still be told from the user's files.
  keep_only({});
  job::on_first_rank(kTidying, [&] {
    const std::set<int64_t> ids = stored_ids();
    for (const int64_t id : std::views::reverse(ids)) delete_file(trial_path(id));
    if (is_report(report_path())) delete_file(report_path());
    if (is_settings(path_of(kSettings))) delete_file(path_of(kSettings));
  });
  settings_ = Config();
  trials_.clear();
}

void TrialStore::set_settings(Config settings) {
  if (!is_first_revision()) settings.set("revision", kRevision);
  write_versioned(path_of(kSettings), settings);
  settings_ = Config::parse(settings.dump(true));
}

void TrialStore::add(const Trial& trial) {
  require_room_for(trial);
  write_versioned(trial_path(trial.id), trial.to_config());
  trials_.push_back(trial);
}

void TrialStore::require_room_for(const Trial& trial) const {
  job::on_first_rank("looking over the tuner's directory", [&] {
    const std::string record = trial_path(trial.id);
    if (is_versioned_with(record, "id", trial.id) || read_versioned(path_of(kSettings)) != settings_) {
      fail<FileError>("Another search is running in '{}'. Wait for it, or name another directory.", directory_);
    }
    if (is_taken(record)) refuse_to_replace(record);
    for (const std::string& path : {best_path(trial), checkpoint_path(trial)}) {
      if (is_taken(path) && !is_own_model(path, trial.id)) refuse_to_replace(path);
    }
  });
}

void TrialStore::require_current(const Trial& trial) const {
  const Config stored = is_taken(trial_path(trial.id)) ? read_versioned(trial_path(trial.id)) : Config();
  const Config known = trial.to_config();
  if (std::ranges::all_of(std::array{"score", "seed", "values"},
                          [&](const char* key) { return stored[key] == known[key]; }))
    return;
  fail<FileError>(
      "'{}' no longer holds this tuner's trial {}. Make a new tuner to read what it holds, or search again.",
      directory_, trial.name());
}

std::string TrialStore::best_path(const Trial& trial) const {
  return path_of(sprint("{}/{}{}", kModels, trial.name(), kBestEnding));
}

std::string TrialStore::checkpoint_path(const Trial& trial) const {
  return path_of(sprint("{}/{}{}", kModels, trial.name(), kCheckpointEnding));
}

std::string TrialStore::report_path() const { return path_of(kReport); }

void TrialStore::write_report(const std::string& page) const {
  job::on_first_rank("writing the tuner's report", [&] {
    if (is_taken(report_path()) && !is_report(report_path())) refuse_to_replace(report_path());
    write_file(report_path(), page);
  });
}

void TrialStore::keep_only(const std::set<std::string>& models) const {
  job::on_first_rank(kTidying, [&] {
    for (const fs::path& path : files_in(kModels)) {
      const std::optional<int64_t> id = trial_of_model(path);
      // Write protection is a way to keep a model.
      if (id && !models.contains(path) && !is_write_protected(path) && is_own_model(path, *id)) delete_file(path);
    }
    remove_abandoned_drafts(best_path({}));
    remove_abandoned_drafts(trial_path(0));
  });
}

std::string TrialStore::path_of(const std::string& name) const { return fs::path(directory_) / name; }

std::string TrialStore::trial_path(int64_t id) const {
  return path_of(sprint("{}/{}.json", kTrials, Trial{.id = id}.name()));
}

std::vector<fs::path> TrialStore::files_in(const char* folder) const {
  std::error_code ignored;
  return {fs::directory_iterator(path_of(folder), ignored), fs::directory_iterator()};
}

std::set<int64_t> TrialStore::stored_ids() const {
  std::set<int64_t> ids;
  for (const fs::path& path : files_in(kTrials)) {
    const std::optional<int64_t> id = trial_in_name(path, ".json");
    if (id && is_versioned_with(path, "id", *id)) ids.insert(*id);
  }
  return ids;
}

bool TrialStore::is_own_model(const fs::path& path, int64_t id) const {
  const std::optional<Config> notes = checkpoint_notes(path);
  if (!notes || !notes->is_null()) return notes == model_mark(id);
  // From the disk, because a search that starts over doesn't read the old one.
  const bool has_no_marks = is_settings(path_of(kSettings)) && !is_versioned_with(path_of(kSettings), "revision");
  return has_no_marks && (id < planned_trials_ || is_taken(trial_path(id)));
}

}  // namespace tahr
