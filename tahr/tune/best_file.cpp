#include "tahr/tune/best_file.h"

#include "tahr/core/job.h"
#include "tahr/data/batch.h"
#include "tahr/data/file_bytes.h"
#include "tahr/formats/saving.h"
#include "tahr/tune/own_files.h"
#include "tahr/tune/store.h"

namespace tahr {
namespace {

constexpr const char* kChecksumKey = "best_checksum";

std::string checksum_of_file(const std::string& path) {
  const auto file = std::make_shared<FileBytes>(FileBytes::open(path));
  const std::string_view bytes = file->text();
  auto* start = reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data()));
  return checksum_of({Array::view({std::ssize(bytes)}, DType::UInt8, start, file)});
}

}  // namespace

BestFile::BestFile(std::string directory)
    : directory_(std::move(directory)),
      path_(std::filesystem::path(directory_) / "best.keras"),
      note_(std::filesystem::path(directory_) / "best.json") {
  require_own();
  // Now, because the search may delete the model that the file was recognized by.
  if (job::highest("looking for the best model", is_taken(path_) && !is_taken(note_)) != 0) note_checksum();
}

void BestFile::replace_with(const Model& model) const {
  require_own();
  // After a kill between these steps, the file is known by its weights.
  job::on_first_rank("replacing the best model", [&] {
    std::error_code ignored;
    std::filesystem::remove(note_, ignored);
  });
  try {
    save_model(model, path_);
  } catch (const Error&) {
    if (is_taken(path_)) note_checksum();
    throw;
  }
  note_checksum();
}

void BestFile::require_own() const {
  const bool has_note = is_taken(note_);
  if (has_note && !is_versioned_with(note_, kChecksumKey)) refuse_to_replace(note_);
  if (!is_taken(path_)) return;
  if (has_note ? !is_versioned_with(note_, kChecksumKey, checksum_of_file(path_)) : !is_a_stored_model())
    refuse_to_replace(path_);
}

bool BestFile::is_a_stored_model() const {
  try {
    TrialStore store(directory_);
    store.read();
    if (store.trials().empty()) return false;
    const Arrays weights = load_model(path_).get_weights();
    return std::ranges::any_of(store.trials(), [&](const Trial& trial) {
      return is_taken(store.best_path(trial)) && load_model(store.best_path(trial)).get_weights() == weights;
    });
  } catch (const InputError&) {
    return false;
  }
}

void BestFile::note_checksum() const {
  job::on_first_rank("noting the best model",
                     [&] { write_versioned(note_, Config::dict({{kChecksumKey, checksum_of_file(path_)}})); });
}

}  // namespace tahr
