#include "tahr/inspect/subject.h"

#include "tahr/core/text.h"
#include "tahr/nn/model_impl.h"

namespace tahr {
namespace {

/// Labels for a sparse loss, and otherwise the shape of the output.
void add_usual_targets(const Model& model, const TracedStep& predict, BatchOf<TensorType>& types) {
  const Tensors outputs = outputs_of(predict);
  std::vector<std::string> names = predict.output_names;
  const bool have_keys = !model.impl().graph() && std::ranges::count(names, "") == 0;
  for (size_t i = 0; i < names.size() && !have_keys; ++i) names[i] = sprint("output_{}", i + 1);
  const Objective objective(model.compile_options(), model.impl().graph() ? model.output_names() : names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Loss& loss = objective.outputs()[i].loss;
    if (!loss.defined()) continue;
    const bool takes_labels = lowercase(loss.to_config().dump()).find("sparse") != std::string::npos;
    if (have_keys) types.keys.y.push_back(names[i]);
    types.y.push_back(takes_labels ? TensorType{DType::Int32, outputs[i].shape().sub(0, -1)} : outputs[i].type());
  }
}

}  // namespace

Subject Subject::of(const Model& model) {
  Subject subject{
      .name = model.name(),
      .strategy = [model] { return model.impl().strategy(); },

      .layers = [model] { return summarize(model).rows; },
      .weights = [model] { return model.weights(); },
      .trained = [model] { return model.trained_variables(); },
      .call = [model](const Tensors& x, bool training) { return model.call(x, {.training = training}); },
      .predict = [model](const Tensors& x) { return model.impl().step({StepKind::Predict, x.size()}).function()(x); }};
  if (model.impl().graph()) {
    const std::vector<std::string> names = model.input_names();
    for (const Tensor& input : model.inputs()) subject.inputs.emplace_back(names[subject.inputs.size()], input.type());
  }
  if (!model.compiled()) return subject;
  subject.training = [model](BatchOf<TensorType> batch, const TracedStep& predict) {
    if (batch.y.empty()) add_usual_targets(model, predict, batch);
    return Step{model.impl().step(StepLayout::of(StepKind::Train, batch)).function(), batch.flatten()};
  };
  return subject;
}

Tensors outputs_of(const TracedStep& step) { return part(step.program.graph.results, step.program.updates.size()); }

}  // namespace tahr
