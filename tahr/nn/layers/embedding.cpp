#include "tahr/nn/layers/embedding.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/runtime/id_check.h"

namespace tahr {
namespace {

template <class Options>
class EmbeddingLayer : public Configured<Options> {
 public:
  EmbeddingLayer(const std::string& class_name, const Options& options) : Configured<Options>(class_name, options) {
    this->autocast = false;
  }

  void build(const Shape& /*input*/) override {
    embeddings_ = this->add_weight(
        "embeddings", {options_.input_dim, options_.output_dim},
        {options_.embeddings_initializer, options_.embeddings_regularizer, options_.embeddings_constraint});
    // Only the rows that are taken are cast.
    embeddings_.set_autocast(false);
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    require_ids(x, {options_.input_dim, "id", "Set the Embedding's input_dim to the largest id plus one."});
    const Tensor vectors = ops::take(embeddings_, ops::cast(x, DType::Int32));
    return options_.mask_zero ? vectors.with_mask(x != 0) : vectors;
  }

 protected:
  using Configured<Options>::options_;

  Variable embeddings_;
};

class ReversibleEmbeddingLayer : public EmbeddingLayer<ReversibleEmbeddingOptions> {
 public:
  using EmbeddingLayer::EmbeddingLayer;

  void build(const Shape& input) override {
    EmbeddingLayer::build(input);
    if (options_.tie_weights) return;
    reverse_ =
        add_weight("reverse_embeddings", {options_.output_dim, options_.input_dim}, {options_.embeddings_initializer});
  }

  bool takes_keyword(std::string_view name) const override { return name == "reverse"; }

  Tensor call(const Tensor& x, const Call& call) override {
    const Tree& reverse = call.options.keywords["reverse"];
    if (reverse.is_none() || !reverse.as_bool()) return EmbeddingLayer::call(x, call);
    expect_size(x.shape(), -1, options_.output_dim);
    const DType dtype = options_.reverse_dtype ? parse_dtype(*options_.reverse_dtype) : dtype_policy().compute;
    const Tensor kernel = reverse_.defined() ? reverse_.value() : ops::transpose(embeddings_);
    const Tensor logits = ops::matmul(ops::cast(x, dtype), ops::cast(kernel, dtype));
    const std::optional<double>& cap = options_.logit_soft_cap;
    return cap ? ops::tanh(logits / *cap) * *cap : logits;
  }

 private:
  Variable reverse_;
};

class MaskingLayer : public Configured<MaskingOptions> {
 public:
  using Configured::Configured;

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    expect_min_rank(x.shape(), 2);
    const Tensor kept = ops::any(x != options_.mask_value, -1);
    return ops::where(ops::expand_dims(kept, -1), x, 0).with_mask(kept);
  }
};

template <class Options>
void describe_sizes(Fields& fields, Options& options) {
  fields("input_dim", options.input_dim).required().at_least(1);
  fields("output_dim", options.output_dim).required().at_least(1);
}

template <class Options>
void describe_table(Fields& fields, Options& options) {
  fields("embeddings_initializer", options.embeddings_initializer);
  fields("embeddings_regularizer", options.embeddings_regularizer);
  fields("embeddings_constraint", options.embeddings_constraint);
  fields("mask_zero", options.mask_zero);
  fields.absent({"lora_rank", "lora_alpha", "quantization_config"});
  fields.ignored("input_length");
}

template <class Impl, class Options>
Layer make_embedding(const char* class_name, int64_t input_dim, int64_t output_dim, Options options) {
  options.input_dim = input_dim;
  options.output_dim = output_dim;
  return make_layer<Impl>(class_name, options);
}

}  // namespace

void EmbeddingOptions::describe(Fields& fields) {
  describe_sizes(fields, *this);
  describe_table(fields, *this);
  fields("activity_regularizer", activity_regularizer);
}

void ReversibleEmbeddingOptions::describe(Fields& fields) {
  describe_sizes(fields, *this);
  fields("tie_weights", tie_weights);
  describe_table(fields, *this);
  fields("reverse_dtype", reverse_dtype).one_of({"float16", "bfloat16", "float32", "float64"});
  fields("logit_soft_cap", logit_soft_cap).above(0);
  fields("activity_regularizer", activity_regularizer);
}

void MaskingOptions::describe(Fields& fields) { fields("mask_value", mask_value); }

Embedding::Embedding(int64_t input_dim, int64_t output_dim, const EmbeddingOptions& options)
    : Layer(make_embedding<EmbeddingLayer<EmbeddingOptions>>("Embedding", input_dim, output_dim, options)) {}

ReversibleEmbedding::ReversibleEmbedding(int64_t input_dim, int64_t output_dim,
                                         const ReversibleEmbeddingOptions& options)
    : Layer(make_embedding<ReversibleEmbeddingLayer>("ReversibleEmbedding", input_dim, output_dim, options)) {}

Masking::Masking(double mask_value, const MaskingOptions& options)
    : Layer(make_layer<MaskingLayer>("Masking", with(options, &MaskingOptions::mask_value, mask_value))) {}

void register_embedding(Registry<Layer>& registry) {
  register_layer<EmbeddingLayer<EmbeddingOptions>>(registry, {"Embedding"});
  register_layer<ReversibleEmbeddingLayer>(registry, {"ReversibleEmbedding"});
  register_layer<MaskingLayer>(registry, {"Masking"});
}

}  // namespace tahr
