#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "tahr/train/callback.h"
#include "tahr/train/class_weights.h"

namespace tahr {

/// Arrays, as `{x, y}` or `{x, y, sample_weight}`, or a source of batches.
struct ValidationData {
  ValidationData() = default;
  ValidationData(Data x, Data y, Data sample_weight = {})
      : arrays{std::move(x), std::move(y), std::move(sample_weight)} {}

  template <std::derived_from<BatchSource> Source>
  ValidationData(Source source) : batches(std::make_shared<Source>(std::move(source))) {}

  Batch arrays;
  std::shared_ptr<const BatchSource> batches;
};

/// In all of these, `verbose` is 0 for silence, 1 for a progress bar (plain lines off a terminal), and 2 for plain
/// lines.
struct FitOptions {
  /// The epoch to stop before, which is their number unless there is an `initial_epoch`.
  int64_t epochs = 1;
  /// This, `validation_split`, `shuffle` and `sample_weight` are for arrays. A source makes its own batches.
  int64_t batch_size = 32;
  /// The share of the rows to validate on: the last ones, or the last of each class if they are sorted by class.
  double validation_split = 0;
  ValidationData validation_data;
  bool shuffle = true;
  /// The weight of each class in the loss; 1 for a class that isn't listed.
  ClassWeight class_weight;
  /// The same for some of several outputs, by their names.
  std::map<std::string, ClassWeight> class_weight_by_output;
  Data sample_weight;
  int64_t initial_epoch = 0;
  /// An epoch is one pass over the data without this. With it, each epoch goes on where the last one stopped.
  std::optional<int64_t> steps_per_epoch;
  std::optional<int64_t> validation_steps;
  std::optional<int64_t> validation_batch_size;
  /// Validates after every so many epochs.
  int64_t validation_freq = 1;
  /// Scores the validation data in place of `evaluate`. It gets the arrays, if that is what they are.
  std::function<Scores(const Batch&)> validate;
  Callbacks callbacks;
  int verbose = 1;
};

struct EvaluateOptions {
  int64_t batch_size = 32;
  Data sample_weight;
  /// At most this many batches.
  std::optional<int64_t> steps;
  Callbacks callbacks;
  int verbose = 1;
};

struct PredictOptions {
  int64_t batch_size = 32;
  std::optional<int64_t> steps;
  Callbacks callbacks;
  int verbose = 1;
};

/// `Model`'s methods of the same names call these.
History fit(const Model& model, const Data& x, const Data& y, const FitOptions& options = {});
/// For arrays that have keys. It takes the sample weights from `data`.
History fit_arrays(const Model& model, const Batch& data, const FitOptions& options = {});
History fit(const Model& model, const BatchSource& batches, const FitOptions& options = {});
Scores evaluate(const Model& model, const BatchSource& batches, const EvaluateOptions& options = {});
Arrays predict(const Model& model, const BatchSource& batches, const PredictOptions& options = {});
Scores train_on_batch(const Model& model, const Batch& batch);
Scores test_on_batch(const Model& model, const Batch& batch);
Arrays predict_on_batch(const Model& model, const Data& x, const BatchKeys& keys = {});

}  // namespace tahr
