#pragma once

// How the functions that cmake/declare.py writes reach an op's definition.

#include "tahr/core/error.h"
#include "tahr/graph/context.h"
#include "tahr/graph/op_declaration.h"
#include "tahr/graph/op_types.h"

namespace tahr {

/// Converts an argument of type `T` from a tree, and to one.
template <class T>
struct Argument {
  static T from(const Tree& tree);
  static Tree to(const T& value);
};

#define TAHR_ARGUMENT(Type)                    \
  template <>                                  \
  Type Argument<Type>::from(const Tree& tree); \
  template <>                                  \
  Tree Argument<Type>::to(const Type& value)
TAHR_ARGUMENT(bool);
TAHR_ARGUMENT(int);
TAHR_ARGUMENT(int64_t);
TAHR_ARGUMENT(double);
TAHR_ARGUMENT(std::string_view);
TAHR_ARGUMENT(DType);
TAHR_ARGUMENT(Tree);
TAHR_ARGUMENT(Tensor);
TAHR_ARGUMENT(Tensors);
TAHR_ARGUMENT(Axes);
TAHR_ARGUMENT(AxisOrder);
TAHR_ARGUMENT(Ints);
TAHR_ARGUMENT(Dim);
TAHR_ARGUMENT(Dims);
TAHR_ARGUMENT(Widths);
TAHR_ARGUMENT(Subscript);

template <class T>
struct Argument<std::optional<T>> {
  static std::optional<T> from(const Tree& tree) {
    return tree.is_none() ? std::nullopt : std::optional<T>(Argument<T>::from(tree));
  }
  static Tree to(const std::optional<T>& value) { return value ? Argument<T>::to(*value) : Tree(); }
};

template <class T>
bool holds_symbolic(const T& argument) {
  if constexpr (requires { argument.is_symbolic(); }) return argument.is_symbolic();
  if constexpr (std::is_same_v<T, Tensors>) return any_symbolic(argument);
  if constexpr (std::is_same_v<T, Subscript>) return std::ranges::any_of(argument, &Index::is_symbolic);
  return false;
}

/// Whether a random op joins a model though no argument is symbolic.
bool is_anchored(const OpDeclaration& op);

/// The typed way in: records the op, or else runs its definition.
template <class Result, class... Parameters>
Result call_op(const OpDeclaration& op, Result (*definition)(Parameters...),
               const std::remove_cvref_t<Parameters>&... arguments) {
  if ((holds_symbolic(arguments) || ...) || is_anchored(op)) {
    Tensors results = apply_op(op, {Argument<std::remove_cvref_t<Parameters>>::to(arguments)...});
    if constexpr (std::is_same_v<Result, Tensor>) {
      return results.front();
    } else {
      return results;
    }
  }
  if (TraceContext::current().is_building) return definition(arguments...);
  Result result = (BuildingScope(), definition(arguments...));
  if constexpr (std::is_same_v<Result, Tensor>) {
    return result.settled();
  } else {
    for (Tensor& each : result) each = each.settled();
    return result;
  }
}

/// Says which parameter an argument didn't suit.
[[noreturn]] void fail_argument(const OpParameter& parameter, const Error& error);

template <class T>
T argument_from(const OpParameter& parameter, const Tree& tree) try {
  return Argument<T>::from(tree);
} catch (const InputError& error) {
  fail_argument(parameter, error);
}

template <class Result, class... Parameters>
Tensors call_with_trees(const OpDeclaration& op, Result (*definition)(Parameters...), const Tree::List& arguments) {
  return [&]<size_t... kIndices>(std::index_sequence<kIndices...>) {
    return Tensors{
        definition(argument_from<std::remove_cvref_t<Parameters>>(op.parameters[kIndices], arguments[kIndices])...)};
  }(std::index_sequence_for<Parameters...>());
}

/// The form in which Keras stores a slice or an ellipsis.
Tree class_instance(const char* class_name, Tree::Dict config = {});

}  // namespace tahr
