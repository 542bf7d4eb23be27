#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tahr/data/table_options.h"

namespace tahr {

struct LabelledText {
  std::vector<std::string> texts;
  std::vector<std::string> labels;

  /// The same rows in an order that the seed decides. A file that is sorted by label needs it before a split.
  LabelledText shuffled(uint32_t seed) const;
};

struct LabelledTextOptions {
  /// Names of columns, in any letter case. Without one, a column called "text", or "label" or "category" and the like,
  /// is taken. Failing that, a table of two columns has its labels in the one with fewer distinct values.
  std::string text_column;
  std::string label_column;
  /// Labels that differ only as "Spam", "spam" and "spam." do are classes of their own, and not a mistake.
  bool exact_labels = false;
  TableOptions table;
};

/// Reads a CSV or TSV file as `Table` does. A row with no label is an error. Accents come composed (NFC).
LabelledText read_labelled_text(const std::string& path, const LabelledTextOptions& options = {});

}  // namespace tahr
