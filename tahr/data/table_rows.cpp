#include "tahr/data/table_rows.h"

#include <cmath>

#include "tahr/data/numbers.h"

namespace tahr {
namespace {

constexpr std::string_view kSummaryWords[] = {"total", "totals", "grand total", "subtotal", "sum",   "average",
                                              "mean",  "summe",  "gesamt",      "totale",   "totaal"};

/// The record's first cell that has anything in it, if that is a word such as "Total".
std::string_view summary_word(const Records& record) {
  std::string_view text = std::ranges::find_if(record.cells().begin(), record.cells().end() - 1, [](const Cell& cell) {
                            return !cell.text.empty();
                          })->text;
  if (text.ends_with(':')) text.remove_suffix(1);
  return text.size() < 16 && std::ranges::count(kSummaryWords, lowercase(text)) > 0 ? text : std::string_view();
}

/// Allows for rounding.
bool is_about(double written, double exact) {
  return exact != 0 &&
         std::abs(written - exact) <= 0.005 * std::abs(exact) + (written == std::round(written) ? 0 : 0.05);
}

void require_whole(const FileBytes& file, const TableLayout& layout, const Records& row, size_t width) {
  if (!row.fault().empty()) file.refuse("line {} {}", row.line(), row.fault());
  const bool is_short = row.cells().size() < width;
  if (row.extent() == 0 || (!is_short && row.extent() <= width)) return;
  if (row.line() < layout.first.line()) {
    file.refuse(
        "line {} has fewer cells than line {}, so it is neither a header nor a whole row. Delete it, or give each "
        "column "
        "a name there. If the {} don't separate cells, give --separator{}",
        row.line(), layout.first.line(), separator_name(row.separator()),
        row.separator() == ',' ? ", or --decimal comma if they are decimal marks" : "");
  }
  file.refuse(
      "line {}, which starts with '{}', has {}, and line {} has {}. {}. If the {} don't separate cells, give "
      "--separator",
      row.line(), shown_cell(row.cells().front().text), count_of(is_short ? row.cells().size() : row.extent(), "cell"),
      layout.first.line(), width,
      is_short ? "Fill it in, or delete it if it isn't a row of the table"
               : "Put quotes around any cell that holds the separator",
      separator_name(row.separator()));
}

}  // namespace

TableRows::TableRows(const FileBytes& file, const TableLayout& layout, bool has_header)
    : has_header(has_header), start_(has_header ? layout.first : layout.start) {
  for (size_t i = 0; i < (has_header ? layout.first.extent() : layout.width); ++i) {
    names.push_back(has_header ? layout.first.cells()[i].unescaped() : sprint("#{}", i + 1));
  }
  columns.resize(names.size());
  int64_t empty_rows = 0;
  for (Records row = start_; row.next_even_if_empty();) {
    require_whole(file, layout, row, names.size());
    if (row.extent() == 0) {
      empty_at_end += row.cells().size() > 1 ? 1 : 0;
      empty_rows += row.cells().size() > 1 || names.size() == 1 ? 1 : 0;
      continue;
    }
    count += 1 + empty_rows;
    empty_rows = empty_at_end = 0;
    last_line_ = row.line();
    for (size_t i = 0; i < row.extent(); ++i) {
      columns[i].has_values |= !row.cells()[i].text.empty();
      columns[i].marks.note(row.cells()[i].text, row.line());
    }
    summary_count_ += summary_word(row).empty() ? 0 : 1;
  }
  if (count == 0) file.refuse("it has a header on line {}, and no rows below it", layout.first.line());
}

void TableRows::refuse_totals(const FileBytes& file, char decimal_mark) const {
  if (summary_count_ == 0) return;
  std::vector<double> sums(names.size());
  int64_t above = 0;
  for_each([&](const Records& row) {
    const std::string_view word = summary_word(row);
    const bool is_last = row.line() == last_line_;
    const bool is_mean = lowercase(word) == "average" || lowercase(word) == "mean";
    // "Average" is also a usual grade, so it takes more to be sure of it.
    const bool may_be_mean = is_last && summary_count_ == 1;
    int numbers = 0;
    int matches = 0;
    for (size_t i = 0; i < row.extent(); ++i) {
      const std::optional<double> value = parse_number(row.cells()[i].text, decimal_mark);
      if (!value) continue;
      ++numbers;
      if (!word.empty() && above > 1) {
        const bool is_their_mean = may_be_mean && is_about(*value, sums[i] / static_cast<double>(above));
        matches += is_their_mean || (!is_mean && is_about(*value, sums[i])) ? 1 : 0;
      }
      sums[i] += *value;
    }
    ++above;
    if (matches == 0 || 2 * matches < numbers) return;
    file.refuse("the row with {} sums up those above it. Delete it, or if it is data, move it to the top",
                Sighting{row.line(), word});
  });
}

}  // namespace tahr
