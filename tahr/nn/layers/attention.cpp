#include "tahr/nn/layers/attention.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/configured.h"
#include "tahr/nn/layers/einsum_dense.h"
#include "tahr/ops/random.h"

namespace tahr {
namespace {

/// The score of what is masked. It is finite, so that a row with nothing left has a value and a gradient.
constexpr double kMaskedScore = -1e9;

/// Checks the query, the value, and the key, which is the last input whether or not it is the value too.
void expect_query_value_key(const std::vector<Shape>& inputs) {
  if (inputs.size() == 1) fail("Expected a query and a value. For self-attention, pass the same tensor twice.");
  expect_input_count(inputs.size(), 2, 3);
  for (const Shape& input : inputs) expect_min_rank(input, 2);
  if (!inputs[1].sub(0, -1).admits(inputs.back().sub(0, -1))) {
    fail("The value and the key must agree in all but their last axes.");
  }
}

/// How many steps each key lies before each query, as (1, queries, keys).
Tensor lag(int64_t queries, int64_t keys) {
  return ops::iota({1, queries, keys}, 1) - ops::iota({1, queries, keys}, 2);
}

/// Leaves `allowed` true only where `also` is. An undefined one allows everything.
void narrow(Tensor& allowed, const Tensor& also) {
  if (also.defined()) allowed = allowed.defined() ? allowed && also : ops::cast(also, DType::Bool);
}

Tensor spread_mask(const Tensor& x, int axis) {
  return x.mask().defined() ? ops::expand_dims(x.mask(), axis) : Tensor();
}

std::string letters(int first, int count) {
  if (first + count > 26) fail("Its inputs and outputs have too many axes.");
  return std::string("abcdefghijklmnopqrstuvwxyz").substr(first, count);
}

/// The sizes of the heads, and where Keras stores their projections.
struct Heads {
  Shape of_queries;
  Shape of_keys;
  int64_t value_dim;
  std::optional<Ints> output_shape;
  std::optional<Ints> attention_axes;
  const char* attribute_prefix;
};

Heads heads_of(const MultiHeadAttentionOptions& options) {
  const Shape sizes{options.num_heads, options.key_dim};
  return {sizes, sizes, options.value_dim.value_or(options.key_dim), options.output_shape, options.attention_axes, ""};
}

Heads heads_of(const GroupedQueryAttentionOptions& options) {
  if (options.num_query_heads % options.num_key_value_heads != 0) {
    fail("GroupedQueryAttention's {} query heads don't divide among {} key and value heads. Make them a multiple.",
         options.num_query_heads, options.num_key_value_heads);
  }
  return {{options.num_query_heads, options.head_dim},
          {options.num_key_value_heads, options.head_dim},
          options.head_dim,
          {},
          {},
          "_"};
}

template <class Options>
class HeadedAttention : public Configured<Options, LayerImpl> {
 public:
  HeadedAttention(const std::string& class_name, const Options& options)
      : Configured<Options, LayerImpl>(class_name, options), heads_(heads_of(options)) {
    // Keras applies it to each projection instead.
    this->activity_regularizer = {};
    if (options_.dropout > 0) seed_ = this->add_seed_generator(options_.seed);
  }

