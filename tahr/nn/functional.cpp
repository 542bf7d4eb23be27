// The models that are described by a graph of layer calls: functional ones, and Sequential.

#include <unordered_map>

#include "tahr/core/text.h"
#include "tahr/graph/ops.h"
#include "tahr/nn/layers/additions.h"
#include "tahr/nn/layers/input.h"
#include "tahr/nn/layers/tables/categories.h"
#include "tahr/nn/model_impl.h"
#include "tahr/nn/replay.h"

namespace tahr {
namespace {

/// As Keras does: converts the type, and adds or drops a last axis of size one.
Tensor conform(const Tensor& given, const Tensor& input) {
  const Shape& wanted = input.shape();
  if (input.dtype() == kTextType && given.dtype() != kTextType && !is_probing())
    fail("Expected text for the input '{}', or uint64, and got {} numbers.", LayerCall::of(input).layer.name(),
         given.dtype());
  Tensor x = ops::cast(given, input.dtype());
  if (x.rank() == wanted.rank() + 1 && x.size(-1) == 1) x = ops::squeeze(x, -1);
  if (x.rank() > 0 && x.rank() + 1 == wanted.rank() && wanted.back() == 1) x = ops::expand_dims(x, -1);
  if (!wanted.with(0, kAnySize).admits(x.shape())) {
    const bool lacks_batch = given.rank() + 1 == wanted.rank() && wanted.from(1).admits(given.shape());
    fail("Expected the input '{}' to have the shape {}, and got {}. {}", LayerCall::of(input).layer.name(), wanted,
         given.shape(), lacks_batch ? "Add a first axis for the rows." : "Reshape the data, or change the Input.");
  }
  return x.with_mask(given.mask());
}

void require_unique_names(const std::string& model, const Layers& layers) {
  std::unordered_map<std::string_view, const LayerImpl*> owners;
  for (const Layer& layer : layers) {
    if (owners.try_emplace(layer.name(), &layer.impl()).first->second == &layer.impl()) continue;
    fail("The model '{}' has two layers named '{}'. Give one of them another name.", model, layer.name());
  }
}

Named<Layer> by_name(const Layers& layers) {
  Named<Layer> named;
  for (const Layer& layer : layers) named.emplace_back(layer.name(), layer);
  return named;
}

class GraphModel : public ModelImpl {
 public:
  GraphModel(std::string class_name, const ModelOptions& options) : ModelImpl(std::move(class_name), options) {
    autocast = false;
  }

  const ModelGraph* graph() const override { return graph_ ? &*graph_ : nullptr; }

  void visit_references(ReferenceVisitor& visitor) const override {
    if (!graph_) return;
    visitor.visit_all(graph_->layers);
    for (const Tensors* ends : {&graph_->inputs, &graph_->outputs, &graph_->extras, &graph_->unused_inputs}) {
      visitor.visit_all(*ends);
    }
  }

  /// Has the graph compute `extra` too.
  void extend(const Tensor& extra) {
    Tensors extras = graph()->extras;
    extras.push_back(extra);
    graph_ = ModelGraph(name(), graph_->inputs, graph_->outputs, extras);
    invalidate();
  }

