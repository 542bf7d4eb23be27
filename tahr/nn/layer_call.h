#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tahr/graph/op_declaration.h"
#include "tahr/nn/layer.h"
#include "tahr/nn/shape_probe.h"

namespace tahr {

/// One use of a layer on symbolic tensors: a node of a model's description.
struct LayerCall : SymbolOrigin {
  Layer layer;
  /// Those that aren't symbolic are constants, such as the 2 of `h / 2`. An Input has none.
  Tensors inputs;
  CallOptions options;

  /// The call that made a symbolic tensor, which keeps it alive.
  static const LayerCall& of(const Tensor& symbolic);

  /// Builds the layer and records a call, with outputs of the types that it infers or that are given.
  static Tensors record(const Layer& layer, const Tensors& inputs, const CallOptions& options);
  static Tensors record(const Layer& layer, const Tensors& inputs, const CallOptions& options,
                        std::vector<TensorType> types);

  /// The types of the layer's outputs, found by `probe_types`.
  static std::vector<TensorType> infer_types(const Layer& layer, const Tensors& inputs, const CallOptions& options);

  /// A symbolic tensor that no layer made, for `infer_types`.
  static Tensor placeholder(const TensorType& type);

  Tensors outputs() const;

  /// Applies the op as a layer. This is how a bare op joins a model.
  Tensors record(const OpDeclaration& op, const Tree::List& arguments) const override;

 private:
  std::weak_ptr<const Node> node_;
};

/// The symbolic tensors among the inputs and the options, in that order.
Tensors symbolic_operands(const Tensors& inputs, const CallOptions& options);

/// Copies with each symbolic tensor replaced.
using Substitution = std::function<Tensor(const Tensor& symbolic)>;
Tensors substitute(Tensors tensors, const Substitution& replacement);
CallOptions substitute(CallOptions options, const Substitution& replacement);

}  // namespace tahr
