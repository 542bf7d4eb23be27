#pragma once

#include "tahr/core/config.h"
#include "tahr/graph/tree.h"

namespace tahr {

/// Lets a Config hold the arguments and results of stored calls, in which tensors mix with numbers and lists.
/// It keeps each tensor and each open size, and gives a token for it.
class CallValues {
 public:
  Config token(const Tensor& tensor);
  Config tokens(const Tensors& tensors);

  /// A number, or a token if the size is open.
  Config token(const Dim& dim);

  /// Whether `value` is a tensor's token, or a list with one anywhere in it.
  static bool holds_tensor(const Config& value);

  /// A token's tensor. A number or a nested list of numbers gives a constant.
  Tensor tensor(const Config& value) const;

  /// The tensors in a nest of lists and dictionaries, in Keras's order. A null gives an undefined tensor.
  Tensors tensors(const Config& value) const;

  /// Any argument, with its tokens as what they stand for.
  Tree tree(const Config& value) const;

  /// A list of numbers and of open sizes' tokens.
  Dims dims(const Config& value) const;

 private:
  Tensors tensors_;
  Dims dims_;
};

/// Numbers in nested lists as an array: float32 if any isn't whole, else int32 or bool.
Array array_from_config(const Config& numbers);
Config array_to_config(const Array& array);

}  // namespace tahr
