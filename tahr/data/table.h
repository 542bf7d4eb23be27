#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tahr/data/file_bytes.h"
#include "tahr/data/table_options.h"

namespace tahr {

/// A CSV or TSV file, plain or gzipped. Whatever could be read in two ways is a FileError that names the line, and the
/// option that settles it. docs/data.md has the rules.
class Table {
 public:
  explicit Table(const std::string& path, const TableOptions& options = {})
      : Table(FileBytes::open(path).gunzipped(), options) {}
  explicit Table(const FileBytes& file, const TableOptions& options = {});

  /// None if the file doesn't tell. Then choosing a column by its name makes the first line a header, and the next
  /// three take it for one.
  std::optional<bool> has_header() const;

  /// "#1", "#2" and so on if the file has no header.
  const std::vector<std::string>& column_names() const;
  int64_t row_count() const;

  /// Of a name in any letter case, or of "#1", "#2" and so on; none if there is no such column.
  std::optional<size_t> find(std::string_view column) const;

  /// Float64 (rows, columns). An item of `columns` is a name, a range "first..last", or either after a "-" to leave it
  /// out. With nothing but those, or with no items, all other columns are read.
  Array numbers(const std::vector<std::string>& columns = {}) const;

  /// One column's cells, without the spaces around them.
  std::vector<std::string> text(std::string_view column) const;

  struct Texts {
    std::vector<std::vector<std::string>> columns;
    /// Where each row starts.
    std::vector<int64_t> lines;
  };

  /// The same for several.
  Texts texts(const std::vector<std::string>& columns) const;

 private:
  class Contents;
  std::shared_ptr<const Contents> contents_for(const std::vector<std::string>& columns) const;

  std::shared_ptr<const Contents> contents_;
};

/// A line for each of the array's rows, flattened, under the header "y0,y1,...". Replaces the file whole or not at all.
void write_csv(const std::string& path, const Array& array);

}  // namespace tahr
