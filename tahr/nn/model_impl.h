#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/layer_impl.h"
#include "tahr/nn/model.h"
#include "tahr/nn/objective.h"
#include "tahr/nn/trainable_snapshot.h"
#include "tahr/runtime/step.h"
#include "tahr/runtime/strategy.h"

namespace tahr {

struct Cargo;
struct KeptParts;
struct ModelGraph;
class StepCache;

enum class StepKind : uint8_t { Train, Test, Predict };

/// Which of a model's steps, and what its arguments are: `repeats` flattened batches, one after another.
struct StepLayout {
  StepKind kind;
  size_t inputs;
  size_t targets = 0;
  size_t weights = 0;
  size_t repeats = 1;
  BatchKeys keys;

  template <class T>
  static StepLayout of(StepKind kind, const BatchOf<T>& batch) {
    return {kind, batch.x.size(), batch.y.size(), batch.sample_weight.size(), 1, batch.keys};
  }
  bool operator==(const StepLayout&) const = default;
};

/// What a model does. Subclass it for a `call` or for steps of your own, and wrap it: `Model(make_layer<Mine>())`.
/// `fit` still gives it callbacks, progress, validation and the strategy.
class ModelImpl : public LayerImpl {
 public:
  explicit ModelImpl(std::string class_name, const ModelOptions& options = {});
  ~ModelImpl() override;

  /// Each is traced into one program. `fit` and `evaluate` report what the last run returns, so return running means.
  virtual Logs train_step(const TensorBatch& batch);
  virtual Logs test_step(const TensorBatch& batch);
  virtual Tensors predict_step(const Tensors& x);

  /// The compiled losses, weighted, plus all that the layers added. It reports each output's loss if there are several.
  virtual Tensor compute_loss(const TensorBatch& batch, const Tensors& predictions);

  /// Reports `loss` if it is defined, updates the compiled and the added metrics, and gives `metrics_result`.
  Logs compute_metrics(const TensorBatch& batch, const Tensors& predictions, const Tensor& loss);

  /// The same without the results.
  void update_metrics(const TensorBatch& batch, const Tensors& predictions, const Tensor& loss);

  /// The scores so far, the loss first. In a step, those that the step reports.
  Logs metrics_result() const;

  /// The part of `metrics` and of `metrics_result` that `compile` was given.
  const Named<Metric>& compiled_metrics() const { return compiled_metrics_; }
  Logs compiled_results() const;

  /// In a step: one update of the trainable variables by the compiled optimizer.
  void minimize(const Tensor& loss);

  /// In a subclass's step: says what the predictions are called, so that losses, targets and weights find them by name.
  void name_outputs(std::vector<std::string> names);

  /// The keys of the batch that the step being traced takes.
  const BatchKeys& traced_keys() const { return traced_keys_; }

  /// The shapes of the predictions that `compute_loss` last got, by their names.
  const Named<Shape>& scored_shapes() const { return scored_shapes_; }

  /// In a step, after `compute_loss`: throws unless sample weights change a compiled loss or metric.
  void require_use_for_weights() const;

  /// Has each step traced anew when it is next used.
  void forget_steps();

  /// Changes settings of a compiled model. Unlike `compile`, it keeps the running means and what is frozen.
  void amend(const CompileOptions& options);

  /// In a step: adds `value`, weighted by `rows`, to the running mean of that name, and gives the mean so far.
  Tensor report(const std::string& name, const Tensor& value, int64_t rows);

  /// Has a metric of your own reset with the others, at the start of each epoch.
  Metric track_metric(const Metric& metric);

  /// Every metric, under the name that it is reported by.
  Named<Metric> metrics() const;

  /// Starts an epoch's totals afresh, through `reset_metric_states`.
  void reset_metrics() const;

  /// Resets every metric. Override it to spare some, or to reset more.
  virtual void reset_metric_states() const;

  /// All that an epoch has added up so far. Some exist only once a step has been traced.
  Variables epoch_totals() const;

  /// The first training step since `reset_metrics`, counted from 1, whose loss wasn't finite.
  std::optional<int64_t> first_bad_step() const;

  /// Those whose state a checkpoint holds.
  virtual std::vector<Optimizer> optimizers() const;

