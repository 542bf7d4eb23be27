#include "tahr/nn/layers/embedding.h"

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/runtime/id_check.h"

namespace tahr {
namespace {

class EmbeddingLayer : public Configured<EmbeddingOptions> {
 public:
  EmbeddingLayer(const std::string& class_name, const Options& options) : Configured(class_name, options) {
    autocast = false;
  }

  void build(const Shape& /*input*/) override {
    embeddings_ =
        add_weight("embeddings", {options_.input_dim, options_.output_dim},
                   {options_.embeddings_initializer, options_.embeddings_regularizer, options_.embeddings_constraint});
    // Only the rows that are taken are cast.
    embeddings_.set_autocast(false);
  }

  Tensor call(const Tensor& x, const Call& /*call*/) override {
    require_ids(x, {options_.input_dim, "id", "Set the Embedding's input_dim to the largest id plus one."});
    const Tensor vectors = ops::take(embeddings_, ops::cast(x, DType::Int32));
    return options_.mask_zero ? vectors.with_mask(x != 0) : vectors;
  }

 private:
  Variable embeddings_;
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

}  // namespace

void EmbeddingOptions::describe(Fields& fields) {
  fields("input_dim", input_dim).required().at_least(1);
  fields("output_dim", output_dim).required().at_least(1);
  fields("embeddings_initializer", embeddings_initializer);
  fields("embeddings_regularizer", embeddings_regularizer);
  fields("embeddings_constraint", embeddings_constraint);
  fields("mask_zero", mask_zero);
  fields("activity_regularizer", activity_regularizer);
  fields.absent({"lora_rank", "lora_alpha", "quantization_config"});
  fields.ignored("input_length");
}

void MaskingOptions::describe(Fields& fields) { fields("mask_value", mask_value); }

Embedding::Embedding(int64_t input_dim, int64_t output_dim, const EmbeddingOptions& options)
    : Layer(make_layer<EmbeddingLayer>("Embedding", with(with(options, &EmbeddingOptions::input_dim, input_dim),
                                                         &EmbeddingOptions::output_dim, output_dim))) {}

Masking::Masking(double mask_value, const MaskingOptions& options)
    : Layer(make_layer<MaskingLayer>("Masking", with(options, &MaskingOptions::mask_value, mask_value))) {}

void register_embedding(Registry<Layer>& registry) {
  register_layer<EmbeddingLayer>(registry, {"Embedding"});
  register_layer<MaskingLayer>(registry, {"Masking"});
}

}  // namespace tahr
