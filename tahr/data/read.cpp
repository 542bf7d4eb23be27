#include "tahr/data/read.h"

#include <filesystem>

#include "tahr/data/idx.h"
#include "tahr/data/npy.h"
#include "tahr/data/table.h"
#include "tahr/data/table_dialect.h"
#include "tahr/data/zip.h"

namespace tahr {
namespace {

/// The list is itself a line of CSV, so quotes protect a name with a comma.
std::vector<std::string> listed_columns(std::string_view selection) {
  std::vector<std::string> items;
  for (Records list(selection, ','); list.next();) {
    if (!list.fault().empty()) fail("The list of columns '{}' has a quote out of place.", selection);
    for (size_t i = 0; i < list.extent(); ++i) items.push_back(list.cells()[i].unescaped());
  }
  return items;
}

}  // namespace

DataSource split_source(const std::string& source) {
  for (size_t end = source.size(); end != std::string::npos && end > 0; end = source.rfind(':', end - 1)) {
    std::error_code ignored;
    if (std::filesystem::exists(source.substr(0, end), ignored)) {
      return {source.substr(0, end), source.substr(std::min(end + 1, source.size()))};
    }
  }
  return {source};
}

Array read_array(const std::string& source, const TableOptions& table) {
  const auto [path, selection] = split_source(source);
  const FileBytes file = FileBytes::open(path).gunzipped();
  if (is_zip(file)) return read_npz(ZipReader(file), selection);
  if (!is_npy(file) && !is_idx(file)) {
    if (!is_text(file)) file.refuse("it isn't a .npy, .npz, IDX, CSV or TSV file");
    return Table(file, table).numbers(listed_columns(selection));
  }
  if (!selection.empty()) file.refuse("it holds one array, with no names to choose from. Leave out ':{}'", selection);
  return is_npy(file) ? read_npy(file) : read_idx(file);
}

}  // namespace tahr
