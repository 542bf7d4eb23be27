#pragma once

#include <string>
#include <vector>

#include "tahr/core/array.h"
#include "tahr/data/table_options.h"

namespace tahr {

/// Reads a .npy, .npz, IDX, CSV or TSV file, plain or gzipped, and tells the format from the content. A selection may
/// follow the path after a colon:
///
///     data.npz:x_train        one array of an archive
///     table.csv:age,height    columns, in this order
///     table.csv:p1..p784      a range of columns
///     table.csv:-id,-label    all columns but these
///
/// A path that exists as typed is never split. docs/data.md has the rules.
Array read_array(const std::string& source, const TableOptions& table = {});

struct DataSource {
  std::string path;
  std::string selection;
};

/// The path is the longest part that exists, since both paths and column names may hold colons.
DataSource split_source(const std::string& source);

}  // namespace tahr
