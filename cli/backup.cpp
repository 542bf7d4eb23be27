#include "cli/backup.h"

#include <unistd.h>

#include "cli/inputs.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/text.h"
#include "tahr/train/checkpoint_callbacks.h"

namespace tahr::cli {
namespace {

constexpr double kDefaultBackupSeconds = 300;

void exit_on_signal(int /*signal*/) {
  constexpr std::string_view kMessage = "tahr: Stopped by a signal. Run the same command to go on.\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

BackupAndRestoreOptions backup_options(const Options& options) {
  BackupAndRestoreOptions backup{.delete_checkpoint = false, .save_seconds = options.backup_seconds};
  if (options.backup_steps) backup.save_freq = *options.backup_steps;
  if (!options.backup_steps && !options.backup_seconds) backup.save_seconds = kDefaultBackupSeconds;
  return backup;
}

}  // namespace

FitBackup::FitBackup(const Options& options)
    : folder_(options.backup), callback_(BackupAndRestore(folder_, backup_options(options))) {
  const std::string backup = BackupAndRestore::path_in(folder_);
  const std::string& out = options.out.front();
  for (const std::string& path : {options.model, out}) {
    if (resolved_path(path) != resolved_path(backup)) continue;
    fail("'{}' is the backup itself, which fit finds alone and removes at the end. Name another file or folder.", path);
  }
  make_folder_of(backup);
  struct sigaction action{};
  action.sa_handler = exit_on_signal;
  sigfillset(&action.sa_mask);
  for (const int signal : {SIGTERM, SIGINT}) {
    struct sigaction outer{};
    sigaction(signal, nullptr, &outer);
    outer_actions_.emplace_back(signal, outer);
    if (outer.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

FitBackup::~FitBackup() {
  for (const auto& [signal, outer] : outer_actions_) sigaction(signal, &outer, nullptr);
}

void FitBackup::remove() const { remove_backup(folder_); }

}  // namespace tahr::cli
