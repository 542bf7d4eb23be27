#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tahr {

struct Cell {
  /// Without its quotes and the spaces around it. A quote inside is still doubled.
  std::string_view text;
  bool quoted = false;

  std::string unescaped() const;
};

/// Splits text into records of cells, as RFC 4180 describes, with any separator and any line ends. It allocates for one
/// record at a time, and copies no text.
class Records {
 public:
  static constexpr size_t kMostCells = 1'000'000;
  /// Any run of spaces and tabs separates two cells.
  static constexpr char kBlanks = ' ';
  /// Each line is one cell: no UTF-8 text holds this byte.
  static constexpr char kNoSeparator = '\xff';

  /// Without `quotes`, a quote is a character like any other.
  Records(std::string_view text, char separator, bool quotes = true, int64_t first_line = 1)
      : rest_(text), separator_(separator), quotes_(quotes), next_line_(first_line) {}

  /// Moves to the next record that has something in it; false at the end.
  bool next();

  /// The same, but it also stops at an empty record.
  bool next_even_if_empty();

  const std::vector<Cell>& cells() const { return cells_; }

  /// The number of cells, less the empty ones at the end.
  size_t extent() const { return extent_; }

  /// Where the record starts, counted from 1.
  int64_t line() const { return line_; }

  /// Whether a quoted cell holds a line break.
  bool spans_lines() const { return next_line_ > line_ + 1; }

  /// What is wrong with the record; empty if nothing is.
  std::string_view fault() const { return fault_; }

  char separator() const { return separator_; }
  bool reads_quotes() const { return quotes_; }

 private:
  Cell read_cell();
  std::string_view take_until_separator();
  bool take_separator();
  void take_spaces();

  std::string_view rest_;
  char separator_;
  bool quotes_;
  int64_t next_line_;
  std::vector<Cell> cells_;
  size_t extent_ = 0;
  int64_t line_ = 0;
  std::string_view fault_;
};

}  // namespace tahr
