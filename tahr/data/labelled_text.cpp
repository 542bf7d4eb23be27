#include "tahr/data/labelled_text.h"

#include <unordered_set>

#include "tahr/core/threefry.h"
#include "tahr/data/decimal_mark.h"
#include "tahr/data/labels.h"
#include "tahr/data/numbers.h"
#include "tahr/data/table.h"
#include "tahr/data/unicode.h"

namespace tahr {
namespace {

using Names = std::vector<std::string>;

const Names kTextNames{"text", "sentence"};
const Names kLabelNames{"label", "category", "class", "intent"};

bool is_among(const Names& usual, const std::string& name) { return std::ranges::count(usual, lowercase(name)) > 0; }

std::string numbered(size_t column) { return sprint("#{}", column + 1); }

bool is_one_word(const std::string& text) { return text.find(' ') == std::string::npos; }

/// Finds the two columns, in a table that has a header or is taken to have one.
class LabelledColumns {
 public:
  LabelledColumns(const Table& table, const std::string& path, const LabelledTextOptions& given) : table_(table) {
    std::optional<size_t> found_text = called(
        given.text_column, kTextNames, given.label_column.empty() ? std::nullopt : table.find(given.label_column));
    std::optional<size_t> found_label = called(given.label_column, kLabelNames, found_text);
    std::vector<size_t> named;
    for (size_t i = 0; i < names().size(); ++i) {
      // An unnamed column is the index that pandas writes, and an id is neither a text nor a label.
      if (!names()[i].empty() && lowercase(names()[i]) != "id") named.push_back(i);
    }
    if (named.size() == 2) {
      if (!found_text && !found_label && distinct(named[0]) != distinct(named[1])) {
        found_label = named[distinct(named[0]) < distinct(named[1]) ? 0 : 1];
      }
      if (!found_text && found_label) found_text = named[found_label == named[0] ? 1 : 0];
      if (!found_label && found_text) found_label = named[found_text == named[0] ? 1 : 0];
    }
    if (!found_text || !found_label || found_text == found_label) {
      Names shown;
      for (size_t i = 0; i < std::min<size_t>(names().size(), 30); ++i) shown.push_back(shown_cell(names()[i]));
      fail<FileError>("Can't tell which columns of '{}' hold the text and the label. Name two of: {}.", path,
                      join(shown));
    }
    text = *found_text;
    label = *found_label;
  }

  /// None if the first line could be a row as well as a header.
  std::optional<bool> has_header() const {
    const std::string& text_name = names()[text];
    const std::string& label_name = names()[label];
    if (is_number(text_name) || is_number(label_name)) return std::nullopt;
    if (std::ranges::count(cells(label), unicode::folded(label_name), unicode::folded) > 0) return false;
    if (is_among(kTextNames, text_name) || is_among(kLabelNames, label_name)) return true;
    const bool has_sentences = 2 * std::ranges::count_if(cells(text), is_one_word) < table_.row_count();
    return is_one_word(text_name) && has_sentences ? std::optional(true) : std::nullopt;
  }

  size_t text = 0;
  size_t label = 0;

 private:
  const Names& names() const { return table_.column_names(); }
  Names cells(size_t column) const { return table_.text(numbered(column)); }

  /// `given`, or else the one column with a usual name.
  std::optional<size_t> called(const std::string& given, const Names& usual, std::optional<size_t> taken) const {
    if (!given.empty()) {
      // For its message.
      if (!table_.find(given)) table_.text(given);
      return table_.find(given);
    }
    std::vector<size_t> found;
    for (size_t i = 0; i < names().size(); ++i) {
      if (is_among(usual, names()[i]) && i != taken) found.push_back(i);
    }
    return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
  }

  size_t distinct(size_t column) const {
    Names values = cells(column);
    // The first line may be data.
    values.push_back(names()[column]);
    return std::unordered_set(values.begin(), values.end()).size();
  }

  const Table& table_;
};

Table::Texts read_columns(const std::string& path, const LabelledTextOptions& given) {
  const FileBytes file = FileBytes::open(path).gunzipped();
  TableOptions options = given.table;
  const auto is_by_name = [](const std::string& column) { return !column.empty() && !column.starts_with('#'); };
  if (!options.header && (is_by_name(given.text_column) || is_by_name(given.label_column))) options.header = true;
  if (!options.header) options.header = Table(file, options).has_header();

  TableOptions probing = options;
  probing.header = options.header.value_or(true);
  probing.verbose = 0;
  const Table probed(file, probing);
  const LabelledColumns columns(probed, path, given);
  if (!options.header) options.header = columns.has_header();
  return Table(file, options).texts({numbered(columns.text), numbered(columns.label)});
}

}  // namespace

LabelledText LabelledText::shuffled(uint32_t seed) const {
  if (texts.size() != labels.size())
    fail("Got {} and {}.", count_of(texts.size(), "text"), count_of(labels.size(), "label"));
  LabelledText mixed = *this;
  HostRandom random({seed, 0});
  for (int64_t row = std::ssize(texts) - 1; row > 0; --row) {
    const int64_t other = random.below(row + 1);
    std::swap(mixed.texts[row], mixed.texts[other]);
    std::swap(mixed.labels[row], mixed.labels[other]);
  }
  return mixed;
}

LabelledText read_labelled_text(const std::string& path, const LabelledTextOptions& options) {
  Table::Texts cells = read_columns(path, options);
  LabelledText rows{std::move(cells.columns[0]), std::move(cells.columns[1])};
  for (size_t row = 0; row < rows.texts.size(); ++row) {
    std::string& text = rows.texts[row];
    std::string& label = rows.labels[row];
    try {
      text = unicode::normalize(text, false);
      label = unicode::normalize(label, false);
      if (label.empty()) fail("It has no label. Fill it in, or delete the row.");
      if (is_among(kTextNames, text) && is_among(kLabelNames, label)) {
        fail("It has '{}' and '{}', like a header. Keep one header, on the first line.", text, label);
      }
    } catch (const InputError& error) {
      fail<FileError>("Can't read line {} of '{}'. {}", cells.lines[row], path, error.what());
    }
  }
  if (std::ranges::count(rows.texts, "") == std::ssize(rows.texts))
    fail<FileError>("The text column of '{}' is empty.", path);
  if (!options.exact_labels) require_one_spelling(rows.labels, cells.lines, path, "give exact_labels");
  return rows;
}

}  // namespace tahr
