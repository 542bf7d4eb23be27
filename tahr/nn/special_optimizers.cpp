// The optimizers for special jobs: large batches, sparse weights, little tuning. optimizers.cpp has the everyday ones.

#include <cmath>
#include <regex>

#include "tahr/core/text.h"
#include "tahr/nn/optimizer_rule.h"
#include "tahr/nn/optimizers.h"

namespace tahr {
namespace {

Tensor root_mean_square(const Tensor& x) { return ops::sqrt(ops::mean(ops::square(x))); }

struct AdafactorRule : Rule<AdafactorOptions> {
  explicit AdafactorRule(const AdafactorOptions& given) : Rule("Adafactor", given) {}

  void prepare(const Variables& variables) override {
    for (const Variable& variable : variables) {
      const Shape& shape = variable.shape();
      // Keras stores two unused numbers for a vector.
      const bool is_matrix = shape.rank() >= 2;
      keep(variable, Variable::filled({variable.dtype(), is_matrix ? shape.sub(0, -1) : Shape()}, 0, "rows"));
      keep(variable,
           Variable::filled({variable.dtype(), is_matrix ? shape.sub(0, -2) + shape.from(-1) : Shape()}, 0, "columns"));
      keep(variable, slot_like(variable, {"velocity"}));
    }
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor fresh = ops::power(step.number, options.beta_2_decay);
    const auto blended = [&](const Variable& average, const Tensor& value) {
      average.assign((1 - fresh) * average + fresh * value);
      return average.value();
    };
    const Tensor squares = ops::square(gradient) + options.epsilon_1;
    if (gradient.rank() >= 2) {
      const Tensor rows = blended(slots[0], ops::mean(squares, -1));
      slots[2].assign(ops::expand_dims(rows / ops::mean(rows, -1, true), -1) *
                      ops::expand_dims(blended(slots[1], ops::mean(squares, -2)), -2));
    } else {
      blended(slots[2], squares);
    }
    const Tensor descent = gradient / ops::sqrt(slots[2]);
    const Tensor rate = ops::minimum(step.learning_rate, ops::rsqrt(step.number)) *
                        ops::maximum(root_mean_square(variable), options.epsilon_2);
    variable.assign_sub(descent * (rate / ops::maximum(root_mean_square(descent) / options.clip_threshold, 1)));
  }
};

struct FtrlRule : Rule<FtrlOptions> {
  explicit FtrlRule(const FtrlOptions& given) : Rule("Ftrl", given) {
    add_slots({{"accumulator", options.initial_accumulator_value}, {"linear"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const auto stiffness = [&] { return ops::power(slots[0], -options.learning_rate_power) / step.learning_rate; };
    const Tensor before = stiffness();
    slots[0].assign_add(ops::square(gradient));
    slots[1].assign_add(gradient +
                        (2 * options.l2_shrinkage_regularization_strength - (stiffness() - before)) * variable);
    const double l1 = options.l1_regularization_strength;
    variable.assign((ops::clip(slots[1], -l1, l1) - slots[1]) /
                    (stiffness() + 2 * options.l2_regularization_strength + options.beta / step.learning_rate));
  }
};

struct LambRule : Rule<LambOptions> {
  explicit LambRule(const LambOptions& given) : Rule("Lamb", given) { add_slots({{"momentum"}, {"velocity"}}); }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor mean = follow(slots[0], gradient, options.beta_1) / (1 - ops::power(options.beta_1, step.number));
    const Tensor square =
        follow(slots[1], ops::square(gradient), options.beta_2) / (1 - ops::power(options.beta_2, step.number));
    const Tensor descent = mean / (ops::sqrt(square) + options.epsilon);
    const Tensor size = root_mean_square(variable);
    const Tensor stride = root_mean_square(descent);
    variable.assign_sub(descent * (step.learning_rate * ops::where(size > 0 && stride > 0, size / stride, 1)));
  }
};

struct LionRule : Rule<LionOptions> {
  explicit LionRule(const LionOptions& given) : Rule("Lion", given) { add_slots({{"momentum"}}); }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    variable.assign_sub(step.learning_rate * ops::sign(slots[0] * options.beta_1 + gradient * (1 - options.beta_1)));
    follow(slots[0], gradient, options.beta_2);
  }
};

struct MuonRule : Rule<MuonOptions> {
  explicit MuonRule(const MuonOptions& given) : Rule("Muon", given) {
    constexpr size_t kMostPatternLength = 1000;
    for (const std::string& pattern : options.exclude_layers) {
      try {
        if (pattern.size() > kMostPatternLength) throw std::regex_error(std::regex_constants::error_space);
        // A file may hold the pattern, so matching must not backtrack.
        excluded.emplace_back(pattern, std::regex::ECMAScript | std::regex_constants::__polynomial);
      } catch (const std::regex_error&) {
        fail("Muon's exclude_layers are short regular expressions, and {} isn't one.", Config(pattern));
      }
    }
  }

