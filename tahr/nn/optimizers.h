#pragma once

#include "tahr/nn/optimizer_impl.h"

/// Keras's optimizers: `Adam()`, `Adam(3e-4)`, `Adam({.learning_rate = 2e-4, .beta_1 = 0.5})`.
namespace tahr {

struct SGDOptions {
  LearningRate learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

struct AdamOptions {
  LearningRate learning_rate = 0.001;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool amsgrad = false;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

struct AdamWOptions {
  LearningRate learning_rate = 0.001;
  double weight_decay = 0.004;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool amsgrad = false;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

struct AdamaxOptions {
  LearningRate learning_rate = 0.001;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

using NadamOptions = AdamaxOptions;

struct RMSpropOptions {
  LearningRate learning_rate = 0.001;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
  bool centered = false;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

struct AdagradOptions {
  LearningRate learning_rate = 0.001;
  double initial_accumulator_value = 0.1;
  double epsilon = 1e-7;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

struct AdadeltaOptions {
  LearningRate learning_rate = 0.001;
  double rho = 0.95;
  double epsilon = 1e-7;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Gradient descent, with optional momentum.
struct SGD : Optimizer {
  explicit SGD(const SGDOptions& options = {});
  explicit SGD(const LearningRate& rate) : SGD(SGDOptions{rate}) {}
};

/// Scales each step by running means of the gradient and of its square.
struct Adam : Optimizer {
  explicit Adam(const AdamOptions& options = {});
  explicit Adam(const LearningRate& rate) : Adam(AdamOptions{rate}) {}
};

/// Adam with weight decay that is applied apart from the gradient.
struct AdamW : Optimizer {
  explicit AdamW(const AdamWOptions& options = {});
  explicit AdamW(const LearningRate& rate) : AdamW(AdamWOptions{rate}) {}
};

/// Adam with a running maximum of the gradient's size in place of its mean square.
struct Adamax : Optimizer {
  explicit Adamax(const AdamaxOptions& options = {});
  explicit Adamax(const LearningRate& rate) : Adamax(AdamaxOptions{rate}) {}
};

/// Adam with Nesterov's momentum.
struct Nadam : Optimizer {
  explicit Nadam(const NadamOptions& options = {});
  explicit Nadam(const LearningRate& rate) : Nadam(NadamOptions{rate}) {}
};

/// Divides each step by a running root mean square of the gradient.
struct RMSprop : Optimizer {
  explicit RMSprop(const RMSpropOptions& options = {});
  explicit RMSprop(const LearningRate& rate) : RMSprop(RMSpropOptions{rate}) {}
};

/// Divides each step by the root of the sum of all squared gradients so far.
struct Adagrad : Optimizer {
  explicit Adagrad(const AdagradOptions& options = {});
  explicit Adagrad(const LearningRate& rate) : Adagrad(AdagradOptions{rate}) {}
};

/// Scales each step by the ratio of recent steps to recent gradients.
struct Adadelta : Optimizer {
  explicit Adadelta(const AdadeltaOptions& options = {});
  explicit Adadelta(const LearningRate& rate) : Adadelta(AdadeltaOptions{rate}) {}
};

struct AdafactorOptions {
  LearningRate learning_rate = 0.001;
  double beta_2_decay = -0.8;
  double epsilon_1 = 1e-30;
  double epsilon_2 = 1e-3;
  double clip_threshold = 1;
  /// Kept for Keras, where the rate is at most `1 / sqrt(step)` either way.
  bool relative_step = true;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Scales each step by the squares of a matrix's rows and columns (Shazeer and Stern, 2018).
struct Adafactor : Optimizer {
  explicit Adafactor(const AdafactorOptions& options = {});
  explicit Adafactor(const LearningRate& rate) : Adafactor(AdafactorOptions{rate}) {}
};

struct FtrlOptions {
  LearningRate learning_rate = 0.001;
  double learning_rate_power = -0.5;
  double initial_accumulator_value = 0.1;
  double l1_regularization_strength = 0;
  double l2_regularization_strength = 0;
  double l2_shrinkage_regularization_strength = 0;
  double beta = 0;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Follows the regularized leader, which gives sparse weights (McMahan and others, 2013).
struct Ftrl : Optimizer {
  explicit Ftrl(const FtrlOptions& options = {});
  explicit Ftrl(const LearningRate& rate) : Ftrl(FtrlOptions{rate}) {}
};

using LambOptions = AdamaxOptions;

/// Adam with each variable's step in proportion to its size, for large batches (You and others, 2019).
struct Lamb : Optimizer {
  explicit Lamb(const LambOptions& options = {});
  explicit Lamb(const LearningRate& rate) : Lamb(LambOptions{rate}) {}
};

struct LionOptions {
  LearningRate learning_rate = 0.001;
  double beta_1 = 0.9;
  double beta_2 = 0.99;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Steps by the sign of the momentum (Chen and others, 2023).
struct Lion : Optimizer {
  explicit Lion(const LionOptions& options = {});
  explicit Lion(const LearningRate& rate) : Lion(LionOptions{rate}) {}
};

struct MuonOptions {
  LearningRate learning_rate = 0.001;
  double adam_beta_1 = 0.9;
  double adam_beta_2 = 0.999;
  std::optional<double> adam_weight_decay = 0.004;
  double epsilon = 1e-7;
  std::optional<double> weight_decay = 0.004;
  /// Regular expressions. A matrix in whose path one is found gets AdamW.
  std::vector<std::string> exclude_layers;
  bool exclude_embeddings = true;
  double muon_a = 3.4445;
  double muon_b = -4.775;
  double muon_c = 2.0315;
  double adam_lr_ratio = 1;
  double momentum = 0.95;
  int ns_steps = 5;
  bool nesterov = true;
  std::optional<double> rms_rate = 0.2;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Makes the momentum of each matrix orthogonal. Other variables get AdamW.
struct Muon : Optimizer {
  explicit Muon(const MuonOptions& options = {});
  explicit Muon(const LearningRate& rate) : Muon(MuonOptions{rate}) {}
};

struct ScheduleFreeAdamWOptions {
  LearningRate learning_rate = 0.0025;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-8;
  int warmup_steps = 0;
  std::optional<double> weight_decay;
  TAHR_SHARED_OPTIMIZER_OPTIONS;
};

/// Averages its steps in place of a decaying rate (Defazio and others, 2024).
struct ScheduleFreeAdamW : Optimizer {
  explicit ScheduleFreeAdamW(const ScheduleFreeAdamWOptions& options = {});
  explicit ScheduleFreeAdamW(const LearningRate& rate) : ScheduleFreeAdamW(ScheduleFreeAdamWOptions{rate}) {}
};

/// `inner` itself, from now on with a loss scale that adjusts itself.
struct LossScaleOptimizer : Optimizer {
  explicit LossScaleOptimizer(const Optimizer& inner, const LossScaleOptions& options = {}) : Optimizer(inner) {
    set_loss_scale(LossScale(options));
  }
};

}  // namespace tahr
