#pragma once

#include "tahr/nn/layer.h"

// Layers that turn a table's columns into categories with no vocabulary. An `output_mode` is "int" for each value's
// category, "one_hot" for a vector of each, and "multi_hot" or "count" for one vector of all in a row.
namespace tahr {

struct CategoryEncodingOptions {
  int64_t num_tokens = 0;
  std::string output_mode = "multi_hot";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Makes vectors of categories from 0 up to `num_tokens`. With "count", a second input may weigh each.
struct CategoryEncoding : Layer {
  explicit CategoryEncoding(int64_t num_tokens, const CategoryEncodingOptions& options = {});
};

struct DiscretizationOptions {
  /// Where each bin ends and the next begins.
  std::optional<std::vector<double>> bin_boundaries;
  /// For `adapt`, which chooses bins that are equally full.
  std::optional<int64_t> num_bins;
  /// Kept for Keras. tahr's quantiles are exact.
  double epsilon = 0.01;
  std::string output_mode = "int";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Puts numbers into bins.
struct Discretization : Layer {
  explicit Discretization(const DiscretizationOptions& options);
  void adapt(const Array& data) const;
};

struct HashingOptions {
  int64_t num_bins = 0;
  /// A text or a number that gets bin 0 to itself.
  Config mask_value;
  /// One or two numbers that choose another hash. They are for whole numbers, and not for text.
  std::optional<Ints> salt;
  std::string output_mode = "int";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Puts text or whole numbers into bins by a hash, as Keras does. Whole numbers are hashed on the host.
struct Hashing : Layer {
  explicit Hashing(int64_t num_bins, const HashingOptions& options = {});
};

struct HashedCrossingOptions {
  int64_t num_bins = 0;
  /// "int" or "one_hot".
  std::string output_mode = "int";
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Gives a bin to each combination of several columns of text or whole numbers.
struct HashedCrossing : Layer {
  explicit HashedCrossing(int64_t num_bins, const HashedCrossingOptions& options = {});
};

}  // namespace tahr
