#pragma once

#include "tahr/nn/layer.h"

// Layers that give each value of a column its place in a vocabulary. The mask's place comes first, then those for
// unknown values, and then the vocabulary's.
namespace tahr {

struct LookupOptions {
  /// The most places in all. `adapt` keeps the commonest values.
  std::optional<int64_t> max_tokens;
  /// The places for unknown values. With none, an unknown value is an error.
  int64_t num_oov_indices = 1;
  /// A value that stands for padding.
  Config mask_token;
  /// What the vocabulary lists for unknown values. By default, "[UNK]" or -1.
  Config oov_token;
  /// A list of texts or of whole numbers. Without one, call `adapt`.
  Config vocabulary;
  /// For "tf_idf" with a given vocabulary: a weight for each of its values.
  std::optional<std::vector<double>> idf_weights;
  /// Goes from places to values.
  bool invert = false;
  /// "int", "one_hot", "multi_hot", "count" or "tf_idf".
  std::string output_mode = "int";
  /// Gives vectors of `max_tokens`, however small the vocabulary is.
  bool pad_to_max_tokens = false;
  /// How an unknown whole number chooses among several places: "floormod", or "farmhash" with an optional `salt`.
  std::string oov_method = "floormod";
  std::optional<Ints> salt;
  /// The places in all, which a file gives if it holds the vocabulary apart.
  std::optional<int64_t> vocabulary_size;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A list with an item for each place.
Config vocabulary_of(const Layer& lookup, bool include_special_tokens = true);
void set_vocabulary(const Layer& lookup, const Config& vocabulary,
                    const std::optional<std::vector<double>>& idf_weights = {});

/// Makes the vocabulary from a list of values, the commonest first. For "tf_idf", so many values make one row.
void adapt_vocabulary(const Layer& lookup, const Config& values, int64_t row_size = 1);

/// It takes text, from an `Input` of the dtype "string" and so from `text_array`.
struct StringLookup : Layer {
  explicit StringLookup(const LookupOptions& options = {});
  void adapt(const std::vector<std::string>& texts) const { adapt_vocabulary(*this, Config::list_of(texts)); }
  int64_t vocabulary_size() const { return std::ssize(vocabulary_of(*this).as_list()); }
};

/// It takes whole numbers, of up to 64 bits.
struct IntegerLookup : Layer {
  explicit IntegerLookup(const LookupOptions& options = {});
  void adapt(const Array& data) const;
  int64_t vocabulary_size() const { return std::ssize(vocabulary_of(*this).as_list()); }
};

}  // namespace tahr