  bool takes_adam(const Variable& variable) const {
    const std::string& path = variable.path();
    return variable.shape().rank() != 2 ||
           (options.exclude_embeddings && lowercase(path).find("embedding") != std::string::npos) ||
           std::ranges::any_of(excluded, [&](const std::regex& pattern) { return std::regex_search(path, pattern); });
  }

  double decay_of(const Variable& variable) const override {
    return (takes_adam(variable) ? options.adam_weight_decay : options.weight_decay).value_or(0);
  }

  void prepare(const Variables& variables) override {
    for (const Variable& variable : variables) {
      keep(variable, slot_like(variable, {"momentum"}));
      if (takes_adam(variable)) keep(variable, slot_like(variable, {"velocity"}));
    }
  }

  /// By Newton and Schulz's iteration, on the side that gives the smaller products.
  Tensor orthogonal(const Tensor& matrix) const {
    if (matrix.size(0) > matrix.size(1)) return ops::transpose(orthogonal(ops::transpose(matrix)));
    Tensor x = matrix / (ops::sqrt(ops::sum(ops::square(matrix))) + 1e-7);
    for (int i = 0; i < options.ns_steps; ++i) {
      const Tensor gram = ops::matmul(x, ops::transpose(x));
      x = options.muon_a * x + ops::matmul(options.muon_b * gram + options.muon_c * ops::matmul(gram, gram), x);
    }
    return x;
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    if (slots.size() == 2) {
      const Tensor rate = step.learning_rate * options.adam_lr_ratio *
                          ops::sqrt(1 - ops::power(options.adam_beta_2, step.number)) /
                          (1 - ops::power(options.adam_beta_1, step.number));
      const Tensor mean = follow(slots[0], gradient, options.adam_beta_1);
      return variable.assign_sub(
          mean * rate / (ops::sqrt(follow(slots[1], ops::square(gradient), options.adam_beta_2)) + options.epsilon));
    }
    slots[0].assign(options.momentum * slots[0] + gradient);
    const double scale = options.rms_rate ? *options.rms_rate * std::sqrt(std::ranges::max(variable.shape())) : 1;
    variable.assign_sub(orthogonal(options.nesterov ? gradient + options.momentum * slots[0] : slots[0].value()) *
                        (step.learning_rate * scale));
  }

  std::vector<std::regex> excluded;
};

/// The variable lies between a point that takes plain steps, which Keras calls the momentum, and that point's average.
struct ScheduleFreeRule : Rule<ScheduleFreeAdamWOptions> {
  explicit ScheduleFreeRule(const ScheduleFreeAdamWOptions& given) : Rule("ScheduleFreeAdamW", given) {
    add_slots({{"momentum", std::nullopt}, {"velocity"}});
  }

