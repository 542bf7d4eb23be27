#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tahr/tune/trial.h"

namespace tahr {

/// A search's folder. A trial counts once its JSON file is there, and that is written after its models, so a kill at
/// any moment loses only the trial in progress. It never deletes or replaces a file that a search didn't write.
class TrialStore {
 public:
  explicit TrialStore(std::string directory);

  /// Creates the folder, and keeps other searches out of it while the result lives or until the process ends. It first
  /// throws if someone else's file has a name that a search of so many trials needs.
  [[nodiscard]] std::shared_ptr<void> claim(int64_t planned_trials);

  /// Takes in what the folder holds now. A folder that isn't there holds nothing.
  void read();

  /// Deletes the store's own files.
  void clear();

  /// What the search was started with; null if it hasn't been.
  const Config& settings() const { return settings_; }
  void set_settings(Config settings);

  /// Whether the search began before its settings had a "revision". Its models carry no mark, its rehearsal ran the
  /// trainer to the end, and its scores all come from the epochs' logs.
  bool is_first_revision() const { return !settings_.is_null() && !settings_.contains("revision"); }

  const std::vector<Trial>& trials() const { return trials_; }
  void add(const Trial& trial);

  /// Throws if someone else has taken the names of the trial that comes next, or has started another search here.
  void require_room_for(const Trial& trial) const;

  /// Throws if the folder has stopped holding this trial since it was read.
  void require_current(const Trial& trial) const;

  /// The model at the trial's best epoch, and all that is needed to go on from its last.
  std::string best_path(const Trial& trial) const;
  std::string checkpoint_path(const Trial& trial) const;

  std::string report_path() const;
  void write_report(const std::string& page) const;

  /// Deletes the store's other models, and any file that a killed process left half written.
  void keep_only(const std::set<std::string>& models) const;

  const std::string& directory() const { return directory_; }

 private:
  std::string path_of(const std::string& name) const;
  std::string trial_path(int64_t id) const;
  std::vector<std::filesystem::path> files_in(const char* folder) const;

  /// The trials whose files are there, in order.
  std::set<int64_t> stored_ids() const;
  bool is_own_model(const std::filesystem::path& path, int64_t id) const;
  void require_free_names() const;

  std::string directory_;
  int64_t planned_trials_ = 0;
  Config settings_;
  std::vector<Trial> trials_;
};

}  // namespace tahr
