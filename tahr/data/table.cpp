#include "tahr/data/table.h"

#include <charconv>
#include <cstdio>
#include <numeric>

#include "tahr/core/atomic_file.h"
#include "tahr/core/display.h"
#include "tahr/core/job.h"
#include "tahr/data/numbers.h"
#include "tahr/data/table_rows.h"
#include "tahr/data/unicode.h"

namespace tahr {
namespace {

using Positions = std::vector<size_t>;
using Names = std::vector<std::string>;

Positions from_to(size_t first, size_t last) {
  Positions positions(last - first + 1);
  std::iota(positions.begin(), positions.end(), first);
  return positions;
}

/// 0 for "#1".
std::optional<size_t> numbered_column(std::string_view item) {
  size_t number = 0;
  if (!item.starts_with('#') || std::from_chars(item.begin() + 1, item.end(), number).ptr != item.end()) return {};
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

bool has_cell(const Records& record, std::string_view name) {
  const std::string wanted = unicode::folded(name);
  return std::ranges::any_of(record.cells(), [&](const Cell& cell) { return unicode::folded(cell.text) == wanted; });
}

std::string abridged(Names names) {
  constexpr size_t kMostShown = 24;
  if (names.size() > kMostShown) {
    names.erase(names.begin() + kMostShown - 2, names.end() - 2);
    names[kMostShown - 2] = "...";
  }
  std::ranges::transform(names, names.begin(), shown_cell);
  return join(names);
}

}  // namespace

class Table::Contents {
 public:
  Contents(const FileBytes& bytes, const TableOptions& given)
      : file(bytes),
        options(given),
        layout(bytes, given),
        rows(bytes, layout, given.header.value_or(layout.first_line != FirstLine::Data)) {
    parse_decimal_mark(options.decimal);
    // R leaves the column of row names without a name. Its header would pass for a title, and a row for the header.
    if (rows.has_header && layout.title > 0 && layout.first_line == FirstLine::Data) {
      file.refuse("line {} has fewer cells than line {}, which holds data. Give each column a name in the header",
                  layout.title, layout.first.line());
    }
  }

  bool is_unsure() const {
    return !options.header && (layout.first_line == FirstLine::Doubtful || layout.first_line == FirstLine::Words);
  }

  /// Whether the first line looked like data, as "name,10,25" does, and `items` show that it isn't.
  bool is_header_after_all(const Names& items) const {
    if (options.header || rows.has_header) return false;
    const auto is_word = [](const Cell& cell) { return !is_missing_value(cell.text) && !is_number(cell.text); };
    const auto names_a_cell = [&](const std::string& item) {
      return has_cell(layout.first, item.substr(0, item.find("..")));
    };
    return std::ranges::any_of(layout.first.cells(), is_word) && std::ranges::any_of(items, names_a_cell);
  }

  std::optional<size_t> find(std::string_view name) const {
    if (const std::optional<size_t> found = find_name(name)) return found;
    const std::optional<size_t> numbered = numbered_column(name);
    return numbered < rows.names.size() ? numbered : std::nullopt;
  }

  Array numbers(const Names& items) const {
    const Positions chosen = select(items);
    MarkEvidence marks;
    for (const size_t i : chosen) marks.merge(rows.columns[i].marks);
    const std::optional<char> given = parse_decimal_mark(options.decimal);
    const char mark = given ? *given : marks.mark(file, separator());
    rows.refuse_totals(file, mark);
    // Elsewhere, a space between digits may be what separates the cells.
    const bool groups_by_spaces =
        !options.separator.empty() || (separator() != ',' && separator() != Records::kNoSeparator);
    Array result = Array::empty({rows.count, std::ssize(chosen)}, DType::Float64);
    double* const first = result.data<double>();
    double* next = first;
    rows.for_each([&](const Records& row) {
      for (const size_t i : chosen) {
        const Cell cell = TableRows::cell(row, i);
        const std::optional<double> value = parse_number(cell.text, mark);
        if (!value) refuse_cell(row, i, next - first < std::ssize(chosen));
        if (!groups_by_spaces && !cell.quoted && cell.text.find(' ') != std::string_view::npos) {
          file.refuse(
              "{} could be one number or several. Say what separates the cells with --separator, or that nothing does "
              "with --separator none",
              Sighting{row.line(), cell.text});
        }
        *next++ = *value;
      }
    });
    say_how(chosen, marks.has_marks() ? mark : '\0');
    return result;
  }