  /// Settings of a subclass's own, which a file holds beside those of `compile`.
  virtual Config own_compile_settings() const { return {}; }

  /// For a subclass of a functional or Sequential model: its name, if it predicts in its own way, and if it trains in
  /// its own way. A file holds these, so that a plain model never does either in its place.
  virtual std::string class_with_own_call() const { return ""; }
  virtual std::string class_with_own_steps() const { return ""; }

  /// Whether it trains or scores in a way of its own. `make_layer` finds out, through `note_class`.
  virtual bool has_own_steps() const { return has_own_steps_; }

  template <class Impl>
  void note_class() {
    using Step = Logs (ModelImpl::*)(const TensorBatch&);
    using Score = Tensor (ModelImpl::*)(const TensorBatch&, const Tensors&);
    has_own_steps_ = !requires {
      { &Impl::train_step } -> std::same_as<Step>;
      { &Impl::test_step } -> std::same_as<Step>;
      { &Impl::compute_loss } -> std::same_as<Score>;
    };
  }

  /// What the model was last given, which is all that a subclass says of its inputs.
  struct Sample {
    /// A size is kAnySize if the model was only built.
    std::vector<TensorType> inputs;
    Tree positional;
    Tree keywords;
    std::vector<TensorType> targets;
    BatchKeys keys;
    /// What another library's model calls its inputs and outputs.
    std::vector<std::string> input_names;
    std::vector<std::string> output_names;
  };

  Sample sample;

  /// Null for a subclassed model, and for a Sequential that has no input shape yet.
  virtual const ModelGraph* graph() const { return nullptr; }

  Tensors inputs() const override;
  Tensors outputs() const override;
  const ModelOptions& options() const { return options_; }

  /// The step for such arguments. Its function can also be traced without being compiled.
  StepCache& step(const StepLayout& layout);

  /// Where the steps run now.
  Strategy strategy() const { return Strategy::current(strategy_); }

  /// True only the first time for each topic, so that a warning isn't repeated.
  bool first_mention(const std::string& topic);

  /// Saved and loaded with the model, such as its vocabulary. See tahr/formats/attachments.h.
  Config attachments;

  /// What the model's file held that tahr doesn't use. See tahr/formats/kept_parts.h.
  std::shared_ptr<const KeptParts> kept_parts;
  /// The traced code that its file carries. See tahr/formats/carried/cargo.h.
  std::shared_ptr<Cargo> cargo;

  /// Whether the policy of any layer inside computes in that type.
  bool computes_in(DType dtype);

  /// The 64-bit types that its Inputs and policies ask for.
  WideTypes wide_types();

 protected:
  /// After a change of structure: steps that hold this model, nested or not, are traced anew.
  void invalidate();

  /// In `call`: makes the step being traced depend on the present structure.
  void note_use() const { unchanged_.get(); }

  void note_outermost_call(const Tensors& inputs, const CallOptions& options) override;

 private:
  friend class Model;

  const CompileOptions& require_compiled() const;
  void adopt(const CompileOptions& options, Named<Metric> metrics);
  const Objective& objective(size_t output_count);
  bool is_compiled_metric(const Metric& metric) const;
  std::string tracked_label(const std::string& label) const;
  std::vector<std::string> output_names(size_t count) const;
  Logs run_step(const StepLayout& layout, Tensors arguments);

  ModelOptions options_;
  bool has_own_steps_ = true;
  std::optional<Strategy> strategy_ = Strategy::in_scope();
  std::optional<CompileOptions> compiled_;
  TrainableSnapshot trainable_snapshot_;
  /// For the outputs that a step last had. A subclass may have others in training than in testing.
  std::optional<Objective> objective_;
  Named<Metric> compiled_metrics_;
  std::vector<std::string> traced_names_;
  BatchKeys traced_keys_;
  Named<Shape> scored_shapes_;
  Named<Metric> means_;
  Named<Metric> tracked_metrics_;
  Logs reported_;
  std::optional<WideTypes> wide_types_;
  Variable step_count_;
  Variable first_bad_step_;
  std::vector<std::pair<StepLayout, std::unique_ptr<StepCache>>> steps_;
  std::vector<std::string> mentioned_;
  Flag unchanged_{true};
  Flag steps_are_current_{true};
};

}  // namespace tahr