  void build(const std::vector<Shape>& inputs) override {
    expect_query_value_key(inputs);
    const Shape& query = inputs[0];
    if (inputs[1].rank() != query.rank()) fail("The query and the value must have the same number of axes.");
    plan_products(query.rank());
    const Shape of_results = heads_.of_queries.with(1, heads_.value_dim);
    const Shape output = heads_.output_shape ? Shape(*heads_.output_shape) : Shape{known_size(query, -1)};
    const auto held = [&](const char* attribute, const Layer& layer) {
      return this->track(layer, sprint("{}{}_dense", heads_.attribute_prefix, attribute));
    };
    query_ = held("query", projection("query", query, 1, heads_.of_queries));
    key_ = held("key", projection("key", inputs.back(), 1, heads_.of_keys));
    if (options_.use_gate) gate_ = this->track(projection("gate", query, 1, of_results, "sigmoid"), "_gate_dense");
    value_ = held("value", projection("value", inputs[1], 1, heads_.of_keys.with(1, heads_.value_dim)));
    output_ = held("output", projection("attention_output", query.sub(0, -1) + of_results, 2, output));
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    expect_input_count(inputs.size(), 2, 3);
    const Tensor& query = inputs[0];
    Tensor scores = ops::einsum(
        score_equation_, {query_(query) * (1 / std::sqrt(heads_.of_keys[1])), for_each_head(key_(inputs.back()))});
    Tensor allowed = attention_mask(inputs, call.options);
    while (allowed.defined() && allowed.rank() < scores.rank()) {
      allowed = ops::expand_dims(allowed, std::max(allowed.rank() - 2 * attended_, 0));
    }
    if (allowed.defined()) scores = ops::where(ops::broadcast_to(allowed, scores.shape()), scores, kMaskedScore);
    const Shape rows = scores.shape().sub(0, scores.rank() - attended_);
    Tensor weights = ops::reshape(ops::softmax(ops::reshape(scores, rows + Shape{-1})), scores.shape());
    // A query that may see nothing gets zeros from Keras's general path, and the values' mean from its fused one.
    const bool general = options_.dropout > 0 || call.options.return_attention_scores || query.rank() != 3;
    if (allowed.defined() && general) weights = ops::where(allowed, weights, 0);

    const Tensor kept = call.training ? random::dropout(weights, options_.dropout, {.seed = seed_}) : weights;
    Tensor mixed = ops::einsum(mix_equation_, {kept, for_each_head(value_(inputs[1]))});
    if (gate_.defined()) mixed = mixed * gate_(query);
    const Tensor output = output_(mixed).with_mask(query.mask());
    return call.options.return_attention_scores ? Tensors{output, weights} : Tensors{output};
  }

 private:
  using Configured<Options, LayerImpl>::options_;

  Tensor for_each_head(const Tensor& shared) const {
    const int64_t sharers = heads_.of_queries[0] / heads_.of_keys[0];
    return sharers == 1 ? shared : ops::repeat(shared, sharers, -2);
  }

  /// Takes the last `summed` axes of `input` to axes of the sizes `made`.
  Layer projection(const char* name, const Shape& input, int summed, const Shape& made,
                   const char* activation = "linear") const {
    const int kept = input.rank() - summed;
    const std::string new_letters = letters(input.rank(), made.rank());
    const std::string equation = sprint("{0}{1},{1}{2}->{0}{2}", letters(0, kept), letters(kept, summed), new_letters);
    const EinsumDense layer(equation, Shape(kept - 1, kAnySize) + made,
                            {.activation = activation,
                             .bias_axes = options_.use_bias ? std::optional(new_letters) : std::nullopt,
                             .kernel_initializer = options_.kernel_initializer,
                             .bias_initializer = options_.bias_initializer,
                             .kernel_regularizer = options_.kernel_regularizer,
                             .bias_regularizer = options_.bias_regularizer,
                             .kernel_constraint = options_.kernel_constraint,
                             .bias_constraint = options_.bias_constraint,
                             .activity_regularizer = options_.activity_regularizer,
                             .name = name});
    layer.set_dtype_policy(this->dtype_policy()).build(input);
    return layer;
  }

  /// The scores' axes are the shared ones with the heads, then the query's attended ones, then the key's.
  void plan_products(int input_rank) {
    Ints axes = heads_.attention_axes.value_or(Ints());
    for (int axis = 1; !heads_.attention_axes && axis < input_rank - 1; ++axis) axes.push_back(axis);
    const std::string query = letters(0, input_rank + 1);
    std::string key = query;
    std::string shared = query.substr(0, input_rank);
    std::string of_query;
    std::string of_key;
    for (const int64_t given : axes) {
      const int64_t axis = given < 0 ? given + input_rank : given;
      if (axis < 0 || axis >= input_rank - 1 || std::erase(shared, query[axis]) == 0) {
        fail("Expected attention_axes that name axes before the features once each, and got {}.",
             Config::list_of(axes));
      }
      key[axis] = letters(input_rank + 1 + static_cast<int>(of_key.size()), 1).front();
      of_query += query[axis];
      of_key += key[axis];
    }
    const std::string scores = shared + of_query + of_key;
    attended_ = static_cast<int>(axes.size());
    score_equation_ = sprint("{},{}->{}", query, key, scores);
    mix_equation_ = sprint("{},{}->{}", scores, key, query);
  }