  Texts texts(const Names& columns) const {
    Positions chosen;
    for (const std::string& name : columns) chosen.push_back(position(name));
    require_sure_of_header(columns, true);
    Texts texts{.columns = std::vector<Names>(chosen.size())};
    rows.for_each([&](const Records& row) {
      texts.lines.push_back(row.line());
      for (size_t i = 0; i < chosen.size(); ++i)
        texts.columns[i].push_back(TableRows::cell(row, chosen[i]).unescaped());
    });
    say_how(chosen, '\0');
    return texts;
  }

  const FileBytes file;
  const TableOptions options;
  const TableLayout layout;
  const TableRows rows;

 private:
  char separator() const { return layout.start.separator(); }

  std::optional<size_t> find_name(std::string_view name) const {
    const std::string folded = unicode::folded(name);
    for (const bool any_case : {false, true}) {
      Positions found;
      for (size_t i = 0; i < rows.names.size(); ++i) {
        if (any_case ? unicode::folded(rows.names[i]) == folded : rows.names[i] == name) found.push_back(i);
      }
      if (found.size() > 1) {
        file.refuse("its columns {} and {} are both named '{}'. Rename one, or choose #{} or #{}", found[0] + 1,
                    found[1] + 1, shown_cell(name), found[0] + 1, found[1] + 1);
      }
      if (!found.empty()) return found.front();
    }
    return std::nullopt;
  }

  size_t position(std::string_view name) const {
    if (const std::optional<size_t> found = find(name)) return *found;
    Records record = layout.start;
    for (int i = 0; i < kSampledRecords && record.next() && !is_number(name); ++i) {
      if (record.line() == layout.first.line() || !has_cell(record, name)) continue;
      if (record.line() > layout.first.line()) {
        file.refuse("the name '{}' is on line {}, and the table starts on line {}. Delete the lines above the header",
                    shown_cell(name), record.line(), layout.first.line());
      }
      file.refuse(
          "the name '{}' is on line {}, which has fewer cells than line {}. If the {} don't separate cells, give "
          "--separator",
          shown_cell(name), record.line(), layout.first.line(), separator_name(separator()));
    }
    if (!rows.has_header) {
      file.refuse("it has no header, and so no column '{}'. Choose among #1 to #{}, or give --header if line {} is one",
                  shown_cell(name), rows.names.size(), layout.first.line());
    }
    file.refuse("it has no column '{}'. Its header, on line {}, has: {}{}", shown_cell(name), layout.first.line(),
                abridged(rows.names), rows.names.size() == 1 ? ". If that is several names, give --separator" : "");
  }

  /// Choosing a column by its name shows that the first line is a header.
  void require_sure_of_header(const Names& items, bool reads_text) const {
    // If no column holds numbers, the message about a cell says more.
    if (!is_unsure() || (!reads_text && layout.first_line == FirstLine::Words)) return;
    const auto is_by_name = [&](std::string_view item) {
      if (item.starts_with('-') && !find_name(item)) item.remove_prefix(1);
      return find_name(item) || !numbered_column(item.substr(0, item.find("..")));
    };
    if (std::ranges::any_of(items, is_by_name)) return;
    file.refuse("line {}, which has {}, could be a header or a row of data. Say which with --header or --no-header",
                layout.first.line(), abridged(rows.names));
  }

  Positions range(std::string_view item) const {
    const size_t dots = item.find("..");
    if (dots == std::string_view::npos || find(item)) return {position(item)};
    const size_t first = position(item.substr(0, dots));
    const size_t last = position(item.substr(dots + 2));
    if (last < first)
      file.refuse("the range '{}' runs backwards: its first column comes after its last", shown_cell(item));
    return from_to(first, last);
  }

  Positions select(const Names& items) const {
    Positions chosen;
    std::vector<bool> left_out(rows.names.size());
    std::vector<bool> asked_for(rows.names.size());
    for (const std::string& item : items) {
      const bool leaves_out = item.starts_with('-') && !find(item);
      for (const size_t i : range(std::string_view(item).substr(leaves_out ? 1 : 0))) {
        (leaves_out ? left_out : asked_for)[i] = true;
        if (!leaves_out) chosen.push_back(i);
      }
    }
    require_sure_of_header(items, false);
    if (chosen.empty()) chosen = from_to(0, rows.names.size() - 1);
    std::erase_if(chosen,
                  [&](size_t i) { return left_out[i] || (rows.names[i].empty() && !rows.columns[i].has_values); });
    for (const size_t i : chosen) {
      if (!rows.names[i].empty() || asked_for[i]) continue;
      file.refuse("its column {} has no name, so it may be a row index. Name it, or leave it out, as in '{}:-#{}'",
                  i + 1, file.name(), i + 1);
    }
    if (chosen.empty()) file.refuse("that choice of columns leaves none");
    return chosen;
  }

