#pragma once

#include <any>
#include <memory>
#include <string>
#include <vector>

#include "tahr/graph/context.h"
#include "tahr/nn/constraints.h"
#include "tahr/nn/initializers.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/regularizers.h"
#include "tahr/runtime/flag.h"
#include "tahr/runtime/random.h"

namespace tahr {

struct WeightOptions {
  Initializer initializer = "glorot_uniform";
  Regularizer regularizer;
  Constraint constraint;
  /// False for a weight that the layer assigns itself, such as a moving mean.
  bool trainable = true;
  /// Unset, it is the type that the layer's policy has for weights.
  std::optional<DType> dtype;
  /// Whether a layer's call reads the weight in the type that it computes in.
  bool autocast = true;
};

/// What a layer's `call` is told. Layers that it calls in turn inherit `training`.
struct Call {
  bool training;
  const CallOptions& options;
  /// False if neither this call nor one around it set `training`.
  bool training_is_set = true;
};

/// Is shown each handle that a layer stores, once for each copy.
struct ReferenceVisitor {
  virtual ~ReferenceVisitor() = default;
  virtual void visit(const Layer& layer) = 0;
  virtual void visit(const Tensor& tensor) = 0;

  template <class Handles>
  void visit_all(const Handles& handles) {
    for (const auto& handle : handles) visit(handle);
  }
};

/// While it is the `TraceContext`'s, it is shown each call of a layer, with the masks on the inputs.
class CallWatch {
 public:
  virtual ~CallWatch() = default;
  virtual void note(LayerImpl& layer, const Tensors& inputs, const CallOptions& options) = 0;
};

/// What a layer does. Subclass it, or `UnaryLayer`, and wrap it with `make_layer`.
///
/// `call` is traced, and not run for each batch. Its tensors have complete shapes, batch size included. An input's
/// mask is `input.mask()`, and an output gets one through `with_mask`.
class LayerImpl : public std::enable_shared_from_this<LayerImpl> {
 public:
  /// With no name, it gets one from its class: "dense", "dense_1".
  explicit LayerImpl(std::string class_name, std::string name = "", bool trainable = true);
  LayerImpl(const LayerImpl&) = delete;
  virtual ~LayerImpl();

  /// Makes the weights. It runs once, before the first call. Sizes that are still open are kAnySize.
  virtual void build(const std::vector<Shape>& /*input_shapes*/) {}
  virtual Tensors call(const Tensors& inputs, const Call& call) = 0;

  /// Whether `call` reads this entry of `call.options.keywords`. A call with any other is refused.
  virtual bool takes_keyword(std::string_view /*name*/) const { return false; }

  /// Whether `call` reads `call.options.positional`.
  virtual bool takes_positional() const { return false; }

  /// What the layer is constructed from, apart from its name and `trainable`. A saved model holds it.
  virtual Config config() const { return Config::dict(); }

  /// `config`, with the layers that this one was constructed from.
  virtual Arguments arguments() const { return config(); }

  /// The layers directly inside this one, under the attribute names that Keras stores their weights by.
  virtual Named<Layer> sublayers() const { return tracked_; }

  /// How the layer's own code reaches its sublayers, such as "heads['left']". Files record it where Keras stores a
  /// sublayer by position.
  virtual Named<Layer> sublayers_by_key() const { return {}; }

  /// What a weights file holds in this layer's "vars" group, by key, in place of its own weights as "0", "1" and so on.
  virtual std::optional<Named<Array>> save_own_variables() const { return std::nullopt; }

  /// Whether `load_own_variables` takes that group. Otherwise its arrays are assigned to the layer's own weights.
  virtual bool loads_own_variables() const { return false; }
  virtual void load_own_variables(const Named<Array>& /*stored*/) {}

  /// What a saved model holds as the layer's "build_config", in place of the shapes of its inputs.
  virtual std::optional<Config> build_config() const { return std::nullopt; }

  /// Makes the weights from a saved "build_config". False leaves that to `build`.
  virtual bool build_from_config(const Config& /*stored*/) { return false; }

  /// The variables to train, here and inside, if they aren't `usual_trainable_variables`.
  virtual std::optional<Variables> chosen_trainable_variables() const { return std::nullopt; }
  Variables usual_trainable_variables();

  /// For the cell of an `RNN`: its states before the first step, for inputs of this shape. None for any other layer.
  /// A cell's `call` takes one step's input and then the states, and gives the output and then the next states.
  virtual Tensors initial_states(const Shape& /*input*/) { return {}; }

  /// A new layer that is made as this one was, with weights of its own. By default, it comes from `layer_registry`.
  virtual Layer remade() const;

  /// A file that Keras stores for this layer under assets/, if the layer needs one.
  virtual std::optional<std::string> wanted_asset() const { return std::nullopt; }
  virtual void load_asset(std::string_view /*contents*/) {}

  /// This layer's part of `Layer::reset_states`.
  virtual void reset_own_states() const {}

  /// Freezes or thaws this layer alone. Thawing reaches the weights that were frozen one by one.
  void set_own_trainable(bool trainable);

  /// For a garbage collector. A layer that stores more than it shows is only kept longer.
  virtual void visit_references(ReferenceVisitor& visitor) const;

  /// The symbolic tensors of the layer's first use in a model.
  virtual Tensors inputs() const;
  virtual Tensors outputs() const;

