#include "tahr/data/table_dialect.h"

#include <cctype>
#include <map>

#include "tahr/core/display.h"
#include "tahr/data/numbers.h"

namespace tahr {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

bool is_utf16(std::string_view text) { return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"); }

/// The records of one size among the first few.
struct Alike {
  size_t cells = 0;
  size_t records = 0;
  size_t numbers = 0;

  double share_of_numbers() const { return static_cast<double>(numbers) / static_cast<double>(cells * records); }
};

size_t numbers_in(const Records& record) {
  return std::ranges::count_if(record.cells(), [](const Cell& cell) { return is_number(cell.text); });
}

template <class Measure>
Alike most_alike(Records records, Measure measure) {
  std::map<size_t, Alike> by_size;
  for (int i = 0; i < kSampledRecords && records.next(); ++i) {
    Alike& alike = by_size[measure(records)];
    alike = {measure(records), alike.records + 1, alike.numbers + numbers_in(records)};
  }
  Alike usual;
  for (const auto& [size, alike] : by_size) {
    if (alike.cells * alike.records >= usual.cells * usual.records) usual = alike;
  }
  return usual;
}

Alike split_by(std::string_view text, char separator, bool quotes) {
  const Alike alike =
      most_alike({text, separator, quotes}, [](const Records& record) { return record.cells().size(); });
  return alike.cells > 1 ? alike : Alike();
}

/// Lines of prose have spaces too. So it takes rows of numbers, or else lines that are all alike and hold some.
bool has_blanks_between_cells(std::string_view text) {
  const Alike alike = split_by(text, Records::kBlanks, true);
  size_t count = 0;
  for (Records records(text, Records::kBlanks); count < kSampledRecords && records.next();) ++count;
  if (alike.records == 0 || alike.numbers == 0) return false;
  const size_t below_header = alike.records - 1;
  return (alike.records == count && alike.numbers >= below_header) ||
         (2 * alike.records > count && alike.numbers >= alike.cells * below_header);
}

/// The one that splits the most records alike, and of those the one that leaves the most numbers.
char find_separator(const FileBytes& file, std::string_view text, const TableOptions& options) {
  const bool quotes = options.quotes.value_or(true);
  char best = Records::kNoSeparator;
  char rival = 0;
  Alike most;
  for (const char separator : {'\t', ';', '|', ','}) {
    // Between commas, decimal commas would be in quotes.
    if (separator == ',' && parse_decimal_mark(options.decimal) == ',' && text.find('"') == text.npos) continue;
    Alike alike = split_by(text, separator, quotes);
    if (separator == '\t' && !options.quotes)
      alike = std::ranges::max(alike, split_by(text, '\t', false), {}, &Alike::records);
    if (alike.records == 0 || alike.records < most.records) continue;
    if (alike.records == most.records) {
      if (best == '\t' || alike.share_of_numbers() < most.share_of_numbers()) continue;
      if (alike.share_of_numbers() == most.share_of_numbers()) {
        rival = separator;
        continue;
      }
    }
    best = separator;
    most = alike;
    rival = 0;
  }
  if (rival != 0) {
    file.refuse("its cells could be separated by {} or by {}. Say which with --separator", separator_name(best),
                separator_name(rival));
  }
  if (best == Records::kNoSeparator && has_blanks_between_cells(text)) return Records::kBlanks;
  return best;
}

char given_separator(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name == "space") return Records::kBlanks;
  if (name == "none") return Records::kNoSeparator;
  const bool is_sign = name.size() == 1 && std::ispunct(static_cast<unsigned char>(name[0])) != 0 && name != "\"";
  if (!is_sign && name != " " && name != "\t") {
    fail("Expected a sign such as ',' or ';', or 'tab', 'space' or 'none', as the separator, and got '{}'.",
         printable(name));
  }
  return name[0];
}

bool is_rectangular(Records records, size_t width) {
  while (records.next()) {
    if (records.cells().size() != width) return false;
  }
  return true;
}

/// Many programs that separate by tabs never enclose a cell, and then a text may start with a quote.
bool tabs_have_quotes(const FileBytes& file, std::string_view text, int64_t first_line) {
  if (text.find('"') == text.npos) return true;
  int64_t spanning = 0;
  bool is_faulty = false;
  for (Records records(text, '\t', true, first_line); !is_faulty && records.next();) {
    is_faulty = !records.fault().empty();
    if (spanning == 0 && records.spans_lines()) spanning = records.line();
  }
  if (!is_faulty && spanning == 0) return true;
  const size_t width = split_by(text, '\t', false).cells;
  Records plain(text, '\t', false);
  // Titles are narrower than the table.
  while (plain.next() && plain.cells().size() < width) continue;
  if (!is_rectangular(plain, width)) return true;
  if (is_faulty) return false;
  file.refuse(
      "line {} opens a quote that a later line closes, and yet each line has all its cells. Give --quotes if those "
      "lines are one row, or --no-quotes if the quotes are plain text",
      spanning);
}

void drop_line(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
}

}  // namespace

bool is_text(const FileBytes& file) {
  const std::string_view start = file.text().substr(0, 1024);
  const auto controls = std::ranges::count_if(start, [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; });
  return is_utf16(start) || controls * 20 <= std::ssize(start);
}

TableText split_table(const FileBytes& file, const TableOptions& options) {
  std::string_view text = file.text();
  if (is_utf16(text)) file.refuse("its text is in UTF-16. Save it as CSV in UTF-8");
  if (text.starts_with(kUtf8Mark)) text.remove_prefix(kUtf8Mark.size());
  int64_t line = 1;
  std::optional<char> separator;
  if (text.starts_with("sep=") && text.find_first_of("\r\n") == 5) {
    separator = text[4];
    drop_line(text);
    ++line;
  }
  std::string_view comment;
  for (; text.starts_with("# "); ++line) {
    comment = text.substr(2);
    drop_line(text);
  }
  if (!options.separator.empty()) separator = given_separator(options.separator);
  if (!separator) separator = find_separator(file, text, options);
  const bool quotes = options.quotes ? *options.quotes : separator != '\t' || tabs_have_quotes(file, text, line);
  TableText split{{text, *separator, quotes, line}};
  if (!comment.empty()) split.from_comment.emplace(comment, *separator, quotes, line - 1);
  return split;
}

size_t usual_extent(const Records& records) {
  return most_alike(records, [](const Records& record) { return record.extent(); }).cells;
}

std::string separator_name(char separator) {
  static const std::map<char, const char*> kNames{
      {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {Records::kBlanks, "spaces"}};
  return kNames.contains(separator) ? kNames.at(separator) : sprint("'{}'", printable({&separator, 1}));
}

}  // namespace tahr