  Tensor attention_mask(const Tensors& inputs, const CallOptions& options) const {
    Tensor allowed;
    narrow(allowed, spread_mask(inputs[0], -1));
    for (size_t i = 1; i < inputs.size(); ++i) narrow(allowed, spread_mask(inputs[i], -2));
    const auto lags = [&] { return lag(inputs[0].size(1), inputs[1].size(1)); };
    if (options.use_causal_mask) narrow(allowed, lags() >= 0);
    if (options_.sliding_window) narrow(allowed, ops::abs(lags()) < *options_.sliding_window);
    narrow(allowed, options.attention_mask);
    return allowed;
  }

  Heads heads_;
  std::optional<SeedGenerator> seed_;
  Layer query_;
  Layer key_;
  Layer gate_;
  Layer value_;
  Layer output_;
  int attended_ = 0;
  std::string score_equation_;
  std::string mix_equation_;
};

/// Every query added to every key, as (batch, queries, keys, features).
Tensor pair_sums(const Tensor& query, const Tensor& key) {
  return ops::expand_dims(query, -2) + ops::expand_dims(key, -3);
}

/// What Attention and AdditiveAttention share: all but the scores.
template <class Options>
class ScoredAttention : public Configured<Options, LayerImpl> {
 public:
  ScoredAttention(const std::string& class_name, const Options& options)
      : Configured<Options, LayerImpl>(class_name, options) {
    if (options.dropout > 0) seed_ = this->add_seed_generator(options.seed);
  }

  Tensors call(const Tensors& inputs, const Call& call) override {
    expect_input_count(inputs.size(), 2, 3);
    const Tensor& query = inputs[0];
    if (query.size(-1) != inputs.back().size(-1)) fail("The query and the key must have as many features.");
    Tensor scores = score(query, inputs.back());
    Tensor allowed = spread_mask(inputs[1], -2);
    if (call.options.use_causal_mask) narrow(allowed, lag(scores.size(-2), scores.size(-1)) >= 0);
    if (allowed.defined()) scores = ops::where(allowed, scores, scores + kMaskedScore);
    const Tensor weights =
        random::dropout(ops::softmax(scores), call.training ? this->options_.dropout : 0, {.seed = seed_});
    Tensor output = ops::matmul(weights, inputs[1]);
    if (query.mask().defined()) output = ops::where(spread_mask(query, -1), output, 0).with_mask(query.mask());
    return call.options.return_attention_scores ? Tensors{output, weights} : Tensors{output};
  }

 protected:
  virtual Tensor score(const Tensor& query, const Tensor& key) const = 0;
  Tensor scaled(const Tensor& x) const { return scale_.defined() ? x * scale_ : x; }

  Variable scale_;

 private:
  std::optional<SeedGenerator> seed_;
};

class AttentionLayer : public ScoredAttention<AttentionOptions> {
 public:
  using ScoredAttention::ScoredAttention;

  void build(const std::vector<Shape>& inputs) override {
    expect_query_value_key(inputs);
    if (options_.use_scale) scale_ = add_weight("scale", {}, {"ones"});
    if (options_.score_mode == "concat") concat_weight_ = add_weight("concat_score_weight", {}, {"ones"});
  }

 private:
  Tensor score(const Tensor& query, const Tensor& key) const override {
    if (!concat_weight_.defined()) return scaled(ops::matmul(query, ops::swapaxes(key, -2, -1)));
    return concat_weight_ * ops::sum(ops::tanh(scaled(pair_sums(query, key))), -1);
  }

  Variable concat_weight_;
};

class AdditiveAttentionLayer : public ScoredAttention<AdditiveAttentionOptions> {
 public:
  using ScoredAttention::ScoredAttention;

  void build(const std::vector<Shape>& inputs) override {
    expect_query_value_key(inputs);
    if (options_.use_scale) scale_ = add_weight("scale", {known_size(inputs[0], -1)});
  }

