#pragma once

// Numbers that follow from the sizes of a function's arguments.

#include <vector>

#include "tahr/graph/tensor.h"

namespace tahr::portable {

/// A number, or the position of a term.
struct Size {
  int64_t value = 0;
  bool is_term = false;

  auto operator<=>(const Size&) const = default;
};

/// The operands are numbers or earlier terms. Division rounds down.
struct Term {
  /// An Axis is axis `b` of argument `a`.
  enum Kind : uint8_t { Axis, Add, Sub, Mul, Div, Mod, Min, Max };

  Kind kind;
  Size a;
  Size b;
};

using Terms = std::vector<Term>;

/// `scale * (numerator / denominator) ^ power + offset`.
struct Real {
  double offset = 0;
  double scale = 0;
  Size numerator{1};
  Size denominator{1};
  double power = 1;
};

struct OpenType {
  DType dtype;
  std::vector<Size> sizes;
};

/// Throws if the result doesn't exist or doesn't fit.
int64_t apply(Term::Kind kind, int64_t a, int64_t b);

/// The terms' values for arguments of given shapes.
class Sizes {
 public:
  Sizes(const Terms& terms, const std::vector<Shape>& arguments);

  int64_t operator()(Size size) const { return size.is_term ? values_[size.value] : size.value; }
  double operator()(const Real& real) const;
  /// Throws unless a tensor can have that type.
  TensorType operator()(const OpenType& type) const;

 private:
  std::vector<int64_t> values_;
};

}  // namespace tahr::portable
