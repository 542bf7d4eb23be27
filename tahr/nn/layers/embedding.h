#pragma once

#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

// The layers that start a sequence model, and give it its padding mask.
namespace tahr {

struct EmbeddingOptions {
  int64_t input_dim = 0;
  int64_t output_dim = 0;
  /// For pretrained vectors, `initializers::Constant(vectors)`.
  Initializer embeddings_initializer = "uniform";
  Regularizer embeddings_regularizer;
  Constraint embeddings_constraint;
  /// Takes the id 0 for padding, which the layers that follow pass over.
  bool mask_zero = false;
  Regularizer activity_regularizer;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// A learned vector of `output_dim` values for each id from 0 up to `input_dim`.
struct Embedding : Layer {
  Embedding(int64_t input_dim, int64_t output_dim, const EmbeddingOptions& options = {});
};

struct ReversibleEmbeddingOptions {
  int64_t input_dim = 0;
  int64_t output_dim = 0;
  /// Whether the way back uses the same table.
  bool tie_weights = true;
  Initializer embeddings_initializer = "uniform";
  Regularizer embeddings_regularizer;
  Constraint embeddings_constraint;
  bool mask_zero = false;
  /// The type that the way back computes in.
  std::optional<std::string> reverse_dtype;
  /// Keeps the logits within this bound, through a tanh.
  std::optional<double> logit_soft_cap;
  Regularizer activity_regularizer;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// An Embedding that also turns vectors into a logit for each id: `layer(x, {.keywords = Tree::dict({{"reverse",
/// true}})})`.
struct ReversibleEmbedding : Layer {
  ReversibleEmbedding(int64_t input_dim, int64_t output_dim, const ReversibleEmbeddingOptions& options = {});
};

struct MaskingOptions {
  double mask_value = 0;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Masks, and zeroes, each step whose features all equal `mask_value`.
struct Masking : Layer {
  explicit Masking(double mask_value = 0, const MaskingOptions& options = {});
};

}  // namespace tahr