  std::string name_of(size_t column) const {
    return rows.names[column].empty() ? sprint("#{}", column + 1) : rows.names[column];
  }

  [[noreturn]] void refuse_cell(const Records& row, size_t column, bool is_first_row) const {
    const std::string_view text = TableRows::cell(row, column).text;
    const std::string name = shown_cell(name_of(column));
    if (is_missing_value(text)) {
      file.refuse("line {} has {} in the column '{}', where a finite number is needed. Fill it in, or delete the row",
                  row.line(), text.empty() ? "nothing" : sprint("'{}'", shown_cell(text)), name);
    }
    const char* advice = "Write it with digits alone, as in -1234.5";
    if (is_number(text)) {
      advice = "It has the other decimal mark: see --decimal";
    } else if (is_first_row && !rows.has_header && options.header) {
      advice = "If that line is a header, leave out --no-header";
    } else if (is_first_row && rows.names.size() == 1) {
      advice = "Keep one header line. If that is several cells, give --separator";
    } else if (is_first_row) {
      advice =
          "If that line holds units or more names, delete it. If the column holds text, leave it out: put a colon, a "
          "minus and its name after the path. If that is several cells, give --separator";
    }
    file.refuse("line {} has '{}' in the column '{}', which isn't a number. {}", row.line(), shown_cell(text), name,
                advice);
  }

  void say_how(const Positions& chosen, char decimal_mark) const {
    if (options.verbose == 0 || job::rank() != 0) return;
    Names names;
    for (const size_t i : chosen) names.push_back(name_of(i));
    Names how{rows.has_header ? sprint("header on line {}", layout.first.line()) : "no header"};
    if (separator() != Records::kNoSeparator) how.push_back("split at " + separator_name(separator()));
    if (!layout.start.reads_quotes()) how.emplace_back("quotes as text");
    if (decimal_mark != '\0') how.emplace_back(decimal_mark == '.' ? "decimal points" : "decimal commas");
    if (rows.empty_at_end > 0) how.push_back(count_of(rows.empty_at_end, "empty row") + " at the end left out");
    const std::string line = sprint("Read {} and {} of {}: {} ({})", count_of(rows.count, "row"),
                                    count_of(chosen.size(), "column"), file.name(), abridged(names), join(how));
    std::fputs((printable(line) + "\n").c_str(), stderr);
  }
};

Table::Table(const FileBytes& file, const TableOptions& options) {
  if (!is_text(file)) file.refuse("it isn't a CSV or TSV file");
  contents_ = std::make_shared<const Contents>(file, options);
}

std::shared_ptr<const Table::Contents> Table::contents_for(const Names& columns) const {
  if (!contents_->is_header_after_all(columns)) return contents_;
  TableOptions options = contents_->options;
  options.header = true;
  return std::make_shared<const Contents>(contents_->file, options);
}

std::optional<bool> Table::has_header() const {
  return contents_->is_unsure() ? std::nullopt : std::optional(contents_->rows.has_header);
}

const Names& Table::column_names() const { return contents_->rows.names; }

int64_t Table::row_count() const { return contents_->rows.count; }

std::optional<size_t> Table::find(std::string_view column) const { return contents_->find(column); }

Array Table::numbers(const Names& columns) const { return contents_for(columns)->numbers(columns); }

Table::Texts Table::texts(const Names& columns) const { return contents_for(columns)->texts(columns); }

Names Table::text(std::string_view column) const { return std::move(texts({std::string(column)}).columns.front()); }

void write_csv(const std::string& path, const Array& array) {
  if (array.rank() == 0 || array.size() == 0) fail("write_csv needs an array with rows, and got {}.", array.shape());
  const int64_t width = array.size() / array.shape()[0];
  std::string text;
  int64_t count = 0;
  const auto add = [&](const std::string& cell) { text.append(cell) += ++count % width == 0 ? '\n' : ','; };
  for (int64_t i = 0; i < width; ++i) add(sprint("y{}", i));
  // Each in the fewest digits that read back as the same number of its type.
  if (array.dtype() == DType::Float32) {
    for (const float value : array.values<float>()) add(sprint("{}", value));
  } else {
    for (const double value : array.to_vector<double>()) add(sprint("{}", value));
  }
  write_file(path, text);
}

}  // namespace tahr
