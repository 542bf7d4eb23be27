#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tahr/core/array.h"

namespace tahr {

/// What the scores of a model's output mean.
struct ScoreKind {
  /// A score above it says yes: 0.5 for probabilities, and 0 for logits. None if the model doesn't tell.
  std::optional<double> threshold;
  /// Each class is a question of its own, so a row may have several or none.
  bool is_multi_label = false;
};

/// Numbers the names of classes from 0.
class LabelEncoder {
 public:
  /// The classes are the distinct `labels`, sorted: by value if all are whole numbers, and otherwise by code point.
  explicit LabelEncoder(std::vector<std::string> labels, const ScoreKind& scores = {});

  const std::vector<std::string>& classes() const { return classes_; }
  int64_t class_count() const { return std::ssize(classes_); }
  const ScoreKind& score_kind() const { return scores_; }

  /// Int32 (labels). A label that isn't a class is an error.
  Array encode(const std::vector<std::string>& labels) const;

  /// From ids, or from `predict`'s scores: a column for each class, or one for the second of two. That one is taken for
  /// a probability unless the ScoreKind says otherwise. A row's several labels are joined by "|".
  std::vector<std::string> decode(const Array& ids_or_scores) const;

 private:
  std::string name_of(std::span<const double> row, bool is_score, size_t index) const;

  ScoreKind scores_;
  std::vector<std::string> classes_;
  std::unordered_map<std::string, int32_t> ids_;
};

/// Throws a FileError if two labels of a file differ only in letter case, width, or a final "." or ".0".
/// `way_out` says how to keep both.
void require_one_spelling(const std::vector<std::string>& labels, const std::vector<int64_t>& lines,
                          const std::string& path, std::string_view way_out);

}  // namespace tahr
