#include "tahr/nn/layer_call.h"

#include <utility>

#include "tahr/core/text.h"
#include "tahr/graph/node.h"
#include "tahr/nn/layer_impl.h"
#include "tahr/nn/layers/op_layers.h"

namespace tahr {
namespace {

/// Keras lets None meet a known size, as in adding (None, None, 8) to (None, 10, 8).
Shape borrow_sizes(Shape shape, const Tensors& others) {
  for (const Tensor& other : others) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const bool comparable = other.rank() == shape.rank() || (axis == 0 && other.rank() > 0);
      if (shape[axis] == kAnySize && comparable && other.size(axis) != 1) shape[axis] = other.size(axis);
    }
  }
  return shape;
}

std::vector<TensorType> probe(const Layer& layer, const Tensors& inputs, const CallOptions& options,
                              const Tensors& peers) {
  std::vector<Shape> shapes;
  for (const Tensors& tensors : {inputs, symbolic_operands({}, options)}) {
    for (const Tensor& tensor : tensors) shapes.push_back(borrow_sizes(tensor.shape(), peers));
  }
  return probe_types(shapes, [&](int64_t size) {
    const auto stand_in = [&](const Tensor& symbolic) {
      Shape shape = borrow_sizes(symbolic.shape(), peers);
      std::ranges::replace(shape, kAnySize, size);
      return parameter({symbolic.dtype(), shape});
    };
    return layer.call(substitute(inputs, stand_in), substitute(options, stand_in));
  });
}

const LayerCall& first_use(const LayerImpl& layer, const std::vector<std::weak_ptr<const Node>>& uses) {
  for (const auto& use : uses) {
    if (const auto node = use.lock()) return LayerCall::of(node->output());
  }
  fail("'{}' has no input or output tensors, because it isn't part of a model that starts with an Input.",
       layer.name());
}

}  // namespace

const LayerCall& LayerCall::of(const Tensor& symbolic) {
  return static_cast<const LayerCall&>(*symbolic.node().as<SymbolSpec>().origin);
}

Tensors LayerCall::record(const Layer& layer, const Tensors& inputs, const CallOptions& options) {
  return record(layer, inputs, options, infer_types(layer, inputs, options));
}

Tensors LayerCall::record(const Layer& layer, const Tensors& inputs, const CallOptions& options,
                          std::vector<TensorType> types) {
  const auto call = std::make_shared<LayerCall>();
  call->layer = layer;
  call->inputs = inputs;
  call->options = options;
  Tensors outputs = make_node(Op::Symbol, {}, std::move(types), SymbolSpec{call});
  call->node_ = outputs.front().node().shared_from_this();
  auto& uses = layer.impl().uses_;
  if (uses.size() == uses.capacity()) std::erase_if(uses, [](const auto& use) { return use.expired(); });
  uses.push_back(call->node_);
  return outputs;
}

std::vector<TensorType> LayerCall::infer_types(const Layer& layer, const Tensors& inputs, const CallOptions& options) {
  try {
    return probe(layer, inputs, options, {});
  } catch (const InputError&) {
    const Tensors operands = symbolic_operands(inputs, options);
    const auto could_borrow = [&](const Tensor& tensor) {
      return borrow_sizes(tensor.shape(), operands) != tensor.shape();
    };
    if (std::ranges::none_of(operands, could_borrow)) throw;
    return probe(layer, inputs, options, operands);
  }
}

Tensor LayerCall::placeholder(const TensorType& type) {
  return make_op(Op::Symbol, {}, type, SymbolSpec{std::make_shared<LayerCall>()});
}

Tensors LayerCall::outputs() const { return node_.lock()->outputs(); }

Tensors LayerCall::record(const OpDeclaration& op, const Tree::List& arguments) const {
  return call_as_layer(op, arguments);
}

Tensors LayerImpl::inputs() const { return first_use(*this, uses_).inputs; }

Tensors LayerImpl::outputs() const { return first_use(*this, uses_).outputs(); }

Tensors symbolic_operands(const Tensors& inputs, const CallOptions& options) {
  Tensors found;
  const auto note = [&](const Tensor& symbolic) { return found.emplace_back(symbolic); };
  substitute(inputs, note);
  substitute(options, note);
  return found;
}

Tensors substitute(Tensors tensors, const Substitution& replacement) {
  for (Tensor& tensor : tensors) {
    if (tensor.is_symbolic()) tensor = replacement(tensor);
  }
  return tensors;
}

CallOptions substitute(CallOptions options, const Substitution& replacement) {
  options.initial_state = substitute(options.initial_state, replacement);
  options.attention_mask = substitute(Tensors{options.attention_mask}, replacement).front();
  options.mask = substitute(options.mask, replacement);
  options.keywords = options.keywords.substituted(replacement);
  options.positional = options.positional.substituted(replacement);
  return options;
}

}  // namespace tahr
