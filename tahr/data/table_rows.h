#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/data/decimal_mark.h"
#include "tahr/data/table_layout.h"

namespace tahr {

/// A table's names and rows, once it is settled whether it has a header. Making it checks that each row is whole.
class TableRows {
 public:
  TableRows(const FileBytes& file, const TableLayout& layout, bool has_header);

  /// Calls `visit` with the record of each row, which may lack empty cells at its end. Empty lines are no rows, unless
  /// the table has one column; and neither are lines of bare separators below the last row.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Records row = start_; row.next_even_if_empty() && row.line() <= last_line_;) {
      if (row.extent() > 0 || row.cells().size() > 1 || names.size() == 1) visit(row);
    }
  }

  static Cell cell(const Records& row, size_t column) { return column < row.extent() ? row.cells()[column] : Cell(); }

  /// Throws if a row such as "Total" adds up the rows above it.
  void refuse_totals(const FileBytes& file, char decimal_mark) const;

  struct Column {
    bool has_values = false;
    MarkEvidence marks;
  };

  const bool has_header;
  /// "#1", "#2" and so on if there is no header. A column may have an empty name.
  std::vector<std::string> names;
  std::vector<Column> columns;
  int64_t count = 0;
  /// Lines of bare separators below the last row.
  int64_t empty_at_end = 0;

 private:
  Records start_;
  int64_t last_line_ = 0;
  /// How many rows start with a word such as "Total".
  int64_t summary_count_ = 0;
};

}  // namespace tahr
