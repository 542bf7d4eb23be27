#pragma once

#include <optional>
#include <string>

#include "tahr/nn/loss.h"

/// Keras's losses: `losses::BinaryCrossentropy({.from_logits = true})`. A cross-entropy that follows a softmax or a
/// sigmoid is computed from the logits, so it stays exact where the probabilities round to 0 or 1.
namespace tahr::losses {

inline constexpr const char* kDefaultReduction = "sum_over_batch_size";

struct LossOptions {
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct CosineOptions {
  int axis = -1;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct HuberOptions {
  /// The error beyond which the loss grows in a straight line.
  double delta = 1;
  std::string reduction = kDefaultReduction;
  std::string name = "huber_loss";
  void describe(Fields& fields);
};

struct CrossentropyOptions {
  bool from_logits = false;
  double label_smoothing = 0;
  int axis = -1;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct SparseCrossentropyOptions {
  bool from_logits = false;
  /// A label that marks what doesn't count, such as padding.
  std::optional<int64_t> ignore_class;
  std::string reduction = kDefaultReduction;
  int axis = -1;
  double label_smoothing = 0;
  std::string name;
  void describe(Fields& fields);
};

struct BinaryFocalOptions {
  bool apply_class_balancing = false;
  double alpha = 0.25;
  double gamma = 2;
  bool from_logits = false;
  double label_smoothing = 0;
  int axis = -1;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct CategoricalFocalOptions {
  /// One weight, or one for each class.
  OneOrMany<double> alpha = 0.25;
  double gamma = 2;
  bool from_logits = false;
  double label_smoothing = 0;
  int axis = -1;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct SparseFocalOptions {
  OneOrMany<double> alpha = 0.25;
  double gamma = 2;
  bool from_logits = false;
  std::optional<int64_t> ignore_class;
  int axis = -1;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct GeneralizedOptions {
  /// Near 0 it is the cross-entropy, and near 1 the absolute error, which wrong labels disturb less.
  double q = 0.5;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

struct DiceOptions {
  std::string reduction = kDefaultReduction;
  std::string name;
  /// The axes of one overlap; by default all, the batch too.
  OneOrMany<int> axis;
  void describe(Fields& fields);
};

struct TverskyOptions {
  /// The weight of false positives.
  double alpha = 0.5;
  /// The weight of false negatives.
  double beta = 0.5;
  std::string reduction = kDefaultReduction;
  std::string name;
  OneOrMany<int> axis;
  void describe(Fields& fields);
};

struct CircleOptions {
  double gamma = 80;
  double margin = 0.4;
  bool remove_diagonal = true;
  std::string reduction = kDefaultReduction;
  std::string name;
  void describe(Fields& fields);
};

Loss MeanSquaredError(const LossOptions& options = {});
Loss MeanAbsoluteError(const LossOptions& options = {});
Loss MeanAbsolutePercentageError(const LossOptions& options = {});
Loss MeanSquaredLogarithmicError(const LossOptions& options = {});
/// The negative of the cosine, so that lower is better.
Loss CosineSimilarity(const CosineOptions& options = {});
Loss Huber(const HuberOptions& options = {});
Loss LogCosh(const LossOptions& options = {});
Loss Poisson(const LossOptions& options = {});
Loss KLDivergence(const LossOptions& options = {});

/// Targets are -1 or 1. A batch of only 0 and 1 is converted.
Loss Hinge(const LossOptions& options = {});
Loss SquaredHinge(const LossOptions& options = {});
Loss CategoricalHinge(const LossOptions& options = {});

Loss BinaryCrossentropy(const CrossentropyOptions& options = {});
Loss CategoricalCrossentropy(const CrossentropyOptions& options = {});
Loss SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options = {});
Loss BinaryFocalCrossentropy(const BinaryFocalOptions& options = {});
Loss CategoricalFocalCrossentropy(const CategoricalFocalOptions& options = {});
/// These two take integer labels.
Loss SparseCategoricalFocalCrossentropy(const SparseFocalOptions& options = {});
Loss CategoricalGeneralizedCrossEntropy(const GeneralizedOptions& options = {});

Loss Dice(const DiceOptions& options = {});
Loss Tversky(const TverskyOptions& options = {});

/// Draws together the unit-length embeddings of a batch that share a label, and pushes the others apart.
Loss Circle(const CircleOptions& options = {});

/// Connectionist temporal classification, from logits of (rows, steps, classes). Class 0 is the blank, and pads labels.
Loss CTC(const LossOptions& options = {});

}  // namespace tahr::losses
