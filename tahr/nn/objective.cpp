#include "tahr/nn/objective.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/graph/context.h"
#include "tahr/nn/metric_impl.h"
#include "tahr/nn/replay.h"

namespace tahr {
namespace {

size_t output_index(const std::string& name, const std::vector<std::string>& names, std::string_view option) {
  const size_t index = std::ranges::find(names, name) - names.begin();
  if (index < names.size()) return index;
  // A list of settings for a subclass is numbered before the keys of its outputs are known.
  const bool has_keys =
      std::ranges::none_of(names, [](const std::string& each) { return each.starts_with("output_"); });
  for (size_t i = 0; has_keys && i < names.size(); ++i) {
    if (name == sprint("output_{}", i + 1)) return i;
  }
  fail_unknown(sprint("output in compile's '{}'", option), name, names);
}

template <class T>
std::vector<ForOutput<T>> one_for_each(const PerOutput<T>& given, const std::vector<std::string>& names,
                                       std::string_view option, const T& fallback) {
  std::vector<ForOutput<T>> values(names.size(), ForOutput<T>(fallback));
  const auto unnamed = static_cast<size_t>(std::ranges::count(given, "", &ForOutput<T>::output));
  if (unnamed > 0 && (unnamed != given.size() || (unnamed != 1 && unnamed != names.size()))) {
    fail("compile's '{}' has {} entries, and the model has {}: {}. Give one for all, one for each, or each by name.",
         option, given.size(), count_of(names.size(), "output"), join(names));
  }
  if (unnamed == 1) return std::vector<ForOutput<T>>(names.size(), given.front());
  for (size_t i = 0; i < given.size(); ++i) {
    if (unnamed == 0 && std::ranges::count(given, given[i].output, &ForOutput<T>::output) > 1) {
      fail("compile's '{}' names the output '{}' twice.", option, given[i].output);
    }
    values[unnamed > 0 ? i : output_index(given[i].output, names, option)] = given[i];
  }
  return values;
}

/// Runs a user's function of the predictions, which may use the model's inner tensors.
Tensor for_output(std::string_view kind, const std::string& name, const std::string& output,
                  const std::function<Tensor()>& function) {
  const OriginScope scope(sprint("{}/{}", kind, name));
  try {
    return function();
  } catch (Error& error) {
    error.locate(sprint("In the {} '{}' of the output '{}'", kind, name, output));
    throw;
  }
}

/// The value of a loss that ignores its `y_true`.
Tensor without_targets(const Loss& loss, const Tensor& y_pred, const Tensor& weights, std::string_view lack) {
  const Tensor stand_in = parameter(y_pred.type());
  Tensor value;
  try {
    value = loss(stand_in, y_pred, weights);
  } catch (const InputError& error) {
    if (loss.is_tensor()) throw;
    fail("It got targets in the shape of the predictions, because {}. If it needs targets, give them. {}", lack,
         error.what());
  }
  if (std::ranges::count(ordered_nodes({value}, stand_in.node().id), &stand_in.node()) > 0) {
    fail("It needs targets, and {}.", lack);
  }
  return value;
}

}  // namespace

ForOutput<double>::ForOutput(std::string output, const Variable& variable)
    : output(std::move(output)), value(0), variable(variable) {
  if (variable.shape().elements() != 1) {
    fail("A variable in loss_weights must hold one number, and '{}' has the shape {}.", variable.name(),
         variable.shape());
  }
  value = variable.item();
}

PerOutput<double> CompileOptions::present_loss_weights() const {
  PerOutput<double> present;
  for (const ForOutput<double>& weight : loss_weights) {
    present.emplace_back(weight.output, weight.variable.defined() ? weight.variable.item() : weight.value);
  }
  return present;
}

Objective::Objective(const CompileOptions& options, const std::vector<std::string>& names, Named<Metric>* in_use) {
  const std::vector<ForOutput<Loss>> losses = one_for_each(options.loss, names, "loss", Loss());
  const std::vector<ForOutput<double>> weights = one_for_each(options.loss_weights, names, "loss_weights", 1.0);
  // One tensor for all the outputs counts once.
  const bool counts_once =
      options.loss.size() == 1 && options.loss[0].output.empty() && options.loss[0].value.is_tensor();
  for (size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::count(names, names[i]) > 1) fail("Two of the model's outputs have the name '{}'.", names[i]);
    if (!std::isfinite(weights[i].value))
      fail("The loss weight of '{}' is {}. Expected a finite number.", names[i], weights[i].value);
    outputs_.push_back({names[i], counts_once && i > 0 ? Loss() : losses[i].value, weights[i]});
  }

  std::vector<std::string> labels{"loss"};
  Named<Metric> own;
  Named<Metric>& known = in_use ? *in_use : own;
  const auto attach = [&](Output& output, const Metric& metric, bool weighted) {
    const std::string prefix = outputs_.size() > 1 ? output.name + "_" : "";
    std::string label = prefix + metric.name();
    if (weighted && std::ranges::count(labels, label) > 0) label = prefix + "weighted_" + metric.name();
    for (int copy = 1; std::ranges::count(labels, label) > 0; ++copy)
      label = sprint("{}{}_{}", prefix, metric.name(), copy);
    labels.push_back(label);
    if (!known.contains(label)) {
      const bool is_taken =
          std::ranges::any_of(known, [&](const auto& named) { return &named.second.impl() == &metric.impl(); });
      known.emplace_back(label, is_taken ? metric.fresh() : metric);
    }
    output.measures.push_back({label, known[label], weighted});
  };
  for (const bool weighted : {false, true}) {
    for (const auto& [name, metric] : weighted ? options.weighted_metrics : options.metrics) {
      if (!name.empty()) {
        attach(outputs_[output_index(name, names, weighted ? "weighted_metrics" : "metrics")], metric, weighted);
        continue;
      }
      for (Output& output : outputs_) {
        if (output.loss.defined() || options.loss.empty()) attach(output, metric, weighted);
      }
    }
  }
}

