#pragma once

#include <optional>
#include <string>

namespace tahr {

/// How a CSV or TSV file is written. What is left out is told from the content, or else the file is refused.
struct TableOptions {
  /// Whether the table's first line holds the names of its columns.
  std::optional<bool> header;
  /// One character, or "tab", "space" (any run of spaces and tabs) or "none" (each line is one cell).
  std::string separator;
  /// "." or ",".
  std::string decimal;
  /// Whether quotes enclose cells. If not, they are plain text.
  std::optional<bool> quotes;
  /// With 1, a line on standard error says how the file was read.
  int verbose = 1;
};

}  // namespace tahr
