#include "tahr/train/gan.h"

#include "tahr/core/text.h"
#include "tahr/core/threefry.h"
#include "tahr/graph/autodiff.h"
#include "tahr/graph/context.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/crossentropy.h"
#include "tahr/nn/layer_call.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/optimizers.h"
#include "tahr/ops/random.h"
#include "tahr/train/checkpoint.h"
#include "tahr/train/fit.h"

namespace tahr {
namespace {

constexpr int kMostDiscriminatorSteps = 100;
constexpr int64_t kSamplesAtOnce = 256;

/// An optimizer as a field: its config when it is written, and a new optimizer when it is read.
struct OptimizerField {
  static constexpr const char* kFieldType = "Optimizer";
  static OptimizerField from_config(const Config& config) {
    return {config.is_null() ? Optimizer() : optimizer_registry().from_config(config)};
  }
  Config to_config() const {
    return optimizer.defined() ? keras_object("optimizers", optimizer.class_name(), optimizer.config()) : Config();
  }

  Optimizer optimizer;
};

struct GanArguments {
  Layer generator;
  Layer discriminator;
  GanOptions options;

  void describe(Fields& fields) {
    fields.object("generator", "Layer", generator).required();
    fields.object("discriminator", "Layer", discriminator).required();
    describe_optimizer(fields, "generator_optimizer", options.generator_optimizer);
    describe_optimizer(fields, "discriminator_optimizer", options.discriminator_optimizer);
    fields("loss", options.loss).one_of({"non_saturating", "hinge", "wasserstein"});
    fields("gradient_penalty", options.gradient_penalty).at_least(0);
    fields("discriminator_steps", options.discriminator_steps).between(1, kMostDiscriminatorSteps);
    fields("seed", options.seed);
    fields("name", options.name);
    fields.ignored("trainable");
    fields.ignored("dtype");
  }

