#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tahr/core/one_or_many.h"
#include "tahr/graph/tree.h"
#include "tahr/nn/dtype_policy.h"
#include "tahr/nn/fields.h"
#include "tahr/runtime/variable.h"

namespace tahr {

class Layer;
class LayerImpl;
using Layers = std::vector<Layer>;

struct CallOptions {
  /// Whether dropout drops and batch normalization learns. Unset, it follows the enclosing call, or else is false.
  std::optional<bool> training;
  /// One for each input, in place of the mask that the input carries. An undefined one leaves that as it is.
  OneOrMany<Tensor> mask;
  /// For recurrent layers.
  OneOrMany<Tensor> initial_state;
  /// For attention layers.
  Tensor attention_mask;
  bool use_causal_mask = false;
  bool return_attention_scores = false;
  /// For a layer of your own: further arguments by name, as in `Tree::dict({{"scale", 2}})`. It says which it takes.
  Tree keywords;
  /// For a layer that doesn't take its inputs as one list: the list of its positional arguments. This, and then
  /// `keywords`, has a hole for each input.
  Tree positional;
};

/// A layer or a model. It is a cheap handle: copies share the weights. To write your own, subclass `LayerImpl`.
class Layer {
 public:
  Layer() = default;
  explicit Layer(std::shared_ptr<LayerImpl> impl) : impl_(std::move(impl)) {}

  /// Applies the layer, building it first if need be. On an `Input`'s descendants, this describes a model. On data, it
  /// gives a tensor that can be read or printed.
  Tensor operator()(const OneOrMany<Tensor>& inputs, const CallOptions& options = {}) const;

  /// The same, for a layer with several outputs.
  Tensors call(const OneOrMany<Tensor>& inputs, const CallOptions& options = {}) const;

  /// Makes the weights for inputs of these shapes, batch axis included, without waiting for a first call.
  void build(const std::vector<Shape>& input_shapes) const;
  void build(const Shape& input_shape) const { build(std::vector<Shape>{input_shape}); }
  bool built() const;

  bool defined() const { return impl_ != nullptr; }
  const std::string& name() const;
  const std::string& class_name() const;

  /// What Keras's `get_config` gives, but for the layers inside this one.
  Config config() const;

  /// `set_trainable` reaches every depth. A model that is already compiled keeps training what it did.
  bool trainable() const;
  void set_trainable(bool trainable) const;

  /// The types that this layer computes in and keeps its weights in. It starts as the global policy. Setting it doesn't
  /// reach the layers inside, and gives this layer back.
  DTypePolicy dtype_policy() const;
  const Layer& set_dtype_policy(const DTypePolicy& policy) const;

  /// In Keras's order, at every depth, and each once.
  Variables weights() const;
  Variables trainable_variables() const;
  Variables non_trainable_variables() const;

  /// The weights, and then the rest of the state: random generators and the states of stateful layers.
  Variables variables() const;

  int64_t count_params() const;
  Arrays get_weights() const;

  /// Changes nothing unless every array fits.
  void set_weights(const Arrays& values) const;

  /// Zeroes the states of stateful recurrent layers, at every depth.
  void reset_states() const;

  /// The layers directly inside this one.
  Layers layers() const;

  /// This layer and all inside it, at every depth, and each once.
  Layers flatten() const;

  /// The layer of that name. A path such as "trunk/conv2d" reaches into nested models.
  Layer get_layer(std::string_view name) const;
  Layer get_layer(int index) const;

  /// The symbolic tensors of a model, or of a layer's first use in one.
  Tensors inputs() const;
  Tensors outputs() const;
  Tensor input() const;
  Tensor output() const;

  /// What regularizers and `add_loss` gave in the last call, at every depth. For steps of your own.
  Tensors losses() const;

  LayerImpl& impl() const;
  bool operator==(const Layer&) const = default;

 private:
  std::shared_ptr<LayerImpl> impl_;
};

/// A handle to a new layer of your own class.
template <class Impl, class... Args>
Layer make_layer(Args&&... args) {
  auto impl = std::make_shared<Impl>(std::forward<Args>(args)...);
  if constexpr (requires { impl->template note_class<Impl>(); }) impl->template note_class<Impl>();
  return Layer(std::move(impl));
}

/// Starts automatic names ("dense", "dense_1", ...) afresh.
void reset_layer_names();

}  // namespace tahr
