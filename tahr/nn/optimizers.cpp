#include "tahr/nn/optimizers.h"

#include "tahr/nn/optimizer_rule.h"

namespace tahr {
namespace {

struct SGDRule : Rule<SGDOptions> {
  explicit SGDRule(const SGDOptions& given) : Rule("SGD", given) {
    if (options.momentum != 0) add_slots({{"momentum"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor descent = gradient * step.learning_rate;
    if (slots.empty()) return variable.assign_sub(descent);
    const Tensor velocity = slots[0] * options.momentum - descent;
    slots[0].assign(velocity);
    variable.assign_add(options.nesterov ? velocity * options.momentum - descent : velocity);
  }
};

template <class Options>
struct AdamRule : Rule<Options> {
  using Rule<Options>::options;

  AdamRule(const char* class_name, const Options& given) : Rule<Options>(class_name, given) {
    this->add_slots({{"momentum"}, {"velocity"}});
    if (options.amsgrad) this->add_slots({{"velocity_hat"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots,
              const OptimizerImpl::Step& step) override {
    const Tensor rate = step.learning_rate * ops::sqrt(1 - ops::power(options.beta_2, step.number)) /
                        (1 - ops::power(options.beta_1, step.number));
    const Tensor mean = follow(slots[0], gradient, options.beta_1);
    Tensor square = follow(slots[1], ops::square(gradient), options.beta_2);
    if (options.amsgrad) slots[2].assign(square = ops::maximum(slots[2], square));
    variable.assign_sub(mean * rate / (ops::sqrt(square) + options.epsilon));
  }
};

struct AdamaxRule : Rule<AdamaxOptions> {
  explicit AdamaxRule(const AdamaxOptions& given) : Rule("Adamax", given) { add_slots({{"momentum"}, {"norm"}}); }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor rate = step.learning_rate / (1 - ops::power(options.beta_1, step.number));
    const Tensor mean = follow(slots[0], gradient, options.beta_1);
    slots[1].assign(ops::maximum(options.beta_2 * slots[1], ops::abs(gradient)));
    variable.assign_sub(mean * rate / (slots[1] + options.epsilon));
  }
};

/// Before Keras 2.11, Nadam raised its momentum at a pace of its own, and files of that time train on with it.
struct PacedNadamOptions : NadamOptions {
  std::optional<double> schedule_decay;

  void describe(Fields& fields) {
    NadamOptions::describe(fields);
    fields("schedule_decay", schedule_decay).at_least(0);
  }
};

/// Today's Nadam has no such option, so its config has none.
struct StoredNadamOptions : PacedNadamOptions {
  void describe(Fields& fields) {
    schedule_decay ? PacedNadamOptions::describe(fields) : NadamOptions::describe(fields);
  }
};

struct NadamRule : Rule<StoredNadamOptions> {
  explicit NadamRule(const PacedNadamOptions& given) : Rule("Nadam", {given}) {
    add_slots({{"momentum"}, {"velocity"}});
  }

  Tensor momentum_at(const Tensor& number) const {
    const Tensor paced = options.schedule_decay ? number * *options.schedule_decay : number;
    return options.beta_1 * (1 - 0.5 * ops::power(0.96, paced));
  }

  void begin(const Step& step) override { product.assign(product * momentum_at(step.number)); }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor now = momentum_at(step.number);
    const Tensor next = momentum_at(step.number + 1);
    // Keras rounds these two to float32 before it takes them from one.
    const Tensor mean = follow(slots[0], gradient, static_cast<float>(options.beta_1));
    const Tensor square = follow(slots[1], ops::square(gradient), static_cast<float>(options.beta_2));
    const Tensor ahead = mean * (next / (1 - product * next)) + gradient * ((1 - now) / (1 - product));
    const Tensor unbiased = square / (1 - ops::power(options.beta_2, step.number));
    variable.assign_sub(ahead * step.learning_rate / (ops::sqrt(unbiased) + options.epsilon));
  }

  Variable product = add_scalar("momentum_product", 1);
};

struct RMSpropRule : Rule<RMSpropOptions> {
  explicit RMSpropRule(const RMSpropOptions& given) : Rule("RMSprop", given) {
    add_slots({{"velocity"}});
    if (options.momentum > 0) add_slots({{"momentum"}});
    if (options.centered) add_slots({{"average_gradient"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    Tensor spread = follow(slots[0], ops::square(gradient), options.rho);
    if (options.centered) spread = spread - ops::square(follow(slots.back(), gradient, options.rho));
    Tensor descent = step.learning_rate * gradient / ops::sqrt(spread + options.epsilon);
    if (options.momentum > 0) slots[1].assign(descent = options.momentum * slots[1] + descent);
    variable.assign_sub(descent);
  }
};

struct AdagradRule : Rule<AdagradOptions> {
  explicit AdagradRule(const AdagradOptions& given) : Rule("Adagrad", given) {
    add_slots({{"accumulator", options.initial_accumulator_value}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    slots[0].assign_add(ops::square(gradient));
    variable.assign_sub(step.learning_rate * gradient / ops::sqrt(slots[0] + options.epsilon));
  }
};

struct AdadeltaRule : Rule<AdadeltaOptions> {
  explicit AdadeltaRule(const AdadeltaOptions& given) : Rule("Adadelta", given) {
    add_slots({{"accumulated_grad"}, {"accumulated_delta_var"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor square = follow(slots[0], ops::square(gradient), options.rho);
    const Tensor descent = ops::sqrt(slots[1] + options.epsilon) * gradient / ops::sqrt(square + options.epsilon);
    follow(slots[1], ops::square(descent), options.rho);
    variable.assign_sub(step.learning_rate * descent);
  }
};

Registry<Optimizer> built_in_optimizers() {
  Registry<Optimizer> registry("optimizer");
  add_optimizer<SGD, SGDOptions>(registry, "SGD");
  add_optimizer<Adam, AdamOptions>(registry, "Adam");
  add_optimizer<AdamW, AdamWOptions>(registry, "AdamW");
  add_optimizer<Adamax, AdamaxOptions>(registry, "Adamax");
  registry.add<PacedNadamOptions>("Nadam",
                                  [](const PacedNadamOptions& options) { return Optimizer(NadamRule(options)); });
  add_optimizer<RMSprop, RMSpropOptions>(registry, "RMSprop");
  add_optimizer<Adagrad, AdagradOptions>(registry, "Adagrad");
  add_optimizer<Adadelta, AdadeltaOptions>(registry, "Adadelta");
  register_special_optimizers(registry);
  return registry;
}

}  // namespace

void SGDOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("momentum", momentum).between(0, 1);
  fields("nesterov", nesterov);
  describe_optimizer(fields, *this);
}

void AdamOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  describe_betas(fields, *this);
  fields("amsgrad", amsgrad);
  describe_optimizer(fields, *this);
}

void AdamWOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("weight_decay", weight_decay).at_least(0);
  describe_betas(fields, *this);
  fields("amsgrad", amsgrad);
  describe_optimizer(fields, *this);
}

void AdamaxOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  describe_betas(fields, *this);
  describe_optimizer(fields, *this);
}

void RMSpropOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("rho", rho).between(0, 1);
  fields("momentum", momentum).between(0, 1);
  fields("epsilon", epsilon).at_least(0);
  fields("centered", centered);
  describe_optimizer(fields, *this);
}

void AdagradOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("initial_accumulator_value", initial_accumulator_value).at_least(0);
  fields("epsilon", epsilon).at_least(0);
  describe_optimizer(fields, *this);
}

void AdadeltaOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("rho", rho).between(0, 1);
  fields("epsilon", epsilon).at_least(0);
  describe_optimizer(fields, *this);
}

SGD::SGD(const SGDOptions& options) : Optimizer(SGDRule(options)) {}
Adam::Adam(const AdamOptions& options) : Optimizer(AdamRule("Adam", options)) {}
AdamW::AdamW(const AdamWOptions& options) : Optimizer(AdamRule("AdamW", options)) {}
Adamax::Adamax(const AdamaxOptions& options) : Optimizer(AdamaxRule(options)) {}
Nadam::Nadam(const NadamOptions& options) : Optimizer(NadamRule({options})) {}
RMSprop::RMSprop(const RMSpropOptions& options) : Optimizer(RMSpropRule(options)) {}
Adagrad::Adagrad(const AdagradOptions& options) : Optimizer(AdagradRule(options)) {}
Adadelta::Adadelta(const AdadeltaOptions& options) : Optimizer(AdadeltaRule(options)) {}

Registry<Optimizer>& optimizer_registry() {
  static Registry<Optimizer> instance = built_in_optimizers();
  return instance;
}

}  // namespace tahr
