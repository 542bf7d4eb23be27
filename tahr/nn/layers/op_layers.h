#pragma once

#include "tahr/graph/op_declaration.h"
#include "tahr/nn/layers/registry.h"

namespace tahr {

/// The declared ops as layers, by their class names in `keras.ops`: "Add", "GetItem". An op on a symbolic tensor
/// becomes one of these. Their names overlap with those of the layers, so they have a registry of their own.
///
/// The layer's inputs are its tensor arguments, in order, and its config holds the others. There, `{"input": i}` stands
/// for one more input, and `{"input": i, "axis": a}` for its size.
Registry<Layer>& op_registry();

/// An unknown class is an error that suggests the nearest.
const OpDeclaration& op_of_class(std::string_view class_name);

/// Null unless `layer` is an op layer. Keras's op layers have no `trainable` in their config.
const OpDeclaration* op_of(const Layer& layer);

/// One argument for each of the op's parameters, when the layer is called on `inputs`.
Tree::List op_arguments(const Layer& layer, const Tensors& inputs);

/// Makes a layer for the op on these arguments, one for each parameter, and calls it.
Tensors call_as_layer(const OpDeclaration& op, const Tree::List& arguments, const std::string& name = "");

/// Throws unless each key of `options` is one of the op's parameters, or a layer's own.
void require_known_options(const OpDeclaration& op, const Config& options);

}  // namespace tahr
