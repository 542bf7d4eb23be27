#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tahr/nn/optimizer.h"
#include "tahr/nn/schedules.h"

/// The last options of every optimizer. They can't be a base class, whose members designated initializers don't reach.
#define TAHR_SHARED_OPTIMIZER_OPTIONS                                                    \
  /* Limits on each gradient's norm, on each element, or on the norm of all together. */ \
  std::optional<double> clipnorm;                                                        \
  std::optional<double> clipvalue;                                                       \
  std::optional<double> global_clipnorm;                                                 \
  /* Keeps a moving average of each variable, which replaces it at the end of `fit`. */  \
  bool use_ema = false;                                                                  \
  double ema_momentum = 0.99;                                                            \
  std::optional<int> ema_overwrite_frequency;                                            \
  /* `minimize` differentiates this multiple of the loss, which helps float16. */        \
  std::optional<double> loss_scale_factor;                                               \
  /* Updates once in so many batches, with the mean of their gradients. */               \
  std::optional<int> gradient_accumulation_steps;                                        \
  std::string name;                                                                      \
  void describe(Fields& fields)

namespace tahr {

/// The options that OptimizerImpl carries out for every rule.
struct OptimizerOptions {
  LearningRate learning_rate = 0.001;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Lists the options that follow `weight_decay`.
template <class Options>
void describe_shared_options(Fields& fields, Options& options) {
  fields("clipnorm", options.clipnorm).at_least(0);
  fields("clipvalue", options.clipvalue).at_least(0);
  fields("global_clipnorm", options.global_clipnorm).at_least(0);
  fields("use_ema", options.use_ema);
  fields("ema_momentum", options.ema_momentum).between(0, 1);
  fields("ema_overwrite_frequency", options.ema_overwrite_frequency).at_least(1);
  fields("loss_scale_factor", options.loss_scale_factor).above(0);
  fields("gradient_accumulation_steps", options.gradient_accumulation_steps).at_least(2);
  fields("name", options.name);
}

/// The base of an update rule. A subclass declares its state in its constructor, and overrides `update`. Clipping,
/// weight decay, accumulation, averaging, schedules and constraints are done here.
class OptimizerImpl {
 public:
  /// A value that is kept for each trained variable, in its shape.
  struct Slot {
    std::string name;
    std::optional<double> initial = 0;
  };

  /// What all the updates of one step share: two float scalars.
  struct Step {
    Tensor learning_rate;
    /// 1 for the first update.
    Tensor number;
  };

  /// `config` holds the rule's own options, for a saved model.
  explicit OptimizerImpl(std::string class_name, OptimizerOptions options = {}, const Config& config = Config::dict());
  OptimizerImpl(const OptimizerImpl&) = default;
  virtual ~OptimizerImpl() = default;

 protected:
  /// Runs once in a step, before the updates.
  virtual void begin(const Step& /*step*/) {}

  /// Assigns to `variable` and to its `slots`, which come in the order that they were added.
  virtual void update(const Variable& variable, const Tensor& gradient, const Variables& slots, const Step& step) = 0;

  /// In a saved model, the slots of one call alternate for each variable, and those of the next call follow them all.
  void add_slots(const std::vector<Slot>& group) { groups_.push_back(group); }

  /// Runs when it meets new variables. A rule whose slots differ among variables makes them here, with `keep`.
  virtual void prepare(const Variables& /*variables*/) {}

  /// Makes `slot` the next slot of a trained variable, and gives it. A saved model lists such slots by `group`, and in
  /// a group by their variables. Without a variable, the slot is kept for the optimizer as a whole.
  Variable keep(const Variable& variable, const Variable& slot, size_t group = 0);

  /// A slot in the shape and on the devices of `variable`. With no `slot.initial`, it starts as the variable.
  static Variable slot_like(const Variable& variable, const Slot& slot);

  /// The rate of weight decay for a variable that isn't spared.
  virtual double decay_of(const Variable& /*variable*/) const { return options_.weight_decay.value_or(0); }

  /// The rule's own options, for a saved model.
  virtual Config own_config() const { return Config::dict(); }

  /// A number that is kept for the optimizer as a whole.
  Variable add_scalar(const std::string& name, double initial);

 private:
  friend class Optimizer;

  struct Trained {
    Variable variable;
    Variables slots;
    /// Of each slot.
    std::vector<size_t> groups;
    Variable average;
    Variable accumulator;
  };

  void build(const Variables& variables);
  Variables state_for(const Variables& variables) const;
  Tensor learning_rate() const;
  Tensor update_count() const;
  bool decays(const Variable& variable) const;

  /// These take positions in `trained_`, and a gradient for each.
  void apply(const std::vector<size_t>& positions, const Tensors& gradients);
  void accumulate(const std::vector<size_t>& positions, Tensors gradients, int batches);
  void descend(const std::vector<size_t>& positions, const Tensors& gradients);
  void average(const Trained& trained) const;

  std::string class_name_;
  OptimizerOptions options_;
  Config config_;
  std::vector<std::vector<Slot>> groups_;
  Variable batches_;
  Variable rate_;
  Variables scalars_;
  std::vector<Trained> trained_;
  std::unordered_map<const void*, size_t> positions_;
  Variables undecayed_;
  std::vector<std::string> undecayed_names_;
  std::optional<LossScale> loss_scale_;
  bool has_scaled_loss_ = false;
  bool has_updated_ = false;
};

}  // namespace tahr
