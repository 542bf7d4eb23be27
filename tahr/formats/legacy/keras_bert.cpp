#include "tahr/formats/legacy/keras_bert.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/formats/legacy/legacy.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/activations.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/ops/random.h"
#include "tahr/runtime/id_check.h"

namespace tahr::legacy {
namespace {

constexpr const char* kPrefix = "KerasBert";
constexpr const char* kApproximateGelu = "gelu_keras_bert";

/// What the package takes off the score of a key that is masked.
constexpr double kMaskPenalty = 10000;

/// These layers come only from files, so they keep the config that they were stored with.
class Stored : public LayerImpl {
 public:
  Stored(const std::string& class_name, const Config& config)
      : LayerImpl(class_name, config["name"].is_null() ? "" : config["name"].as_string(),
                  config["trainable"] != Config(false)),
        config_(config) {
    for (const char* key : {"name", "trainable", "dtype"}) config_.erase(key);
    if (!config["activity_regularizer"].is_null()) fail("tahr doesn't take its activity_regularizer.");
  }

  Config config() const override { return config_; }

 protected:
  bool is_set(const char* key) const { return config_[key] == Config(true); }

  int64_t size(const char* key) const {
    if (config_.at(key).as_int() < 1) fail("Expected a positive {}, and got {}.", key, config_[key]);
    return config_[key].as_int();
  }

  /// `kind` starts the names of the weight's options: "kernel".
  Variable weight(const std::string& name, const Shape& shape, const std::string& kind) {
    WeightOptions options{.regularizer = Regularizer::from_config(config_[kind + "_regularizer"]),
                          .constraint = Constraint::from_config(config_[kind + "_constraint"])};
    const Config& initializer = config_[kind + "_initializer"];
    if (!initializer.is_null()) options.initializer = Initializer::from_config(initializer);
    return add_weight(name, shape, options);
  }

  /// A kernel and maybe a bias, as a function.
  std::function<Tensor(const Tensor&)> projection(const std::string& suffix, int64_t inputs, int64_t outputs) {
    const Variable kernel = weight("W" + suffix, {inputs, outputs}, "kernel");
    const Variable bias = is_set("use_bias") ? weight("b" + suffix, {outputs}, "bias") : Variable();
    return [=](const Tensor& x) { return bias.defined() ? ops::matmul(x, kernel) + bias : ops::matmul(x, kernel); };
  }

  Tensor activate(const Tensor& x) const {
    if (config_["activation"].is_null()) return x;
    return ActivationFunction::from_config(config_["activation"])(x);
  }

  Config config_;
};

/// Gives its whole table as a second output.
struct TokenEmbedding : Stored {
  using Stored::Stored;

  void build(const std::vector<Shape>& inputs) override {
    expect_input_count(inputs.size(), 1, 1);
    table = weight("embeddings", {size("input_dim"), size("output_dim")}, "embeddings");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    require_ids(inputs[0], {size("input_dim"), "id", "Use the vocabulary that the model was trained with."});
    const Tensor vectors = ops::take(table, ops::cast(inputs[0], DType::Int32));
    return {is_set("mask_zero") ? vectors.with_mask(inputs[0] != 0) : vectors, table};
  }

  Variable table;
};

struct PositionEmbedding : Stored {
  using Stored::Stored;

  void build(const std::vector<Shape>& inputs) override {
    expect_rank(inputs.at(0), 3, "(batch, length, features)");
    if (config_["mode"] != Config("add")) fail("tahr has only its mode \"add\".");
    table = weight("embeddings", {size("input_dim"), size("output_dim")}, "embeddings");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    const Tensor positions = ops::iota({1, inputs[0].size(1)}, 1);
    require_ids(positions, {size("input_dim"), "position"});
    return {(inputs[0] + ops::take(table, positions)).with_mask(inputs[0].mask())};
  }

  Variable table;
};

/// Unlike Keras's, it takes the query, the key and the value in that order, and applies an activation to each.
struct SelfAttention : Stored {
  using Stored::Stored;

  void build(const std::vector<Shape>& inputs) override {
    if (inputs.size() != 1) expect_input_count(inputs.size(), 3, 3);
    for (const Shape& input : inputs) expect_rank(input, 3, "(batch, length, features)");
    const int64_t width = known_size(inputs.back(), -1);
    for (size_t i = 0; i < 3; ++i)
      projections.push_back(projection(std::string(1, "qkv"[i]), known_size(inputs[i % inputs.size()], -1), width));
    projections.push_back(projection("o", width, width));
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    const auto heads = [&](size_t i) {
      const Tensor& x = inputs[i % inputs.size()];
      return ops::reshape(activate(projections[i](x)), {x.size(0), x.size(1), size("head_num"), -1});
    };
    const Tensor query = heads(0);
    Tensor scores = ops::einsum("bqhf,bkhf->bhqk", {query, heads(1)}) / std::sqrt(query.size(-1));
    if (is_set("history_only")) {
      scores = ops::where(ops::iota(scores.shape(), 3) > ops::iota(scores.shape(), 2), scores - kMaskPenalty, scores);
    }
    if (const Tensor mask = inputs[1 % inputs.size()].mask(); mask.defined()) {
      scores = ops::where(ops::reshape(mask, {mask.size(0), 1, 1, -1}), scores, scores - kMaskPenalty);
    }
    const Tensor mixed = ops::einsum("bhqk,bkhf->bqhf", {ops::softmax(scores), heads(2)});
    return {
        activate(projections[3](ops::reshape(mixed, {query.size(0), query.size(1), -1}))).with_mask(inputs[0].mask())};
  }

