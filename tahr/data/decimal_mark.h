#pragma once

#include <string>
#include <string_view>

#include "tahr/data/file_bytes.h"

namespace tahr {

/// A cell as a message shows it: short, and with no control characters.
std::string shown_cell(std::string_view text);

/// A cell that a message may point to.
struct Sighting {
  int64_t line = 0;
  std::string_view text;

  explicit operator bool() const { return line > 0; }
  std::string str() const { return sprint("'{}' on line {}", shown_cell(text), line); }
};

/// What the cells of one or more columns show of their decimal mark.
class MarkEvidence {
 public:
  void note(std::string_view text, int64_t line);
  void merge(const MarkEvidence& other);

  /// '.' or ','. Throws a FileError if a cell could be read in two ways.
  char mark(const FileBytes& file, char separator) const;

  /// Whether any cell has either.
  bool has_marks() const { return point_ || comma_ || open_point_ || open_comma_; }

 private:
  /// "0.5" and "0,5", which are numbers with one mark only.
  Sighting point_;
  Sighting comma_;
  /// "1.234" and "1,234", which are numbers with either.
  Sighting open_point_;
  Sighting open_comma_;
  /// "1.234,5" shows that points do stand between thousands.
  bool groups_by_points_ = false;
};

}  // namespace tahr
