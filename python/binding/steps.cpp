// The parts that a model's steps are made of, for those that are written in Python.

#include "python/binding/binding.h"
#include "tahr/formats/attachments.h"
#include "tahr/formats/compile_settings.h"
#include "tahr/nn/model_impl.h"
#include "tahr/runtime/step.h"
#include "tahr/runtime/trace.h"
#include "tahr/train/class_weights.h"

namespace tahr::python {
namespace {

Metric loss_tracker(const Model& model) {
  if (!model.impl().metrics().contains("loss")) {
    const Trace::Pause pause;
    model.impl().report("loss", 0.0F, 0);
  }
  const Named<Metric> metrics = model.impl().metrics();
  return metrics[metrics.contains("mean_loss") ? "mean_loss" : "loss"];
}

/// Whether the step being traced has added to the running mean of the loss.
bool has_reported_loss(const Model& model) {
  return Trace::current() && Trace::current()->versions(loss_tracker(model).variables().front()).size() > 1;
}

/// Has a model make its layers' weights, by tracing its prediction for such a batch.
void build_for(const Model& model, const Batch& batch) {
  const BatchOf<TensorType> types = step_types({batch.x});
  const TracedStep traced(model.impl().step(StepLayout::of(StepKind::Predict, types)).function(), types.x);
}

template <class T>
std::vector<std::string> outputs_named_in(const PerOutput<T>& entries) {
  std::vector<std::string> names;
  for (const ForOutput<T>& entry : entries) names.push_back(entry.output);
  return names;
}

const Binding steps_binding([](nb::module_& core) {
  using Of = const Model&;
  using Step = const TensorBatch&;
  Functions steps(core, "steps");
  steps.def("name_outputs", [](Of model, const std::vector<std::string>& names) { model.impl().name_outputs(names); });
  steps.def("compute_loss", [](Of model, Step batch, const Tensors& predictions) {
    return model.impl().ModelImpl::compute_loss(batch, predictions);
  });
  steps.def("update_metrics", [](Of model, Step batch, const Tensors& predictions, const Tensor& loss) {
    model.impl().update_metrics(batch, predictions, loss);
  });
  steps.def("report_loss", [](Of model, const Tensor& loss, int64_t rows) { model.impl().report("loss", loss, rows); });
  steps.def("has_reported_loss", has_reported_loss);
  steps.def("loss_tracker", loss_tracker);
  steps.def("require_use_for_weights", [](Of model) { model.impl().require_use_for_weights(); });
  steps.def("minimize", [](Of model, const Tensor& loss) { model.impl().minimize(loss); });
  steps.def("build_for", build_for);
  steps.def("forget", [](Of model) { model.impl().forget_steps(); });
  steps.def("columns", attached_columns);
  steps.def("set_columns", attach_columns);

  steps.def("metrics", [](Of model) { return model.impl().metrics(); });
  steps.def("compiled_metrics", [](Of model) { return model.impl().compiled_metrics(); });
  steps.def("results", [](Of model) { return model.impl().metrics_result(); });
  steps.def("compiled_results", [](Of model) { return model.impl().compiled_results(); });
  steps.def("track_metric", [](Of model, const Metric& metric) { model.impl().track_metric(metric); });
  steps.def("reset_metrics", [](Of model) { model.impl().ModelImpl::reset_metric_states(); });

  steps.def("has_metrics", [](Of model) {
    return !model.compile_options().metrics.empty() || !model.compile_options().weighted_metrics.empty();
  });
  steps.def("loss_names", [](Of model) { return outputs_named_in(model.compile_options().loss); });
  steps.def("per_execution", [](Of model) { return model.compile_options().steps_per_execution; });
  steps.def("compile_config", [](Of model) {
    const StoredCompile stored = compile_to_config(model, false);
    return stored.own.is_null() ? stored.for_keras : stored.own;
  });
});

}  // namespace
}  // namespace tahr::python
