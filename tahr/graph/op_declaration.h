#pragma once

#include <span>
#include <string_view>

#include "tahr/graph/tree.h"

namespace tahr {

struct OpParameter {
  enum class Kind : uint8_t {
    Tensor,
    Tensors,
    /// Tensors that are given one by one, as einsum's are.
    Pack,
    Plain,
    /// A dictionary whose entries are given one by one.
    Keywords,
  };

  std::string_view name;
  /// As C++ spells it.
  std::string_view type;
  Kind kind;
  /// JSON; null if the parameter is required.
  const char* default_value;
  /// Whether Keras's class takes it in its call. The others are in its config.
  bool in_call;

  bool takes_tensors() const { return kind <= Kind::Pack; }
};

/// What a TAHR_OP says. See declare.h.
struct OpDeclaration {
  std::string_view name;
  std::string_view class_name;
  std::string_view module;
  /// Both have commas between their names.
  std::string_view aliases;
  std::string_view other_classes;
  /// "Tensor", "Tensors" or "Results".
  std::string_view result;
  std::string_view summary;
  std::span<const OpParameter> parameters;
  /// Whether Keras has a class for it, and so opens a model that holds it.
  bool is_in_keras;
  /// Takes one argument for each parameter.
  Tensors (*function)(const Tree::List& arguments);

  /// Whether it draws random numbers.
  constexpr bool is_random() const { return std::ranges::count(parameters, "seed", &OpParameter::name) > 0; }
};

/// What made a symbolic tensor. An op that meets one hands itself over, so that it becomes part of the same model.
class SymbolOrigin {
 public:
  virtual ~SymbolOrigin() = default;
  virtual Tensors record(const OpDeclaration& op, const Tree::List& arguments) const = 0;
};

/// Applies an op to one argument for each of its parameters. Its errors name it.
Tensors apply_op(const OpDeclaration& op, const Tree::List& arguments);

}  // namespace tahr
