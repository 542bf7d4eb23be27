#pragma once

#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"

namespace tahr {

struct MultiHeadAttentionOptions {
  int64_t num_heads = 0;
  /// The size of one head's queries and keys.
  int64_t key_dim = 0;
  /// The size of one head's values. By default, `key_dim`.
  std::optional<int64_t> value_dim;
  double dropout = 0;
  bool use_bias = true;
  /// By default, the query's last axis.
  std::optional<Ints> output_shape;
  /// By default, all but the batch and the features.
  std::optional<Ints> attention_axes;
  /// A query sees only the keys that are fewer than this many steps away.
  std::optional<int64_t> sliding_window;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint bias_constraint;
  /// Multiplies each head's result by a sigmoid of the query.
  bool use_gate = false;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// The attention of Vaswani and others (2017). Its inputs are the query, the value, and optionally the key. A call also
/// takes `attention_mask` (batch, queries, keys), `use_causal_mask` and `return_attention_scores`.
struct MultiHeadAttention : Layer {
  MultiHeadAttention(int64_t num_heads, int64_t key_dim, const MultiHeadAttentionOptions& options = {});
};

struct GroupedQueryAttentionOptions {
  int64_t head_dim = 0;
  int64_t num_query_heads = 0;
  /// It must divide `num_query_heads`.
  int64_t num_key_value_heads = 0;
  double dropout = 0;
  bool use_bias = true;
  std::optional<int64_t> sliding_window;
  Initializer kernel_initializer = "glorot_uniform";
  Initializer bias_initializer = "zeros";
  Regularizer kernel_regularizer;
  Regularizer bias_regularizer;
  Regularizer activity_regularizer;
  Constraint kernel_constraint;
  Constraint bias_constraint;
  bool use_gate = false;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// MultiHeadAttention in which several heads share their keys and values (Ainslie and others, 2023).
struct GroupedQueryAttention : Layer {
  GroupedQueryAttention(int64_t head_dim, int64_t num_query_heads, int64_t num_key_value_heads,
                        const GroupedQueryAttentionOptions& options = {});
};

using GroupQueryAttention = GroupedQueryAttention;

/// Whether the layer takes its query, value and key as separate arguments in Keras.
bool has_attention_heads(const Layer& layer);

struct AttentionOptions {
  /// Learns a factor for the scores.
  bool use_scale = false;
  /// "dot" or "concat".
  std::string score_mode = "dot";
  double dropout = 0;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Luong's attention. Its inputs are the query, the value, and optionally the key.
struct Attention : Layer {
  explicit Attention(const AttentionOptions& options = {});
};

struct AdditiveAttentionOptions {
  /// Learns a factor for each feature.
  bool use_scale = true;
  double dropout = 0;
  std::optional<int64_t> seed;
  std::string name;
  bool trainable = true;
  void describe(Fields& fields);
};

/// Bahdanau's attention, with the inputs of `Attention`.
struct AdditiveAttention : Layer {
  explicit AdditiveAttention(const AdditiveAttentionOptions& options = {});
};

}  // namespace tahr
