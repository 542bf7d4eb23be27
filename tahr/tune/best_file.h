#pragma once

#include <string>

#include "tahr/nn/model.h"

namespace tahr {

/// The best.keras that `tahr tune` leaves in a search's folder. The user may have put another file there, or changed
/// this one since, so best.json notes its checksum.
class BestFile {
 public:
  /// Throws if the file there isn't one that a search left.
  explicit BestFile(std::string directory);

  void replace_with(const Model& model) const;

  const std::string& path() const { return path_; }

 private:
  void require_own() const;
  bool is_a_stored_model() const;
  void note_checksum() const;

  std::string directory_;
  std::string path_;
  std::string note_;
};

}  // namespace tahr
