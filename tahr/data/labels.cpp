#include "tahr/data/labels.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "tahr/core/text.h"
#include "tahr/data/decimal_mark.h"
#include "tahr/data/unicode.h"

namespace tahr {
namespace {

std::optional<int64_t> whole_number(const std::string& text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

LabelEncoder::LabelEncoder(std::vector<std::string> labels, const ScoreKind& scores)
    : scores_(scores), classes_(std::move(labels)) {
  if (classes_.empty()) fail("LabelEncoder got no labels.");
  std::ranges::sort(classes_);
  classes_.erase(std::ranges::unique(classes_).begin(), classes_.end());
  classes_.shrink_to_fit();
  if (std::ranges::all_of(classes_, [](const std::string& name) { return whole_number(name).has_value(); })) {
    std::ranges::stable_sort(classes_, {}, whole_number);
  }
  for (const std::string& name : classes_) {
    unicode::require_utf8(name);
    ids_.emplace(name, ids_.size());
  }
  // An accent may be typed as one code point or as two.
  for (const std::string& name : classes_) ids_.emplace(unicode::normalize(name, false), ids_.at(name));
}

Array LabelEncoder::encode(const std::vector<std::string>& labels) const {
  const Array ids = Array::empty({std::ssize(labels)}, DType::Int32);
  for (size_t row = 0; row < labels.size(); ++row) {
    auto found = ids_.find(labels[row]);
    if (found == ids_.end()) found = ids_.find(unicode::normalize(labels[row], false));
    if (found == ids_.end()) fail_unknown("label", labels[row], classes_);
    ids.data<int32_t>()[row] = found->second;
  }
  return ids;
}

std::vector<std::string> LabelEncoder::decode(const Array& ids_or_scores) const {
  const Shape& shape = ids_or_scores.shape();
  const int64_t width = shape.rank() == 2 ? shape[1] : 1;
  if (shape.rank() > 2 || (width != 1 && width != class_count())) {
    fail("Expected ids, or a score for each of {} classes, and got the shape {}.", class_count(), shape);
  }
  const bool is_score =
      class_count() == 2 && is_float(ids_or_scores.dtype()) && (shape.rank() == 2 || scores_.threshold);
  const std::vector<double> values = ids_or_scores.to_vector<double>();
  std::vector<std::string> labels;
  for (auto row = values.begin(); row != values.end(); row += width) {
    labels.push_back(name_of({row, row + width}, is_score, labels.size()));
  }
  return labels;
}

std::string LabelEncoder::name_of(std::span<const double> row, bool is_score, size_t index) const {
  if (std::ranges::any_of(row, [](double value) { return std::isnan(value); })) {
    fail("Row {} has NaN, which names none of the {} classes.", index, class_count());
  }
  const double threshold = scores_.threshold.value_or(0.5);
  if (row.size() > 1) {
    if (!scores_.is_multi_label) return classes_[std::ranges::max_element(row) - row.begin()];
    std::vector<std::string> names;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i] > threshold) names.push_back(classes_[i]);
    }
    return join(names, "|");
  }
  const double value = row.front();
  if (is_score && !scores_.threshold && (value < 0 || value > 1)) {
    fail(
        "Row {} has {:.6g}, which isn't a probability. If the model gives logits, compile it with from_logits, and "
        "decode with its attached_label_encoder.",
        index, value);
  }
  if (is_score) return classes_[value > threshold ? 1 : 0];
  if (value != std::floor(value) || value < 0 || value >= static_cast<double>(class_count())) {
    fail("Row {} has {:.6g}, which is not the id of one of the {} classes.", index, value, class_count());
  }
  return classes_[static_cast<size_t>(value)];
}

void require_one_spelling(const std::vector<std::string>& labels, const std::vector<int64_t>& lines,
                          const std::string& path, std::string_view way_out) {
  std::unordered_map<std::string, size_t> first_rows;
  for (size_t row = 0; row < labels.size(); ++row) {
    std::string key = unicode::folded(labels[row]);
    // "3.0" is "3", but the codes "3.10" and "3.1" may differ.
    if (key.ends_with(".0")) key.pop_back();
    if (key.size() > 1 && key.ends_with('.')) key.pop_back();
    const size_t first = first_rows.emplace(key, row).first->second;
    if (labels[first] == labels[row]) continue;
    fail<FileError>(
        "'{}' has the labels {} and {}, which look like one class. Spell them alike, or if they are two, {}.", path,
        Sighting{lines[first], labels[first]}, Sighting{lines[row], labels[row]}, way_out);
  }
}

}  // namespace tahr
