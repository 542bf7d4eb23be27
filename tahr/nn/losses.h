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

/// The mean of `(y_true - y_pred)^2`.
Loss MeanSquaredError(const LossOptions& options = {});
/// The mean of `|y_true - y_pred|`.
Loss MeanAbsoluteError(const LossOptions& options = {});
/// The mean error in percent of `y_true`.
Loss MeanAbsolutePercentageError(const LossOptions& options = {});
/// The mean squared difference of `log(1 + y)`.
Loss MeanSquaredLogarithmicError(const LossOptions& options = {});
/// The negative of the cosine, so that lower is better.
Loss CosineSimilarity(const CosineOptions& options = {});
/// Squared for errors up to `delta`, and linear beyond.
Loss Huber(const HuberOptions& options = {});
/// The mean of `log(cosh(y_pred - y_true))`.
Loss LogCosh(const LossOptions& options = {});
/// The mean of `y_pred - y_true * log(y_pred)`, for counts.
Loss Poisson(const LossOptions& options = {});
/// How far the predicted distribution is from the true one.
Loss KLDivergence(const LossOptions& options = {});

/// Targets are -1 or 1. A batch of only 0 and 1 is converted.
Loss Hinge(const LossOptions& options = {});
/// The mean of `max(1 - y_true * y_pred, 0)^2`.
Loss SquaredHinge(const LossOptions& options = {});
/// How far the true class is from leading the others by 1.
Loss CategoricalHinge(const LossOptions& options = {});

/// The cross-entropy for targets of 0 or 1.
Loss BinaryCrossentropy(const CrossentropyOptions& options = {});
/// The cross-entropy for one-hot targets.
Loss CategoricalCrossentropy(const CrossentropyOptions& options = {});
/// The cross-entropy for labels that are whole numbers.
Loss SparseCategoricalCrossentropy(const SparseCrossentropyOptions& options = {});
/// A cross-entropy for targets of 0 or 1 that counts easy rows for less.
Loss BinaryFocalCrossentropy(const BinaryFocalOptions& options = {});
/// A cross-entropy for one-hot targets that counts easy rows for less.
Loss CategoricalFocalCrossentropy(const CategoricalFocalOptions& options = {});
/// These two take integer labels.
Loss SparseCategoricalFocalCrossentropy(const SparseFocalOptions& options = {});
/// `(1 - p^q) / q` for the true class's chance `p`, which bears wrong labels better.
Loss CategoricalGeneralizedCrossEntropy(const GeneralizedOptions& options = {});

/// One less the overlap of two masks, as a share of their mean size.
Loss Dice(const DiceOptions& options = {});
/// Dice with weights for false positives and false negatives.
Loss Tversky(const TverskyOptions& options = {});

/// Draws together the unit-length embeddings of a batch that share a label, and pushes the others apart.
Loss Circle(const CircleOptions& options = {});

/// Connectionist temporal classification, from logits of (rows, steps, classes). Class 0 is the blank, and pads labels.
Loss CTC(const LossOptions& options = {});

}  // namespace tahr::losses