 protected:
  Tensors run_graph(Tensors inputs) const {
    const Tensors& wanted = graph()->inputs;
    if (inputs.size() != wanted.size()) {
      std::vector<std::string> names;
      for (const Tensor& input : wanted) names.push_back(LayerCall::of(input).layer.name());
      fail("Expected {} ({}), and got {}.", count_of(wanted.size(), "input"), join(names), inputs.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = conform(inputs[i], wanted[i]);
    return replay(*graph(), inputs);
  }

  mutable std::optional<ModelGraph> graph_;
};

class FunctionalModel : public GraphModel {
 public:
  FunctionalModel(const Tensors& inputs, const Tensors& outputs, const ModelOptions& options)
      : GraphModel("Functional", options) {
    graph_.emplace(name(), inputs, outputs);
    if (!graph_->unused_inputs.empty() && !options.allow_unused_inputs) {
      fail("No output of the model '{}' depends on its input '{}' of shape {}. Connect it, or leave it out.", name(),
           LayerCall::of(graph_->unused_inputs[0]).layer.name(), graph_->unused_inputs[0].shape());
    }
    if (!std::ranges::all_of(inputs, is_input)) start_afresh();
    require_unique_names(name(), graph_->layers);
    for (const auto& [keys, count] :
         {std::pair{options.input_keys, inputs.size()}, {options.output_keys, outputs.size()}}) {
      if (!keys.empty() && keys.size() != count)
        fail("The model '{}' has {} keys for {}.", name(), keys.size(), count_of(count, "tensor"));
    }
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    note_use();
    return run_graph(inputs);
  }

  Named<Layer> sublayers() const override { return by_name(graph_->layers); }

 private:
  /// A model that is cut from inner tensors gets Inputs of its own, so that it can be saved.
  void start_afresh() {
    Tensors inputs = graph_->inputs;
    for (Tensor& input : inputs) {
      if (is_input(input)) continue;
      const auto rows = input.size(0) == kAnySize ? std::nullopt : std::optional(input.size(0));
      input = Input(input.shape().from(1),
                    {rows, input.dtype() == kTextType ? "string" : std::string(to_string(input.dtype()))});
    }
    graph_ = ModelGraph(name(), inputs, replay(*graph_, inputs));
  }
};

class SequentialModel : public GraphModel {
 public:
  explicit SequentialModel(const ModelOptions& options) : GraphModel("Sequential", options) {}

  void add(const Layer& layer) {
    if (layer.class_name() == "InputLayer") {
      if (!ends_.empty() || !layers_.empty())
        fail("An Input must come first in the Sequential '{}', and only once.", name());
      ends_ = {{input_tensor(layer)}};
      handle().build(ends_[0][0].shape());
      return;
    }
    if (std::ranges::count(layer.flatten(), handle()) > 0) fail("The Sequential '{}' can't contain itself.", name());
    const auto namesake = owners_.find(layer.name());
    if (namesake != owners_.end()) require_unique_names(name(), {layers_[namesake->second], layer});
    if (!ends_.empty()) {
      const OriginScope scope(name());
      ends_.push_back(layer.call(ends_.back()));
    }
    if (!options().trainable) layer.set_trainable(false);
    owners_.emplace(layer.name(), layers_.size());
    layers_.push_back(layer);
    changed();
  }

  Layer pop() {
    if (layers_.empty()) fail("The Sequential '{}' has no layer to remove.", name());
    const Layer last = layers_.back();
    layers_.pop_back();
    if (owners_.at(last.name()) == layers_.size()) owners_.erase(last.name());
    if (!ends_.empty()) ends_.pop_back();
    changed();
    return last;
  }

  void build(const std::vector<Shape>& shapes) override {
    if (!ends_.empty() || shapes.size() != 1 || shapes[0].empty()) return;
    const std::string first = layers_.empty() ? "" : layers_.front().class_name();
    // Only the data can tell whether it is text or numbers.
    if (first == "Hashing") return;
    const char* dtype = first == "StringLookup" ? "string" : first == "IntegerLookup" ? "int64" : "float32";
    std::vector<Tensors> ends{{Input(shapes[0].from(1), {.dtype = dtype})}};
    for (const Layer& layer : layers_) ends.push_back(layer.call(ends.back()));
    ends_ = ends;
    input_is_guessed_ = true;
  }

  Tensors call(const Tensors& inputs, const Call& /*call*/) override {
    note_use();
    if (layers_.empty()) fail("It has no layers. Add some.");
    // The first data may not show which sizes are meant to vary, so the layers are left to say what they can't take.
    if (graph()) return input_is_guessed_ && inputs.size() == 1 ? replay(*graph(), inputs) : run_graph(inputs);
    Tensors values = inputs;
    for (const Layer& layer : layers_) values = layer.call(values);
    return values;
  }

  const ModelGraph* graph() const override {
    if (!graph_ && !ends_.empty()) graph_.emplace(name(), ends_.front(), ends_.back(), extras_);
    return GraphModel::graph();
  }

  Named<Layer> sublayers() const override {
    const bool has_extras = graph_ ? !graph_->extras.empty() : !extras_.empty();
    return by_name(has_extras ? Layers(graph()->layers.begin() + 1, graph()->layers.end()) : layers_);
  }

  void visit_references(ReferenceVisitor& visitor) const override {
    GraphModel::visit_references(visitor);
    visitor.visit_all(layers_);
    visitor.visit_all(extras_);
    for (const Tensors& end : ends_) visitor.visit_all(end);
  }

 private:
  void changed() {
    if (graph_) extras_ = graph_->extras;
    graph_.reset();
    invalidate();
  }

  Layers layers_;
  /// Where each name first stands.
  std::unordered_map<std::string, size_t> owners_;
  /// The input, and then each layer's outputs; empty while the input's shape is unknown.
  std::vector<Tensors> ends_;
  Tensors extras_;
  bool input_is_guessed_ = false;
};

SequentialModel& as_sequential(const Layer& layer) {
  auto* model = dynamic_cast<SequentialModel*>(&layer.impl());
  if (!model) fail("'{}' is a {}. Expected a Sequential.", layer.name(), layer.class_name());
  return *model;
}

void add_to_graph(const Model& model, const Layer& addition, const Tensor& symbolic) {
  auto* described = dynamic_cast<GraphModel*>(&model.impl());
  if (!described || !described->graph() || !symbolic.is_symbolic()) {
    fail(
        "add_loss and add_metric on the model '{}' take a tensor that is computed from its Input. Inside a call, use "
        "the layer's own add_loss or add_metric.",
        model.name());
  }
  described->extend(addition(symbolic));
}

}  // namespace

Model::Model(const OneOrMany<Tensor>& inputs, const OneOrMany<Tensor>& outputs, const ModelOptions& options)
    : Layer(make_layer<FunctionalModel>(inputs, outputs, options)) {
  std::vector<Shape> shapes;
  for (const Tensor& input : inputs) shapes.push_back(input.shape());
  build(shapes);
  if (!options.trainable) set_trainable(false);
}

void Model::add_loss(const Tensor& symbolic) const { add_to_graph(*this, AddLoss(), symbolic); }

void Model::add_metric(const Tensor& symbolic, const std::string& name) const {
  add_to_graph(*this, AddMetric(name), symbolic);
}

Sequential::Item::Item(const Tensor& input) {
  if (!is_input(input)) fail("A Sequential takes layers, after at most one Input. This tensor isn't an Input.");
  layer = LayerCall::of(input).layer;
}

Sequential::Sequential(std::initializer_list<Item> items, const ModelOptions& options) : Sequential(Layers(), options) {
  for (const Item& item : items) add(item);
}

Sequential::Sequential(const Layers& layers, const ModelOptions& options)
    : Model(make_layer<SequentialModel>(options)) {
  for (const Layer& layer : layers) add(layer);
}

Sequential Sequential::from(const Layer& layer) { return Sequential(Model(as_sequential(layer).handle()), nullptr); }

void Sequential::add(const Item& item) const { as_sequential(*this).add(item.layer); }

Layer Sequential::pop() const { return as_sequential(*this).pop(); }

}  // namespace tahr
