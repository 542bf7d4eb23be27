#include "cli/columns.h"

#include <cmath>
#include <filesystem>

#include "tahr/core/text.h"
#include "tahr/data/idx.h"
#include "tahr/data/npy.h"
#include "tahr/data/table.h"
#include "tahr/data/table_dialect.h"
#include "tahr/data/text_hash.h"
#include "tahr/data/zip.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/nn/model_impl.h"

namespace tahr::cli {
namespace {

Array column_of(const Array& numbers, int64_t column) {
  const int64_t rows = numbers.shape()[0];
  const Array values = Array::empty({rows, 1}, DType::Float64);
  for (int64_t row = 0; row < rows; ++row)
    values.data<double>()[row] = numbers.data<double>()[row * numbers.shape()[1] + column];
  return values;
}

}  // namespace

bool is_whole_table(const Options& options, const Model& model) {
  std::error_code ignored;
  if (options.x.size() != 1 || !model.impl().graph() || !std::filesystem::is_regular_file(options.x[0], ignored))
    return false;
  if (model.inputs().size() == 1 && model.inputs()[0].dtype() != kTextType) return false;
  const FileBytes file = FileBytes::open(options.x[0]).gunzipped();
  return !is_zip(file) && !is_npy(file) && !is_idx(file) && is_text(file);
}

Arrays read_columns(const Options& options, const Model& model) {
  const Table table(options.x[0], options.table);
  const Words names = model.input_names();
  const Tensors inputs = model.inputs();
  Words texts;
  Words numbers;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!table.find(names[i])) {
      fail(
          "'{}' has no column for the input '{}'. Its columns are: {}. Name them after the inputs, or give each input "
          "its own, as in --x {}={}:COLUMN.",
          options.x[0], names[i], join(table.column_names()), names[i], options.x[0]);
    }
    (inputs[i].dtype() == kTextType ? texts : numbers).push_back(names[i]);
  }
  const Table::Texts cells = texts.empty() ? Table::Texts() : table.texts(texts);
  const Array values = numbers.empty() ? Array() : table.numbers(numbers);
  Arrays columns;
  size_t texts_taken = 0;
  for (const Tensor& input : inputs) {
    const auto numbers_taken = static_cast<int64_t>(columns.size() - texts_taken);
    columns.push_back(input.dtype() == kTextType ? text_array(cells.columns[texts_taken++])
                                                 : column_of(values, numbers_taken));
  }
  if (columns[0].size() == 0) fail("'{}' has no rows.", options.x[0]);
  return columns;
}

Array for_input(const Array& data, const Tensor& input) {
  if (input.dtype() != DType::Int64 || data.dtype() != DType::Float64) return data;
  const auto is_exact = [](double value) { return value == std::floor(value) && std::abs(value) < 0x1p53; };
  const std::vector<double> values = data.to_vector<double>();
  if (const auto found = std::ranges::find_if_not(values, is_exact); found != values.end()) {
    fail("An input of whole numbers got {} in row {}. A table may hold whole numbers of up to 15 digits.", *found,
         (found - values.begin()) / data.shape().from(1).elements() + 1);
  }
  return data.astype(DType::Int64);
}

}  // namespace tahr::cli
