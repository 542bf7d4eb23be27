#pragma once

#include "python/binding/convert.h"
#include "tahr/graph/op_declaration.h"

namespace tahr::python {

/// A call's arguments as one for each of the op's parameters.
Tree::List op_arguments_from(const OpDeclaration& op, const nb::tuple& args, const nb::dict& kwargs);

/// As `to_python`, with no call into Python.
nb::object tensor_object(const Tensor& tensor);

/// Between a tree with holes and a template of `tahr._tree`. Other objects pass through unchanged.
template <>
Tree Convert<Tree>::from(nb::handle object);
template <>
nb::object Convert<Tree>::to(const Tree& value);

}  // namespace tahr::python
