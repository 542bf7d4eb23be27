#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tahr/data/dataset.h"
#include "tahr/train/callback.h"

namespace tahr {

enum class Mode : uint8_t { Train, Eval, Predict };

/// What an Estimator reports: the mean of a tensor, or a metric with this batch's targets and predictions.
struct EstimatorMetric {
  EstimatorMetric(Tensor values) : y_pred(std::move(values)) {}
  EstimatorMetric(Metric metric, Tensor y_true, Tensor y_pred, Tensor sample_weight = {})
      : metric(std::move(metric)),
        y_true(std::move(y_true)),
        y_pred(std::move(y_pred)),
        sample_weight(std::move(sample_weight)) {}

  Metric metric;
  Tensor y_true;
  Tensor y_pred;
  Tensor sample_weight;
};

/// What `model_fn` returns. A mode ignores the parts that it doesn't need.
struct EstimatorSpec {
  /// For Train and Eval: a number, or values whose mean is taken. The layers' regularizers and added losses are added
  /// to it, unless `model_fn` asks for them with `losses()`.
  Tensor loss;
  /// For Train. The first one is kept, with its state.
  Optimizer optimizer;
  /// For Predict. Each has a first axis for the rows.
  Logs predictions;
  Named<EstimatorMetric> metrics;
};

/// It is traced for each mode and batch shape, and layers follow the mode in `training`. A layer that it makes gets the
/// weights that the layer of the same name had before. `labels` is empty for Predict.
using ModelFn =
    std::function<EstimatorSpec(const Tensors& features, const Tensors& labels, Mode mode, const Config& params)>;

/// Gives batches. `params["batch_size"]` is the mode's batch size, for all devices together, if the options have one.
using InputFn = std::function<Dataset(const Config& params)>;

struct EstimatorOptions {
  /// The folder for checkpoints, which is made if need be. Without it, the state lasts only as long as the Estimator.
  std::string model_dir;
  Config params = Config::dict();
  std::optional<int64_t> train_batch_size;
  /// By default each is the one before it.
  std::optional<int64_t> eval_batch_size;
  std::optional<int64_t> predict_batch_size;
  /// Values to start from while there is no checkpoint, by the names that `variables` gives.
  Named<Array> warm_start;
  /// A checkpoint is written at the end of `train`, and after so many steps or, without this, seconds.
  std::optional<int64_t> save_checkpoints_steps;
  double save_checkpoints_secs = 600;
  /// 0 keeps all.
  int64_t keep_checkpoint_max = 5;
  int64_t log_step_count_steps = 100;
  /// How many steps run in one call to the device.
  int iterations_per_loop = 1;
  int verbose = 1;
  void describe(Fields& fields);
};

struct EstimatorTrainOptions {
  /// How many more steps, or the global step to stop at. Training also ends with the data.
  std::optional<int64_t> steps;
  std::optional<int64_t> max_steps;
  /// The whole call is one epoch to them.
  Callbacks callbacks;
};

struct EstimatorRunOptions {
  /// At most this many batches.
  std::optional<int64_t> steps;
  /// In place of the latest.
  std::string checkpoint_path;
  Callbacks callbacks;
};

/// Trains, evaluates and predicts with a `model_fn`, as TensorFlow's TPUEstimator did. Each call starts from the
/// latest checkpoint in `model_dir`. It is a handle: copies share the state.
class Estimator {
 public:
  explicit Estimator(ModelFn model_fn, const EstimatorOptions& options = {});

  /// Goes on in the data where the last call stopped, or starts other data from its beginning. It gives the means since
  /// the last logged step, and "global_step".
  Scores train(const InputFn& input_fn, const EstimatorTrainOptions& options = {}) const;

  /// These two refuse weights that were neither trained nor loaded.
  Scores evaluate(const InputFn& input_fn, const EstimatorRunOptions& options = {}) const;
  Named<Array> predict(const InputFn& input_fn, const EstimatorRunOptions& options = {}) const;

  /// The training steps so far.
  int64_t global_step() const;
  std::optional<std::string> latest_checkpoint() const;

  /// The model's weights and other state by name, such as "dense/kernel".
  Named<Array> variables() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace tahr