  void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) override {
    const Tensor rate = step.learning_rate * ops::minimum(step.number / std::max(options.warmup_steps, 1), 1);
    const Tensor square =
        follow(slots[1], ops::square(gradient), options.beta_2) / (1 - ops::power(options.beta_2, step.number));
    const Tensor average = (variable - (1 - options.beta_1) * slots[0]) / options.beta_1;
    slots[0].assign_sub(rate * gradient / (ops::sqrt(square) + options.epsilon));
    variable.assign((1 - options.beta_1) * slots[0] + options.beta_1 * (average + (slots[0] - average) / step.number));
  }
};

}  // namespace

void AdafactorOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("beta_2_decay", beta_2_decay).between(-1e9, 0);
  fields("epsilon_1", epsilon_1).at_least(0);
  fields("epsilon_2", epsilon_2).at_least(0);
  fields("clip_threshold", clip_threshold).above(0);
  fields("relative_step", relative_step);
  describe_optimizer(fields, *this);
}

void FtrlOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("learning_rate_power", learning_rate_power).between(-1e9, 0);
  fields("initial_accumulator_value", initial_accumulator_value).at_least(0);
  fields("l1_regularization_strength", l1_regularization_strength).at_least(0);
  fields("l2_regularization_strength", l2_regularization_strength).at_least(0);
  fields("l2_shrinkage_regularization_strength", l2_shrinkage_regularization_strength).at_least(0);
  fields("beta", beta);
  describe_optimizer(fields, *this);
}

void LionOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("beta_1", beta_1).above(0).between(0, 1);
  fields("beta_2", beta_2).between(0, 1);
  describe_optimizer(fields, *this);
}

void MuonOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  fields("adam_beta_1", adam_beta_1).between(0, 1);
  fields("adam_beta_2", adam_beta_2).between(0, 1);
  fields("adam_weight_decay", adam_weight_decay).at_least(0);
  fields("epsilon", epsilon).at_least(0);
  describe_optimizer(fields, *this);
  fields("exclude_layers", exclude_layers);
  fields("exclude_embeddings", exclude_embeddings);
  fields("muon_a", muon_a);
  fields("muon_b", muon_b);
  fields("muon_c", muon_c);
  fields("adam_lr_ratio", adam_lr_ratio).at_least(0);
  fields("momentum", momentum).between(0, 1);
  fields("ns_steps", ns_steps).between(0, 100);
  fields("nesterov", nesterov);
  fields("rms_rate", rms_rate).above(0);
}

void ScheduleFreeAdamWOptions::describe(Fields& fields) {
  fields("learning_rate", learning_rate).at_least(0);
  describe_betas(fields, *this);
  if (beta_1 == 0) fail("ScheduleFreeAdamW's beta_1 must be above 0.");
  fields("warmup_steps", warmup_steps).at_least(0);
  describe_optimizer(fields, *this);
}

Adafactor::Adafactor(const AdafactorOptions& options) : Optimizer(AdafactorRule(options)) {}
Ftrl::Ftrl(const FtrlOptions& options) : Optimizer(FtrlRule(options)) {}
Lamb::Lamb(const LambOptions& options) : Optimizer(LambRule(options)) {}
Lion::Lion(const LionOptions& options) : Optimizer(LionRule(options)) {}
Muon::Muon(const MuonOptions& options) : Optimizer(MuonRule(options)) {}
ScheduleFreeAdamW::ScheduleFreeAdamW(const ScheduleFreeAdamWOptions& options) : Optimizer(ScheduleFreeRule(options)) {}

void register_special_optimizers(Registry<Optimizer>& registry) {
  add_optimizer<Adafactor, AdafactorOptions>(registry, "Adafactor");
  add_optimizer<Ftrl, FtrlOptions>(registry, "Ftrl");
  add_optimizer<Lamb, LambOptions>(registry, "Lamb");
  add_optimizer<Lion, LionOptions>(registry, "Lion");
  add_optimizer<Muon, MuonOptions>(registry, "Muon");
  add_optimizer<ScheduleFreeAdamW, ScheduleFreeAdamWOptions>(registry, "ScheduleFreeAdamW");
}

}  // namespace tahr
