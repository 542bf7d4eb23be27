#pragma once

#include <map>
#include <string>

#include "tahr/train/target_kinds.h"

namespace tahr {

/// The weight of each class in the loss; 1 for a class that isn't listed.
using ClassWeight = std::map<int64_t, double>;

/// Turns the weights of classes into weights of a batch's rows.
class ClassWeights {
 public:
  /// `only` is for a model with one array of targets, and `by_output` for any.
  ClassWeights(const Model& model, ClassWeight only, std::map<std::string, ClassWeight> by_output);

  /// Multiplies the batch's weights by those of its classes. Any thread may call it.
  Batch operator()(Batch batch) const;

  /// Throws if a class has a weight and its output doesn't have that class. `types` are those of a weighted batch.
  void require_known_classes(const Model& model, const BatchOf<TensorType>& types) const;

 private:
  /// Null if that output's classes aren't weighted.
  const ClassWeight* for_output(const std::string& output) const;
  Named<Array> named_weights(const Batch& batch, const std::vector<TargetKind>& targets) const;

  TargetKinds kinds_;
  ClassWeight only_;
  std::map<std::string, ClassWeight> by_output_;
};

/// The types that a step gets for a batch.
BatchOf<TensorType> step_types(const Batch& batch);

}  // namespace tahr
