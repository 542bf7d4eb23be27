#include "cli/inputs.h"

#include <filesystem>

#include "cli/by_name.h"
#include "cli/columns.h"
#include "tahr/core/text.h"
#include "tahr/data/idx.h"
#include "tahr/data/npy.h"
#include "tahr/data/read.h"
#include "tahr/data/table.h"
#include "tahr/data/table_dialect.h"
#include "tahr/data/text_hash.h"
#include "tahr/data/zip.h"
#include "tahr/formats/attachments.h"
#include "tahr/formats/saving.h"
#include "tahr/inspect/samples.h"
#include "tahr/models/bert.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/optimizers.h"

namespace tahr::cli {
namespace {

/// The usual rate for fine-tuning. Adam's default would wreck the pretrained weights.
constexpr double kBertLearningRate = 5e-5;

constexpr int64_t kDefaultBatchSize = 32;

/// A table holds an image or a sequence as one row.
Array unflattened(const Array& data, const Shape& wanted) {
  const Shape row = wanted.from(1);
  const bool fits =
      data.rank() == 2 && row.rank() > 1 && std::ranges::count(row, kAnySize) == 0 && row.elements() == data.shape()[1];
  return fits ? data.reshape(wanted.with(0, data.shape()[0])) : data;
}

/// The table, if the source is one of its columns, or a table with no more than one.
std::optional<std::pair<Table, std::string>> single_column(const std::string& source, const TableOptions& options) {
  const auto [path, selection] = split_source(source);
  std::error_code ignored;
  // A pipe can be read only once.
  if (selection.empty() && !std::filesystem::is_regular_file(path, ignored)) return {};
  const FileBytes file = FileBytes::open(path).gunzipped();
  if (is_zip(file) || is_npy(file) || is_idx(file) || !is_text(file)) return {};
  const Table table(file, options);
  if (selection.empty() ? table.column_names().size() > 1 : !table.find(selection)) return {};
  return std::pair(table, selection.empty() ? "#1" : selection);
}

Array read_rows(const std::string& source, const Options& options) {
  const Array data = read_array(source, options.table);
  if (data.rank() == 0 || data.size() == 0) fail("'{}' has the shape {}, and so no rows.", source, data.shape());
  return data;
}

Array read_input(const std::string& source, const Options& options, const Model& model) {
  const bool may_be_text = options.x.size() == 1 && !split_source(source).selection.empty();
  if (const auto vectorizer = may_be_text ? attached_text_vectorization(model) : std::nullopt) {
    if (const auto column = single_column(source, options.table))
      return (*vectorizer)(column->first.text(column->second));
  }
  return read_rows(source, options);
}

Array read_text(const std::string& source, const Options& options) {
  const auto column = single_column(source, options.table);
  if (!column) fail("An input of text takes one column of a table, as in data.csv:city, and '{}' isn't one.", source);
  return text_array(column->first.text(column->second));
}

void unflatten_all(Arrays& arrays, const Tensors& wanted) {
  if (arrays.size() != wanted.size()) return;
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = unflattened(arrays[i], wanted[i].shape());
}

Model open_any(const Options& options, bool compile, bool may_be_untrained) {
  if (!is_bert_folder(options.model)) {
    if (options.head != "none" || options.classes)
      fail("--head and --classes are for a BERT folder, and '{}' isn't one.", options.model);
    return load_model(options.model, {.compile = compile});
  }
  const Bert model = load_bert(options.model, {.head = options.head, .classes = options.classes});
  if (!may_be_untrained && !model.fresh_layers.empty()) {
    fail("'{}' has no weights for {}. Train them with `tahr fit` first.", options.model, join(model.fresh_layers));
  }
  if (!compile || options.head == "none" || options.head == "sequence") return model;
  const Adam optimizer(kBertLearningRate);
  if (options.head == "regression") {
    model.compile({.optimizer = optimizer, .loss = "mse"});
  } else {
    model.compile({.optimizer = optimizer, .loss = "sparse_categorical_crossentropy", .metrics = {"accuracy"}});
  }
  return model;
}

}  // namespace

std::string resolved_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

Strategy chosen_strategy(const Options& options) {
  const Strategy device = options.device.empty() ? Strategy::current() : Strategy(options.device);
  return Strategy(device.backend(), parse_precision(options.precision), {.evenly = options.split_weights});
}

Model open_model(const Options& options, bool compile) { return open_any(options, compile, true); }

Model open_trained_model(const Options& options, bool compile) { return open_any(options, compile, false); }

void require_not_read(const Options& options, std::string_view option, const std::string& path) {
  for (const std::string& item : BatchOf<std::string>{options.x, options.y, options.sample_weight}.flatten()) {
    for (const std::string& source : {item, split_name(item).second}) {
      if (source.empty() || resolved_path(split_source(source).path) != resolved_path(path)) continue;
      fail("{} would replace '{}', which this call already uses. Choose another name.", option, path);
    }
  }
}

Array read_targets(const std::string& source, const Options& options, const Model& model) {
  const std::optional<LabelEncoder> labels = attached_label_encoder(model);
  if (!labels) return read_rows(source, options);
  TableOptions quietly = options.table;
  quietly.verbose = 0;
  // Of one output, a chosen column always holds names. Any other single column does if each cell is one.
  const bool is_chosen = options.y.size() == 1 && !split_source(source).selection.empty();
  if (!is_chosen) {
    const auto column = single_column(source, quietly);
    const auto is_class = [&](const std::string& cell) { return std::ranges::count(labels->classes(), cell) > 0; };
    if (!column || !std::ranges::all_of(column->first.text(column->second), is_class))
      return read_rows(source, options);
  }
  const auto column = single_column(source, options.table);
  return column ? labels->encode(column->first.text(column->second)) : read_rows(source, options);
}

Batch read_data(const Options& given, const Model& model) {
  Options options = in_model_order(given, model);
  const Tensors inputs = model.impl().graph() ? model.inputs() : Tensors();
  Batch data;
  if (is_whole_table(options, model)) {
    data.x = read_columns(options, model);
    options.x.resize(inputs.size(), options.x[0]);
  }
  for (size_t i = data.x.size(); i < options.x.size(); ++i) {
    const bool takes_text = i < inputs.size() && inputs[i].dtype() == kTextType;
    data.x.push_back(takes_text ? read_text(options.x[i], options) : read_input(options.x[i], options, model));
  }
  for (size_t i = 0; i < inputs.size(); ++i) data.x[i] = for_input(data.x[i], inputs[i]);
  for (const std::string& source : options.y) data.y.push_back(read_targets(source, options, model));
  for (const std::string& source : options.sample_weight) {
    data.sample_weight.push_back(source.empty() ? Array::full({data.x[0].shape()[0]}, 1) : read_rows(source, options));
  }
  if (model.impl().graph()) {
    unflatten_all(data.x, model.inputs());
    unflatten_all(data.y, model.outputs());
  }
  const Words sources = BatchOf<std::string>{options.x, options.y, options.sample_weight}.flatten();
  const Arrays arrays = data.flatten();
  for (size_t i = 1; i < arrays.size(); ++i) {
    if (arrays[i].shape()[0] == arrays[0].shape()[0]) continue;
    fail("'{}' has {}, and '{}' has {}. Every file needs the same number.{}", sources[0],
         count_of(arrays[0].shape()[0], "row"), sources[i], arrays[i].shape()[0],
         std::abs(arrays[i].shape()[0] - arrays[0].shape()[0]) == 1
             ? " If one is a table, see --header and --no-header."
             : "");
  }
  return data;
}

int64_t batch_size_for(const Options& options, const Model& model) {
  return options.batch_size.value_or(fixed_batch_size(Subject::of(model)).value_or(kDefaultBatchSize));
}

}  // namespace tahr::cli
