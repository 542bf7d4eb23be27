#include "tahr/train/estimator_model.h"

#include <utility>

#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/graph/ops.h"
#include "tahr/runtime/random_scope.h"
#include "tahr/runtime/step.h"

namespace tahr {
namespace {

void require_traced(const Tensor& tensor, std::string_view what) {
  if (!tensor.defined()) fail("model_fn's spec has an undefined tensor for {}.", what);
  if (!tensor.is_symbolic()) return;
  fail(
      "model_fn's {} descends from an Input, and so belongs to another model's description. Call that model on the "
      "features, and compute from what it returns.",
      what);
}

std::unordered_set<const void*> identities(const Variables& variables) {
  std::unordered_set<const void*> found;
  for (const Variable& variable : variables) found.insert(variable.identity());
  return found;
}

}  // namespace

EstimatorModel::EstimatorModel(ModelFn model_fn, Config params)
    : ModelImpl("Estimator", {.name = "model_fn"}), model_fn_(std::move(model_fn)), params_(params) {}

void EstimatorModel::discover(StepKind kind, const Batch& batch) {
  std::vector<TensorType> types;
  for (const Array& array : batch.flatten()) types.push_back({step_dtype(array), array.shape()});
  is_discovering_ = true;
  const TracedStep traced(step(StepLayout::of(kind, batch)).function(), types);
  is_discovering_ = false;
}

EstimatorSpec EstimatorModel::run_model_fn(const TensorBatch& batch, Mode mode) {
  if (!batch.sample_weight.empty())
    fail("model_fn takes no sample_weight. Put the weights among the features or labels.");
  mode_ = mode;
  feature_count_ = batch.x.size();
  layers_.clear();
  // Inside a call, the layers inherit `training`, and keep what they add in each of their uses.
  handle().call(batch.flatten(), {.training = mode == Mode::Train});
  name_outer_variables();
  return std::exchange(spec_, {});
}

Tensors EstimatorModel::call(const Tensors& inputs, const Call& /*call*/) {
  const auto labels = inputs.begin() + static_cast<ptrdiff_t>(feature_count_);
  const LayerReuse reuse(store_);
  spec_ = model_fn_(Tensors(inputs.begin(), labels), Tensors(labels, inputs.end()), mode_, params_);
  for (const Layer& layer : reuse.called) layers_.emplace_back(layer.name(), layer);
  losses_were_read_ = reuse.losses_were_read;
  return inputs;
}

/// Gives names to the variables that `model_fn` uses and didn't get through a layer that it made.
void EstimatorModel::name_outer_variables() {
  std::unordered_set<const void*> named;
  for (const auto& [key, variable] : store_.variables) named.insert(variable.identity());
  const auto add = [&](const Variable& variable, const std::string& stem) {
    if (!named.insert(variable.identity()).second) return;
    if (!is_discovering_) {
      fail("model_fn makes the variable '{}' anew in each call. Make it in a layer, or once outside model_fn.",
           variable.name());
    }
    std::string key = "outer/" + stem;
    for (int copy = 1; store_.variables.contains(key); ++copy) key = sprint("outer/{}_{}", stem, copy);
    store_.variables.emplace_back(key, variable);
  };
  const Variables owned = handle().variables();
  for (const Variable& variable : owned) add(variable, variable.path());
  loose_variables_.clear();
  const std::unordered_set<const void*> in_layers = identities(owned);
  for (const Trace::Versions& history : Trace::current()->variables) {
    const bool is_reset = is_reset_by_step(history.variable);
    if (is_reset && history.variable.trainable()) {
      fail(
          "model_fn sets the weight '{}', so each step would undo the training before it. Make that layer outside "
          "model_fn, or use warm_start.",
          history.variable.path());
    }
    if (is_reset || in_layers.contains(history.variable.identity())) continue;
    loose_variables_.push_back(history.variable);
    add(history.variable, history.variable.name());
  }
}

Tensor EstimatorModel::total_loss(const EstimatorSpec& spec) {
  if (!spec.loss.defined()) {
    fail("model_fn returned a spec with no loss in {} mode. Set its loss.",
         mode_ == Mode::Train ? "training" : "evaluation");
  }
  require_traced(spec.loss, "loss");
  const Tensors added = losses_were_read_ ? Tensors() : handle().losses();
  const OriginScope scope("loss");
  Tensor total = ops::mean(spec.loss);
  for (const Tensor& term : added) total = total + ops::sum(term);
  return total;
}

Logs EstimatorModel::report_all(const EstimatorSpec& spec, const Tensor& loss, int64_t rows) {
  Logs logs{{"loss", report("loss", loss, rows)}};
  for (const auto& [label, value] : added_metrics()) logs.entry(label) = report(label, value, rows);
  for (const auto& [label, given] : spec.metrics) {
    if (logs.contains(label) || label == "global_step")
      fail("model_fn's metric '{}' has a name that is taken. Give it another.", label);
    require_traced(given.y_pred, sprint("metric '{}'", label));
    if (!given.metric.defined()) {
      logs.emplace_back(label, report(label, given.y_pred, rows));
      continue;
    }
    if (!metrics_.contains(label)) metrics_.emplace_back(label, track_metric(given.metric.fresh()));
    const OriginScope scope("metric/" + label);
    metrics_[label].update_state(given.y_true, given.y_pred, given.sample_weight);
    logs.emplace_back(label, metrics_[label].result());
  }
  return logs;
}

Logs EstimatorModel::train_step(const TensorBatch& batch) {
  const EstimatorSpec spec = run_model_fn(batch, Mode::Train);
  const Tensor loss = total_loss(spec);
  if (!spec.optimizer.defined())
    fail("model_fn returned a spec with no optimizer in training mode. Set one, such as Adam().");
  if (!optimizer_.defined()) optimizer_ = spec.optimizer;
  Variables trained = handle().trainable_variables();
  std::ranges::copy_if(loose_variables_, std::back_inserter(trained), &Variable::trainable);
  if (trained.empty()) fail("model_fn's loss isn't connected to any trainable variable, as it uses none.");
  Logs logs = report_all(spec, loss, batch.x[0].size(0));
  optimizer_.minimize(loss, trained);
  return logs;
}

Logs EstimatorModel::test_step(const TensorBatch& batch) {
  const EstimatorSpec spec = run_model_fn(batch, Mode::Eval);
  return report_all(spec, total_loss(spec), batch.x[0].size(0));
}

Tensors EstimatorModel::predict_step(const Tensors& x) {
  const EstimatorSpec spec = run_model_fn({x}, Mode::Predict);
  if (spec.predictions.empty()) fail("model_fn returned a spec with no predictions in prediction mode. Set some.");
  prediction_names_ = spec.predictions.names();
  Tensors outputs;
  for (const auto& [label, value] : spec.predictions) {
    require_traced(value, sprint("prediction '{}'", label));
    if (value.rank() == 0 || value.size(0) != x[0].size(0)) {
      fail("Expected the prediction '{}' to have a first axis for the {} rows, and its shape is {}.", label,
           x[0].size(0), value.shape());
    }
    outputs.push_back(value);
  }
  return outputs;
}

std::vector<Optimizer> EstimatorModel::optimizers() const {
  return optimizer_.defined() ? std::vector{optimizer_} : std::vector<Optimizer>();
}

}  // namespace tahr
