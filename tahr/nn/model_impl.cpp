// Compiling a model, and the steps that train and test it.

#include "tahr/nn/model_impl.h"

#include <unordered_map>
#include <utility>

#include "tahr/core/engine_lock.h"
#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/replay.h"
#include "tahr/nn/shape_probe.h"
#include "tahr/nn/untracked.h"
#include "tahr/runtime/step.h"
#include "tahr/runtime/trace.h"

namespace tahr {
namespace {

int64_t rows_of(const TensorBatch& batch) { return batch.x.front().rank() > 0 ? batch.x.front().size(0) : 1; }

/// The names of the tensors' layers. A layer that gives several gets "_1", "_2" after the first.
std::vector<std::string> layer_names(const Tensors& tensors) {
  std::vector<std::string> names;
  std::unordered_map<std::string, int> copies;
  for (const Tensor& tensor : tensors) {
    const std::string& stem = LayerCall::of(tensor).layer.name();
    std::string name = stem;
    while (!copies.try_emplace(name, 0).second) name = sprint("{}_{}", stem, ++copies[stem]);
    names.push_back(name);
  }
  return names;
}

const ModelGraph& require_graph(const ModelImpl& model) {
  if (model.graph()) return *model.graph();
  fail("The model '{}' has no input or output tensors yet. Start it with an Input, or build it.", model.name());
}

}  // namespace

ModelImpl::ModelImpl(std::string class_name, const ModelOptions& options)
    : LayerImpl(std::move(class_name), options.name, options.trainable),
      options_(options),
      step_count_(Variable::filled({DType::Int32, {}}, 0, "step_count")),
      first_bad_step_(Variable::filled({DType::Int32, {}}, 0, "first_bad_step")) {}

ModelImpl::~ModelImpl() = default;

Logs ModelImpl::train_step(const TensorBatch& batch) {
  const Tensors predictions = handle().call(batch.x, {.training = true});
  const Tensor loss = compute_loss(batch, predictions);
  if (graph() && !batch.sample_weight.empty()) require_use_for_weights();
  // Before the update, so that a backend can free what only the metrics still need.
  Logs logs = compute_metrics(batch, predictions, loss);
  minimize(loss);
  return logs;
}

void ModelImpl::require_use_for_weights() const {
  if (objective_ && objective_->takes_weights()) return;
  fail(
      "sample_weight and class_weight would have no effect: the model '{}' has only added losses, which they don't "
      "weigh. Give compile a loss.",
      name());
}

void ModelImpl::minimize(const Tensor& loss) {
  const Variables trained = handle().trainable_variables();
  if (trained.empty()) {
    fail("The model '{}' has nothing to train: {}", name(),
         handle().weights().empty() ? "it has no weights."
                                    : "all its weights are frozen. Make some layers trainable, and compile it again.");
  }
  const Optimizer& optimizer = require_compiled().optimizer;
  if (!optimizer.loss_scale() && computes_in(DType::Float16)) optimizer.set_loss_scale(LossScale());
  optimizer.minimize(loss, trained);
}

bool ModelImpl::computes_in(DType dtype) {
  return std::ranges::any_of(handle().flatten(),
                             [&](const Layer& layer) { return layer.dtype_policy().compute == dtype; });
}

WideTypes ModelImpl::wide_types() {
  const EngineLock lock;
  // Otherwise a step of `train_on_batch` would visit every layer.
  if (wide_types_) return *wide_types_;
  WideTypes wide{.floats = computes_in(DType::Float64)};
  wide.integers =
      std::ranges::any_of(handle().flatten(), [](const Layer& layer) { return layer.impl().takes_wide_integers; });
  for (const Tensor& input : graph() ? graph()->inputs : Tensors()) {
    (is_float(input.dtype()) ? wide.floats : wide.integers) |= is_wide(input.dtype());
  }
  if (built_shapes()) wide_types_ = wide;
  return wide;
}

Logs ModelImpl::test_step(const TensorBatch& batch) {
  const Tensors predictions = handle().call(batch.x, {.training = false});
  return compute_metrics(batch, predictions, compute_loss(batch, predictions));
}

Tensors ModelImpl::predict_step(const Tensors& x) { return handle().call(x, {.training = false}); }

Tensor ModelImpl::compute_loss(const TensorBatch& batch, const Tensors& predictions) {
  const Objective& compiled = objective(predictions.size());
  const Tensors losses = compiled.losses(batch, predictions);
  const bool has_several = std::ranges::count_if(losses, &Tensor::defined) > 1;
  Tensors terms = handle().losses();
  const OriginScope scope("loss");
  for (size_t i = 0; i < losses.size(); ++i) {
    const Objective::Output& output = compiled.outputs()[i];
    scored_shapes_.entry(output.name) = predictions[i].shape();
    if (!losses[i].defined()) continue;
    if (has_several) report(output.name + "_loss", losses[i], rows_of(batch));
    const ForOutput<double>& weight = output.loss_weight;
    terms.push_back(weight.variable.defined() ? losses[i] * weight.variable.value() : losses[i] * weight.value);
  }
  if (terms.empty()) fail("The model '{}' has no loss. Give compile a loss, or use add_loss.", name());
  Tensor total = 0.0F;
  for (const Tensor& term : terms) total = total + ops::sum(term);
  return total;
}

Logs ModelImpl::compute_metrics(const TensorBatch& batch, const Tensors& predictions, const Tensor& loss) {
  update_metrics(batch, predictions, loss);
  return metrics_result();
}

void ModelImpl::update_metrics(const TensorBatch& batch, const Tensors& predictions, const Tensor& loss) {
  if (loss.defined()) report("loss", loss, rows_of(batch));
  for (const auto& [label, value] : added_metrics()) report(label, value, rows_of(batch));
  objective(predictions.size()).update_metrics(batch, predictions);
}

Logs ModelImpl::metrics_result() const {
  Logs logs;
  if (means_.contains("loss")) logs.emplace_back("loss", means_["loss"].result());
  for (const auto& [label, mean] : means_) {
    if (label != "loss" && (!Trace::is_staging() || reported_.contains(label))) logs.emplace_back(label, mean.result());
  }
  if (objective_) objective_->add_results(logs);
  for (const auto& [label, metric] : tracked_metrics_) {
    if (!is_compiled_metric(metric)) add_result(logs, tracked_label(label), metric);
  }
  return logs;
}

bool ModelImpl::is_compiled_metric(const Metric& metric) const {
  return std::ranges::any_of(compiled_metrics_,
                             [&](const auto& named) { return &named.second.impl() == &metric.impl(); });
}

std::string ModelImpl::tracked_label(const std::string& label) const {
  return compiled_metrics_.contains(label) ? "own_" + label : label;
}

void ModelImpl::name_outputs(std::vector<std::string> names) { traced_names_ = std::move(names); }

Logs ModelImpl::compiled_results() const {
  Logs logs;
  if (objective_) objective_->add_results(logs);
  return logs;
}

Tensor ModelImpl::report(const std::string& label, const Tensor& value, int64_t rows) {
  const OriginScope scope(Origin{std::make_shared<const std::string>("metric/" + label)});
  if (!means_.contains(label)) means_.emplace_back(label, Metric::mean(label));
  means_[label].add(ops::mean(value), static_cast<double>(rows));
  return reported_.entry(label) = means_[label].result();
}

Metric ModelImpl::track_metric(const Metric& metric) {
  for (const auto& named : tracked_metrics_) {
    if (&named.second.impl() == &metric.impl()) return metric;
  }
  std::string label = metric.name();
  for (int copy = 1; tracked_metrics_.contains(label); ++copy) label = sprint("{}_{}", metric.name(), copy);
  tracked_metrics_.emplace_back(label, metric);
  return metric;
}

Named<Metric> ModelImpl::metrics() const {
  const EngineLock lock;
  Named<Metric> all = means_;
  std::ranges::stable_partition(all, [](const auto& entry) { return entry.first == "loss"; });
  // In the order in which a step reports them.
  if (objective_) {
    for (const Objective::Output& output : objective_->outputs()) {
      for (const auto& measure : output.measures) all.emplace_back(measure.label, measure.metric);
    }
  }
  for (const auto& named : compiled_metrics_) {
    if (!all.contains(named.first)) all.push_back(named);
  }
  for (const auto& [label, metric] : tracked_metrics_) {
    if (is_compiled_metric(metric)) continue;
    // One that is called "loss" is reported in place of the running mean, which still has to be reset.
    if (all.contains(tracked_label(label))) all.emplace_back("mean_" + label, all[label]);
    all.entry(tracked_label(label)) = metric;
  }
  return all;
}

void ModelImpl::reset_metric_states() const {
  for (const auto& named : metrics()) named.second.reset_state();
}

void ModelImpl::reset_metrics() const {
  reset_metric_states();
  step_count_.reset();
  first_bad_step_.reset();
}

Variables ModelImpl::epoch_totals() const {
  Variables totals{step_count_, first_bad_step_};
  for (const auto& named : metrics()) std::ranges::copy(named.second.variables(), std::back_inserter(totals));
  return totals;
}

std::optional<int64_t> ModelImpl::first_bad_step() const {
  const auto step = static_cast<int64_t>(first_bad_step_.item());
  return step > 0 ? std::optional(step) : std::nullopt;
}

std::vector<Optimizer> ModelImpl::optimizers() const {
  if (!compiled_ || !compiled_->optimizer.defined()) return {};
  return {compiled_->optimizer};
}

void ModelImpl::note_outermost_call(const Tensors& inputs, const CallOptions& options) {
  if (graph() || (is_probing() && !sample.inputs.empty())) return;
  sample.inputs = types_of(inputs);
  for (size_t i = 0; is_probing() && i < std::min(inputs.size(), built_shapes()->size()); ++i)
    sample.inputs[i].shape = (*built_shapes())[i];
  sample.positional = options.positional;
  sample.keywords = options.keywords;
}

Tensors ModelImpl::inputs() const { return require_graph(*this).inputs; }

Tensors ModelImpl::outputs() const { return require_graph(*this).outputs; }

StepCache& ModelImpl::step(const StepLayout& layout) {
  const EngineLock lock;
  for (const auto& [known, cache] : steps_) {
    if (known == layout) return *cache;
  }
  if (layout.kind != StepKind::Predict) require_compiled();
  const StepFunction once = [this, layout](const Tensors& arguments) { return run_step(layout, arguments); };
  const StepFunction repeated = [once, layout](const Tensors& arguments) {
    std::vector<Tensors> batches;
    const auto width = static_cast<ptrdiff_t>(arguments.size() / layout.repeats);
    for (auto first = arguments.begin(); first != arguments.end(); first += width)
      batches.emplace_back(first, first + width);
    return repeat_step(once, batches);
  };
  const char* kind = layout.kind == StepKind::Train ? "train" : layout.kind == StepKind::Test ? "test" : "predict";
  auto cache = std::make_unique<StepCache>(sprint("{}_step", kind), layout.repeats > 1 ? repeated : once);
  return *steps_.emplace_back(layout, std::move(cache)).second;
}

Logs ModelImpl::run_step(const StepLayout& layout, Tensors arguments) {
  // Narrow data travels as it is, and a step's arithmetic on it mustn't wrap around. Only an Input asks for int64.
  for (size_t i = 0; i < arguments.size(); ++i) {
    const DType given = arguments[i].dtype();
    arguments[i] =
        ops::cast(arguments[i], i < layout.inputs || is_float(given) ? widened(given) : graph_dtype(widened(given)));
  }
  const auto targets = arguments.begin() + static_cast<ptrdiff_t>(layout.inputs);
  const auto weights = targets + static_cast<ptrdiff_t>(layout.targets);
  const TensorBatch batch{Tensors(arguments.begin(), targets), Tensors(targets, weights),
                          Tensors(weights, arguments.end()), layout.keys};
  steps_are_current_.get();
  const TrainableSnapshot::Applied flags(trainable_snapshot_);
  InnerTensors inner_tensors;  // NOLINT(misc-const-correctness): replays write to it.
  clear_additions();
  reported_.clear();
  traced_names_.clear();
  traced_keys_ = sample.keys = layout.keys;
  if (layout.targets > 0) sample.targets = types_of(batch.y);
  if (layout.kind == StepKind::Test) return test_step(batch);
  if (layout.kind == StepKind::Predict) {
    Logs outputs;
    const Tensors predictions = predict_step(batch.x);
    traced_names_.resize(predictions.size());
    for (const Tensor& output : predictions) outputs.emplace_back(traced_names_[outputs.size()], output);
    traced_names_.clear();
    return outputs;
  }
  UntrackedWeights untracked;
  Logs logs = train_step(batch);
  untracked.require_trained(handle());
  // The device notes when the loss goes bad, so that the host needn't look after each step.
  const OriginScope scope("metric/loss");
  step_count_.assign_add(1);
  for (const auto& [label, value] : logs) {
    if (logs.contains("loss") ? label != "loss" : !label.ends_with("_loss")) continue;
    const Tensor is_first = first_bad_step_.value() == 0 && !ops::all(ops::isfinite(value));
    first_bad_step_.assign(ops::where(is_first, step_count_, first_bad_step_));
  }
  return logs;
}

bool ModelImpl::first_mention(const std::string& topic) {
  const EngineLock lock;
  if (std::ranges::count(mentioned_, topic) > 0) return false;
  mentioned_.push_back(topic);
  return true;
}

void ModelImpl::forget_steps() { std::exchange(steps_are_current_, Flag(true)).set(false); }

void ModelImpl::invalidate() {
  std::exchange(unchanged_, Flag(true)).set(false);
  objective_.reset();
  wide_types_.reset();
  compiled_metrics_.clear();
}

const CompileOptions& ModelImpl::require_compiled() const {
  if (!compiled_) fail("The model '{}' isn't compiled. Call compile with a loss first.", name());
  return *compiled_;
}

const Objective& ModelImpl::objective(size_t output_count) {
  const std::vector<std::string> names =
      traced_names_.size() == output_count ? traced_names_ : output_names(output_count);
  if (!objective_ || !std::ranges::equal(objective_->outputs(), names, {}, &Objective::Output::name)) {
    objective_ = Objective(require_compiled(), names, &compiled_metrics_);
  }
  return *objective_;
}

std::vector<std::string> ModelImpl::output_names(size_t count) const {
  if (options_.output_keys.size() == count) return options_.output_keys;
  if (graph() && graph()->outputs.size() == count) return layer_names(graph()->outputs);
  std::vector<std::string> names;
  for (size_t i = 1; i <= count; ++i) names.push_back(sprint("output_{}", i));
  return names;
}

Model::Model(const Layer& layer) : Layer(layer) {
  if (!is_model(layer)) fail("'{}' is a {} layer. Expected a model.", layer.name(), layer.class_name());
}

bool is_model(const Layer& layer) { return dynamic_cast<ModelImpl*>(&layer.impl()) != nullptr; }

ModelImpl& Model::impl() const { return static_cast<ModelImpl&>(Layer::impl()); }

void ModelImpl::amend(const CompileOptions& options) {
  require_compiled();
  if (Trace::is_staging()) fail("The settings of '{}' can't change inside a step. Give them to compile.", name());
  adopt(options, compiled_metrics_);
}

void ModelImpl::adopt(const CompileOptions& options, Named<Metric> metrics) {
  if (options.steps_per_execution < 1 || options.steps_per_execution > kMostStepsPerExecution) {
    fail("Expected steps_per_execution to be from 1 to {}, and got {}.", kMostStepsPerExecution,
         options.steps_per_execution);
  }
  std::optional<Objective> objective;
  if (graph()) objective.emplace(options, output_names(graph()->outputs.size()), &metrics);
  objective_ = objective;
  compiled_metrics_ = std::move(metrics);
  compiled_ = options;
  scored_shapes_.clear();
  steps_.clear();
}

void Model::compile(const CompileOptions& options) const {
  const EngineLock lock;
  ModelImpl& model = impl();
  model.adopt(options, {});
  model.trainable_snapshot_.take(*this);
  model.means_.clear();
  if (Strategy::in_scope()) model.strategy_ = Strategy::in_scope();
}

bool Model::compiled() const { return impl().compiled_.has_value(); }

const CompileOptions& Model::compile_options() const { return impl().require_compiled(); }

Variables Model::trained_variables() const {
  const TrainableSnapshot::Applied flags(impl().trainable_snapshot_);
  return trainable_variables();
}

std::vector<std::string> Model::input_names() const {
  return impl().options().input_keys.empty() ? layer_names(inputs()) : impl().options().input_keys;
}

std::vector<std::string> Model::output_names() const { return impl().output_names(outputs().size()); }

}  // namespace tahr