  static void describe_optimizer(Fields& fields, std::string_view name, Optimizer& optimizer) {
    OptimizerField field{optimizer};
    fields(name, field);
    optimizer = field.optimizer;
  }
};

/// With the batch size open.
std::vector<TensorType> input_types(const Model& model) {
  std::vector<TensorType> types;
  if (model.impl().graph()) {
    for (const Tensor& input : model.inputs()) types.push_back(input.type());
  } else if (model.built()) {
    for (const Shape& shape : *model.impl().built_shapes()) types.push_back({DType::Float32, shape});
  }
  for (TensorType& type : types) type.shape = type.shape.with(0, kAnySize);
  return types;
}

Tensor with_own_losses(Tensor loss, const Tensors& added) {
  for (const Tensor& term : added) loss = loss + ops::sum(term);
  return loss;
}

class GanModel : public ModelImpl {
 public:
  explicit GanModel(const GanArguments& given)
      : ModelImpl("Gan", {.name = given.options.name}),
        generator(given.generator),
        discriminator(given.discriminator),
        settings(given.options),
        input_types(tahr::input_types(generator)) {
    for (Optimizer* optimizer : {&settings.generator_optimizer, &settings.discriminator_optimizer}) {
      if (!optimizer->defined()) *optimizer = Adam({.learning_rate = 2e-4, .beta_1 = 0.5});
    }
    settings.gradient_penalty = settings.gradient_penalty.value_or(settings.loss == "wasserstein" ? 10 : 0);
    arguments();
    if (settings.generator_optimizer == settings.discriminator_optimizer) {
      fail("A Gan's two networks were given the same optimizer. Give each its own.");
    }
    require_fitting_networks();
    track(generator, "generator");
    track(discriminator, "discriminator");
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override { return generator.call(inputs); }

  Config config() const override { return arguments().config; }

  Arguments arguments() const override {
    GanArguments copy{generator, discriminator, settings};
    return Fields::write("Gan", copy);
  }

  std::vector<Optimizer> optimizers() const override {
    return {settings.generator_optimizer, settings.discriminator_optimizer};
  }

  Logs train_step(const TensorBatch& batch) override {
    require_plain_compile();
    const Tensor real = real_samples(batch);
    Tensor fake;
    Tensors generator_losses;
    Tensor d_loss;
    for (int step = 0; step < settings.discriminator_steps; ++step) {
      fake = generate(real.size(0), batch.y, true);
      generator_losses = generator.losses();
      d_loss = discriminator_loss(real, stop_gradient(fake), batch.y, true);
      settings.discriminator_optimizer.minimize(d_loss, trained(discriminator));
    }
    // The generator answers the discriminator as it is after its update.
    const Tensor g_loss = with_own_losses(generator_loss(score(fake, batch.y, true)), generator_losses);
    settings.generator_optimizer.minimize(g_loss, trained(generator));
    return {{"d_loss", report("d_loss", d_loss, real.size(0))}, {"g_loss", report("g_loss", g_loss, real.size(0))}};
  }

  Logs test_step(const TensorBatch& batch) override {
    require_plain_compile();
    const Tensor real = real_samples(batch);
    const Tensor fake = generate(real.size(0), batch.y, false);
    const Tensors generator_losses = generator.losses();
    const Tensor g_loss = with_own_losses(generator_loss(score(fake, batch.y, false)), generator_losses);
    return {{"d_loss", report("d_loss", discriminator_loss(real, fake, batch.y, false), real.size(0))},
            {"g_loss", report("g_loss", g_loss, real.size(0))}};
  }

  const Model generator;
  const Model discriminator;
  GanOptions settings;
  /// The generator's: the noise, and perhaps the labels.
  const std::vector<TensorType> input_types;

 private:
  void require_fitting_networks() const {
    if (input_types.empty() || input_types.size() > 2) {
      fail(
          "Expected the generator '{}' to start with an Input for the noise, and at most one more for labels. It has "
          "{}.",
          generator.name(), input_types.size());
    }
    if (std::ranges::count(input_types[0].shape, kAnySize) > 1) {
      fail("The noise of the generator '{}' has the shape {}. Give every size in its Input.", generator.name(),
           input_types[0].shape);
    }
    Tensors inputs;
    for (const TensorType& type : input_types) inputs.push_back(LayerCall::placeholder(type));
    const std::vector<TensorType> samples = LayerCall::infer_types(generator, inputs, {});
    if (samples.size() != 1)
      fail("Expected the generator '{}' to have 1 output, and it has {}.", generator.name(), samples.size());
    inputs[0] = LayerCall::placeholder(samples[0]);
    size_t scores = 0;
    try {
      scores = LayerCall::infer_types(discriminator, inputs, {}).size();
    } catch (const InputError& error) {
      fail("The output of the generator '{}', of shape {}{}, doesn't fit the discriminator '{}'. {}", generator.name(),
           samples[0].shape, inputs.size() == 2 ? " and with labels" : "", discriminator.name(), error.what());
    }
    if (scores != 1)
      fail("Expected the discriminator '{}' to have 1 output, and it has {}.", discriminator.name(), scores);
  }

  void require_plain_compile() {
    const Model model(handle());
    const CompileOptions& options = model.compile_options();
    const bool has_optimizer =
        options.optimizer.defined() && options.optimizer.config() != CompileOptions().optimizer.config();
    if (has_optimizer || !options.loss.empty() || !options.loss_weights.empty() || !options.metrics.empty() ||
        !options.weighted_metrics.empty()) {
      fail(
          "The Gan '{}' was compiled with an optimizer, a loss or metrics, which it doesn't use. Give the Gan itself "
          "generator_optimizer, discriminator_optimizer and loss.",
          name());
    }
  }

  Tensor real_samples(const TensorBatch& batch) const {
    if (batch.x.size() != 1 || batch.y.size() + 1 != input_types.size() || !batch.sample_weight.empty()) {
      fail(
          "The Gan '{}' takes one array of real samples, {}, and no weights. It got {} for x, {} for y and {} of "
          "weights.",
          name(), input_types.size() == 2 ? "one of labels" : "no labels", count_of(batch.x.size(), "array"),
          batch.y.size(), batch.sample_weight.size());
    }
    return ops::cast(batch.x[0], DType::Float32);
  }

  static Variables trained(const Model& network) {
    Variables variables = network.trainable_variables();
    if (variables.empty()) {
      fail("The Gan's network '{}' has nothing to train. Make it trainable, and compile the Gan again.",
           network.name());
    }
    return variables;
  }

  const SeedGenerator& seed(bool training) const { return training ? training_seed_ : test_seed_; }

  static Tensor apply(const Model& network, const Tensor& first, Tensors labels, bool training) {
    labels.insert(labels.begin(), first);
    return network(labels, {.training = training});
  }

  Tensor generate(int64_t rows, const Tensors& labels, bool training) const {
    return apply(generator, random::normal(input_types[0].shape.with(0, rows), {.seed = seed(training)}), labels,
                 training);
  }

  /// A last sigmoid is left out, so that the losses see logits either way.
  Tensor score(const Tensor& samples, const Tensors& labels, bool training) const {
    const Tensor scores = apply(discriminator, samples, labels, training);
    const Tensor logits = losses::logits_of_sigmoid(scores);
    return logits.defined() ? logits : scores;
  }

  Tensor generator_loss(const Tensor& scores) const {
    const OriginScope scope("loss");
    return ops::mean(settings.loss == "non_saturating" ? ops::softplus(-scores) : -scores);
  }

  Tensor discriminator_loss(const Tensor& real, const Tensor& fake, const Tensors& labels, bool training) const {
    const auto without_last_one = [](const Shape& shape) { return shape.back() == 1 ? shape.sub(0, -1) : shape; };
    if (without_last_one(real.shape()) != without_last_one(fake.shape())) {
      fail("The real samples have the shape {}, and those of the generator '{}' have {}. Expected the same.",
           real.shape().with(0, kAnySize), generator.name(), fake.shape().with(0, kAnySize));
    }
    const Tensor alike = ops::reshape(real, fake.shape());
    const double weight = settings.gradient_penalty.value_or(0);
    const Tensor penalty = weight > 0 ? weight * slope_penalty(alike, fake, labels, training) : Tensor(0.0);
    const Tensor on_fake = score(fake, labels, training);
    const Tensor on_real = score(alike, labels, training);
    const Tensors added = discriminator.losses();
    const OriginScope scope("loss");
    const auto cost_of = [&](const Tensor& wrongness) {
      if (settings.loss == "hinge") return ops::mean(ops::relu(1 + wrongness));
      return ops::mean(settings.loss == "wasserstein" ? wrongness : ops::softplus(wrongness));
    };
    return with_own_losses(cost_of(on_fake) + cost_of(-on_real) + penalty, added);
  }

  /// How far the discriminator's slope is from 1, at random points between real and generated samples.
  Tensor slope_penalty(const Tensor& real, const Tensor& fake, const Tensors& labels, bool training) const {
    const Tensor share = random::uniform(Shape(real.rank(), 1).with(0, real.size(0)), {.seed = seed(training)});
    const Tensor between = fake + share * (real - fake);
    const Tensor slopes = ops::reshape(grad(score(between, labels, training), between), {real.size(0), -1});
    const OriginScope scope("loss");
    // The square root has no finite slope at zero.
    return ops::mean(ops::square(ops::sqrt(ops::sum(ops::square(slopes), 1) + 1e-12) - 1));
  }

  const SeedGenerator training_seed_ = add_seed_generator(settings.seed);
  /// Validation has its own, so that it doesn't change what training draws.
  const SeedGenerator test_seed_ = add_seed_generator(settings.seed ? std::optional(~*settings.seed) : std::nullopt);
};

Layer make_gan(const GanArguments& arguments) {
  const auto model = std::make_shared<GanModel>(arguments);
  const Model handle{Layer(model)};
  std::vector<Shape> shapes;
  for (const TensorType& type : model->input_types) shapes.push_back(type.shape);
  handle.build(shapes);
  handle.compile({.optimizer = Optimizer()});
  return handle;
}

GanModel& as_gan(const Layer& layer) {
  auto* model = dynamic_cast<GanModel*>(&layer.impl());
  if (!model) fail("'{}' is a {}. Expected a Gan.", layer.name(), layer.class_name());
  return *model;
}

Array generate_from(const Gan& gan, int64_t count, Arrays labels, std::optional<uint32_t> seed) {
  if (count < 1) fail("Expected to sample 1 or more, and got {}.", count);
  if (gan.takes_labels() == labels.empty()) {
    fail("The generator '{}' takes {}.", gan.generator().name(),
         gan.takes_labels() ? "labels. Give one for each sample" : "no labels. Give the number of samples");
  }
  const Array noise = Array::empty(as_gan(gan).input_types[0].shape.with(0, count));
  HostRandom random({seed ? *seed : next_seed(), 0});
  for (float& value : noise.values<float>()) value = static_cast<float>(random.normal());
  labels.insert(labels.begin(), noise);
  return gan.predict(labels, {.batch_size = kSamplesAtOnce, .verbose = 0});
}

}  // namespace

Gan::Gan(const Model& generator, const Model& discriminator, const GanOptions& options)
    : Model(make_gan({generator, discriminator, options})) {}

Gan Gan::from(const Layer& layer) { return Gan(as_gan(layer).handle()); }

Gan Gan::load(const std::string& path, const Replacements& replacements) {
  return from(Checkpoint(path).load_model({.replacements = replacements}));
}

void Gan::save(const std::string& path) const { save_checkpoint(*this, path); }

Model Gan::generator() const { return as_gan(*this).generator; }

Model Gan::discriminator() const { return as_gan(*this).discriminator; }

Optimizer Gan::generator_optimizer() const { return as_gan(*this).settings.generator_optimizer; }

Optimizer Gan::discriminator_optimizer() const { return as_gan(*this).settings.discriminator_optimizer; }

bool Gan::takes_labels() const { return as_gan(*this).input_types.size() == 2; }

Array Gan::sample(int64_t count, std::optional<uint32_t> seed) const { return generate_from(*this, count, {}, seed); }

Array Gan::sample(const Array& labels, std::optional<uint32_t> seed) const {
  return generate_from(*this, count_rows({labels}), {labels}, seed);
}

void register_gan(Registry<Layer>& registry) { registry.add<GanArguments>("Gan", make_gan); }

}  // namespace tahr
