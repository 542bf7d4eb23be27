#pragma once

#include <string>

#include "tahr/data/file_bytes.h"
#include "tahr/data/records.h"
#include "tahr/data/table_options.h"

// How a table's text is split into cells.
namespace tahr {

/// How many records, from the top, a file is judged by.
inline constexpr int kSampledRecords = 200;

/// Whether the file could be a table: it is text, in any encoding.
bool is_text(const FileBytes& file);

struct TableText {
  /// What follows the byte-order mark, Excel's "sep=" line, and the comments that start with "# ".
  Records records;
  /// The same from within the last of those comments, where numpy.savetxt writes its header.
  std::optional<Records> from_comment;
};

/// Throws a FileError if the separator or the quotes could be read in two ways.
TableText split_table(const FileBytes& file, const TableOptions& options);

/// The extent of record that accounts for the most cells, so that a few titles don't outvote a short table.
size_t usual_extent(const Records& records);

/// "commas", "tabs".
std::string separator_name(char separator);

}  // namespace tahr