std::optional<std::vector<size_t>> Objective::places(size_t count) const {
  std::vector<size_t> all;
  std::vector<size_t> trained;
  std::vector<size_t> scored;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const bool has_loss = outputs_[i].loss.defined() && !outputs_[i].loss.is_tensor();
    all.push_back(i);
    if (has_loss) trained.push_back(i);
    if (has_loss || !outputs_[i].measures.empty()) scored.push_back(i);
  }
  for (const std::vector<size_t>& choice : {std::vector<size_t>(), all, trained, scored}) {
    if (choice.size() == count) return choice;
  }
  return std::nullopt;
}

Tensors Objective::spread(const Tensors& given, const std::vector<std::string>& keys, std::string_view noun) const {
  std::vector<std::string> names;
  std::vector<std::string> with_loss;
  for (const Output& output : outputs_) {
    names.push_back(output.name);
    if (output.loss.defined() && !output.loss.is_tensor()) with_loss.push_back(output.name);
  }
  std::optional<std::vector<size_t>> found = keys.empty() ? places(given.size()) : std::vector<size_t>();
  if (!found) {
    fail("Expected {} to hold {}, one for each output with a loss ({}), and got {}.", noun,
         count_of(with_loss.size(), "array"), join(with_loss), given.size());
  }
  for (const std::string& key : keys) {
    found->push_back(std::ranges::find(names, key) - names.begin());
    if (found->back() == names.size()) fail_unknown(sprint("output in {}", noun), key, names);
  }
  if (found->size() != given.size())
    fail("{} has {} and {}.", noun, count_of(given.size(), "array"), count_of(keys.size(), "key"));
  Tensors all(outputs_.size());
  for (size_t i = 0; i < given.size(); ++i) all[(*found)[i]] = given[i];
  return all;
}

Tensors Objective::weights_of(const TensorBatch& batch) const {
  const std::vector<std::string>& keys = batch.keys.sample_weight;
  if (batch.sample_weight.size() == 1 && keys.empty()) return Tensors(outputs_.size(), batch.sample_weight.front());
  return spread(batch.sample_weight, keys, "sample_weight");
}

bool Objective::takes_weights() const {
  return std::ranges::any_of(outputs_, [](const Output& output) {
    return output.loss.defined() || std::ranges::any_of(output.measures, &Measure::weighted);
  });
}

Tensors Objective::losses(const TensorBatch& batch, const Tensors& predictions) const {
  if (std::ranges::none_of(outputs_, [](const Output& output) { return output.loss.defined(); }))
    return Tensors(outputs_.size());
  const Tensors targets = spread(batch.y, batch.keys.y, "y");
  const Tensors weights = weights_of(batch);
  const auto resolving = [](const TargetFunction& function) -> TargetFunction {
    return [function](const Tensor& y_true, const Tensor& y_pred) {
      return InnerTensors::resolve_in([&] { return function(y_true, y_pred); });
    };
  };
  Tensors values(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Loss& loss = outputs_[i].loss;
    if (!loss.defined()) continue;
    values[i] = for_output("loss", loss.name(), outputs_[i].name, [&] {
      if (!targets[i].defined())
        return without_targets(loss.wrapped(resolving), predictions[i], weights[i],
                               batch.y.empty() ? "there is no y" : "y has none for that output");
      return loss.wrapped(resolving)(targets[i], predictions[i], weights[i]);
    });
  }
  return values;
}

void Objective::update_metrics(const TensorBatch& batch, const Tensors& predictions) const {
  if (std::ranges::all_of(outputs_, [](const Output& output) { return output.measures.empty(); })) return;
  const Tensors targets = spread(batch.y, batch.keys.y, "y");
  const Tensors weights = weights_of(batch);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    for (const Measure& measure : outputs_[i].measures) {
      const auto update = [&] {
        if (!targets[i].defined()) fail("It needs targets, and y has none for that output.");
        measure.metric.update_state(targets[i], predictions[i], measure.weighted ? weights[i] : Tensor());
        return predictions[i];
      };
      for_output("metric", measure.metric.name(), outputs_[i].name, [&] { return InnerTensors::resolve_in(update); });
    }
  }
}

void Objective::add_results(Logs& logs) const {
  for (const Output& output : outputs_) {
    for (const Measure& measure : output.measures) {
      if (logs.contains(measure.label)) {
        fail("Two scores have the name '{}': a compiled metric, and one that the model adds. Rename one.",
             measure.label);
      }
      const OriginScope scope(sprint("metric/{}", measure.metric.name()));
      add_result(logs, measure.label, measure.metric, outputs_.size() > 1 ? output.name + "_" : "");
    }
  }
}

void add_result(Logs& logs, const std::string& label, const Metric& metric, const std::string& prefix) {
  for (const auto& [key, value] : metric.impl().results()) {
    if (key.empty()) {
      logs.entry(label) = value;
    } else {
      logs.entry(logs.contains(prefix + key) ? sprint("{}_{}", label, key) : prefix + key) = value;
    }
  }
}

}  // namespace tahr