  const std::string& name() const { return name_; }
  const std::string& class_name() const { return class_name_; }
  const Flag& trainable_flag() const { return trainable_; }
  bool trainable() const { return trainable_.get(); }
  Layer handle() { return Layer(shared_from_this()); }

  /// The shapes that `build` got; none if it hasn't run.
  const std::optional<std::vector<Shape>>& built_shapes() const { return built_shapes_; }

  /// In `build` and afterwards: the `positional` and the `keywords` of the call that built the layer, without tensors.
  const std::pair<Tree, Tree>& built_for() const { return built_for_; }

  const DTypePolicy& dtype_policy() const { return dtype_policy_; }

  /// Without those of sublayers. The trainable kind comes first, as in Keras's files.
  Variables own_weights() const;

  Variable add_weight(const std::string& name, const Shape& shape, const WeightOptions& options = {});

  /// Makes a variable that belongs to no layer a weight of this one, and gives the variable to use in its place.
  Variable track_weight(const Variable& variable, const Regularizer& regularizer = {});
  void untrack_weight(const Variable& variable);
  /// Of one of its own weights.
  Regularizer regularizer_of(const Variable& weight) const;

  /// State that isn't a weight. Checkpoints hold it, and Keras's files don't.
  Variable add_state(const Variable& state);
  SeedGenerator add_seed_generator(std::optional<int64_t> seed = {});

  /// Makes another layer part of this one, so that its weights are trained, frozen and saved with this one's.
  Layer track(const Layer& layer, const std::string& attribute);
  /// The same for a list, whose items Keras stores by their class and a count.
  void track_all(const Layers& layers, const std::string& attribute);

  /// In `call`: adds the sum of `loss` to the model's loss.
  void add_loss(const Tensor& loss);

  /// In `call`: has `fit` and `evaluate` report the mean of `value` under `name`.
  void add_metric(const Tensor& value, const std::string& name);

  /// What `add_loss` and `add_metric` got in the last call, at every depth.
  Tensors added_losses();
  Logs added_metrics();

  /// Forgets what `add_loss` and `add_metric` got, at every depth. An outermost call starts with this.
  void clear_additions();

  /// Runs `build` if it hasn't run. Unlike `Layer::build`, it leaves sublayers to their first call.
  void build_alone(const std::vector<Shape>& input_shapes);

  /// Runs `call` alone, as a part of the layer that is being called. The layer must be built.
  Tensors call_as_part(const Tensors& inputs, const CallOptions& options);

  /// Whether it takes text or whole numbers of 64 bits, so that a model hands those on as they are.
  bool takes_wide_integers = false;

  /// Whether outputs without a mask of their own take the first input's.
  bool supports_masking = false;

  /// Whether inputs that are floats are cast to the type that the layer computes in.
  bool autocast = true;

  /// Whether a layer of 16-bit floats works in float32, and only rounds its outputs.
  bool needs_full_precision = false;

  /// Adds a penalty on the outputs, divided by the batch size.
  Regularizer activity_regularizer;

  /// Options that have no effect in tahr, such as `synchronized`. A saved model holds them for Keras.
  Config kept_options;

  /// What another language's binding keeps for as long as the layer lives.
  std::any companion;

 protected:
  Tensors autocast_inputs(Tensors inputs) const;
  /// After a call that no other layer made.
  virtual void note_outermost_call(const Tensors& /*inputs*/, const CallOptions& /*options*/) {}

  DTypePolicy dtype_policy_ = DTypePolicy::global();

 private:
  friend class Layer;
  friend struct LayerCall;

  void ensure_built(const std::vector<Shape>& input_shapes, const CallOptions& options = {});
  TraceContext::LayerFrame frame_for(const CallOptions& options) const;
  Tensors call_in_frame(const Tensors& inputs, const CallOptions& options);
  Tensors run(Tensors inputs, const CallOptions& options);

  std::string class_name_;
  std::string name_;
  Flag trainable_;
  std::optional<std::vector<Shape>> built_shapes_;
  std::pair<Tree, Tree> built_for_;
  std::vector<std::pair<Variable, Regularizer>> weights_;
  Variables states_;
  Named<Layer> tracked_;
  Tensors added_losses_;
  Logs added_metrics_;
  /// Its uses in models. They own the layer, and not the other way round.
  std::vector<std::weak_ptr<const Node>> uses_;
};

/// A layer of one input and one output.
class UnaryLayer : public LayerImpl {
 public:
  using LayerImpl::LayerImpl;

  virtual void build(const Shape& /*input_shape*/) {}
  virtual Tensor call(const Tensor& x, const Call& call) = 0;

 private:
  void build(const std::vector<Shape>& input_shapes) final;
  Tensors call(const Tensors& inputs, const Call& call) final;
};

/// Checks for `build` and `call`. Their errors get the layer's path and its inputs' shapes put before them.
void expect_input_count(size_t count, size_t least, size_t most);

/// `axes` names them for the message: "(batch, height, width, channels)".
void expect_rank(const Shape& shape, int rank, std::string_view axes);
void expect_min_rank(const Shape& shape, int rank);

/// That an axis still has the size which the weights were made for.
void expect_size(const Shape& shape, int axis, int64_t size);

/// The size of an axis that weights depend on, which can't be open.
int64_t known_size(const Shape& shape, int axis);

}  // namespace tahr
