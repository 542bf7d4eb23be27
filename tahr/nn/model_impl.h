#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/nn/layer_impl.h"
#include "tahr/nn/model.h"
#include "tahr/nn/objective.h"
#include "tahr/runtime/strategy.h"

namespace tahr {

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

  static StepLayout of(StepKind kind, const Batch& batch) {
    return {kind, batch.x.size(), batch.y.size(), batch.sample_weight.size()};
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

  /// Reports `loss`, updates the compiled and the added metrics, and gives all that has been reported.
  Logs compute_metrics(const TensorBatch& batch, const Tensors& predictions, const Tensor& loss);

  /// In a step: adds `value`, weighted by `rows`, to the running mean of that name, and gives the mean so far.
  Tensor report(const std::string& name, const Tensor& value, int64_t rows);

  /// Has a metric of your own reset with the others, at the start of each epoch.
  Metric track_metric(const Metric& metric);

  /// Every metric, under the name that it is reported by.
  Named<Metric> metrics() const;
  void reset_metrics() const;

  /// All that an epoch has added up so far. Some exist only once a step has been traced.
  Variables epoch_totals() const;

  /// The first training step since `reset_metrics`, counted from 1, whose loss wasn't finite.
  std::optional<int64_t> first_bad_step() const;

  /// Those whose state a checkpoint holds.
  virtual std::vector<Optimizer> optimizers() const;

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
  std::shared_ptr<const KeptParts> kept_parts;

 protected:
  /// After a change of structure: steps that hold this model, nested or not, are traced anew.
  void invalidate();

  /// In `call`: makes the step being traced depend on the present structure.
  void note_use() const { unchanged_.get(); }

 private:
  friend class Model;
  class AsCompiled;

  const CompileOptions& require_compiled() const;
  const Objective& objective(size_t output_count);
  std::vector<std::string> output_names(size_t count) const;
  Logs run_step(const StepLayout& layout, const Tensors& arguments);

  ModelOptions options_;
  std::optional<Strategy> strategy_ = Strategy::in_scope();
  std::optional<CompileOptions> compiled_;
  std::vector<std::pair<Flag, bool>> compiled_flags_;
  std::optional<Objective> objective_;
  Named<Metric> means_;
  std::vector<Metric> tracked_metrics_;
  Logs reported_;
  Variable step_count_;
  Variable first_bad_step_;
  std::vector<std::pair<StepLayout, std::unique_ptr<StepCache>>> steps_;
  std::vector<std::string> mentioned_;
  Flag unchanged_{true};
};

}  // namespace tahr
