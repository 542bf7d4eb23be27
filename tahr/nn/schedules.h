#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tahr/graph/tensor.h"
#include "tahr/nn/named_function.h"

namespace tahr {

struct ScheduleKind {
  /// Gives the learning rate from the number of batches so far, an int32 scalar. It runs inside the step.
  using Function = std::function<Tensor(const Tensor& step)>;
  static constexpr const char* kName = "Schedule";
  static Registry<NamedFunction<ScheduleKind>>& registry();
};

using Schedule = NamedFunction<ScheduleKind>;

/// What an optimizer's `learning_rate` takes: a number, one of `schedules`, or any function of the step.
class LearningRate {
 public:
  static constexpr const char* kFieldType = "float | Schedule";

  LearningRate(double rate) : rate_(rate) {}

  template <class Callable>
    requires std::is_constructible_v<ScheduleKind::Function, Callable>
  LearningRate(Callable schedule) : schedule_(std::move(schedule)) {}

  static LearningRate from_config(const Config& config);
  Config to_config() const { return schedule_ ? schedule_.to_config() : Config(rate_); }

  double rate() const { return rate_; }
  /// Empty for a plain number.
  const Schedule& schedule() const { return schedule_; }

 private:
  double rate_ = 0;
  Schedule schedule_;
};

namespace schedules {

struct DecayOptions {
  double initial_learning_rate = 0;
  double decay_steps = 0;
  double decay_rate = 0;
  bool staircase = false;
  std::string name;
  void describe(Fields& fields);
};

struct PiecewiseOptions {
  /// The last step of each value but the final one.
  std::vector<double> boundaries;
  std::vector<double> values;
  std::string name = "PiecewiseConstant";
  void describe(Fields& fields);
};

struct PolynomialOptions {
  double initial_learning_rate = 0;
  double decay_steps = 0;
  double end_learning_rate = 1e-4;
  double power = 1;
  bool cycle = false;
  std::string name = "PolynomialDecay";
  void describe(Fields& fields);
};

struct CosineOptions {
  double initial_learning_rate = 0;
  double decay_steps = 0;
  /// The final rate, as a fraction of the highest.
  double alpha = 0;
  std::string name = "CosineDecay";
  /// If set, the rate first rises to this in a straight line, and decays from there.
  std::optional<double> warmup_target;
  double warmup_steps = 0;
  void describe(Fields& fields);
};

struct RestartOptions {
  double initial_learning_rate = 0;
  double first_decay_steps = 0;
  /// What each restart multiplies the period and the rate by.
  double t_mul = 2;
  double m_mul = 1;
  double alpha = 0;
  std::string name = "SGDRDecay";
  void describe(Fields& fields);
};

/// Multiplies the rate by `decay_rate` every `decay_steps`.
Schedule ExponentialDecay(const DecayOptions& options);
/// Divides the rate by `1 + decay_rate * step / decay_steps`.
Schedule InverseTimeDecay(const DecayOptions& options);
/// One of `values`, which change at the `boundaries`.
Schedule PiecewiseConstantDecay(const PiecewiseOptions& options);
/// Falls to an end rate in `decay_steps`, along a polynomial.
Schedule PolynomialDecay(const PolynomialOptions& options);
/// Falls along half a cosine, after an optional warm-up.
Schedule CosineDecay(const CosineOptions& options);
/// Falls along half a cosine again and again.
Schedule CosineDecayRestarts(const RestartOptions& options);

}  // namespace schedules
}  // namespace tahr