 private:
  Tensor score(const Tensor& query, const Tensor& key) const override {
    return ops::sum(scaled(ops::tanh(pair_sums(query, key))), -1);
  }
};

template <class Options>
void describe_projections(Fields& fields, Options& options) {
  fields("sliding_window", options.sliding_window).between(1, INT32_MAX);
  fields.ignored("flash_attention");
  fields("kernel_initializer", options.kernel_initializer);
  fields("bias_initializer", options.bias_initializer);
  fields("kernel_regularizer", options.kernel_regularizer);
  fields("bias_regularizer", options.bias_regularizer);
  fields("activity_regularizer", options.activity_regularizer);
  fields("kernel_constraint", options.kernel_constraint);
  fields("bias_constraint", options.bias_constraint);
  fields("use_gate", options.use_gate);
  fields("seed", options.seed);
}

}  // namespace

void GroupedQueryAttentionOptions::describe(Fields& fields) {
  fields("head_dim", head_dim).required().at_least(1);
  fields("num_query_heads", num_query_heads).required().at_least(1);
  fields("num_key_value_heads", num_key_value_heads).required().at_least(1);
  fields("dropout", dropout).between(0, 1);
  fields("use_bias", use_bias);
  describe_projections(fields, *this);
}

void MultiHeadAttentionOptions::describe(Fields& fields) {
  fields("num_heads", num_heads).required().at_least(1);
  fields("key_dim", key_dim).required().at_least(1);
  fields("value_dim", value_dim).at_least(1);
  fields("dropout", dropout).between(0, 1);
  fields("use_bias", use_bias);
  fields("output_shape", output_shape).at_least(1);
  fields("attention_axes", attention_axes);
  describe_projections(fields, *this);
}

void AttentionOptions::describe(Fields& fields) {
  fields("use_scale", use_scale);
  fields("score_mode", score_mode).one_of({"dot", "concat"});
  fields("dropout", dropout).between(0, 1);
  fields("seed", seed);
}

void AdditiveAttentionOptions::describe(Fields& fields) {
  fields("use_scale", use_scale);
  fields("dropout", dropout).between(0, 1);
  fields("seed", seed);
}

MultiHeadAttention::MultiHeadAttention(int64_t num_heads, int64_t key_dim, const MultiHeadAttentionOptions& options)
    : Layer(make_layer<HeadedAttention<MultiHeadAttentionOptions>>(
          "MultiHeadAttention", with(with(options, &MultiHeadAttentionOptions::num_heads, num_heads),
                                     &MultiHeadAttentionOptions::key_dim, key_dim))) {}

GroupedQueryAttention::GroupedQueryAttention(int64_t head_dim, int64_t num_query_heads, int64_t num_key_value_heads,
                                             const GroupedQueryAttentionOptions& options) {
  GroupedQueryAttentionOptions all = options;
  all.head_dim = head_dim;
  all.num_query_heads = num_query_heads;
  all.num_key_value_heads = num_key_value_heads;
  Layer::operator=(make_layer<HeadedAttention<GroupedQueryAttentionOptions>>("GroupedQueryAttention", all));
}

bool has_attention_heads(const Layer& layer) {
  return layer.class_name() == "MultiHeadAttention" || layer.class_name() == "GroupedQueryAttention";
}

Attention::Attention(const AttentionOptions& options) : Layer(make_layer<AttentionLayer>("Attention", options)) {}

AdditiveAttention::AdditiveAttention(const AdditiveAttentionOptions& options)
    : Layer(make_layer<AdditiveAttentionLayer>("AdditiveAttention", options)) {}

void register_attention(Registry<Layer>& registry) {
  register_layer<HeadedAttention<MultiHeadAttentionOptions>>(registry, {"MultiHeadAttention"});
  register_layer<HeadedAttention<GroupedQueryAttentionOptions>>(registry, {"GroupedQueryAttention"});
  registry.alias("GroupQueryAttention", "GroupedQueryAttention");
  register_layer<AttentionLayer>(registry, {"Attention"});
  register_layer<AdditiveAttentionLayer>(registry, {"AdditiveAttention"});
}

}  // namespace tahr