  std::vector<std::function<Tensor(const Tensor&)>> projections;
};

struct FeedForward : Stored {
  using Stored::Stored;

  void build(const std::vector<Shape>& inputs) override {
    const int64_t width = known_size(inputs.at(0), -1);
    widen = projection("1", width, size("units"));
    narrow = projection("2", size("units"), width);
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    const double rate = call.training && config_.contains("dropout_rate") ? config_["dropout_rate"].as_double() : 0;
    return {narrow(random::dropout(activate(widen(inputs[0])), rate, {.seed = seed})).with_mask(inputs[0].mask())};
  }

  std::function<Tensor(const Tensor&)> widen;
  std::function<Tensor(const Tensor&)> narrow;
  SeedGenerator seed = add_seed_generator();
};

struct Extract : Stored {
  using Stored::Stored;

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    return {ops::get_item(inputs.at(0), {Index::all(), config_.at("index").as_int()})};
  }
};

/// The probability of each word, from vectors and the table of word embeddings.
struct EmbeddingSimilarity : Stored {
  using Stored::Stored;

  void build(const std::vector<Shape>& inputs) override {
    expect_input_count(inputs.size(), 2, 2);
    bias = add_weight("bias", {known_size(inputs[1], 0)},
                      {.initializer = "zeros",
                       .regularizer = Regularizer::from_config(config_["regularizer"]),
                       .constraint = Constraint::from_config(config_["constraint"])});
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    return {ops::softmax(ops::einsum("blf,wf->blw", inputs) + bias).with_mask(inputs[0].mask())};
  }

  Variable bias;
};

/// Leaves in the loss only the positions that its second input marks.
struct Masked : Stored {
  using Stored::Stored;

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    expect_input_count(inputs.size(), 2, 2);
    const Tensor mask = inputs[0].mask().defined() ? inputs[0].mask() && inputs[1] != 0 : inputs[1] != 0;
    Tensors outputs{inputs[0].with_mask(mask)};
    if (is_set("return_masked")) outputs.push_back(ops::cast(mask, DType::Float32));
    return outputs;
  }
};

template <class Impl>
void add(Registry<Layer>& registry, const char* name) {
  const std::string class_name = sprint("{}{}", kPrefix, name);
  registry.add_factory(class_name, [=](const Arguments& given) { return make_layer<Impl>(class_name, given.config); });
}

bool is_layer_entry(const Config& value) {
  return value.is_dict() && value["class_name"].is_string() && value["config"].contains("name");
}

}  // namespace

const Registry<Layer>& keras_bert_layers() {
  static const Registry<Layer> layers = [] {
    Registry<Layer> registry("layer");
    add<TokenEmbedding>(registry, "TokenEmbedding");
    add<PositionEmbedding>(registry, "PositionEmbedding");
    add<SelfAttention>(registry, "MultiHeadAttention");
    add<FeedForward>(registry, "FeedForward");
    add<Extract>(registry, "Extract");
    add<EmbeddingSimilarity>(registry, "EmbeddingSimilarity");
    add<Masked>(registry, "Masked");
    return registry;
  }();
  return layers;
}

Config upgrade_keras_bert(const Config& model, const FileOrigin& origin) {
  bool has_tokens = false;
  bool has_attention = false;
  rewritten(model, [&](const Config& value) {
    if (!is_layer_entry(value)) return false;
    has_tokens |= value["class_name"].as_string().ends_with("TokenEmbedding");
    has_attention |= value["config"].contains("head_num") && value["config"].contains("history_only");
    return false;
  });
  if (!has_tokens || !has_attention) return model;
  static const ActivationFunction approximate =
      ActivationFunction::define(kApproximateGelu, [](const Tensor& x) { return ops::gelu(x, true); });
  return rewritten(model, [&](Config& value) {
    if (!is_layer_entry(value)) return false;
    const std::string name = bare_name(value["class_name"]);
    const bool is_kerases = name == "MultiHeadAttention" && !value["config"].contains("head_num");
    if (!is_kerases && keras_bert_layers().contains(kPrefix + name)) value.set("class_name", kPrefix + name);
    // It does what Keras's does, which came later.
    if (name == "LayerNormalization") value.set("module", "keras.layers");
    // The package's GELU was exact until it left the multi-backend Keras.
    if (value["config"]["activation"] == "gelu" && !origin.is_standalone && origin.before(3)) {
      value.set("config", Config(value["config"]).set("activation", kApproximateGelu));
    }
    return false;
  });
}

}  // namespace tahr::legacy
