#include "tahr/data/table_layout.h"

#include <cctype>
#include <cmath>

#include "tahr/data/numbers.h"

namespace tahr {
namespace {

/// Unlike "5kg" or "$5", which may be numbers that are badly written.
bool is_name(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; };
  return std::ranges::any_of(text, is_letter) && text.find_first_of("0123456789") > 0;
}

std::optional<double> whole_number(std::string_view text) {
  return text.find_first_not_of("0123456789") == text.npos ? parse_number(text, '.') : std::nullopt;
}

bool is_year(std::string_view text) { return std::abs(whole_number(text).value_or(0) - 2000) <= 100; }

/// A cell of the first line, and what lies below it.
struct Head {
  std::string_view text;
  int numbers = 0;
  int words = 0;
  bool has_fraction = false;
  bool has_year = false;
  bool has_zero_or_one = false;

  void note(std::string_view below) {
    if (!is_number(below)) {
      words += is_missing_value(below) ? 0 : 1;
      return;
    }
    ++numbers;
    has_fraction |= below.find_first_of(".,") != below.npos;
    has_year |= is_year(below);
    has_zero_or_one |= below == "0" || below == "1";
  }
};

std::vector<Head> heads_of(Records records) {
  std::vector<Head> heads;
  for (size_t i = 0; i < records.extent(); ++i) heads.push_back({records.cells()[i].text});
  for (int row = 0; row < kSampledRecords && records.next(); ++row) {
    for (size_t i = 0; i < std::min(heads.size(), records.extent()); ++i) heads[i].note(records.cells()[i].text);
  }
  return heads;
}

/// "0,1,2" is what pandas writes above columns that have no names. "0" and "0,1" are also labels, if more follow.
bool counts_from_zero(std::span<const Head> heads) {
  const bool has_index = heads.size() > 1 && heads.front().text.empty();
  heads = heads.subspan(has_index ? 1 : 0);
  for (size_t i = 0; i < heads.size(); ++i) {
    if (heads[i].text != std::to_string(i)) return false;
  }
  const auto is_unlike_labels = [](const Head& head) {
    return head.has_fraction || (!head.has_zero_or_one && head.numbers + head.words > 0);
  };
  return has_index || heads.size() > 2 || std::ranges::any_of(heads, is_unlike_labels);
}

/// Years above other numbers, or whole numbers at even steps above fractions.
bool is_scale(const std::vector<Head>& heads) {
  std::vector<double> marks;
  bool are_years = heads.size() > 1;
  bool is_even = true;
  for (const Head& head : heads) {
    if (!is_number(head.text)) continue;
    if (!whole_number(head.text) || head.numbers == 0) return false;
    marks.push_back(*whole_number(head.text));
    are_years = are_years && is_year(head.text) && !head.has_year;
    is_even =
        is_even && head.has_fraction && (marks.size() < 2 || marks.back() - marks.rbegin()[1] == marks[1] - marks[0]);
  }
  return are_years || (is_even && marks.size() > 2 && marks[1] > marks[0]);
}

FirstLine judge(const Records& first) {
  const std::vector<Head> heads = heads_of(first);
  if (counts_from_zero(heads)) return FirstLine::Doubtful;
  bool has_name = false;
  bool has_number = false;
  bool has_neither = false;
  bool has_text = false;
  for (const Head& head : heads) {
    if (is_missing_value(head.text)) continue;
    if (is_number(head.text)) {
      has_number |= head.numbers >= head.words;
    } else {
      has_text = true;
      if (head.numbers > 0 && head.numbers >= head.words) (is_name(head.text) ? has_name : has_neither) = true;
    }
  }
  if (has_name) return has_number ? FirstLine::Doubtful : FirstLine::Header;
  if (has_number) return is_scale(heads) ? FirstLine::Doubtful : FirstLine::Data;
  return has_neither ? FirstLine::Doubtful : has_text ? FirstLine::Words : FirstLine::Data;
}

/// A column at the end may be empty in most rows.
size_t widest_within(Records records, size_t most) {
  size_t widest = 0;
  for (int row = 0; row < kSampledRecords && records.next(); ++row) widest = std::max(widest, records.extent());
  return std::min(widest, most);
}

}  // namespace

TableLayout::TableLayout(const FileBytes& file, const TableOptions& options)
    : TableLayout(file, split_table(file, options), options) {}

TableLayout::TableLayout(const FileBytes& file, const TableText& text, const TableOptions& options)
    : start(text.records), first(start) {
  const size_t usual = usual_extent(start);
  // Titles and notes above the table are narrower than it is.
  while (true) {
    if (!first.next()) file.refuse("it is empty");
    if (!first.fault().empty()) file.refuse("line {} {}", first.line(), first.fault());
    if (first.extent() >= usual) break;
    if (title == 0) title = first.line();
  }
  first_line = judge(first);
  width = widest_within(start, first.cells().size());

  if (!text.from_comment || title > 0 || first_line == FirstLine::Header) return;
  Records comment = *text.from_comment;
  if (!comment.next() || !comment.fault().empty() || comment.extent() != width) return;
  const FirstLine commented = judge(comment);
  if (commented == FirstLine::Data) return;
  // Among texts, a row or a name may well start with "# ".
  if (commented == FirstLine::Words) {
    file.refuse(
        "line {} starts with '# ' and has as many cells as the rows, so it could be a comment or a part of the table. "
        "Delete it, or else put its first cell in quotes",
        comment.line());
  }
  if (options.header == false) return;
  first = comment;
  first_line = commented;
}

}  // namespace tahr
