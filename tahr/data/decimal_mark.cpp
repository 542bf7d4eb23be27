#include "tahr/data/decimal_mark.h"

#include "tahr/core/display.h"
#include "tahr/data/numbers.h"

namespace tahr {
namespace {

void keep_first(Sighting& kept, const Sighting& seen) {
  if (!kept) kept = seen;
}

}  // namespace

std::string shown_cell(std::string_view text) { return printable(sprint("{:.60}", text)); }

void MarkEvidence::note(std::string_view text, int64_t line) {
  const bool has_comma = text.find(',') != std::string_view::npos;
  if (!has_comma && (point_ || text.find('.') == std::string_view::npos)) return;
  const bool with_point = parse_number(text, '.').has_value();
  const bool with_comma = parse_number(text, ',').has_value();
  if (with_point && with_comma) {
    keep_first(has_comma ? open_comma_ : open_point_, {line, text});
  } else if (with_point || with_comma) {
    keep_first(with_point ? point_ : comma_, {line, text});
    groups_by_points_ |= with_comma && text.find('.') != std::string_view::npos;
  }
}

void MarkEvidence::merge(const MarkEvidence& other) {
  keep_first(point_, other.point_);
  keep_first(comma_, other.comma_);
  keep_first(open_point_, other.open_point_);
  keep_first(open_comma_, other.open_comma_);
  groups_by_points_ |= other.groups_by_points_;
}

char MarkEvidence::mark(const FileBytes& file, char separator) const {
  if (point_ && comma_) {
    file.refuse("it has a decimal point in {}, and a decimal comma in {}. Use one mark throughout", point_, comma_);
  }
  if (point_) return '.';
  if (comma_ && (!open_point_ || groups_by_points_)) return ',';
  // Files with semicolons mostly come from places where a point stands between thousands.
  if (!comma_ && !open_comma_ && (!open_point_ || separator != ';')) return '.';
  file.refuse(
      "{} could have a decimal mark or a thousands separator. Name the decimal mark, with --decimal point or --decimal "
      "comma",
      comma_ || !open_comma_ ? open_point_ : open_comma_);
}

}  // namespace tahr
