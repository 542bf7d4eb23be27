#pragma once

#include "tahr/data/table_dialect.h"

namespace tahr {

/// What a table's first line is, to judge by the lines below it.
enum class FirstLine : uint8_t {
  /// Names above columns of numbers.
  Header,
  /// Numbers above numbers.
  Data,
  /// There are signs of both, or it is a run such as 0,1,2 or 2019,2020.
  Doubtful,
  /// Text above text, which tells nothing.
  Words
};

/// Where a table lies in its file.
struct TableLayout {
  TableLayout(const FileBytes& file, const TableOptions& options);

  /// Without a header, its next record is the first row.
  Records start;
  /// On the first record that is as wide as the table. With a header, its next record is the first row.
  Records first;
  FirstLine first_line = FirstLine::Words;
  /// The columns that a table without a header has.
  size_t width = 0;
  /// The first line above `first` that isn't a comment; 0 if there is none.
  int64_t title = 0;

 private:
  TableLayout(const FileBytes& file, const TableText& text, const TableOptions& options);
};

}  // namespace tahr
