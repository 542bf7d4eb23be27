#include "tahr/tune/trial_callbacks.h"

#include "tahr/core/error.h"
#include "tahr/core/text.h"

namespace tahr {
namespace {

/// The path of a ModelCheckpoint that keeps only the best model.
std::optional<std::string> best_only_path(const CallbackImpl& callback) {
  const Config attributes = callback.attributes();
  if (attributes["save_best_only"] != Config(true)) return {};
  return attributes["filepath"].as_string();
}

void change_attribute(CallbackImpl& callback, std::string_view name, const Config& value) {
  callback.set_attributes(callback.attributes().set(name, value));
}

}  // namespace

TrialCallbacks::TrialCallbacks(const Callbacks& callbacks) {
  for (const Callback& callback : callbacks) {
    given_.push_back({callback, callback.impl().state(), callback.impl().attributes()});
    if (given_.back().attributes.contains("backup_dir")) refuse_resuming_callback();
  }
}

TrialCallbacks::~TrialCallbacks() {
  try {
    for (const Given& given : given_) renew(given, "");
  } catch (const std::exception&) {
    // Each trial has met the same failure, and reported it.
  }
}

void TrialCallbacks::renew(const Given& given, const std::string& trial_folder) {
  CallbackImpl& callback = given.callback.impl();
  const Config best = best_only_path(callback) ? callback.attributes()["best"] : Config();
  Config attributes = given.attributes;
  if (attributes.contains("log_dir")) attributes.set("log_dir", attributes["log_dir"].as_string() + trial_folder);
  callback.set_attributes(attributes);
  callback.restore(given.state);
  if (!best.is_null()) change_attribute(callback, "best", best);
}

void TrialCallbacks::require_fit_for_side_by_side(bool are_shared) const {
  for (const Given& given : given_) {
    if (given.attributes.contains("filepath") || given.attributes.contains("filename")) {
      fail(
          "Trials side by side would all write the one file of a ModelCheckpoint or a CSVLogger. Leave it out: the "
          "search keeps each trial's history, and the best models.");
    }
  }
  if (are_shared && !given_.empty())
    fail("Trials side by side can't share callbacks. Give search a function that makes them and calls fit.");
}

void TrialCallbacks::prepare(const std::string& folder, const std::vector<Trial>& earlier) {
  for (const Given& given : given_) {
    renew(given, "/" + folder);
    // A search that resumes has new callbacks.
    const std::optional<std::string> path = best_only_path(given.callback.impl());
    if (path && !earlier.empty() && given.callback.impl().attributes()["best"] == given.attributes["best"] &&
        earlier.back().saved_bests[*path].is_number())
      change_attribute(given.callback.impl(), "best", earlier.back().saved_bests[*path]);
  }
}

void TrialCallbacks::note_results(Trial& trial) const {
  for (const Given& given : given_) {
    if (const auto path = best_only_path(given.callback.impl()))
      trial.saved_bests.set(*path, given.callback.impl().attributes()["best"]);
  }
}

void refuse_resuming_callback() {
  fail(
      "BackupAndRestore and ResumeFrom would have one trial go on from another's training. Leave them out: a search "
      "resumes by itself. For a common start, load the weights in the hypermodel.");
}

}  // namespace tahr
