#include "tahr/nn/losses.h"

#include <numbers>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/crossentropy.h"
#include "tahr/nn/targets.h"

namespace tahr {
namespace losses {
namespace {

void describe_reduction(Fields& fields, std::string& reduction) {
  // Keras's None is "none", not the default.
  std::optional<std::string> given = reduction;
  fields("reduction", given).one_of({"sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", "none"});
  reduction = given.value_or("none");
}

void describe_name(Fields& fields, std::string& name) {
  if (name.empty()) name = snake_case(fields.owner());
  fields("name", name);
  fields.ignored("dtype");
  fields.ignored("fn");
}

template <class Options>
void describe_last(Fields& fields, Options& options) {
  describe_reduction(fields, options.reduction);
  describe_name(fields, options.name);
}

template <class Options>
void describe_crossentropy(Fields& fields, Options& options) {
  fields("from_logits", options.from_logits);
  fields("label_smoothing", options.label_smoothing).between(0, 1);
  fields("axis", options.axis);
  describe_last(fields, options);
}

template <class Options>
Loss make(const char* class_name, Options options, TargetFunction values) {
  Config config = Fields::write(class_name, options).config;
  // Keras has None for all axes, and a number for one alpha.
  if (config["axis"] == Config::list()) config.set("axis", {});
  if (config["alpha"].is_list() && config["alpha"].as_list().size() == 1) config.set("alpha", config["alpha"].at(0));
  return {keras_object("losses", class_name, config), options.name, std::move(values), options.reduction};
}

/// A loss whose targets have the predictions' shape.
template <class Options>
Loss paired(const char* class_name, const Options& options, const TargetFunction& values) {
  return make(class_name, options, [values, user = snake_case(class_name)](const Tensor& y_true, const Tensor& y_pred) {
    const TargetPair pair = same_shape(user, y_true, y_pred);
    return values(pair.y_true, pair.y_pred);
  });
}

Tensor unit_length(const Tensor& x, int axis) {
  return x * ops::rsqrt(ops::maximum(ops::sum(ops::square(x), axis, true), kKerasEpsilon * kKerasEpsilon));
}

Tensor hinge_terms(const Tensor& t, const Tensor& y) {
  const Tensor signs = ops::where(ops::all(t == 0 || t == 1), 2 * t - 1, t);
  return ops::maximum(1 - signs * y, 0);
}

Axes all_or(const std::vector<int>& axes) { return axes.empty() ? Axes() : Axes(axes); }

Registry<Loss> built_in() {
  Registry<Loss> registry("loss");
  registry.add<LossOptions>("MeanSquaredError", MeanSquaredError);
  registry.add<LossOptions>("MeanAbsoluteError", MeanAbsoluteError);
  registry.add<LossOptions>("MeanAbsolutePercentageError", MeanAbsolutePercentageError);
  registry.add<LossOptions>("MeanSquaredLogarithmicError", MeanSquaredLogarithmicError);
  registry.add<CosineOptions>("CosineSimilarity", CosineSimilarity);
  registry.add<HuberOptions>("Huber", Huber);
  registry.add<LossOptions>("LogCosh", LogCosh);
  registry.add<LossOptions>("Poisson", Poisson);
  registry.add<LossOptions>("KLDivergence", KLDivergence);
  registry.add<LossOptions>("Hinge", Hinge);
  registry.add<LossOptions>("SquaredHinge", SquaredHinge);
  registry.add<LossOptions>("CategoricalHinge", CategoricalHinge);
  registry.add<CrossentropyOptions>("BinaryCrossentropy", BinaryCrossentropy);
  registry.add<CrossentropyOptions>("CategoricalCrossentropy", CategoricalCrossentropy);
  registry.add<SparseCrossentropyOptions>("SparseCategoricalCrossentropy", SparseCategoricalCrossentropy);
  registry.add<BinaryFocalOptions>("BinaryFocalCrossentropy", BinaryFocalCrossentropy);
  registry.add<CategoricalFocalOptions>("CategoricalFocalCrossentropy", CategoricalFocalCrossentropy);
  registry.add<SparseFocalOptions>("SparseCategoricalFocalCrossentropy", SparseCategoricalFocalCrossentropy);
  registry.add<GeneralizedOptions>("CategoricalGeneralizedCrossEntropy", CategoricalGeneralizedCrossEntropy);
  registry.add<DiceOptions>("Dice", Dice);
  registry.add<TverskyOptions>("Tversky", Tversky);
  registry.add<CircleOptions>("Circle", Circle);
  registry.add<LossOptions>("CTC", CTC);
  registry.alias("mse", "MeanSquaredError");
  registry.alias("mae", "MeanAbsoluteError");
  registry.alias("mape", "MeanAbsolutePercentageError");
  registry.alias("msle", "MeanSquaredLogarithmicError");
  registry.alias("bce", "BinaryCrossentropy");
  registry.alias("kld", "KLDivergence");
  registry.alias("kullback_leibler_divergence", "KLDivergence");
  registry.alias("huber_loss", "Huber");
  return registry;
}

}  // namespace

void LossOptions::describe(Fields& fields) { describe_last(fields, *this); }

void CosineOptions::describe(Fields& fields) {
  fields("axis", axis);
  describe_last(fields, *this);
}

void HuberOptions::describe(Fields& fields) {
  fields("delta", delta).above(0);
  describe_last(fields, *this);
}

void CrossentropyOptions::describe(Fields& fields) { describe_crossentropy(fields, *this); }

void SparseCrossentropyOptions::describe(Fields& fields) {
  fields("from_logits", from_logits);
  fields("ignore_class", ignore_class);
  describe_reduction(fields, reduction);
  fields("axis", axis);
  fields("label_smoothing", label_smoothing).between(0, 1);
  describe_name(fields, name);
}

void BinaryFocalOptions::describe(Fields& fields) {
  fields("apply_class_balancing", apply_class_balancing);
  fields("alpha", alpha).between(0, 1);
  fields("gamma", gamma).at_least(0);
  describe_crossentropy(fields, *this);
}

void CategoricalFocalOptions::describe(Fields& fields) {
  fields("alpha", alpha).at_least(0);
  fields("gamma", gamma).at_least(0);
  describe_crossentropy(fields, *this);
}

void SparseFocalOptions::describe(Fields& fields) {
  fields("alpha", alpha).at_least(0);
  fields("gamma", gamma).at_least(0);
  fields("from_logits", from_logits);
  fields("ignore_class", ignore_class);
  fields("axis", axis);
  describe_last(fields, *this);
}

void GeneralizedOptions::describe(Fields& fields) {
  fields("q", q).above(0).between(0, 1);
  describe_last(fields, *this);
}

void DiceOptions::describe(Fields& fields) {
  describe_last(fields, *this);
  fields("axis", axis);
}

void TverskyOptions::describe(Fields& fields) {
  fields("alpha", alpha).at_least(0);
  fields("beta", beta).at_least(0);
  describe_last(fields, *this);
  fields("axis", axis);
}

void CircleOptions::describe(Fields& fields) {
  fields("gamma", gamma).above(0);
  fields("margin", margin);
  fields("remove_diagonal", remove_diagonal);
  describe_last(fields, *this);
}

Loss MeanSquaredError(const LossOptions& options) {
  return paired("MeanSquaredError", options,
                [](const Tensor& t, const Tensor& y) { return ops::mean(ops::square(y - t), -1); });
}

Loss MeanAbsoluteError(const LossOptions& options) {
  return paired("MeanAbsoluteError", options,
                [](const Tensor& t, const Tensor& y) { return ops::mean(ops::abs(t - y), -1); });
}

Loss MeanAbsolutePercentageError(const LossOptions& options) {
  return paired("MeanAbsolutePercentageError", options, [](const Tensor& t, const Tensor& y) {
    return 100 * ops::mean(ops::abs((t - y) / ops::maximum(ops::abs(t), kKerasEpsilon)), -1);
  });
}

Loss MeanSquaredLogarithmicError(const LossOptions& options) {
  return paired("MeanSquaredLogarithmicError", options, [](const Tensor& t, const Tensor& y) {
    const auto logarithm = [](const Tensor& x) { return ops::log1p(ops::maximum(x, kKerasEpsilon)); };
    return ops::mean(ops::square(logarithm(y) - logarithm(t)), -1);
  });
}

Loss CosineSimilarity(const CosineOptions& options) {
  return paired("CosineSimilarity", options, [axis = options.axis](const Tensor& t, const Tensor& y) {
    return -ops::sum(unit_length(t, axis) * unit_length(y, axis), axis);
  });
}

Loss Huber(const HuberOptions& options) {
  return paired("Huber", options, [delta = options.delta](const Tensor& t, const Tensor& y) {
    const Tensor error = ops::abs(y - t);
    return ops::mean(ops::where(error <= delta, 0.5 * ops::square(error), delta * (error - 0.5 * delta)), -1);
  });
}

Loss LogCosh(const LossOptions& options) {
  return paired("LogCosh", options, [](const Tensor& t, const Tensor& y) {
    return ops::mean((y - t) + ops::softplus(-2 * (y - t)) - std::numbers::ln2, -1);
  });
}

Loss Poisson(const LossOptions& options) {
  return paired("Poisson", options,
                [](const Tensor& t, const Tensor& y) { return ops::mean(y - t * ops::log(y + kKerasEpsilon), -1); });
}

Loss KLDivergence(const LossOptions& options) {
  return paired("KLDivergence", options, [](const Tensor& t, const Tensor& y) {
    const Tensor wanted = ops::clip(t, kKerasEpsilon, 1);
    return ops::sum(wanted * ops::log(wanted / ops::clip(y, kKerasEpsilon, 1)), -1);
  });
}

Loss Hinge(const LossOptions& options) {
  return paired("Hinge", options, [](const Tensor& t, const Tensor& y) { return ops::mean(hinge_terms(t, y), -1); });
}

Loss SquaredHinge(const LossOptions& options) {
  return paired("SquaredHinge", options,
                [](const Tensor& t, const Tensor& y) { return ops::mean(ops::square(hinge_terms(t, y)), -1); });
}

Loss CategoricalHinge(const LossOptions& options) {
  return paired("CategoricalHinge", options, [](const Tensor& t, const Tensor& y) {
    return ops::maximum(ops::max((1 - t) * y, -1) - ops::sum(t * y, -1) + 1, 0);
  });
}

Loss BinaryCrossentropy(const CrossentropyOptions& options) {
  return make("BinaryCrossentropy", options, binary_values(options));
}

Loss CategoricalCrossentropy(const CrossentropyOptions& options) {
  return make("CategoricalCrossentropy", options, categorical_values(options));
}

Loss SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options) {
  return make("SparseCategoricalCrossentropy", options, sparse_values(options));
}

Loss BinaryFocalCrossentropy(const BinaryFocalOptions& options) {
  return make("BinaryFocalCrossentropy", options, binary_focal_values(options));
}

Loss CategoricalFocalCrossentropy(const CategoricalFocalOptions& options) {
  return make("CategoricalFocalCrossentropy", options, categorical_focal_values(options));
}

Loss SparseCategoricalFocalCrossentropy(const SparseFocalOptions& options) {
  return make("SparseCategoricalFocalCrossentropy", options, sparse_focal_values(options));
}

Loss CategoricalGeneralizedCrossEntropy(const GeneralizedOptions& options) {
  return make("CategoricalGeneralizedCrossEntropy", options, [q = options.q](const Tensor& t, const Tensor& y) {
    const Tensor labels = class_labels("categorical_generalized_cross_entropy", t, y);
    return (1 - ops::power(ops::sum(y * ops::one_hot(labels, y.size(-1)), -1), q)) / q;
  });
}

Loss Dice(const DiceOptions& options) {
  return paired("Dice", options, [axes = all_or(options.axis)](const Tensor& t, const Tensor& y) {
    return 1 - 2 * ops::sum(t * y, axes) / (ops::sum(t + y, axes) + kKerasEpsilon);
  });
}

Loss Tversky(const TverskyOptions& options) {
  return paired("Tversky", options, [options, axes = all_or(options.axis)](const Tensor& t, const Tensor& y) {
    const Tensor overlap = ops::sum(t * y, axes);
    const Tensor mistakes = ops::sum(options.alpha * y * (1 - t) + options.beta * t * (1 - y), axes);
    return 1 - overlap / (overlap + mistakes + kKerasEpsilon);
  });
}

Loss Circle(const CircleOptions& options) {
  return make("Circle", options, [options](const Tensor& t, const Tensor& y) {
    if (y.rank() != 2 || t.shape().elements() != y.size(0)) {
      fail("circle expected one label for each row of embeddings, and got the shapes {} and {}.", t.shape(), y.shape());
    }
    const Tensor distance = ops::maximum(1 - ops::matmul(y, ops::transpose(y)), 0);
    const Tensor same = ops::reshape(t, {-1, 1}) == ops::reshape(t, {1, -1});
    const Tensor alike =
        options.remove_diagonal ? same && ops::iota(same.shape(), 0) != ops::iota(same.shape(), 1) : same;
    const auto soft_worst = [&](const Tensor& pairs, const Tensor& weight, const Tensor& excess) {
      return ops::logsumexp(ops::where(pairs, options.gamma * ops::maximum(weight, 0) * excess, -1e30), 1);
    };
    const Tensor values =
        ops::softplus(soft_worst(alike, options.margin + distance, distance - options.margin) +
                      soft_worst(!same, 1 + options.margin - distance, 1 - options.margin - distance));
    return values.with_mask(values > 0);
  });
}

Loss CTC(const LossOptions& options) { return make("CTC", options, ctc_values); }

}  // namespace losses

Registry<Loss>& loss_registry() {
  static Registry<Loss> instance = losses::built_in();
  return instance;
}

}  // namespace tahr
