#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "tahr/data/batch.h"
#include "tahr/nn/compile_options.h"
#include "tahr/nn/layer.h"

namespace tahr {

class ModelImpl;

// From tahr/train/fit.h.
struct FitOptions;
struct EvaluateOptions;
struct PredictOptions;
struct History;

/// An array for each of a model's inputs or outputs. Any numeric type will do.
using Data = OneOrMany<Array>;

struct ModelOptions {
  std::string name;
  bool trainable = true;
  /// Names for the inputs and outputs in place of their layers' names, like the keys of a Keras model's dictionaries.
  std::vector<std::string> input_keys;
  std::vector<std::string> output_keys;
  /// An input that no output depends on is usually a mistake, so it is an error without this.
  bool allow_unused_inputs = false;
};

/// A layer that can be trained and saved. Models nest like any other layer, to any depth.
class Model : public Layer {
 public:
  Model() = default;

  /// The model that computes `outputs` from `inputs`, which are `Input`s or inner tensors of another model. It shares
  /// that model's layers.
  Model(const OneOrMany<Tensor>& inputs, const OneOrMany<Tensor>& outputs, const ModelOptions& options = {});

  /// A layer that is a model, such as one from `get_layer` or `make_layer`. Throws if it isn't.
  explicit Model(const Layer& layer);

  /// Sets how the model trains.
  void compile(const CompileOptions& options = {}) const;
  bool compiled() const;
  const CompileOptions& compile_options() const;
  Optimizer optimizer() const { return compile_options().optimizer; }

  /// What a training step updates: the trainable variables. A layer that another compiled model holds in the opposite
  /// state counts as it was at `compile`.
  Variables trained_variables() const;

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  /// Adds the sum of a tensor that is computed from the model's inputs to its loss.
  void add_loss(const Tensor& symbolic) const;

  /// Has `fit` and `evaluate` report the mean of such a tensor.
  void add_metric(const Tensor& symbolic, const std::string& name) const;

  /// Prints the layers, with their nesting and what a step will update. `summarize` gives the same as data.
  void summary() const;

  History fit(const Data& x, const Data& y, const FitOptions& options) const;
  History fit(const Data& x, const Data& y) const;
  History fit(const Data& x, const FitOptions& options) const;
  History fit(const Data& x) const;
  History fit(const BatchSource& batches, const FitOptions& options) const;
  History fit(const BatchSource& batches) const;

  Scores evaluate(const Data& x, const Data& y, const EvaluateOptions& options) const;
  Scores evaluate(const Data& x, const Data& y = {}) const;
  Scores evaluate(const BatchSource& batches, const EvaluateOptions& options) const;
  Scores evaluate(const BatchSource& batches) const;

  /// For a model with one output. `predict_all` gives an array for each.
  Array predict(const Data& x, const PredictOptions& options) const;
  Array predict(const Data& x) const;
  Array predict(const BatchSource& batches, const PredictOptions& options) const;
  Array predict(const BatchSource& batches) const;
  Arrays predict_all(const Data& x, const PredictOptions& options) const;
  Arrays predict_all(const Data& x) const;
  Arrays predict_all(const BatchSource& batches, const PredictOptions& options) const;
  Arrays predict_all(const BatchSource& batches) const;

  /// One step. The scores are this batch's alone.
  Scores train_on_batch(const Data& x, const Data& y = {}, const Data& sample_weight = {}) const;
  Scores test_on_batch(const Data& x, const Data& y = {}, const Data& sample_weight = {}) const;
  Array predict_on_batch(const Data& x) const;

  /// The ending chooses the format: ".keras" or ".h5". The file is replaced whole or not at all.
  void save(const std::string& path) const;
  void save_weights(const std::string& path) const;
  void load_weights(const std::string& path) const;

  ModelImpl& impl() const;
};

bool is_model(const Layer& layer);

/// Layers that each feed the next. Without an `Input` first, the weights are made at the first call.
class Sequential : public Model {
 public:
  /// A layer, or the `Input` that comes first.
  struct Item {
    Item(Layer layer) : layer(std::move(layer)) {}
    Item(const Tensor& input);
    Layer layer;
  };

  Sequential() : Sequential(Layers()) {}
  Sequential(std::initializer_list<Item> items, const ModelOptions& options = {});
  explicit Sequential(const Layers& layers, const ModelOptions& options = {});

  /// A layer that is a Sequential. Throws if it isn't.
  static Sequential from(const Layer& layer);

  /// A layer that doesn't fit is an error, and is not added.
  void add(const Item& item) const;

  /// Removes the last layer, and gives it.
  Layer pop() const;

 private:
  explicit Sequential(const Model& model, std::nullptr_t) : Model(model) {}
};

}  // namespace tahr
