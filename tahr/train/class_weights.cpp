#include "tahr/train/class_weights.h"

#include <cmath>

#include "tahr/core/text.h"
#include "tahr/train/loader.h"

namespace tahr {
namespace {

void require_valid_weights(const ClassWeight& weights) {
  for (const auto& [label, weight] : weights) {
    if (label < 0 || !std::isfinite(weight)) {
      fail("Expected class_weight to give classes from 0 up a finite weight each, and got {} for {}.", weight, label);
    }
  }
}

/// `given` may be undefined. Its axes are the first ones of the classes.
Array weighted_by_class(const Array& classes, const ClassWeight& class_weight, const Array& given) {
  const std::vector<float> factors = given ? given.to_vector() : std::vector{1.0F};
  if (factors.empty() || classes.size() % std::ssize(factors) != 0) {
    fail("class_weight gives weights of shape {}, which a sample_weight of shape {} doesn't fit.", classes.shape(),
         given.shape());
  }
  const Array weights = Array::empty(classes.shape());
  for (int64_t i = 0; i < weights.size(); ++i) {
    const auto found = class_weight.find(classes.data<int64_t>()[i]);
    const double weight = found == class_weight.end() ? 1 : found->second;
    weights.data<float>()[i] = static_cast<float>(weight) * factors[i / (weights.size() / std::ssize(factors))];
  }
  return weights;
}

std::vector<std::string> outputs_of(const std::vector<TargetKind>& targets) {
  std::vector<std::string> names;
  for (const TargetKind& target : targets) names.push_back(target.output);
  return names;
}

}  // namespace

ClassWeights::ClassWeights(const Model& model, ClassWeight only, std::map<std::string, ClassWeight> by_output)
    : kinds_(model), only_(std::move(only)), by_output_(std::move(by_output)) {
  if (!only_.empty() && !by_output_.empty()) fail("Give class_weight either for the one output, or by outputs' names.");
  require_valid_weights(only_);
  for (const auto& named : by_output_) require_valid_weights(named.second);
}

const ClassWeight* ClassWeights::for_output(const std::string& output) const {
  if (!only_.empty()) return &only_;
  const auto found = by_output_.find(output);
  return found == by_output_.end() || found->second.empty() ? nullptr : &found->second;
}

Named<Array> ClassWeights::named_weights(const Batch& batch, const std::vector<TargetKind>& targets) const {
  const Arrays& given = batch.sample_weight;
  std::vector<std::string> names = batch.keys.sample_weight;
  if (names.empty() && given.size() == 1) {
    names = kinds_.output_names().empty() ? outputs_of(targets) : kinds_.output_names();
  } else if (names.empty()) {
    names = outputs_of(kinds_.of(given.size(), {}));
  }
  Named<Array> weights;
  for (size_t i = 0; i < names.size(); ++i) weights.emplace_back(names[i], given[given.size() == 1 ? 0 : i]);
  return weights;
}

Batch ClassWeights::operator()(Batch batch) const {
  if (!only_.empty() && batch.y.size() != 1) {
    fail(
        "class_weight needs exactly one array of targets, and y has {}. With several, give the classes' weights under "
        "an output's name.",
        batch.y.size());
  }
  const std::vector<TargetKind> targets = kinds_.of(batch.y.size(), batch.keys.y);
  const std::vector<std::string> outputs = outputs_of(targets);
  for (const auto& named : by_output_) {
    if (std::ranges::count(outputs, named.first) == 0) fail_unknown("output in class_weight", named.first, outputs);
  }
  const bool stays_single = targets.size() == 1 && batch.keys.sample_weight.empty() && batch.sample_weight.size() <= 1;
  Named<Array> weights = named_weights(batch, targets);
  if (stays_single && !weights.empty()) weights = {{outputs[0], batch.sample_weight[0]}};
  for (size_t i = 0; i < targets.size(); ++i) {
    const ClassWeight* class_weight = for_output(outputs[i]);
    if (!class_weight) continue;
    Array& own = weights.entry(outputs[i]);
    own = weighted_by_class(targets[i].classes_of(batch.y[i]), *class_weight, own);
  }
  batch.sample_weight.clear();
  for (const auto& named : weights) batch.sample_weight.push_back(named.second);
  if (!stays_single) batch.keys.sample_weight = weights.names();
  return batch;
}

void ClassWeights::require_known_classes(const Model& model, const BatchOf<TensorType>& types) const {
  const ModelImpl& impl = model.impl();
  // Only its step tells a subclass's outputs.
  if (!impl.graph() && impl.scored_shapes().empty()) trace_train_step(model, types);
  const Named<Shape>& scored = impl.scored_shapes();
  for (TargetKind target : kinds_.of(types.y.size(), types.keys.y)) {
    const ClassWeight* class_weight = for_output(target.output);
    if (!target.scores && scored.contains(target.output)) target.scores = scored[target.output];
    if (!target.scores && scored.size() == 1) target.scores = scored.front().second;
    if (!class_weight || !target.scores || target.scores->rank() == 0) continue;
    int64_t classes = target.scores->rank() > 1 ? (*target.scores)[target.scores->axis(target.axis)] : 1;
    if (classes == 1 && target.labels == TargetKind::Labels::Binary) classes = 2;
    // One unit with another loss may predict any whole number.
    if (const int64_t highest = class_weight->rbegin()->first; classes > 1 && highest >= classes) {
      fail("class_weight has a weight for the class {}, and the output '{}' has the classes 0 to {}.", highest,
           target.output, classes - 1);
    }
  }
}

BatchOf<TensorType> step_types(const Batch& batch) {
  const auto types_of = [](const Arrays& arrays) {
    std::vector<TensorType> types;
    for (const Array& array : arrays) types.push_back({step_dtype(array), array.shape()});
    return types;
  };
  return {types_of(batch.x), types_of(batch.y), types_of(batch.sample_weight), batch.keys};
}

}  // namespace tahr
